"""The declared curriculum drove every seed, on validated variants only, and each edit can be traced and undone."""

from collections.abc import Iterator, Sequence

from envassay.gates.findings import INTERNAL, at_least, at_most, equal, expect
from envassay.gates.gate import NotApplicable, NotChecked, gate
from envassay.gates.variant_rule import rejection
from envassay.manifests.evidence.learning import TrainedPolicy
from envassay.manifests.evidence.mutations import CurriculumRun, PointVariant, VariantPool, mutated, variant_checksum
from envassay.manifests.evidence.variants import cell_of, is_held_out
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.strategies import Curriculum
from envassay.manifests.store.conditions import built
from envassay.manifests.store.ledger import Ledger

ROUNDING = 1e-3
LONGER = "Raise training.steps or training.stop_at"


@gate("curriculum", rank=200, phase="run", on=built, asks="whether a curriculum ran as declared")
def curriculum(scene: Scene | None, pool: VariantPool | None, ledger: Ledger) -> Iterator[Finding]:
    declared = ledger.request.curriculum
    if declared.tier == "none":
        raise NotApplicable("Training draws from the whole distribution throughout.")
    policies = [ledger.find(TrainedPolicy, seed) for seed in ledger.request.runtime.seeds]
    if scene is None or pool is None or not all(policies):
        raise NotChecked("Not every seed has been trained.")
    for trained in filter(None, policies):
        who = f"seed {trained.seed}"
        run = trained.curriculum
        yield from _replay(who, run, declared, pool, scene) if declared.replays else _static(who, run, declared)
        if declared.tier == "editing":
            yield from _edits(who, run, [check.variant for check in pool.checks], scene)


def _static(who: str, run: CurriculumRun, declared: Curriculum) -> Iterator[Finding]:
    widths = [*(phase.width for phase in declared.schedule), 1.0]
    yield equal("phases", f"The number of phases of {who}", len(run.phases), len(widths), fix=INTERNAL)
    for number, (phase, width) in enumerate(zip(run.phases, widths, strict=False), 1):
        what = f"phase {number} of {who}"
        fix = f"Make the phase longer. {LONGER} for the last."
        yield at_least("phase-played", f"The number of episodes in {what}", phase.episodes, 1, fix=fix)
        yield at_most("phase-width", f"The width of {what}", phase.width, width + ROUNDING, fix=INTERNAL)
        # All of n draws on two axes fall within a share s of the width with a chance of s^2n, which is 1e-6 here.
        least = width * 1e-3 ** (1 / phase.episodes) if phase.episodes else 0
        yield at_least("phase-width", f"The width that {what} reached", phase.width, least / 2, fix=INTERNAL)


def _replay(who: str, run: CurriculumRun, declared: Curriculum, pool: VariantPool, scene: Scene) -> Iterator[Finding]:
    checks = [*pool.checks, *(edit.check for edit in run.edits)]
    valid = {check.variant.checksum for check in checks if rejection(check) is None and _sound(check.variant, scene)}
    unvalidated = sum(checksum not in valid for checksum in run.plays)
    yield at_most(
        "unvalidated", f"The number of variants of {who} that are not validated", unvalidated, 0, fix=INTERNAL
    )
    yield at_least(
        "replayed",
        f"The share of episodes of {who} that replayed a variant",
        sum(run.plays.values()) / max(1, run.episodes),
        declared.replay_share / 2,
        fix=f"{LONGER}, so that episodes end. If the oracle rejects the whole pool, mend that first.",
    )


def _sound(variant: PointVariant, scene: Scene) -> bool:
    """Check that a variant is what its checksum says, inside the training ranges, and in no held-out cell."""
    return (
        variant.checksum == variant_checksum(variant.values, scene.mjcf)
        and set(variant.values) == {axis.name for axis in scene.axes}
        and all(axis.holds(variant.values[axis.name]) for axis in scene.axes)
        and not is_held_out(cell_of(scene.axes, variant.values))
    )


def _edits(who: str, run: CurriculumRun, pool: Sequence[PointVariant], scene: Scene) -> Iterator[Finding]:
    fix = f"Lower curriculum.edit_every. {LONGER}."
    yield at_least("edits", f"The number of edits that {who} proposed", len(run.edits), 1, fix=fix)
    known = {variant.checksum: variant for variant in pool}
    broken = []
    for edit in run.edits:
        plan = edit.plan
        parent = known.get(edit.plan.evidence[0].checksum)
        follows = parent is not None and mutated(parent, plan, scene.mjcf) == edit.check.variant
        broken += [] if follows and plan.validate_only and plan.rollback_notes else [plan.id]
        known[edit.check.variant.checksum] = edit.check.variant
    yield expect(
        not broken,
        "lineage",
        f"The number of plans of {who} without a lineage, a rollback note or validate_only",
        len(broken),
        0,
        fix=INTERNAL,
    )
