"""Whether the first observation of an episode shows the state that the episode starts in."""

from collections.abc import Iterator

import numpy as np

from envassay.probes.exploring import wander
from envassay.probes.integrity.endings import ENOUGH, jump, largest_steps, repeats
from envassay.probes.integrity.exact import gap_to_fresh_observations
from envassay.probes.measures import peak
from envassay.probes.randomness import ResetRun
from envassay.subjects.episode import Episode, comparable
from envassay.subjects.subject import NotOffered, Subject

TRIALS = 12
SLACK = 3.0
LEAP = 10.0


def stale_gap(subject: Subject, episodes: list[Episode], fresh: ResetRun, used: ResetRun) -> float:
    """Take the largest gap of several routes, since each needs something else of the environment."""
    if subject.about.transparent:
        gaps = gap_to_fresh_observations(episodes)
        in_batches = []
    else:
        gaps = np.max([_by_state(subject), _by_history(subject, fresh, used), _set_late(subject, episodes)], axis=0)
        in_batches = list(_after_automatic_resets(subject, episodes))
    if gaps.max() > subject.tolerance:
        subject.remark("episode-integrity", "stale-observation", "detail", f"See {subject.channels[gaps.argmax()]}.")
    return max([float(gaps.max()), *in_batches])


def _by_state(subject: Subject) -> np.ndarray:
    try:
        return _recomputed(subject)
    except NotOffered:
        return _before_forward(subject)


def _recomputed(subject: Subject) -> np.ndarray:
    """Against the environment's own method. The same gap after a step measures noise, wrappers and MuJoCo's lag."""
    gaps = np.zeros((2, TRIALS, len(subject.channels)))
    for trial in range(TRIALS):
        for stepped, steps in enumerate((0, 1 + trial % 3)):
            actions = wander(subject, steps, 1, trial) * (trial % 2)
            returned, again = map(comparable, subject.observe_twice(actions, subject.effort.seed + trial))
            gaps[stepped, trial] = np.abs(returned - again)
    return np.maximum(np.median(gaps[0], axis=0) - SLACK * gaps[1].max(0), 0)


def _before_forward(subject: Subject) -> np.ndarray:
    """Find channels that leap on the first idle step and not after, if a reset leaves MuJoCo's poses out of date."""
    leaps = [np.zeros(len(subject.channels))]
    for trial in range(-(-ENOUGH // subject.about.worlds)) if subject.has_physics else ():
        for episode in subject.play(subject.idle(3), subject.effort.seed + trial, read=["state", "poses"]):
            stale = peak(episode.physics["xpos"][0] - episode.physics["position"][0]) > subject.tolerance
            if stale and len(episode.inside) > 2:
                steps = np.abs(np.diff(comparable(episode.inside), axis=0))
                leaps.append(np.maximum(steps[0] - LEAP * steps[1:].max(0), 0))
    return np.min(leaps[1:], axis=0) if len(leaps) > ENOUGH else leaps[0]


def _by_history(subject: Subject, fresh: ResetRun, used: ResetRun) -> np.ndarray:
    """Find a first observation that depends on what came before the seed, while no later one does."""
    first, later = (np.abs(comparable(fresh.observed(n)) - comparable(used.observed(n))).max((0, 1)) for n in (0, 3))
    return first * (later.max() <= subject.tolerance)


def _set_late(subject: Subject, episodes: list[Episode]) -> np.ndarray:
    """Find a channel that holds one drawn value for the whole episode, like a goal, except in the first observation."""
    long = [comparable(episode.inside) for episode in episodes if len(episode.inside) > ENOUGH + 1]
    if len(long) < ENOUGH:
        return np.zeros(len(subject.channels))
    steady = np.max([np.ptp(seen[1:], axis=0) for seen in long], axis=0) == 0
    drawn = np.ptp([seen[1] for seen in long], axis=0) > 0
    # What follows a held action, such as the action itself, is steady too unless that action changes.
    acted = any(np.ptp(episode.actions[:-1], axis=0).any() for episode in episodes if len(episode) > ENOUGH + 1)
    return np.median([np.abs(seen[1] - seen[0]) for seen in long], axis=0) * (steady & drawn & acted)


def _after_automatic_resets(subject: Subject, episodes: list[Episode]) -> Iterator[float]:
    """Check that in a batch the observation that follows an end belongs to the new episode."""
    yield 0.0
    delay = {"same": 0, "next": 1}.get(subject.about.autoreset)
    if delay is None:
        return
    ended = [e for e in episodes if e.ended and not e.ends_again and len(e.afterwards) > delay + 1]
    if len(ended) < ENOUGH:
        return
    usual = largest_steps(episodes)
    yield float(np.median([jump(e.afterwards[delay], e.afterwards[delay + 1], usual) for e in ended]))
    # The same as the final observation, though that one follows from the step before it.
    if (delay or all(e.has_final for e in ended)) and repeats(
        [(e.observations[-1], e.afterwards[delay]) for e in ended]
    ):
        arrived, left = (
            np.mean([peak(comparable(pair[1]) - comparable(pair[0])) for pair in pairs])
            for pairs in ([e.observations[-2:] for e in ended], [e.afterwards[delay:] for e in ended])
        )
        yield float(left) if left > arrived else 0.0
