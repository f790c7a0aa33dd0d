"""A family of periodic gaits for any robot with feet, which the planner searches before it plans step by step.

Neighbouring feet take turns, which is a trot on four legs and a tripod gait on six. A standing foot moves back at the
commanded velocity, and a swinging one returns in an arc. The legs' Jacobians at the home pose give the joints' targets.
"""

import math
from typing import NamedTuple

import mujoco
import numpy as np
import torch
from torch import Tensor

from envassay.mdp.environment import Environment
from envassay.mdp.layout import Layout
from envassay.mdp.tool_actions import servo_lags
from envassay.terms.state import State

GRAVITY = 9.81
DAMPING = 1e-2
"""Of the inverse Jacobian, as a share of the standing height. It bounds the targets of a leg that stands straight."""


class Gait(NamedTuple):
    """Each field has a value for each world. Lengths are in standing heights, and times in √(height / g)."""

    frequency: Tensor
    duty: Tensor
    """The share of a cycle for which a foot stands."""
    lift: Tensor
    gain: Tensor
    """The feet move this many times faster than commanded, to make up for slip and for the servos' lag."""
    forward_bias: Tensor
    sideways_bias: Tensor
    yaw_bias: Tensor
    rise: Tensor
    lean_forward: Tensor
    lean_sideways: Tensor
    ramp: Tensor
    """The time in which it comes up to speed."""
    feedback: Tensor
    """How much of the velocity's error is added to the feet's."""
    bob: Tensor
    """How far a standing foot pushes down in the middle of its stance, against the sag of the servos."""
    levelling: Tensor
    """How much of the base's tilt the standing feet take back."""
    steadying: Tensor
    """The same for the rate at which it tilts."""
    early_lift: Tensor
    """The share of a cycle by which a foot leaves the ground before it turns back."""
    lead: Tensor
    """The share of each servo's lag by which its target runs ahead."""


class Range(NamedTuple):
    usual: float
    spread: float
    least: float
    most: float


RANGES = {
    "frequency": Range(0.75, 0.15, 0.1, 1.5),
    "duty": Range(0.57, 0.05, 0.3, 0.85),
    "lift": Range(0.2, 0.06, 0.0, 0.6),
    "gain": Range(1.2, 0.25, 0.0, 3.0),
    "forward_bias": Range(0.0, 0.03, -1.0, 1.0),
    "sideways_bias": Range(0.0, 0.03, -1.0, 1.0),
    "yaw_bias": Range(0.0, 0.02, -1.0, 1.0),
    "rise": Range(0.0, 0.04, -0.5, 0.5),
    "lean_forward": Range(0.0, 0.04, -0.5, 0.5),
    "lean_sideways": Range(0.0, 0.03, -0.5, 0.5),
    "ramp": Range(1.2, 0.5, 0.1, 5.0),
    "feedback": Range(0.4, 0.3, 0.0, 2.0),
    "bob": Range(0.0, 0.03, -0.3, 0.3),
    "levelling": Range(0.2, 0.3, -1.0, 3.0),
    "steadying": Range(0.3, 0.15, -1.0, 3.0),
    "early_lift": Range(-0.05, 0.04, -0.3, 0.3),
    "lead": Range(1.0, 0.2, 0.0, 1.5),
}
USUAL, SPREAD, LEAST, MOST = zip(*(RANGES[name] for name in Gait._fields), strict=True)
_HOP = {"frequency": 0.4, "duty": 0.4, "lift": 0.3, "gain": 0.5, "bob": 0.2}
USUAL_HOP = tuple(_HOP.get(name, RANGES[name].usual) for name in Gait._fields)


def has_gaits(layout: Layout) -> bool:
    """Say whether the robot stands on feet, and is commanded a velocity."""
    is_commanded = list(layout.scene.plan.payload) == ["forward_speed", "sideways_speed", "yaw_rate"]
    return bool(layout.foot_sites) and is_commanded


class Walker:
    """It walks each world with its own row of `gaits`. If it `hops`, all feet move together."""

    def __init__(self, env: Environment, gaits: Tensor, hops: bool = False) -> None:
        self.env = env
        self.height = env.constants.standing_height
        self.beat = math.sqrt(self.height / GRAVITY)
        gaits = gaits.to(env.device).clamp(*(torch.tensor(limit, device=env.device) for limit in (LEAST, MOST)))
        self.gait = Gait(*gaits.T[..., None])
        places, inverse = _legs_at_home(env.layout, DAMPING * self.height)
        self.places = gaits.new_tensor(places)
        self.inverse = gaits.new_tensor(inverse)
        self.phases = gaits.new_tensor(_taking_turns(places)) * (not hops)
        self.lags = gaits.new_tensor(servo_lags(env.layout))

    def __call__(self, state: State) -> Tensor:
        time = (state.elapsed[:, None] + 1) * state.dt
        speeds = self._foot_speeds(state)
        levelling = self._levelling(state)
        now, soon = (self._joint_offsets(at / self.beat, speeds, levelling) for at in (time, time + state.dt))
        offsets = now + self.gait.lead * self.lags * (soon - now) / state.dt
        env = self.env
        return env.action.towards(env.view, env.before, state.home_joint_pos[:, : offsets.shape[1]] + offsets)

    def _joint_offsets(self, time: Tensor, speeds: Tensor, levelling: Tensor) -> Tensor:
        gait = self.gait
        ramp = (time / gait.ramp).clamp_max(1)
        cycles = gait.frequency * time + self.phases
        stood, swung = self._shares(cycles)
        ahead = torch.where(swung > 0, -0.5 * torch.cos(math.pi * swung), 0.5 - stood)
        stride = speeds * (ramp * self.beat * gait.duty / gait.frequency)[..., None]
        lean = self.height * torch.stack([gait.lean_forward, gait.lean_sideways], -1)
        along = ahead[..., None] * stride - ramp[..., None] * lean

        stood, swung = self._shares(cycles + gait.early_lift)
        arc = gait.lift * torch.sin(math.pi * swung) - gait.bob * torch.sin(math.pi * stood)
        bearing_weight = (2 * torch.sin(math.pi * stood)).clamp(0, 1)
        up = self.height * (arc - ramp * gait.rise) + levelling * bearing_weight
        return torch.cat([along, up[..., None]], -1).flatten(1) @ self.inverse.T

    def _shares(self, cycles: Tensor) -> tuple[Tensor, Tensor]:
        """Give how far each foot is through its stance, and through its swing."""
        phase = cycles % 1
        duty = self.gait.duty
        return (phase / duty).clamp_max(1), ((phase - duty) / (1 - duty)).clamp_min(0)

    def _levelling(self, state: State) -> Tensor:
        """Give how far each foot draws up, where the base is high or rising."""
        gait = self.gait
        roll_rate, pitch_rate, _ = state.base_ang_vel.unbind(-1)
        sinking = torch.stack([pitch_rate, -roll_rate], -1)
        low = gait.levelling * state.projected_gravity[:, :2] + gait.steadying * self.beat * sinking
        return -low @ self.places[:, :2].T

    def _foot_speeds(self, state: State) -> Tensor:
        """Give the velocity of the base over each foot, by world and foot."""
        gait = self.gait
        actual = torch.cat([state.base_lin_vel[:, :2], state.base_ang_vel[:, 2:]], -1)
        bias = torch.cat([self.height * gait.forward_bias, self.height * gait.sideways_bias, gait.yaw_bias], -1)
        wanted = gait.gain * state.command + gait.feedback * (state.command - actual) + bias / self.beat
        turning = torch.stack([-self.places[:, 1], self.places[:, 0]], -1)
        return wanted[:, None, :2] + wanted[:, 2, None, None] * turning


def _legs_at_home(layout: Layout, damping: float) -> tuple[np.ndarray, np.ndarray]:
    """Return each foot's place in the base's frame, and the matrix from the feet's moves to the driven joints'."""
    model = layout.model
    data = layout.at_home()
    frame = data.site_xmat[layout.tool_site].reshape(3, 3)
    dofs = layout.robot_dofs[: len(layout.driven_joints)]
    jacobians = np.zeros((len(layout.foot_sites), 3, model.nv))
    for jacobian, site in zip(jacobians, layout.foot_sites, strict=True):
        mujoco.mj_jacSite(model, data, jacobian, None, site)
    stacked = np.concatenate(frame.T @ jacobians[..., dofs])
    inverse = stacked.T @ np.linalg.inv(stacked @ stacked.T + damping**2 * np.eye(len(stacked)))
    places = (data.site_xpos[layout.foot_sites] - data.site_xpos[layout.tool_site]) @ frame
    return places, inverse


def _taking_turns(places: np.ndarray) -> np.ndarray:
    """Put each foot half a cycle from the one in front of it, and from the one opposite."""
    is_left = places[:, 1] > places[:, 1].mean()
    in_front = (is_left[:, None] == is_left) & (places[:, 0] > places[:, :1])
    phases: np.ndarray = (in_front.sum(1) + is_left) % 2 / 2
    return phases
