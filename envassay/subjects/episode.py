"""One world's episode, as it came over the bridge."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Episode:
    seed: int | None
    world: int
    observations: np.ndarray
    """(steps + 1, channels). The last is the final observation if the environment gave one."""
    actions: np.ndarray
    rewards: np.ndarray
    success: np.ndarray
    """(steps + 1,), and NaN where the environment did not say."""
    terminated: bool
    truncated: bool
    has_final: bool
    afterwards: np.ndarray
    """What a batch returned for this world from the ending step on."""
    ends_again: bool
    """Whether the step after the end reported an end as well."""
    physics: dict[str, np.ndarray]
    """By step, without any state that an automatic reset wrote."""
    parameters: dict[str, np.ndarray]
    structure: dict[str, np.ndarray]
    names: dict[str, list[str]]

    def __len__(self) -> int:
        return len(self.rewards)

    @property
    def ended(self) -> bool:
        return self.terminated or self.truncated

    @property
    def timed_out(self) -> bool:
        return self.truncated and not self.terminated

    @property
    def succeeded(self) -> bool:
        return bool((self.success == 1).any())

    @property
    def idle(self) -> bool:
        return not self.actions.any()

    @property
    def inside(self) -> np.ndarray:
        """The observations that no reset can have touched."""
        return self.observations[:-1] if self.ended else self.observations

    @property
    def where(self) -> str:
        seed = "an unseeded reset" if self.seed is None else f"seed {self.seed}"
        return f"{seed}, world {self.world}" if self.world else seed


def episodes_of(reply: dict[str, Any], seed: int | None, resets_at_once: bool) -> Iterator[Episode]:
    by_world: dict[int, dict[str, Any]] = {}
    for key, value in reply.items():
        if key[0].isdigit():
            world, name = key.split("/", 1)
            by_world.setdefault(int(world), {})[name] = value
    for index in range(len(reply["first"])):
        yield _episode(reply, index, by_world.get(index, {}), seed, resets_at_once)


def _episode(reply: dict[str, Any], world: int, own: dict[str, Any], seed: int | None, resets_at_once: bool) -> Episode:
    ends = reply["terminated"][:, world] | reply["truncated"][:, world]
    last = int(ends.argmax()) if ends.any() else len(ends) - 1
    seen = reply["observation"][:, world]
    frames = last + 2 - bool(ends.any() and resets_at_once)

    def under(prefix: str) -> dict[str, np.ndarray]:
        return {name.removeprefix(prefix): value for name, value in own.items() if name.startswith(prefix)}

    return Episode(
        seed=seed,
        world=world,
        observations=np.vstack([reply["first"][world], seen[:last], reply["final"][last, world]]),
        actions=reply["actions"][: last + 1, world],
        rewards=reply["reward"][: last + 1, world],
        success=np.append(reply["first_success"][world], reply["success"][: last + 1, world]),
        terminated=bool(reply["terminated"][last, world]),
        truncated=bool(reply["truncated"][last, world]),
        has_final=bool(reply["has_final"][last, world]),
        afterwards=seen[last : last + 3],
        ends_again=bool(ends[last + 1 : last + 2].any()),
        physics={
            name: value[value[:, 0] < frames] if name == "contacts" else value[:frames]
            for name, value in own.items()
            if "/" not in name and name != "names"
        },
        parameters=under("parameters/"),
        structure=under("structure/"),
        names=own.get("names", {}),
    )


def comparable(values: np.ndarray) -> np.ndarray:
    """Differences of these are absolute below 1 and relative above it. What is not finite is sim-health's business."""
    return np.arcsinh(np.where(np.isfinite(values), values, 0))
