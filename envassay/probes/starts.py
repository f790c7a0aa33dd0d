"""Many starts, each left alone for the settling time, and whether success comes unearned."""

import math

import numpy as np

from envassay.manifests.evidence.simulation import Unearned
from envassay.probes.exploring import seed_for
from envassay.probes.measures import SETTLE_SECONDS
from envassay.probes.needs import NEEDS_SUCCESS
from envassay.subjects.episode import Episode
from envassay.subjects.subject import Subject

GATE = "success-audit"
GLANCE_STEPS = 3
UNTIMED_STEPS = 10
MOST_STEPS = 250
SHOWN_SEEDS = 5


def settle_steps(subject: Subject, explored: list[Episode]) -> int:
    periods = [np.diff(e.physics["time"][:2])[0] for e in explored if len(e.physics.get("time", ())) > 1]
    period = float(np.median(periods)) if periods else 0
    return min(math.ceil(SETTLE_SECONDS / period - 1e-3), MOST_STEPS) if period > 0 else UNTIMED_STEPS


def idle_starts(subject: Subject, explored: list[Episode]) -> tuple[list[Episode], list[Episode]]:
    """Watch some starts for the settling time, and glance at three times as many."""
    if not subject.has_physics and not subject.knows_success:
        return [], []
    plays = math.ceil(subject.effort.resets / subject.about.worlds)
    settling = settle_steps(subject, explored)
    only_at_the_end = subject.knows_success and all(np.isnan(e.success[1:-1]).all() for e in explored)
    if only_at_the_end and not subject.has_physics:
        settling = min(subject.horizon, MOST_STEPS)
    watched = math.ceil(plays / 4)
    read = ["state", "poses", "parameters", "structure"]

    def play(numbers: range, steps: int) -> list[Episode]:
        return [
            e for number in numbers for e in subject.play(subject.idle(steps), seed_for(subject, number), read=read)
        ]

    return play(range(watched), settling), play(
        range(watched, plays), GLANCE_STEPS if subject.has_physics else settling
    )


def probe_success(subject: Subject, explored: list[Episode], starts: list[Episode]) -> Unearned | None:
    about = subject.about
    if not subject.knows_success:
        subject.remark(GATE, "", "unmeasured", NEEDS_SUCCESS)
        return None
    # A start that was played twice counts once, and as a success if either time was.
    whole = [episode for episode in explored if episode.idle]
    by_start = {_start(e, number): e for number, e in enumerate(sorted(starts + whole, key=lambda e: e.succeeded))}
    idle = [episode for episode in by_start.values() if episode.ended or not np.isnan(episode.success).all()]
    lucky = sorted((episode for episode in idle if episode.succeeded), key=lambda e: (e.seed is None, e.seed))
    at_reset = [episode for episode in lucky if episode.success[0] == 1]
    for check, found in (("idle", lucky), ("at-reset", at_reset)):
        if found:
            shown = [f"{e.where} at step {np.nanargmax(e.success)}" for e in found[:SHOWN_SEEDS]]
            subject.remark(GATE, check, "detail", f"For example: {'; '.join(shown)}.")
    if about.discrete and lucky and not at_reset and not _whatever_the_action(subject, lucky):
        subject.remark(GATE, "idle", "doubt", "The first action was taken as doing nothing, and it may not be.")
    return Unearned(episodes=len(idle), at_reset=len(at_reset), when_idle=len(lucky))


def _start(episode: Episode, number: int) -> tuple[int, int] | int:
    return number if episode.seed is None else (episode.seed, episode.world)


def _whatever_the_action(subject: Subject, lucky: list[Episode]) -> bool:
    """Say whether some start succeeds as early under the choices on either side of the first."""
    for episode in [episode for episode in lucky if episode.seed is not None][:SHOWN_SEEDS]:
        steps = subject.idle(int(np.nanargmax(episode.success)))
        if all(subject.play(steps + side, episode.seed)[episode.world].succeeded for side in (-0.6, 0.6)):
            return True
    return False
