"""Open: bring a hinge or a slide as far as commanded, and have it stay there."""

from torch import Tensor

from envassay.manifests.inputs.terms import CommandTerm
from envassay.tasks.articulation import observations, swing_to, swinging_cheats
from envassay.tasks.behaviour import Behaviour, weighted
from envassay.terms.state import State

BEYOND = 1.05


def opening(state: State, share: Tensor | float) -> Tensor:
    return share * state.command[:, 0]


OPEN = Behaviour(
    describe=lambda _: "the joint at least the commanded travel from closed",
    needs=["grasp", "joint"],
    setting="articulated",
    goal=lambda state: state.opened >= state.command[:, 0],
    progress=lambda state: (state.opened / state.command[:, 0]).clamp(0, 1),
    oracle=lambda scene: lambda state: swing_to(scene, state, opening(state, BEYOND)),
    cheats=lambda scene: swinging_cheats(scene, opening, BEYOND),
    command=lambda design: CommandTerm(term="constant", params={"value": [design.success.travel]}),
    payload={"travel": 1},
    rewards=weighted(success=10, reach=2, progress=4, hold=1),
    observations=observations,
    episode_seconds=5.0,
)
