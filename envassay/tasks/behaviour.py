"""What a behaviour provides."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from envassay.manifests.design import Scene
from envassay.manifests.request import ObservationTerm, RewardTerm
from envassay.terms.state import State

Controller = Callable[[State], Tensor]


@dataclass(frozen=True)
class Script:
    """A scripted policy. `pattern` names the way of gaming a reward that it tries, and so the fix."""

    name: str
    pattern: Literal["oracle", "baseline", "proximity", "stall", "cycle", "throw", "quit", "contact"]
    description: str
    controller: Controller


@dataclass(frozen=True)
class Behaviour:
    goal: Callable[[State], Tensor]
    """Whether every clause of the success test holds now. Success is the goal held for the requested time."""
    oracle: Callable[[Scene], Controller]
    keep: Callable[[Scene, Tensor], Controller]
    """Keeps the tool at the given positions, and whatever it has achieved."""
    cheats: Callable[[Scene], list[Script]]
    rewards: Mapping[str, RewardTerm]
    observations: Callable[[Scene], dict[str, dict[str, ObservationTerm]]]
