"""Tells what moved in a MuJoCo model that nobody has described, from its contacts and its bodies' poses."""

from collections.abc import Iterator

import numpy as np

from envassay.manifests.evidence.simulation import Settling
from envassay.manifests.inputs.thresholds import Thresholds
from envassay.probes.bodies import Response, respond, roles
from envassay.probes.motion import LooseObject, Motion, Overlap
from envassay.probes.needs import needs_physics
from envassay.probes.settling import GATE, probe_settling
from envassay.subjects.episode import Episode
from envassay.subjects.subject import Subject

RESTING_SPEED = Thresholds().max_settled_speed
"""What starts faster than this was thrown on purpose."""
STEP = 0
GEOMS = slice(1, 3)
DEPTH = 3
"""These are columns of an episode's table of contacts."""


def inferred_settling(subject: Subject, watched: list[Episode], glanced: list[Episode]) -> Settling | None:
    """Measure all of the settling in the watched starts, and the first overlap in those that were glanced at."""
    if not subject.has_physics:
        subject.remark(GATE, "", "unmeasured", needs_physics(subject))
        return None
    response = respond(subject)
    usable = [_can_be_followed(episode, response) for episode in watched]
    starts = [
        (episode, _motion(episode, response) if followed else _first_overlap(episode))
        for episode, followed in zip(watched, usable, strict=True)
    ]
    starts += [(episode, _first_overlap(episode)) for episode in glanced]
    subject.remark(GATE, "premise", "inapplicable", "Only a task that envassay built states one.")
    return probe_settling(subject, starts, all(usable))


def _can_be_followed(episode: Episode, response: Response) -> bool:
    """Say whether it took a step, in a model of the same size as the one whose response is known."""
    physics = episode.physics
    sizes = tuple(physics[field].shape[1] for field in ("qvel", "position", "ctrl"))
    known = (len(response.pushed_dofs), len(response.pushed_bodies), len(response.accumulates))
    return sizes == known and len(physics["time"]) > 1


def _first_overlap(episode: Episode) -> Motion:
    return Motion([], {}, list(_deepest(episode, 0)))


def _touching(episode: Episode) -> np.ndarray:
    """Give the two bodies of each contact."""
    return episode.structure["geom_bodyid"][episode.physics["contacts"][:, GEOMS].astype(int)]


def _deepest(episode: Episode, step: int, body: int | None = None) -> Iterator[Overlap]:
    contacts = episode.physics["contacts"]
    pairs = _touching(episode)
    wanted = contacts[:, STEP] == step
    if body is not None:
        wanted &= (pairs == body).any(1)
    chosen = np.flatnonzero(wanted)
    if len(chosen):
        deepest = chosen[contacts[chosen, DEPTH].argmax()]
        first, second = (episode.names["body"][each] for each in pairs[deepest])
        when = "after settling" if step else "at the reset"
        yield Overlap(contacts[deepest, DEPTH], f"between '{first}' and '{second}' {when}")


def _motion(episode: Episode, response: Response) -> Motion:
    physics = episode.physics
    names = episode.names["body"]
    found = roles(episode, response, RESTING_SPEED)
    # An environment that resets itself turns its clock back, and what follows is another episode.
    backwards = np.flatnonzero(np.diff(physics["time"]) < 0)
    last = int(backwards[0]) if len(backwards) else len(physics["time"]) - 1
    positions = physics["position"][: last + 1]
    orientations = physics["orientation"][: last + 1]
    pairs = _touching(episode)
    handled = pairs[found.driven[pairs].any(1)]

    motion = _first_overlap(episode)
    for body, dofs in found.objects.items():
        if body in handled:  # a robot that goes limp may knock it, and a hand may hold it
            continue
        velocity = physics["qvel"][last, dofs]
        motion.objects.append(LooseObject(names[body], positions[:, body], orientations[:, body], velocity))
        motion.overlaps.extend(_deepest(episode, last, body))
    motion.held.update({names[body]: positions[:, body] for body in found.held})
    return motion
