"""Seeds, resets, time-outs and buffers behave as a learner assumes."""

from collections.abc import Iterator, Mapping

from envassay.gates.findings import INTERNAL, at_least, at_most, expect
from envassay.gates.gate import GateSet, NotChecked, gate
from envassay.manifests.evidence.simulation import Twins
from envassay.manifests.evidence.survey import TrainedAttack
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.store.conditions import any_subject, built
from envassay.manifests.store.ledger import Ledger

DIFFERENT = 1e-5


@gate("episode-integrity", rank=140, per_backend=True)
def episode_integrity(twins: Twins) -> Iterator[Finding]:
    if twins.seed_ignored:
        yield expect(
            False,
            "seed-replays",
            "What reset does with its seed",
            "ignored",
            "used",
            problem="Its reset ignores the seed. The probes went on by seeding its generators themselves.",
            fix=INTERNAL,
            about=["reset"],
        )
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
        about=twins.overwritten,
        fix=INTERNAL,
    )


@episode_integrity.rule(any_subject)
def _rewards_replay(
    twins: Twins, trained: TrainedAttack | None, ledger: Ledger, gate_set: GateSet
) -> Iterator[Finding]:
    if gate_set < 2:
        return
    # An external subject's probe has remarked on why, and a built one's record may be of an earlier version.
    if not twins.reward_gaps and built(ledger):
        raise NotChecked("The twin runs did not compare the request's rewards.")
    yield from _reward_findings(twins.reward_gaps or {}, twins.tolerance)
    if trained:
        yield from _reward_findings(trained.reward_gaps, twins.tolerance)


def _reward_findings(gaps: Mapping[str, float], tolerance: float) -> Iterator[Finding]:
    for name, gap in gaps.items():
        yield at_most(
            "reward-replays",
            f"The gap in what '{name}' pays for one seed and the same actions, as a share of its pay",
            gap,
            tolerance,
            problem=f"With one seed and the same actions, the term '{name}' pays up to {gap:.3g} of its size "
            "differently after earlier episodes, or while another world is reset.",
            fix="In its reset(ids), clear all its state for those worlds, and for no others.",
        )
