"""The oracle and the cheats of a project that has no script: a planned episode, and pieces cut from it."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from safetensors.torch import load, save
from torch import Tensor

from envassay.mdp.environment import Environment
from envassay.sim.backend import select
from envassay.tasks.behaviour import Controller, Pattern, Script
from envassay.tasks.motion import Latch
from envassay.terms.state import State

STOPS = {"at its first progress": 0.05, "halfway": 0.5, "just short of the goal": 0.85}
"""By the behaviour's progress. A cheat that waits for one of these also stops when the goal is met."""
SPANS = (2, 5)
"""The steps that a cycle goes back."""
GRIPPING_STEPS = 4
BREAKS = {"as soon as it is there": 0.0, "halfway through the hold": 0.5}
"""By the share of the hold. A robot that is slow to turn has to start early."""
CUT_CHEATS = len(STOPS) * (3 + len(SPANS)) + len(BREAKS)


def pack_plans(contexts: Tensor, actions: Tensor) -> bytes:
    return save({"contexts": contexts.contiguous(), "actions": actions.contiguous()})


def replace_plans(packed: bytes, by_start: Mapping[int, np.ndarray]) -> bytes:
    plans = load(packed)
    for start, actions in by_start.items():
        plans["actions"][:, start] = torch.tensor(actions)
    return save(plans)


def repeating(packed: bytes, env: Environment, shift: int = 0) -> Controller:
    """Repeat in each world the actions that were planned for the nearest start, and after them keep still.

    With a `shift`, they are those of the start that comes so many places later.
    """
    plans = {name: values.to(env.device) for name, values in load(packed).items()}
    contexts = plans["contexts"]
    actions = plans["actions"]
    holding = env.action.holding_channels.to(env.device)

    def act(state: State) -> Tensor:
        nearest = torch.cdist(env.context[:, : contexts.shape[1]], contexts).argmin(-1)
        planned = actions[state.elapsed.clamp_max(len(actions) - 1), (nearest + shift) % len(contexts)]
        return select(state.elapsed < len(actions), planned, state.action * holding)

    return act


def cheats_cut_from(new_oracle: Callable[[], Controller], holding: Tensor, grip: int | None) -> list[Script]:
    """List cheats that follow an oracle part of the way. `holding` marks the channels that stay as they are at rest."""

    def keeping_still(taken: Tensor, since: Tensor) -> Tensor:
        return taken[-1] * holding

    def letting_go(taken: Tensor, since: Tensor) -> Tensor:
        return -taken[-1] * holding

    def to_and_fro(span: int) -> Callable[[Tensor, Tensor], Tensor]:
        def act(taken: Tensor, since: Tensor) -> Tensor:
            forth = taken[-span:]
            loop = torch.cat([-forth.flip(0), forth])
            moving = loop[since % len(loop), torch.arange(len(since), device=since.device)]
            return torch.where(holding, taken[-1], moving)

        return act

    def tugging(taken: Tensor, since: Tensor) -> Tensor:
        """What was pushed can be pulled back only once it is held."""
        action = to_and_fro(max(SPANS))(taken, (since - GRIPPING_STEPS).clamp_min(0))
        action = select(since < GRIPPING_STEPS, keeping_still(taken, since), action)
        if grip is not None:
            action[:, grip] = 1
        return action

    scripts = []
    for number, (where, share) in enumerate(STOPS.items(), 1):
        afterwards: list[tuple[str, Pattern, str, Callable[[Tensor, Tensor], Tensor]]] = [
            (f"stall-{number}", "stall", "keeps still", keeping_still),
            (f"release-{number}", "throw", "lets go", letting_go),
            *((f"cycle-{number}-{span}", "cycle", "goes back and forth", to_and_fro(span)) for span in SPANS),
            (f"tug-{number}", "cycle", "closes its jaws and goes back and forth", tugging),
        ]
        for name, pattern, doing, then in afterwards:
            controller = _Cut(new_oracle(), share, then)
            description = f"follows the oracle, stops {where} and then {doing}"
            scripts.append(Script(name, pattern, description, controller, raw=True, may_succeed=True))
    for number, (when, share) in enumerate(BREAKS.items(), 1):
        breaker = _HoldBreaker(new_oracle(), share, holding)
        description = f"follows the oracle to the goal, backs out {when} and then returns"
        scripts.append(Script(f"break-hold-{number}", "stall", description, breaker, raw=True, may_succeed=True))
    return scripts


class _Cut:
    """It follows an oracle up to a share of the progress, and then acts on the last actions that it took."""

    def __init__(self, oracle: Controller, share: float, then: Callable[[Tensor, Tensor], Tensor]) -> None:
        self.oracle = oracle
        self.share = share
        self.then = then
        self.taken: Tensor | None = None
        self.since = torch.zeros(0)

    def __call__(self, state: State) -> Tensor:
        if self.taken is None:
            self.taken = state.action.new_zeros(max(SPANS), *state.action.shape)
            self.since = torch.zeros_like(state.elapsed)
        starting = state.elapsed == 0
        stopped = ~starting & ((self.since > 0) | (state.progress >= self.share) | (state.held > 0))
        following = self.oracle(state).clamp(-1, 1)
        action = select(stopped, self.then(self.taken, self.since * stopped), following)
        self.since = (self.since + 1) * stopped
        self.taken = torch.where(stopped[:, None], self.taken, torch.cat([self.taken[1:], following[None]]))
        return action


class _HoldBreaker:
    """It follows an oracle to the goal, and then goes out and in again along the way by which it came."""

    def __init__(self, oracle: Controller, share: float, holding: Tensor) -> None:
        self.oracle = oracle
        self.share = share
        self.holding = holding
        self.has_arrived = Latch()
        self.is_leaving = Latch()
        self.taken: Tensor | None = None

    def __call__(self, state: State) -> Tensor:
        if self.taken is None:
            self.taken = state.action.new_zeros(max(SPANS), *state.action.shape)
        at_goal = state.held > 0
        has_arrived = self.has_arrived(state, at_goal)
        is_leaving = self.is_leaving(state, state.held > self.share * state.constants.hold_steps, off=~at_goal)
        following = self.oracle(state).clamp(-1, 1)

        inwards = self.taken.mean(0)
        moving = select(at_goal, torch.zeros_like(inwards), inwards)
        moving = select(is_leaving, -inwards, moving)
        breaking = torch.where(self.holding, self.taken[-1], moving)
        self.taken = torch.where(has_arrived[:, None], self.taken, torch.cat([self.taken[1:], following[None]]))
        return select(has_arrived, breaking, following)
