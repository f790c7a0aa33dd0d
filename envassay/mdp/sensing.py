"""Turns the simulator's arrays into the physical fields of a frame."""

import mujoco
import torch
from torch import Tensor

from envassay.assets.scene import names
from envassay.mdp.axes.centre_of_mass import centre_shift
from envassay.mdp.dynamics import Values
from envassay.mdp.layout import GRIPPER_ACTUATOR, Layout
from envassay.sim.backend import Sim, read_pose
from envassay.terms.rotations import inverse, multiply, rotate
from envassay.terms.state import Frame

MIN_SQUEEZE = 0.02
"""Newtons on each jaw below which a touch is not a grasp."""
BODY_VELOCITIES = slice(7, None)
"""The columns of `body_states` after the position and the quaternion."""


class Interpolation:
    """This is `numpy.interp` for tensors."""

    def __init__(self, xs: list[float], ys: list[float], device: torch.device) -> None:
        points = sorted(zip(xs, ys, strict=True))
        self.xs, self.ys = torch.tensor(points, device=device).float().T.contiguous()

    def __call__(self, x: Tensor) -> Tensor:
        right = torch.bucketize(x.contiguous(), self.xs).clamp(1, len(self.xs) - 1)
        share = (x - self.xs[right - 1]) / (self.xs[right] - self.xs[right - 1])
        return torch.lerp(self.ys[right - 1], self.ys[right], share.clamp(0, 1))


class Sensing:
    """A field that the scene has no record for is left out of the frame."""

    def __init__(self, sim: Sim, layout: Layout) -> None:
        self.sim = sim
        self.layout = layout
        scene = layout.scene
        model = layout.model
        device = sim.device

        def tensor(values: object) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=device)

        def indices(values: list[int]) -> Tensor:
            return torch.tensor(values, dtype=torch.long, device=device)

        if gripper := scene.embodiment.gripper:
            lengths = [opening.length for opening in gripper.openings]
            widths = [opening.width for opening in gripper.openings]
            self.width = Interpolation(lengths, widths, device)
        if scene.grasp:
            self.grasp_pos = tensor(scene.grasp.pos)
            self.grasp_quat = tensor(scene.grasp.quat)
        self.viewpoints = tensor([(view.pos, view.target) for view in scene.viewpoints])
        self.closing_axis = tensor((0, 1, 0))
        self.unscaled = tensor([[1]])
        self.up = rotate(inverse(tensor(scene.object_quat)), tensor((0, 0, 1)))
        self.qpos = indices(layout.robot_qpos)
        self.dofs = indices(layout.robot_dofs)
        self.touch = indices(layout.touch_sensors)
        self.roots = indices(model.body_rootid.tolist())
        self.asset_qpos = indices(model.jnt_qposadr[layout.asset_joints].tolist())
        self.asset_bodies = indices(layout.asset_bodies)
        self.jaws = torch.zeros(model.nsensordata, 2, 3, device=device)
        """Sums the sensors' readings into each jaw's force on the object."""
        for side, addresses in enumerate(layout.jaw_forces):
            for address in addresses:
                self.jaws[address : address + 3, side] = torch.eye(3)
        nominal = mujoco.MjData(model)
        mujoco.mj_kinematics(model, nominal)
        self.rest_height = float(nominal.xipos[layout.object_body, 2])
        self.travel_qpos = int(model.joint(scene.travel.joint).qposadr[0]) if scene.travel else None
        self.camera_site = model.site(names.CAMERA_SITE).id if scene.embodiment.camera else None

    def __call__(self, values: Values) -> Frame:
        read = self.sim.read
        layout = self.layout
        body = self.layout.object_body
        pose = read_pose(self.sim)
        xpos = read("xpos")
        xquat = read("xquat")
        sensors = read("sensordata")
        angular, linear = read("cvel").split(3, -1)
        # MuJoCo gives each velocity at the centre of mass of the body's tree.
        linear = linear + torch.linalg.cross(angular, xpos - read("subtree_com")[:, self.roots])

        def velocity_at(point: Tensor, on: int) -> Tensor:
            return linear[:, on] + torch.linalg.cross(angular[:, on], point - xpos[:, on])

        site_pos = read("site_xpos")
        site_quat = read("site_xquat")
        tcp_pos = site_pos[:, layout.tool_site]
        tcp_quat = site_quat[:, layout.tool_site]
        object_pos = read("xipos")[:, body]
        object_quat = xquat[:, body]
        shift = centre_shift(values)
        if shift is not None:  # no sensor would show it
            object_pos = object_pos - rotate(object_quat, shift)
        scale = values["scale"][:, None] if "scale" in values else self.unscaled
        jaw_forces = (sensors @ self.jaws.flatten(1)).view(-1, 2, 3)
        pressing = (jaw_forces * rotate(tcp_quat, self.closing_axis)[:, None]).sum(-1)
        squeeze = torch.minimum(pressing[:, 0], -pressing[:, 1]).clamp_min(0)
        up = rotate(object_quat, self.up)
        frame = {
            "qpos": pose,
            "tcp_pos": tcp_pos,
            "tcp_quat": tcp_quat,
            "tcp_lin_vel": velocity_at(tcp_pos, layout.tool_body),
            "tcp_ang_vel": angular[:, layout.tool_body],
            "object_pos": object_pos,
            "object_quat": object_quat,
            "object_lin_vel": velocity_at(object_pos, body),
            "object_ang_vel": angular[:, body],
            "object_lift": object_pos[:, 2] - self.rest_height * scale[:, 0],
            "object_tilt": torch.atan2(up[:, :2].norm(dim=-1), up[:, 2]),
            "joint_pos": pose[:, self.qpos],
            "joint_vel": read("qvel")[:, self.dofs],
            "joint_effort": read("qfrc_actuator")[:, self.dofs],
            "asset_joint_pos": pose[:, self.asset_qpos],
            "squeeze": squeeze,
            "grasped": squeeze > MIN_SQUEEZE,
            "body_states": torch.cat([xpos, xquat, linear, angular], -1),
            "touching": sensors[:, self.touch] > 0,
            "penetration": -sensors[:, layout.penetration],
            "object_mass": self.sim.parameter("body_mass")[:, self.asset_bodies].sum(-1),
            "object_friction": self.sim.parameter("geom_friction")[:, layout.object_geoms[0], 0],
        }
        scene = layout.scene
        if scene.embodiment.gripper:
            frame["gripper_width"] = self.width(read("actuator_length")[:, GRIPPER_ACTUATOR])
        if scene.grasp:
            frame["grasp_pos"] = xpos[:, body] + rotate(object_quat, self.grasp_pos * scale)
            frame["grasp_quat"] = multiply(object_quat, self.grasp_quat)
        if scene.travel:
            frame["opened"] = scene.travel.direction * (pose[:, self.travel_qpos] - scene.travel.closed)
        if self.camera_site is not None:
            frame["camera_pos"] = site_pos[:, self.camera_site]
            frame["camera_quat"] = site_quat[:, self.camera_site]
        if names.CAMERA_RANGE in layout.sensors:
            frame["camera_range"] = sensors[:, layout.sensors[names.CAMERA_RANGE]]
            points = rotate(object_quat[:, None, None], self.viewpoints * scale[..., None, None])
            points = points + xpos[:, body, None, None]
            frame["viewpoints"] = points.flatten(2)
        return frame


def at_rest(frame: Frame, holding: Tensor) -> Frame:
    """Return the same poses with nothing moving. `holding` marks the action's channels that stay as they are."""
    still = {name: torch.zeros_like(value) for name, value in frame.items() if name.endswith("_vel")}
    bodies = frame["body_states"].clone()
    bodies[..., BODY_VELOCITIES] = 0
    return {**frame, **still, "body_states": bodies, "action": frame["action"] * holding}
