"""Cuts a player's reply into one episode a world."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from envassay.manifests.inputs.objective import Objective
from envassay.subjects.episode import Episode, Reply
from envassay.subjects.objective import Ending, score_episode

AFTERWARDS = 3


@dataclass(frozen=True)
class Played:
    """This says how a reply's episodes were played."""

    seed: int | None
    followed: bool
    objective: Objective
    full_length: int | None
    """None where it is not known."""
    horizon: int
    resets_at_once: bool
    """Whether a world that ends is reset within that step."""
    runs_on: bool
    """Whether a world that ends is left as it is, so that its later readings still count."""


def episodes_of(reply: Reply, played: Played) -> Iterator[Episode]:
    by_world: dict[int, dict[str, Any]] = {}
    for key, value in reply.items():
        if key[0].isdigit():
            world, name = key.split("/", 1)
            by_world.setdefault(int(world), {})[name] = value
    # Each episode looks through these, which would be slow with every world's readings among them.
    shared = {key: value for key, value in reply.items() if not key[0].isdigit()}
    for index in range(len(reply["first"])):
        yield _episode(shared, index, by_world.get(index, {}), played)


def _episode(reply: Reply, world: int, readings: dict[str, Any], played: Played) -> Episode:
    ends = reply["terminated"][:, world] | reply["truncated"][:, world]
    last = int(ends.argmax()) if ends.any() else len(ends) - 1
    steps = last + 1
    seen = reply["observation"][:, world]
    terminated = bool(reply["terminated"][last, world])
    truncated = bool(reply["truncated"][last, world])
    failed = reply["failed"][last, world]

    flags = np.append(reply["first_success"][world], reply["success"][:steps, world])
    full_length = played.full_length or (steps if truncated else played.horizon)
    ending = Ending(terminated, truncated, full_length)
    scored = score_episode(played.objective, reply["score"][:steps, world], flags, ending)

    frames = steps + 1
    if played.runs_on:
        frames = len(ends) + 1
    elif ends.any() and played.resets_at_once:
        frames = steps
    return Episode(
        seed=played.seed,
        world=world,
        observations=np.vstack([reply["first"][world], seen[:last], reply["final"][last, world]]),
        actions=reply["actions"][:steps, world],
        followed=played.followed,
        rewards=reply["reward"][:steps, world],
        terms=reply["terms"][:steps, world],
        resting=reply["resting"][world] if "resting" in reply and steps == len(ends) else None,
        step_scores=reply["score"][:steps, world],
        score=scored.score,
        success=scored.success,
        flags=flags,
        failed=None if np.isnan(failed) else bool(failed),
        terminated=terminated,
        truncated=truncated,
        has_final=bool(reply["has_final"][last, world]),
        afterwards=seen[last : last + AFTERWARDS],
        afresh=reply["afresh"][world] if "afresh" in reply and ends.any() else None,
        ends_again=bool(ends[steps : steps + 1].any()),
        magnitudes=reply["peaks"][:steps, world],
        starts={name: values[world] for name, values in _under("start/", reply).items()},
        physics=_physics(readings, frames),
        parameters=_under("parameters/", readings),
        structure=_under("structure/", readings),
        names=readings.get("names", {}),
    )


def _under(prefix: str, arrays: dict[str, Any]) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): value for name, value in arrays.items() if name.startswith(prefix)}


def _physics(readings: dict[str, Any], frames: int) -> dict[str, np.ndarray]:
    physics = {}
    for name, values in readings.items():
        if name == "contacts":  # one table, with the step as its first column
            physics[name] = values[values[:, 0] < frames]
        elif "/" not in name and name != "names":
            physics[name] = values[:frames]
    return physics
