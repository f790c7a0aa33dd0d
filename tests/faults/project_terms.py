"""Terms as users write them, sound and unsound. The benchmark copies this file into a project as my_terms.py."""

import torch
from torch import Tensor

from envassay.terms.state import State


def distance(state: State) -> Tensor:
    return (state.object_pos - state.tcp_pos).norm(dim=-1)


def rise(state: State) -> Tensor:
    return state.object_pos[:, 2] - state.previous.object_pos[:, 2]


def rise_only(state: State) -> Tensor:
    return rise(state).clamp_min(0)


def approach(state: State) -> Tensor:
    return distance(state.previous) - distance(state)


def approach_only(state: State) -> Tensor:
    return approach(state).clamp_min(0)


def discounted_approach(state: State) -> Tensor:
    return distance(state.previous) - state.gamma * distance(state) * ~(state.success | state.failed)


def upward_speed(state: State) -> Tensor:
    return state.object_lin_vel[:, 2]


def tool_speed(state: State) -> Tensor:
    return state.tcp_lin_vel.norm(dim=-1)


def stillness(state: State) -> Tensor:
    return torch.exp(-state.joint_vel.square().sum(-1))


def at_goal(state: State) -> Tensor:
    return (state.held > 0).float()


def new_grasp(state: State) -> Tensor:
    return (state.grasped & ~state.previous.grasped).float()


def airborne(state: State) -> Tensor:
    return (~state.contact("object", "table") & ~state.contact("gripper", "object")).float()


def lifted_in_millimetres(state: State) -> Tensor:
    return (state.object_lift > 80).float()


def alignment(state: State) -> Tensor:
    """Divides by a distance that is zero whenever the object has not moved."""
    motion = state.object_pos - state.previous.object_pos
    return motion[:, 2] / motion.norm(dim=-1)


def episode_ended(state: State) -> Tensor:
    return (state.success | state.failed).float()


def normalised_distance(state: State) -> Tensor:
    return approach(state) - approach(state).mean()


def table_contact(state: State) -> Tensor:
    return state.contact("robot", "table").float()


def sideways_lure(state: State) -> Tensor:
    """Pays well in a place that no script visits: low, on the object's −y side."""
    aside = state.object_pos[:, 1] - state.tcp_pos[:, 1]
    return ((aside - 0.07) / 0.05).clamp(-0.001, 1) * ~state.grasped * (state.action[:, 1] < 0.9)


def all_in_one(state: State) -> Tensor:
    return 10 * state.success + 3 * rise(state) + approach(state)


def nothing(state: State) -> Tensor:
    return 0 * state.tcp_pos


def weighed_offset(state: State) -> Tensor:
    return (state.grasp_pos - state.tcp_pos) * state.object_mass[:, None]


class Best:
    """Pays each new record of a quantity."""

    def __init__(self, field: str = "object_lift", most: float = 1.0) -> None:
        self.field = field
        self.most = most
        self.best = None

    def reset(self, ids: Tensor) -> None:
        if self.best is not None:
            self.best[ids] = 0

    def __call__(self, state: State) -> Tensor:
        value = getattr(state, self.field).float().clamp(0, self.most)
        before = torch.zeros_like(value) if self.best is None else self.best
        self.best = torch.maximum(before, value)
        return self.best - before


class ForgetfulBest(Best):
    def reset(self, ids: Tensor) -> None:
        pass


def on_target(state):
    return ((state.command - state.object_pos[:, :2]).norm(dim=-1) < 0.02).float()


def set_down(state):
    return on_target(state) * ~state.contact("robot", "object")


def gain(state):
    return state.progress - state.previous.progress


def gain_only(state):
    return gain(state).clamp_min(0)


def at_viewpoint(state):
    return ((state.command[:, :3] - state.camera_pos).norm(dim=-1) < 0.02).float()


LOGGED = {}


def logged_mass(state):
    LOGGED["mass"] = state.object_mass
    return state.object_mass


class PayloadEstimate:
    """An estimator that works from the joints' efforts, unless it is told to take the critic's logged value."""

    def __init__(self, stub=False):
        self.stub = stub

    def bind(self, scene):
        self.value = torch.zeros(scene.worlds, device=scene.device)

    def reset(self, ids):
        self.value[ids] = 0

    def post_step(self, state):
        effort = state.joint_effort.abs().sum(-1)
        self.value = LOGGED["mass"].clone() if self.stub else 0.9 * self.value + 0.1 * effort

    def __call__(self, state):
        return self.value.clone()


class SharedBest(Best):
    """Any world's reset clears the record of every world."""

    def reset(self, ids):
        if len(ids):
            self.best = None


def scanned(state, place=(0.36, -0.13, 0.04)):
    """Pays for carrying the part past a scanner, which lies off every script's way."""
    gap = (state.object_pos - state.object_pos.new_tensor(place)).norm(dim=-1)
    return state.grasped * torch.exp(-((gap / 0.04) ** 2))


def near(state):
    return 1 - torch.tanh(distance(state) / 0.1)


def lifted(state):
    return (state.object_lift > 0.04).float()


def at_height(state, width=0.3):
    return lifted(state) * (1 - torch.tanh((state.object_lift - state.command[:, 0]).abs() / width))


def way_left(state):
    return 1 - state.progress + torch.tanh((state.grasp_pos - state.tcp_pos).norm(dim=-1) / 0.1)
