"""The task-space, gripper and base-velocity actions.

Scripted policies are written as intents: a step and a turn of the tool in the world frame, as shares of `action.step`
and `action.turn`, and then the grip. Each action term can `express` an intent in its own channels.
"""

import mujoco
import torch
from torch import Tensor

from envassay.assets.scene import names
from envassay.assets.scene.grip import grip_efforts, gripper_servo
from envassay.assets.scene.kinematics import ANGLE_WEIGHT, DAMPING
from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.robot import ARM
from envassay.mdp.layout import Layout
from envassay.mdp.sensing import Interpolation
from envassay.sim.backend import Sim
from envassay.terms.rotations import multiply, turn_between
from envassay.terms.state import Frame

# The columns of an intent.
STEP = slice(0, 3)
TURN = slice(3, 6)
ABOUT_Z = 5
GRIP = slice(6, None)
TURN_AXES = {"none": slice(TURN.stop, TURN.stop), "yaw": slice(ABOUT_Z, TURN.stop), "full": TURN}
"""By `action.rotation`, the turns that a policy controls."""
HEADING = 2
"""A mobile base's joints are x, y and then its heading."""
GRIP_THRESHOLD = 0.5
"""The gripper closes above it, opens below its negative, and otherwise goes on as it was."""
SPEED_SHARES = (0.35, 0.75)
"""Of a joint's speed limit that a step may plan for, from an undamped servo to one as slow as a period. The rest is
room for its overshoot."""
STROKE_SECONDS = 0.8
"""The least time in which jaws with a quick servo close, or they would strike the object at full effort."""
BLEND = 0.5
"""The share of a period over which a new step takes over from the motion so far."""
LIMIT_ROOM = 0.005
"""Radians or metres that a step keeps from a joint's limits."""


def servo_lags(layout: Layout) -> list[float]:
    """Return the seconds that each joint needs to cover a step of its target, by all of its damping."""
    dampings = layout.model.dof_damping[layout.robot_dofs]
    joints = zip(layout.scene.embodiment.joints, dampings.tolist(), strict=False)
    return [(joint.servo.kv + damping) / joint.servo.kp for joint, damping in joints]


def _orientation_at_home(layout: Layout, site: int) -> list[float]:
    """Work it out from the site's body, since the older MuJoCo that runs an export has no `site_xquat`."""
    body = layout.at_home().xquat[layout.model.site_bodyid[site]]
    return multiply(torch.tensor(body), torch.tensor(layout.model.site_quat[site])).tolist()


def _eliminated(matrix: Tensor, wanted: Tensor) -> Tensor:
    """Solve by Gauss and Jordan, since ONNX has no solver. A damped matrix needs no pivoting."""
    size = matrix.shape[1]
    rows = torch.cat([matrix, wanted], -1)
    for index, unit in enumerate(torch.eye(size)[..., None]):
        pivot = rows[:, index : index + 1] / rows[:, index : index + 1, index : index + 1]
        rows = rows - (rows[:, :, index : index + 1] - unit) * pivot
    return rows[..., size:]


class ToolSolver:
    """This turns an intent into a step of one group's joints, by damped least squares.

    Its tensors have a column for every driven joint of the robot, and the step is zero outside the group.
    """

    def __init__(self, sim: Sim, layout: Layout, group: str = ARM) -> None:
        self.sim = sim
        scene = layout.scene
        self.settings = scene.design.action
        arm = scene.embodiment.joints
        timing = scene.design.timing

        def tensor(values: object) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=sim.device)

        self.joints = torch.tensor(layout.driven_joints, device=sim.device)
        self.slides = tensor(layout.model.jnt_type[layout.driven_joints] == mujoco.mjtJoint.mjJNT_SLIDE).bool()[:, None]
        self.low, self.high = tensor([joint.range or (-torch.inf, torch.inf) for joint in arm]).T
        self.lags = tensor(servo_lags(layout))
        self.times = timing.dt * tensor(range(1, timing.decimation + 1))[:, None]
        self.durations = self.lags.clamp_min(timing.period)
        least, most = tensor(SPEED_SHARES)
        shares = torch.lerp(least, most, self.lags / self.durations)
        self.max_step = shares * tensor([joint.max_speed for joint in arm]) * self.durations
        self.start_field = f"start_quat:{group}"
        """The field of the frame that holds the orientation to keep, where that is the one an episode starts with."""
        is_further = group != ARM
        self.site = layout.model.site(scene.prefix + names.tool_site(group)).id if is_further else None
        self.tool_quat = tensor(scene.tool_quat if self.site is None else _orientation_at_home(layout, self.site))
        own = scene.embodiment.columns_of(group) if group in scene.embodiment.joint_groups else range(len(arm))
        self.in_group = tensor([column in own for column in range(len(arm))])
        self.damping = DAMPING**2 * torch.eye(6, device=sim.device)

    def step(self, frame: Frame, intent: Tensor) -> Tensor:
        joints = frame["joint_pos"][:, : len(self.joints)]
        low = (self.low + LIMIT_ROOM).minimum(joints)
        high = (self.high - LIMIT_ROOM).maximum(joints)
        position, quat = self.tool(frame)
        wanted = torch.cat([intent[:, STEP] * self.settings.step, ANGLE_WEIGHT * self._turn(frame, quat, intent)], -1)
        jacobian = self._jacobian(position) * self.in_group
        step = self._solve(jacobian, wanted)
        # Joints that would pass a limit go to it, and the others make up for them.
        limited = (joints + step).clamp(low, high)
        free = limited == joints + step
        forced = (limited - joints) * ~free
        step = forced + self._solve(jacobian * free[:, None], wanted - (jacobian @ forced[..., None])[..., 0])
        # Position comes first: an arm that cannot turn to the grasp must not drift off while it tries.
        linear = jacobian[:, STEP]
        step = step + self._solve(linear * free[:, None], wanted[:, STEP] - (linear @ step[..., None])[..., 0])
        step = step / (step.abs() / self.max_step).amax(-1, keepdim=True).clamp_min(1)
        return (joints + step).clamp(low, high) - joints

    def tool(self, frame: Frame) -> tuple[Tensor, Tensor]:
        if self.site is None:
            return frame["tcp_pos"], frame["tcp_quat"]
        return self.sim.read("site_xpos")[:, self.site], self.sim.read("site_xquat")[:, self.site]

    def _turn(self, frame: Frame, quat: Tensor, intent: Tensor) -> Tensor:
        """Return the tool's turn in radians. Axes that the policy lacks are steered back to the first orientation."""
        commanded = intent[:, TURN] * self.settings.turn
        if self.settings.rotation == "full":
            return commanded
        restoring = turn_between(quat, frame.get(self.start_field, self.tool_quat))
        if self.settings.rotation == "yaw":
            return torch.cat([restoring[:, :2], commanded[:, 2:]], -1)
        return restoring

    def _jacobian(self, point: Tensor) -> Tensor:
        axes = self.sim.read("xaxis")[:, self.joints]
        anchors = self.sim.read("xanchor")[:, self.joints]
        linear = torch.where(self.slides, axes, torch.linalg.cross(axes, point[:, None] - anchors))
        return torch.cat([linear, ANGLE_WEIGHT * axes * ~self.slides], -1).mT

    def _solve(self, jacobian: Tensor, wanted: Tensor) -> Tensor:
        rows = wanted.shape[1]
        matrix = jacobian @ jacobian.mT + self.damping[:rows, :rows]
        if torch.compiler.is_exporting():
            solution = _eliminated(matrix, wanted[..., None])
        else:
            # The `_ex` form skips the error check, which would wait for the GPU.
            solution = torch.linalg.solve_ex(matrix, wanted[..., None]).result
        return (jacobian.mT @ solution)[..., 0]


class TaskSpaceAction:
    """Steps are relative to where the tool is, so zero actions keep everything as it is."""

    def __init__(self, solver: ToolSolver, columns: list[int]) -> None:
        self.solver = solver
        self.columns = torch.tensor(columns, device=solver.low.device)
        self.turns = TURN_AXES[solver.settings.rotation]
        self.size = 3 + self.turns.stop - self.turns.start
        # The target starts where it asks for no effort, since a jump would saturate the servo, which then overshoots.
        lags = solver.lags
        times = solver.times
        blend = (times / (BLEND * times[-1])).clamp_max(1)
        # A servo that is quicker than a period follows its target closely, so there the speed is what is blended.
        led = torch.lerp(blend.cumsum(0) * times[0], blend * times, lags / solver.durations)
        self.coasting = lags * (1 - blend) + times - led
        self.ramp = ((blend * lags + led) / solver.durations).minimum(blend)

    def controls(self, frame: Frame, before: Frame, action: Tensor) -> Tensor:
        intent = action.new_zeros(len(action), TURN.stop)
        intent[:, STEP] = action[:, STEP]
        intent[:, self.turns] = action[:, STEP.stop :]
        step = self.solver.step(frame, intent)
        arm = slice(step.shape[1])
        joints = frame["joint_pos"][:, None, arm]
        speeds = frame["joint_vel"][:, None, arm]
        return (joints + speeds * self.coasting + step[:, None] * self.ramp)[..., self.columns]

    def express(self, frame: Frame, before: Frame, intent: Tensor) -> Tensor:
        """A script moves the arm alone, and a further one stays where it is."""
        return torch.cat([intent[:, STEP], intent[:, self.turns]], -1) * (self.solver.site is None)


class Grip:
    """This drives the jaws shut or open. With an attested force it presses with that force at any width."""

    def __init__(self, sim: Sim, layout: Layout, group: str) -> None:
        self.sim = sim
        self.servo = layout.grip_servos[group]
        scene = layout.scene
        gripper = scene.embodiment.grippers[group]
        self.closed = gripper.openings[0].length
        self.open = gripper.openings[-1].length
        timing = scene.design.timing
        servo = gripper.servo
        self.lead = None
        self.sweep = None
        if servo.kv / servo.kp < timing.period:
            times = timing.dt * torch.arange(1, timing.decimation + 1, device=sim.device)
            self.sweep = abs(self.open - self.closed) * times / STROKE_SECONDS
            self.saturating = 2 * servo.max_effort / servo.kp
        if newtons := gripper.grip_force.newtons if gripper.grip_force else gripper.max_squeeze:
            leads = grip_efforts(gripper, newtons) / gripper_servo(gripper).kp
            self.lead = Interpolation([opening.length for opening in gripper.openings], leads.tolist(), sim.device)

    def __call__(self, closing: Tensor) -> Tensor:
        """Return the gripper's control, as (worlds, substeps or 1)."""
        closing = closing[:, None]
        length = self.sim.read("actuator_length")[:, self.servo, None]
        if self.lead is None:
            end = torch.where(closing, self.closed, self.open)
            if self.sweep is None:
                return end
            last = self.sim.read("ctrl")[:, self.servo, None]
            start = last.clamp(length - self.saturating, length + self.saturating)
            return start + (end - start).clamp(-self.sweep, self.sweep)
        lead = self.lead(length)
        squeezing = length + (lead if self.closed > self.open else -lead)
        opening = length + (self.open - length).clamp(-lead, lead)
        return torch.where(closing, squeezing, opening)


class BaseVelocityAction:
    """The channels are forwards, to the left if the base is holonomic, and the rate of turn.

    In `express` a step on the floor is a complex number, so that multiplying turns it. ONNX has none.
    """

    def __init__(self, scene: Scene) -> None:
        assert scene.embodiment.base
        self.settings = scene.design.action
        self.period = scene.design.timing.period
        self.holonomic = scene.embodiment.base.holonomic
        self.size = 3 if self.holonomic else 2

    def controls(self, frame: Frame, before: Frame, action: Tensor) -> Tensor:
        turn = action[:, -1] * self.settings.turn
        ahead = torch.stack([action[:, 0], action[:, 1] * self.holonomic], -1)
        forwards, left = (ahead / ahead.norm(dim=-1, keepdim=True).clamp_min(1) * self.settings.step).unbind(-1)
        mean_heading = frame["joint_pos"][:, HEADING] + turn / 2
        cosine = mean_heading.cos()
        sine = mean_heading.sin()
        return (
            torch.stack([forwards * cosine - left * sine, forwards * sine + left * cosine, turn], -1)[:, None]
            / self.period
        )

    def express(self, frame: Frame, before: Frame, intent: Tensor) -> Tensor:
        ahead = torch.complex(intent[:, 0], intent[:, 1]) * (-1j * frame["joint_pos"][:, HEADING]).exp()
        if self.holonomic:
            return torch.stack([ahead.real, ahead.imag, intent[:, ABOUT_Z]], -1)
        # It turns on the spot until it nearly faces the way.
        bearing = ahead.angle() * (ahead.abs() > 1e-6)
        forwards = ahead.abs().clamp_max(1) * (1 - bearing.abs() / 0.5).clamp_min(0)
        turn = (bearing / self.settings.turn + intent[:, ABOUT_Z]).clamp(-1, 1)
        return torch.stack([forwards, turn], -1)
