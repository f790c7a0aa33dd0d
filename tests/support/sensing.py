"""Policy observations with chosen levels of noise."""

NOISE = {
    "grasp_offset": 0.001,
    "tcp_pos": 0.0005,
    "tcp_lin_vel": 0.005,
    "gripper_width": 0.0005,
    "object_lift": 0.001,
    "gripper_closing": 0.0,
    "grasped": 0.0,
}


def sensing(**noise: float) -> dict[str, object]:
    return {"observations": {"policy": {name: {"term": name, "noise": level} for name, level in noise.items()}}}
