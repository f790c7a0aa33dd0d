"""Overlap, drift and speed after each start, while nothing acts."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from envassay.gates.audit_set import LIMITS
from envassay.manifests.evidence.simulation import Settling
from envassay.probes.bodies import Response, respond, roles
from envassay.subjects.episode import Episode
from envassay.subjects.external.subject import NEEDS_MUJOCO, Subject

GATE = "reset-feasibility"
NO_OBJECT = "No loose object starts at rest and clear of the robot."
NO_ARM = "A zero action tells no part of the robot to stay where it is."
MOTION = {"settled-speed": NO_OBJECT, "object-drift": NO_OBJECT, "object-turn": NO_OBJECT, "arm-drift": NO_ARM}


class Seen(NamedTuple):
    check: str
    value: float
    what: str


def probe_settling(subject: Subject, starts: list[Episode], glanced: list[Episode]) -> Settling | None:
    if not subject.has_physics:
        subject.remark(GATE, "", "unmeasured", NEEDS_MUJOCO)
        return None
    response = respond(subject)
    layout = len(response.pushed_dofs), len(response.pushed_bodies), len(response.accumulates)
    watched = [episode for episode in starts if _layout(episode) == layout and len(episode.physics["time"]) > 1]
    seen = [(each, episode) for episode in starts + glanced for each in _overlap(episode, 0)]
    seen += [(each, episode) for episode in watched for each in _motion(episode, response)]

    worst = {"penetration": 0.0, **dict.fromkeys(MOTION, math.nan)}
    for check in worst:
        if own := [pair for pair in seen if pair[0].check == check]:
            found, episode = max(own, key=lambda pair: (math.isnan(pair[0].value), pair[0].value))
            worst[check] = found.value
            subject.remark(GATE, check, "detail", f"It is {found.what}, with {episode.where}.")
        elif check in MOTION and len(watched) == len(starts):
            subject.remark(GATE, check, "inapplicable", MOTION[check])
        elif check in MOTION:
            subject.remark(GATE, check, "unmeasured", "Episodes end at once, or the model changes between resets.")
    subject.remark(GATE, "premise", "inapplicable", "Only a task that envassay built states one.")
    return Settling(
        resets=len(starts) + len(glanced),
        settle_seconds=max(float(np.ptp(episode.physics["time"])) for episode in starts),
        penetration=worst["penetration"],
        object_speed=worst["settled-speed"],
        object_drift=worst["object-drift"],
        object_turn=worst["object-turn"],
        tool_drift=worst["arm-drift"],
        premise_broken=0,
        premise="",
    )


def _layout(episode: Episode) -> tuple[int, int, int]:
    return episode.physics["qvel"].shape[1], episode.physics["position"].shape[1], episode.physics["ctrl"].shape[1]


def _touching(episode: Episode) -> np.ndarray:
    """The two bodies of each contact."""
    return episode.structure["geom_bodyid"][episode.physics["contacts"][:, 1:3].astype(int)]


def _overlap(episode: Episode, step: int, body: int | None = None) -> Iterator[Seen]:
    contacts = episode.physics["contacts"]
    pairs = _touching(episode)
    chosen = np.flatnonzero((contacts[:, 0] == step) & (body is None or (pairs == body).any(1)))
    if len(chosen):
        deepest = chosen[contacts[chosen, 3].argmax()]
        first, second = (episode.names["body"][each] for each in pairs[deepest])
        when = "after settling" if step else "at the reset"
        yield Seen("penetration", max(0.0, contacts[deepest, 3]), f"between '{first}' and '{second}' {when}")


def _motion(episode: Episode, response: Response) -> Iterator[Seen]:
    physics = episode.physics
    names = episode.names["body"]
    found = roles(episode, response, LIMITS.max_settled_speed)
    # An environment that resets itself turns its clock back, and what follows is another episode.
    backwards = np.flatnonzero(np.diff(physics["time"]) < 0)
    last = int(backwards[0]) if len(backwards) else len(physics["time"]) - 1
    drift = np.linalg.norm(physics["position"][: last + 1] - physics["position"][0], axis=-1).max(0)
    pairs = _touching(episode)
    handled = pairs[found.driven[pairs].any(1)]
    for body, dofs in found.objects.items():
        if body not in handled:  # a robot that goes limp may knock it, and a hand may hold it
            what = f"that of '{names[body]}'"
            turned = physics["orientation"][[0, last], body]
            yield Seen("object-drift", drift[body], what)
            yield Seen("object-turn", 2 * math.acos(min(1, abs(turned[0] @ turned[1]))), what)
            yield Seen("settled-speed", float(np.linalg.norm(physics["qvel"][last, dofs])), what)
            yield from _overlap(episode, last, body)
    for body in found.held:
        yield Seen("arm-drift", drift[body], f"that of '{names[body]}'")
