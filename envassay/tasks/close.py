"""Close: bring an open hinge or slide back to closed, and leave it at rest there."""

from torch import Tensor

from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.terms import CommandTerm
from envassay.tasks.articulation import observations, swing_to, swinging_cheats
from envassay.tasks.behaviour import Behaviour, Script, weighted
from envassay.terms.goals import STILL
from envassay.terms.state import State

AJAR = 0.05
"""The share of the opening that may remain."""
BEYOND = 1 - AJAR / 3


def goal(state: State) -> Tensor:
    speed = (state.opened - state.previous.opened).abs() / state.dt
    remaining_travel = state.command[:, 0]
    return (state.opened <= remaining_travel) & (speed <= STILL * remaining_travel)


def cheats(scene: Scene) -> list[Script]:
    def opening(state: State, share: Tensor | float) -> Tensor:
        return (1 - share) * scene.design.success.travel + 0 * state.opened  # the zero gives it a row a world

    return swinging_cheats(scene, opening, BEYOND)


CLOSE = Behaviour(
    describe=lambda _: "the joint at rest and no further from closed than commanded",
    needs=["grasp", "joint"],
    setting="articulated",
    starts_open=True,
    goal=goal,
    progress=lambda state: (1 - (state.opened - state.command[:, 0]) / state.constants.travel).clamp(0, 1),
    oracle=lambda scene: lambda state: swing_to(scene, state, state.command[:, 0] / 3),
    cheats=cheats,
    command=lambda design: CommandTerm(term="constant", params={"value": [AJAR * design.success.travel]}),
    payload={"remaining_travel": 1},
    rewards=weighted(success=10, reach=1, progress=3, hold=1),
    observations=observations,
    # PPO learns to slap a door shut without looking for it, which the proxy audit refuses.
    strategy="imitation:behavior_cloning",
    episode_seconds=5.0,
)
