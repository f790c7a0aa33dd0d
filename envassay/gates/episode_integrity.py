"""Seeds, resets, time-outs and buffers behave as a learner assumes."""

from collections.abc import Iterator

from envassay.gates.gate import INTERNAL, GateSet, NotChecked, at_least, at_most, gate
from envassay.manifests.evidence.simulation import IntegrityEvidence, Twins
from envassay.manifests.evidence.verdicts import Finding

DIFFERENT = 1e-5


@gate("episode-integrity", per_backend=True)
def episode_integrity(twins: IntegrityEvidence, gate_set: GateSet) -> Iterator[Finding]:
    yield from twin_findings(twins)
    if gate_set >= 2:
        yield from _reward_findings(twins)


def _reward_findings(twins: IntegrityEvidence) -> Iterator[Finding]:
    if not twins.reward_gaps:
        raise NotChecked("The twin runs did not compare the request's rewards.")
    for name, gap in twins.reward_gaps.items():
        yield at_most(
            "reward-replays",
            f"The gap in what '{name}' pays for one seed and the same actions, as a share of its pay",
            gap,
            twins.tolerance,
            problem=f"With one seed and the same actions, the term '{name}' pays up to {gap:.3g} of its size "
            "differently after earlier episodes, or while another world is reset.",
            fix="In its reset(ids), clear all its state for those worlds, and for no others.",
        )


def twin_findings(twins: Twins) -> Iterator[Finding]:
    for seed, gap in twins.same_seed_gap.items():
        yield at_most("seed-replays", f"The gap between two runs with seed {seed}", gap, twins.tolerance, fix=INTERNAL)
    yield at_least("seed-matters", "The gap between two seeds' starts", twins.other_seed_gap, DIFFERENT, fix=INTERNAL)
    yield at_least("resets-differ", "The gap between consecutive starts", twins.next_reset_gap, DIFFERENT, fix=INTERNAL)
    for check, what, gap in (
        ("stale-observation", "The gap between a first observation and its state", twins.stale_gap),
        ("neighbour-reset", "The disturbance of a world by another's reset", twins.neighbour_gap),
        (
            "final-observation",
            "The gap between a final observation and a run without resets",
            twins.final_observation_gap,
        ),
    ):
        yield at_most(check, what, gap, twins.tolerance, fix=INTERNAL)
    fix = "Mend the resets: an idle episode should last until its time limit."
    yield at_least("time-out", "The number of time-outs examined", twins.timeouts, 1, fix=fix, doubtful=True)
    yield at_most(
        "time-out", "The number of time-outs not reported as such", twins.timeouts_misreported, 0, fix=INTERNAL
    )
    yield at_most(
        "termination", "The number of terminations not reported as such", twins.successes_misreported, 0, fix=INTERNAL
    )
    yield at_most(
        "buffers",
        "The number of returned tensors that the next step overwrote",
        len(twins.overwritten),
        0,
        problem=f"The next step overwrote {', '.join(twins.overwritten)}.",
        fix=INTERNAL,
    )
