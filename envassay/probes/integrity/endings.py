"""How episodes end: whether a time-out is reported as one, and whether the last observation survives."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from envassay.probes.exploring import seed_for, wander
from envassay.probes.measures import peak
from envassay.probes.randomness import ResetRun
from envassay.subjects.episode import Episode, comparable
from envassay.subjects.subject import NotOffered, Subject

GATE = "episode-integrity"
ENOUGH = 3
"""Episodes that must agree, since one of them may end for a reason of its own just at the limit."""
SHORTENED = 3
SHORTEST_LIMIT = 5
JUMP = 2.0


@dataclass(frozen=True)
class Endings:
    episodes: list[Episode]
    timeouts: int
    timeouts_misreported: int
    successes_misreported: int


def probe_endings(subject: Subject, explored: list[Episode]) -> Endings:
    if subject.about.transparent:
        return _by_stated_reasons(subject, explored)
    limit = subject.about.limit
    episodes = explored
    at_limit = [episode for episode in explored if limit and len(episode) >= limit]
    overran = [episode for episode in at_limit if limit and len(episode) > limit]
    hidden = _cut_at_one_step(subject, explored)
    if limit and len(at_limit) < ENOUGH and not hidden:
        shortened = _shortened(subject)
        episodes = explored + shortened
        at_limit = at_limit + [e for e in shortened if len(e) >= SHORTENED]
        overran += [episode for episode in shortened if len(episode) > SHORTENED]
    unsolved = [episode for episode in at_limit if episode.flags[-1] != 1]
    merged = unsolved if len(unsolved) >= ENOUGH and all(episode.terminated for episode in unsolved) else []
    wrong = {id(episode) for episode in (*overran, *merged, *hidden)}
    examined = wrong | {id(episode) for episode in episodes if episode.timed_out}

    if overran:
        subject.remark(GATE, "time-out", "detail", f"Episodes go on past the declared limit of {limit} steps.")
    elif wrong:
        steps = len(hidden[0]) if hidden else limit
        subject.remark(GATE, "time-out", "detail", f"Every episode that reaches step {steps} is terminated there.")
        if hidden and _shows_the_time(hidden):
            subject.remark(
                GATE, "time-out", "doubt", "The observation holds a clock, so the horizon may be the task's."
            )
    elif not examined:
        text = (
            f"No episode timed out within {subject.horizon} steps. Wrap it in TimeLimit, or give a --policy that lasts."
        )
        subject.remark(GATE, "time-out", "unmeasured", text)
    if not any((episode.flags == 1).any() for episode in explored):
        subject.remark(GATE, "termination", "inapplicable", "No episode succeeded, so none ended that way.")
    longest = max(map(len, explored))
    early = [e for e in explored if e.timed_out and e.flags[-1] == 1 and len(e) < (limit or longest)]
    # A shorter limit than the declared one ends episodes of one length, whatever they achieved.
    cut = {len(episode) for episode in explored if episode.timed_out and episode.flags[-1] != 1}
    return Endings(episodes, len(examined), len(wrong), sum(len(episode) not in cut for episode in early))


def _by_stated_reasons(subject: Subject, explored: list[Episode]) -> Endings:
    """Count exactly, where each episode says whether it succeeded or failed. Any other must time out at the limit."""

    def had_to_end(episode: Episode) -> bool:
        return bool(episode.failed or (episode.flags[-1] == 1 and subject.about.success_ends_episode))

    concluded = [episode for episode in explored if had_to_end(episode)]
    others = [episode for episode in explored if not had_to_end(episode)]
    return Endings(
        episodes=explored,
        timeouts=len(others),
        timeouts_misreported=sum(not episode.timed_out or len(episode) != subject.about.limit for episode in others),
        successes_misreported=sum(episode.truncated or not episode.terminated for episode in concluded),
    )


def _shortened(subject: Subject) -> list[Episode]:
    """Play episodes whose limit is a few steps away, for a task in which nothing lasts until the real one."""
    episodes: list[Episode] = []
    try:
        for number in range(math.ceil(4 * ENOUGH / subject.about.worlds)):
            actions = wander(subject, SHORTENED + 2, 2, number)
            episodes += subject.play(actions, seed_for(subject, number), remaining=SHORTENED, beyond=2)
    except NotOffered:
        return []
    return episodes


def _cut_at_one_step(subject: Subject, explored: list[Episode]) -> list[Episode]:
    """Find a limit in disguise: a step at which episodes terminate whatever is done, and which none outlasts."""
    longest = max(map(len, explored))
    last = [episode for episode in explored if len(episode) == longest and episode.flags[-1] != 1]
    lengths = Counter(len(episode) for episode in explored if not episode.idle)
    stands_out = lengths[longest] >= ENOUGH * max(1, sum(lengths[longest - back] for back in (1, 2, 3)))
    return last if longest >= SHORTEST_LIMIT and stands_out and all(episode.terminated for episode in last) else []


def _shows_the_time(episodes: list[Episode]) -> bool:
    seen = np.stack([episode.inside for episode in episodes])
    steps = np.sign(np.diff(seen[0], axis=0))
    return bool(((np.ptp(seen, axis=0).max(0) < 1e-6) & (np.abs(steps.sum(0)) == len(steps))).any())


def largest_steps(episodes: list[Episode]) -> np.ndarray:
    """Give the most that each channel changed in one step inside an episode."""
    return np.max([np.abs(np.diff(comparable(e.inside), axis=0)).max(0, initial=0) for e in episodes], axis=0)


def jump(before: np.ndarray, after: np.ndarray, usual: np.ndarray) -> float:
    """Measure how far a change goes beyond what any step did. A channel that never moves may flag the ending."""
    return peak(np.maximum(np.abs(comparable(after) - comparable(before)) - JUMP * usual, 0)[usual > 0])


def final_gap(subject: Subject, episodes: list[Episode], run: ResetRun) -> float:
    ended = [episode for episode in episodes if episode.ended]
    autoreset = subject.about.autoreset
    if not ended:
        subject.remark(GATE, "final-observation", "unmeasured", "No episode ended. Wrap the environment in TimeLimit.")
        return math.nan
    if autoreset == "same" and (missing := [episode for episode in ended if not episode.has_final]):
        text = f'{len(missing)} of {len(ended)} endings came without info["final_obs"].'
        subject.remark(GATE, "final-observation", "detail", text)
        return math.inf
    usual = largest_steps(episodes)
    starts = comparable(run.observed(0)).reshape(-1, len(subject.channels))
    gaps = [0.0]
    for group in ([e for e in ended if e.timed_out], [e for e in ended if e.terminated]):
        finals = comparable(np.array([episode.observations[-1] for episode in group]))
        # One value for every ending is an absorbing state, which a learner never bootstraps from at a termination.
        if len(group) >= ENOUGH and (group[0].timed_out or np.ptp(finals, axis=0).any()):
            slack = 0.1 * np.ptp(starts, axis=0) + subject.tolerance
            like_a_start = ((finals >= starts.min(0) - slack) & (finals <= starts.max(0) + slack)).all(1)
            jumps = np.array([jump(e.observations[-2], e.observations[-1], usual) for e in group])
            # Some episodes end near where the next begins, so a quarter of them is proof enough.
            gaps.append(float(np.quantile(jumps * like_a_start, 0.75)) if like_a_start.mean() > 0.9 else 0)
            gaps.append(_same_as_the_next_start(group) if autoreset == "same" and like_a_start.mean() > 0.9 else 0)
    gaps.append(_already_reset(subject, ended) if autoreset == "next" else 0)
    if max(gaps) > subject.tolerance:
        subject.remark(GATE, "final-observation", "detail", "What is returned in its place begins the next episode.")
    return max(gaps)


def repeats(pairs: list[tuple[np.ndarray, np.ndarray]]) -> bool:
    return len(pairs) >= ENOUGH and all(np.array_equal(first, second) for first, second in pairs)


def _same_as_the_next_start(group: list[Episode]) -> float:
    same = repeats([(episode.observations[-1], episode.afterwards[0]) for episode in group])
    return max(peak(np.diff(comparable(episode.observations[-2:]), axis=0)) for episode in group) if same else 0.0


def _already_reset(subject: Subject, ended: list[Episode]) -> float:
    """Measure what an action does in the step after an end. That step should be the reset, which ignores it."""
    seed = subject.effort.seed
    steps = min(max(map(len, ended)), subject.horizon) + 1
    options: dict[str, Any] = {"beyond": 1}
    try:
        subject.play(subject.idle(1), seed, remaining=SHORTENED)
        options = options | {"remaining": SHORTENED}
        steps = SHORTENED + 1
    except NotOffered:
        pass
    actions = subject.idle(steps)
    first = subject.play(actions, seed, **options)
    if not (done := [e for e in first if e.ended and len(e.afterwards) > 1 and not e.ends_again]):
        return 0.0
    earliest = min(done, key=len)
    actions[len(earliest), earliest.world] = 0.6
    second = subject.play(actions[: len(earliest) + 1], seed, **options)[earliest.world]
    if len(second) != len(earliest) or peak(second.observations - earliest.observations) > subject.tolerance:
        return 0.0  # the seed does not replay, which is a finding of its own
    return peak(comparable(second.afterwards[1]) - comparable(earliest.afterwards[1]))
