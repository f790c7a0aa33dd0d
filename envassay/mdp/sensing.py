"""Turns the simulator's arrays into the physical fields of a frame."""

import mujoco
import torch
from torch import Tensor

from envassay.assets.scene import names
from envassay.manifests.inputs.robot import ARM
from envassay.mdp.axes.centre_of_mass import centre_shift
from envassay.mdp.dynamics import Values
from envassay.mdp.layout import Layout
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
        known_x, known_y = torch.tensor(points, device=device).float().T
        self.breaks = known_x[1:-1].contiguous()
        self.segments = torch.stack([known_x[:-1], known_x.diff(), known_y[:-1], known_y[1:]], -1)

    def __call__(self, x: Tensor) -> Tensor:
        is_exporting = torch.compiler.is_exporting()  # ONNX has no search
        segment = (x[..., None] > self.breaks).sum(-1) if is_exporting else torch.bucketize(x.contiguous(), self.breaks)
        start, width, first, last = self.segments[segment].unbind(-1)
        return torch.lerp(first, last, ((x - start) / width).clamp(0, 1))


class _Bodies:
    """The bodies' poses and velocities, as the simulator holds them now."""

    def __init__(self, sim: Sim, roots: Tensor) -> None:
        self.pos = sim.read("xpos")
        self.quat = sim.read("xquat")
        self.angular, linear = sim.read("cvel").split(3, -1)
        # MuJoCo gives each velocity at the centre of mass of the body's tree.
        self.linear = linear + torch.linalg.cross(
            self.angular, self.pos - sim.read("subtree_com").index_select(1, roots)
        )
        self.site_pos = sim.read("site_xpos")
        self.site_quat = sim.read("site_xquat")

    def velocity_at(self, point: Tensor, on: int | Tensor) -> Tensor:
        return self.linear[:, on] + torch.linalg.cross(self.angular[:, on], point - self.pos[:, on])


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
        if scene.target:
            self.target_body = model.body(scene.entity(scene.target.entity).body).id
            self.target_pos = tensor(scene.target.pos)
        self.viewpoints = tensor([(view.pos, view.target) for view in scene.viewpoints])
        self.closing_axis = tensor((0, 1, 0))
        self.down = tensor((0, 0, -1))
        self.unscaled = tensor([[1]])
        self.up = rotate(inverse(tensor(scene.object_quat)), tensor((0, 0, 1)))

        self.qpos = indices(layout.robot_qpos)
        self.dofs = indices(layout.robot_dofs)
        self.touch = indices(layout.touch_sensors)
        self.roots = indices(model.body_rootid.tolist())
        self.asset_qpos = indices(model.jnt_qposadr[layout.asset_joints].tolist())
        self.asset_bodies = indices(layout.asset_bodies)
        self.own_readings = max((span.stop for span in layout.own_sensors.values()), default=0)
        self.jaws = torch.zeros(model.nsensordata, 2, 3, device=device)
        """Sums the sensors' readings into each jaw's force on the object."""
        for side, addresses in enumerate(layout.jaw_forces):
            for address in addresses:
                self.jaws[address : address + 3, side] = torch.eye(3)
        self.foot_sites = indices(layout.foot_sites)
        self.foot_bodies = indices(model.site_bodyid[layout.foot_sites].tolist())
        self.feet = torch.zeros(len(layout.pairs), len(layout.foot_sites), device=device)
        """Sums the pairs that touch into each foot's contacts."""
        for column, foot in enumerate(scene.embodiment.feet.values()):
            self.feet[layout.columns(foot.body, names.GROUND), column] = 1

        nominal = mujoco.MjData(model)
        mujoco.mj_kinematics(model, nominal)
        self.rest_height = float(nominal.xipos[layout.object_body, 2]) - scene.floor
        self.travel_qpos = int(model.joint(scene.travel.joint).qposadr[0]) if scene.travel else None
        self.camera_site = model.site(scene.prefix + names.CAMERA).id if scene.embodiment.camera else None

    def __call__(self, values: Values) -> Frame:
        read = self.sim.read
        layout = self.layout
        embodiment = layout.scene.embodiment
        bodies = _Bodies(self.sim, self.roots)
        pose = read_pose(self.sim)
        sensors = read("sensordata")
        frame = {
            "qpos": pose,
            "joint_pos": pose.index_select(1, self.qpos),
            "joint_vel": read("qvel").index_select(1, self.dofs),
            "joint_effort": read("qfrc_actuator").index_select(1, self.dofs),
            "body_states": torch.cat([bodies.pos, bodies.quat, bodies.linear, bodies.angular], -1),
            "touching": sensors.index_select(1, self.touch) > 0,
            "penetration": -sensors[:, layout.penetration],
        }
        if self.own_readings:
            frame["sensor_readings"] = sensors[:, : self.own_readings]
        if layout.root_body:
            frame["object_mass"] = self.sim.parameter("body_mass")[:, self.asset_bodies].sum(-1)
            frame["object_friction"] = self.sim.parameter("geom_friction")[:, layout.object_geoms[0], 0]
        if not embodiment.floating:
            frame |= self._tool(bodies, sensors)
        if embodiment.floating or embodiment.base:
            frame |= self._base(bodies, frame["touching"])
        if layout.objects:
            frame |= self._object(bodies, frame, sensors, values)
        return frame

    def _tool(self, bodies: _Bodies, sensors: Tensor) -> Frame:
        """Sense the arm's tool. A mobile base's own frame is given under the same names."""
        layout = self.layout
        position = bodies.site_pos[:, layout.tool_site]
        frame = {
            "tcp_pos": position,
            "tcp_quat": bodies.site_quat[:, layout.tool_site],
            "tcp_lin_vel": bodies.velocity_at(position, layout.tool_body),
            "tcp_ang_vel": bodies.angular[:, layout.tool_body],
        }
        if layout.scene.embodiment.gripper:
            frame["gripper_width"] = self.width(self.sim.read("actuator_length")[:, layout.grip_servos[ARM]])
        if self.camera_site is not None:
            frame["camera_pos"] = bodies.site_pos[:, self.camera_site]
            frame["camera_quat"] = bodies.site_quat[:, self.camera_site]
        if names.CAMERA_RANGE in layout.sensors:
            frame["camera_range"] = sensors[:, layout.sensors[names.CAMERA_RANGE]]
        return frame

    def _base(self, bodies: _Bodies, touching: Tensor) -> Frame:
        body = self.layout.tool_body
        quat = bodies.site_quat[:, self.layout.tool_site]
        linear = bodies.linear[:, body]
        in_the_world = torch.stack([linear, bodies.angular[:, body], self.down.expand_as(linear)], 1)
        lin_vel, ang_vel, gravity = rotate(inverse(quat)[:, None], in_the_world).unbind(1)
        frame = {
            "base_pos": bodies.pos[:, body],
            "base_quat": quat,
            "base_lin_vel": lin_vel,
            "base_ang_vel": ang_vel,
            "projected_gravity": gravity,
        }
        if self.layout.foot_sites:
            frame["foot_pos"] = bodies.site_pos[:, self.foot_sites]
            frame["foot_vel"] = bodies.velocity_at(frame["foot_pos"], self.foot_bodies)
            frame["foot_contact"] = touching.float() @ self.feet > 0
        return frame

    def _object(self, bodies: _Bodies, robot: Frame, sensors: Tensor, values: Values) -> Frame:
        scene = self.layout.scene
        body = self.layout.object_body
        position = self.sim.read("xipos")[:, body]
        quat = bodies.quat[:, body]
        shift = centre_shift(values)
        if shift is not None:  # no sensor would show it
            position = position - rotate(quat, shift)
        scale = values["scale"][:, None] if "scale" in values else self.unscaled
        jaw_forces = (sensors @ self.jaws.flatten(1)).view(-1, 2, 3)
        pressing = (jaw_forces * rotate(robot["tcp_quat"], self.closing_axis)[:, None]).sum(-1)
        squeeze = torch.minimum(pressing[:, 0], -pressing[:, 1]).clamp_min(0)
        up = rotate(quat, self.up)
        frame = {
            "object_pos": position,
            "object_quat": quat,
            "object_lin_vel": bodies.velocity_at(position, body),
            "object_ang_vel": bodies.angular[:, body],
            "object_lift": position[:, 2] - scene.floor - self.rest_height * scale[:, 0],
            "object_tilt": torch.atan2(up[:, :2].norm(dim=-1), up[:, 2]),
            "asset_joint_pos": robot["qpos"][:, self.asset_qpos],
            "squeeze": squeeze,
            "grasped": squeeze > MIN_SQUEEZE,
        }
        if scene.grasp:
            frame["grasp_pos"] = bodies.pos[:, body] + rotate(quat, self.grasp_pos * scale)
            frame["grasp_quat"] = multiply(quat, self.grasp_quat)
        if scene.travel:
            frame["opened"] = scene.travel.direction * (robot["qpos"][:, self.travel_qpos] - scene.travel.closed)
        if scene.target:
            offset = rotate(bodies.quat[:, self.target_body], self.target_pos)
            frame["target_pos"] = bodies.pos[:, self.target_body] + offset
        if "camera_range" in robot:
            points = rotate(quat[:, None, None], self.viewpoints * scale[..., None, None])
            frame["viewpoints"] = (points + bodies.pos[:, body, None, None]).flatten(2)
        return frame


def at_rest(frame: Frame, holding: Tensor) -> Frame:
    """Return the same poses with nothing moving. `holding` marks the action's channels that stay as they are."""
    still = {name: torch.zeros_like(value) for name, value in frame.items() if name.endswith("_vel")}
    bodies = frame["body_states"].clone()
    bodies[..., BODY_VELOCITIES] = 0
    return {**frame, **still, "body_states": bodies, "action": frame["action"] * holding}
