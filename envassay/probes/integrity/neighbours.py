"""Whether resetting one world disturbs another: a second instance, a masked reset, or an episode that ends first."""

import contextlib
import math
from collections.abc import Iterator

import numpy as np

from envassay.probes.exploring import wander
from envassay.probes.measures import peak
from envassay.subjects.episode import Episode, comparable
from envassay.subjects.subject import NotOffered, Subject

GATE = "episode-integrity"
TRIALS = 3
WHEN = 3
LONGEST = 150
NOISE = 30
"""Times the usual second difference. Worlds may share a generator, and another's reset then changes their noise."""


def neighbour_gap(subject: Subject, explored: list[Episode], alone: str) -> float:
    if subject.about.worlds == 1 and alone:
        subject.remark(GATE, "neighbour-reset", "unmeasured", alone)
        return math.nan
    if subject.about.transparent:  # each world has a stream of its own, so nothing excuses a difference
        gaps = [np.nanmax(trial) for trial in _interrupted(subject, np.zeros(len(subject.channels)))]
        return float(max(gaps, default=math.nan))
    slack = _noise(subject, explored)
    routes = []
    with contextlib.suppress(NotOffered):
        routes.append(list(_interrupted(subject, slack)))
    if subject.about.worlds > 1 and any(episode.terminated for episode in explored):
        routes.append(list(_outlasted(subject, slack)))
    if any(routes):
        return max(_systematic(np.array(route)) for route in routes if route)
    text = "No two runs could be made to differ only in one world's reset. It needs a seed that replays"
    batch = ', and reset(options={"reset_mask": ...}) or episodes that end apart' if subject.about.worlds > 1 else ""
    subject.remark(GATE, "neighbour-reset", "unmeasured", f"{text}{batch}.")
    return math.nan


def _systematic(gaps: np.ndarray) -> float:
    """Give the gap that most worlds show, or that one shows every time. `gaps` is by trial and world.

    A push or a new goal that falls on just that step may come from the shared generator too. In a large batch that
    happens to some world in most trials, but to another one each time.
    """
    always_compared = gaps[:, ~np.isnan(gaps).any(0)]
    in_one_world = always_compared.min(0).max(initial=0) if len(gaps) > 1 else 0.0
    return float(max(np.nanmedian(gaps), in_one_world))


def _noise(subject: Subject, explored: list[Episode]) -> np.ndarray:
    bends = np.abs(np.concatenate([np.diff(comparable(e.inside), 2, axis=0) for e in explored if e.idle]))
    if not len(bends):
        return np.zeros(len(subject.channels))
    return NOISE * np.where(subject.of_channels("whole"), bends.mean(0), np.median(bends, axis=0))


def _gaps(subject: Subject, calm: list[Episode], upset: list[Episode], step: int, slack: np.ndarray) -> np.ndarray:
    """Compare each world's two observations after `step`. A world that did not agree until then gets NaN."""
    gaps = np.full(len(calm), np.nan)
    for world, (first, second) in enumerate(zip(calm, upset, strict=True)):
        shared = min(len(first), len(second), step + 2) + 1
        apart = np.abs(comparable(first.observations[:shared]) - comparable(second.observations[:shared]))
        if shared > step + 1 and peak(apart[: step + 1]) <= subject.tolerance:
            gaps[world] = peak(np.maximum(apart[step + 1 :] - slack, 0))
    return gaps


def _interrupted(subject: Subject, slack: np.ndarray) -> Iterator[np.ndarray]:
    others = slice(None) if subject.about.worlds == 1 else slice(-1)
    for trial in range(TRIALS):
        seed = subject.effort.seed + trial
        actions = wander(subject, WHEN + 2, 0, trial)
        calm = subject.play(actions, seed)
        when = min(WHEN, max(map(len, calm)) - 1)
        upset = subject.play(actions, seed, interrupt=([when], "instance" if subject.about.worlds == 1 else "world"))
        gaps = _gaps(subject, calm[others], upset[others], when, slack)
        may_ignore_the_mask = subject.about.worlds > 1 and not subject.about.transparent
        if may_ignore_the_mask and (gaps > subject.tolerance).any():
            everyone = subject.play(actions, seed, interrupt=([when], "every world"))
            if not (_gaps(subject, everyone, upset, when, 0 * slack) > subject.tolerance).any():
                raise NotOffered("it ignores the mask")
        if not np.isnan(gaps).all():
            yield gaps


def _outlasted(subject: Subject, slack: np.ndarray) -> Iterator[np.ndarray]:
    """World 0 is driven flat out to an early end, while the others get the same gentle actions in both runs."""
    found = 0
    for trial in range(3 * TRIALS):
        seed = subject.effort.seed + trial
        gentle = wander(subject, min(subject.horizon, LONGEST), 2, trial)
        driven = gentle.copy()
        driven[:, 0] = 0.6 * (trial % 2) if subject.about.discrete else np.sign(gentle[0, 0])
        upset = subject.play(driven, seed, until=0, beyond=2)
        if upset[0].terminated:
            calm = subject.play(gentle[: len(upset[0]) + 2], seed)
            step = len(upset[0]) - (subject.about.autoreset == "same")
            gaps = _gaps(subject, calm[1:], upset[1:], step, slack)
            if not calm[0].ended and not np.isnan(gaps).all():
                found += 1
                yield gaps
        if found == TRIALS or (trial >= TRIALS and not found):
            return
