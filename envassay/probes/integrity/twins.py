"""Runs that should agree, or differ: the record of `episode-integrity`."""

import math

import numpy as np

from envassay.gates.episode_integrity import DIFFERENT
from envassay.manifests.evidence.simulation import Twins
from envassay.probes.integrity.endings import final_gap, probe_endings
from envassay.probes.integrity.exact import gaps_without_resets
from envassay.probes.integrity.neighbours import neighbour_gap
from envassay.probes.integrity.replays import replay_gaps
from envassay.probes.integrity.staleness import stale_gap
from envassay.probes.measures import peak, seed_gaps
from envassay.probes.randomness import ResetRun, run_resets
from envassay.subjects.episode import Episode, comparable
from envassay.subjects.subject import NotOffered, Subject

GATE = "episode-integrity"
SEQUENCE = 24
SHORT_SEQUENCE = 4
"""Resets that two seeds are compared over. The longer is for few possible starts, which may agree by chance."""
PERSISTS = 0.5
SMALL = 0.2


def probe_twins(subject: Subject, explored: list[Episode], run: ResetRun) -> tuple[Twins, ResetRun]:
    """Compare runs that should agree or differ, and also return a run of resets from another seed than `run`'s."""
    try:
        subject.second_instance()
        alone = ""
    except NotOffered as error:
        alone = f"A second instance could not be built beside the first: {error}."
    sequences: list[ResetRun] = []
    starts = run.starts(run.fields)
    distinct = len(np.unique(starts[:, 0], axis=0)) == len(run.episodes)
    count = SHORT_SEQUENCE if distinct else max(SHORT_SEQUENCE, SEQUENCE // subject.about.worlds)

    def sequence(instance: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        sequences.append(played := run_resets(subject, seed, count, instance))
        return played.starts(run.fields), comparable(np.concatenate([played.observed(step) for step in range(4)], -1))

    seeds = seed_gaps(sequence, 0 if alone else 1, 0, subject.effort.seed)
    replays = replay_gaps(subject, explored, 0 if alone else 1)
    same_seed = seeds.same_seed
    if replays.start > subject.tolerance >= max(same_seed.values()):
        same_seed = {**same_seed, subject.effort.seed: replays.start}
        subject.remark(GATE, "seed-replays", "detail", "The start differs once a whole episode has been played.")
    if not replays.rewards:
        subject.remark(GATE, "reward-replays", "unmeasured", "No episode repeated. It needs a seed that replays.")
    endings = probe_endings(subject, explored)
    if subject.about.transparent:
        final, neighbour = gaps_without_resets(subject, explored)
        neighbour = peak(np.array([neighbour, neighbour_gap(subject, explored, alone)]))
    else:
        neighbour = neighbour_gap(subject, explored, alone)
        final = final_gap(subject, endings.episodes, run)
    stale = stale_gap(subject, endings.episodes, sequences[0], sequences[1])
    # A stale observation is gone a step later, as noise is.
    diversity = _diversity(subject, explored, run) if stale <= subject.tolerance else peak(np.ptp(starts, axis=0))
    if subject.of_channels("whole").all() and not subject.has_physics:
        for check in ("seed-matters", "resets-differ"):
            subject.remark(GATE, check, "doubt", "That is usual in a tabular problem or a game, and may be meant.")
    twins = Twins(
        tolerance=subject.tolerance,
        same_seed_gap=same_seed,
        other_seed_gap=seeds.other_seed,
        next_reset_gap=diversity,
        stale_gap=stale,
        neighbour_gap=neighbour,
        final_observation_gap=final,
        timeouts=endings.timeouts,
        timeouts_misreported=endings.timeouts_misreported,
        successes_misreported=endings.successes_misreported,
        overwritten=sorted(subject.overwritten),
        reward_gaps=replays.rewards,
        seed_ignored=subject.about.forced_seeding,
    )
    return twins, sequences[-1]


def _diversity(subject: Subject, explored: list[Episode], run: ResetRun) -> float:
    """Measure how far starts differ, not counting observation noise, which is small and gone a step later."""
    starts = run.starts(run.fields)
    width = len(subject.channels)
    spread = np.ptp(starts, axis=0).max(0)
    first, second = (comparable(run.observed(step)) for step in (0, 1))
    first, second = first - first.mean(0), second - second.mean(0)
    with np.errstate(invalid="ignore", divide="ignore"):
        persists = np.abs((first * second).sum((0, 1))) / np.sqrt((first**2).sum((0, 1)) * (second**2).sum((0, 1)))
    travelled = np.ptp(comparable(np.concatenate([episode.observations for episode in explored])), axis=0)
    noise = ~(persists > max(PERSISTS, 5 / math.sqrt(first[..., 0].size)))
    # Without the state to go by, it could as well be a world in which everything is drawn afresh at every step.
    noise &= subject.has_physics or ((spread[:width] > 0) & (spread[:width] < SMALL * travelled)).any()
    real = peak(np.concatenate([spread[:width][~noise], spread[width:]]))
    if real < DIFFERENT < peak(spread):
        text = "The first observations differ only by what looks like noise."
        subject.remark(GATE, "resets-differ", "detail" if subject.has_physics else "doubt", text)
    return real
