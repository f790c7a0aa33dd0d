"""The simulator's arrays into the physical fields of a frame."""

import mujoco
import torch
from torch import Tensor

from envassay.mdp.layout import Layout
from envassay.sim.backend import Sim
from envassay.terms.rotations import multiply, rotate
from envassay.terms.state import Frame

MIN_SQUEEZE = 0.02
"""Newtons on each jaw below which a touch is not a grasp."""


class Interpolation:
    """`numpy.interp` for tensors."""

    def __init__(self, xs: list[float], ys: list[float], device: torch.device) -> None:
        self.xs, self.ys = torch.tensor(sorted(zip(xs, ys, strict=True)), device=device).float().T.contiguous()

    def __call__(self, x: Tensor) -> Tensor:
        right = torch.bucketize(x.contiguous(), self.xs).clamp(1, len(self.xs) - 1)
        share = (x - self.xs[right - 1]) / (self.xs[right] - self.xs[right - 1])
        return torch.lerp(self.ys[right - 1], self.ys[right], share.clamp(0, 1))


class Sensing:
    def __init__(self, sim: Sim, layout: Layout) -> None:
        self.sim, self.layout = sim, layout
        scene, model, device = layout.scene, layout.model, sim.device
        openings = scene.embodiment.gripper.openings
        self.width = Interpolation([o.length for o in openings], [o.width for o in openings], device)
        self.grasp_pos, self.grasp_quat, self.closing_axis = (
            torch.tensor(values, dtype=torch.float32, device=device)
            for values in (scene.grasp.pos, scene.grasp.quat, (0, 1, 0))
        )
        self.qpos, self.dofs, self.touch, self.roots = (
            torch.tensor(values, dtype=torch.long, device=device)
            for values in (layout.robot_qpos, layout.robot_dofs, layout.touch_sensors, model.body_rootid.tolist())
        )
        self.jaws = torch.zeros(model.nsensordata, 2, 3, device=device)
        for side, addresses in enumerate(layout.jaw_forces):
            for address in addresses:
                self.jaws[address : address + 3, side] = torch.eye(3)
        at_rest = mujoco.MjData(model)
        mujoco.mj_kinematics(model, at_rest)
        self.rest_height = float(at_rest.xipos[layout.object_body, 2])

    def __call__(self) -> Frame:
        read, layout, body = self.sim.read, self.layout, self.layout.object_body
        qpos, xpos, xquat, sensors = read("qpos"), read("xpos"), read("xquat"), read("sensordata")
        angular, linear = read("cvel").split(3, -1)
        # MuJoCo gives each velocity at the centre of mass of the body's tree.
        linear = linear + torch.linalg.cross(angular, xpos - read("subtree_com")[:, self.roots])

        def velocity_at(point: Tensor, on: int) -> Tensor:
            return linear[:, on] + torch.linalg.cross(angular[:, on], point - xpos[:, on])

        tcp_pos, tcp_quat = read("site_xpos")[:, layout.tool_site], read("site_xquat")[:, layout.tool_site]
        object_pos, object_quat = read("xipos")[:, body], xquat[:, body]
        jaw_forces = (sensors @ self.jaws.flatten(1)).view(-1, 2, 3)
        pressing = (jaw_forces * rotate(tcp_quat, self.closing_axis)[:, None]).sum(-1)
        squeeze = torch.minimum(pressing[:, 0], -pressing[:, 1]).clamp_min(0)
        return {
            "qpos": qpos,
            "tcp_pos": tcp_pos,
            "tcp_quat": tcp_quat,
            "tcp_lin_vel": velocity_at(tcp_pos, layout.tool_body),
            "object_pos": object_pos,
            "object_quat": object_quat,
            "object_lin_vel": velocity_at(object_pos, body),
            "object_ang_vel": angular[:, body],
            "object_lift": object_pos[:, 2] - self.rest_height,
            "grasp_pos": xpos[:, body] + rotate(object_quat, self.grasp_pos),
            "grasp_quat": multiply(object_quat, self.grasp_quat),
            "joint_pos": qpos[:, self.qpos],
            "joint_vel": read("qvel")[:, self.dofs],
            "joint_effort": read("qfrc_actuator")[:, self.dofs],
            "gripper_width": self.width(read("actuator_length")[:, -1]),
            "asset_joint_pos": qpos[:, :0],
            "squeeze": squeeze,
            "grasped": squeeze > MIN_SQUEEZE,
            "body_states": torch.cat([xpos, xquat, linear, angular], -1),
            "touching": sensors[:, self.touch] > 0,
            "penetration": -sensors[:, layout.penetration],
            "object_mass": self.sim.parameter("body_mass")[:, body],
            "object_friction": self.sim.parameter("geom_friction")[:, layout.object_geoms[0], 0],
        }


def at_rest(frame: Frame) -> Frame:
    """The same poses with nothing moving and no motion commanded."""
    still = {name: torch.zeros_like(value) for name, value in frame.items() if name.endswith("_vel")}
    bodies, action = frame["body_states"].clone(), frame["action"].clone()
    bodies[..., 7:], action[..., :-1] = 0, 0
    return {**frame, **still, "body_states": bodies, "action": action}
