"""Overlap, drift and speed after each start, while nothing acts."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from envassay.manifests.evidence.simulation import Settling
from envassay.probes.motion import Motion
from envassay.subjects.episode import Episode
from envassay.subjects.subject import Subject

GATE = "reset-feasibility"
NO_OBJECT = "No loose object starts at rest and clear of the robot."
NO_ARM = "A zero action tells no part of the robot to stay where it is."
WHY_NOT = {"settled-speed": NO_OBJECT, "object-drift": NO_OBJECT, "object-turn": NO_OBJECT, "arm-drift": NO_ARM}


class Seen(NamedTuple):
    check: str
    value: float
    what: str
    body: str = ""


def probe_settling(subject: Subject, starts: Sequence[tuple[Episode, Motion]], all_watched: bool = True) -> Settling:
    """Find the worst of each measure. `all_watched` says that no start had to be left out."""
    seen = [(each, episode) for episode, motion in starts for each in _measures(motion)]
    worst = {"penetration": 0.0, **dict.fromkeys(WHY_NOT, math.nan)}
    by_body: dict[str, dict[str, float]] = {}
    for check in worst:
        own = sorted((pair for pair in seen if pair[0].check == check), key=lambda pair: _badness(pair[0]))
        if own:
            found, episode = own[-1]
            worst[check] = found.value
            by_body[check] = {each.body: each.value for each, _ in own if each.body}
            subject.remark(GATE, check, "detail", f"It is {found.what}, with {episode.where}.")
        elif check in WHY_NOT and all_watched:
            subject.remark(GATE, check, "inapplicable", WHY_NOT[check])
        elif check in WHY_NOT:
            subject.remark(GATE, check, "unmeasured", "Episodes end at once, or the model changes between resets.")
    return Settling(
        resets=len(starts),
        settle_seconds=max(float(np.ptp(episode.physics["time"])) for episode, _ in starts),
        penetration=worst["penetration"],
        object_speed=worst["settled-speed"],
        object_drift=worst["object-drift"],
        object_turn=worst["object-turn"],
        tool_drift=worst["arm-drift"],
        premise_broken=0,
        premise="",
        by_body={check: bodies for check, bodies in by_body.items() if bodies},
    )


def _badness(seen: Seen) -> float:
    return math.inf if math.isnan(seen.value) else seen.value


def _measures(motion: Motion) -> Iterator[Seen]:
    for overlap in motion.overlaps:
        yield Seen("penetration", float(np.maximum(overlap.depth, 0)), overlap.where)
    for loose in motion.objects:
        what = f"that of '{loose.name}'"
        alignment = np.minimum(1, abs(float(loose.orientations[0] @ loose.orientations[-1])))
        yield Seen("object-drift", _drift(loose.positions), what, loose.name)
        yield Seen("object-turn", float(2 * np.arccos(alignment)), what, loose.name)
        yield Seen("settled-speed", float(np.linalg.norm(loose.last_velocity)), what, loose.name)
    for name, positions in motion.held.items():
        yield Seen("arm-drift", _drift(positions), f"that of '{name}'", name)


def _drift(positions: np.ndarray) -> float:
    return float(np.linalg.norm(positions - positions[0], axis=-1).max())
