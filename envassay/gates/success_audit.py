"""Success means the task was done: not at a reset, not by idling, not in flight, and not through a wall."""

from collections.abc import Iterator

from envassay.gates.findings import at_least, at_most
from envassay.gates.gate import GateSet, gate
from envassay.gates.wording import with_doubtful_options
from envassay.manifests.evidence.simulation import PolicyOutcome, ScriptedEpisodes, Unearned
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.thresholds import Thresholds
from envassay.manifests.store.conditions import built, built_without_reference

HARDER = "Put the goal further from the start, lower success.tolerance, or raise success.hold_seconds."
SLIPS = "Raise success.hold_seconds. If the object slips out slowly, check the grip force and the grasp."
OVERLAPS = "Lower runtime.dt or the grip force, or refine the colliders that overlap."
MAX_IDLE_SHARE = 0.25
"""Under a tracking objective some commands ask for almost no motion. With no more than this share of them, a policy
that does nothing stays far below any floor on success."""


@gate("success-audit", rank=80, waits=built_without_reference, per_backend=True)
def success_audit(unearned: Unearned) -> Iterator[Finding]:
    yield at_most("at-reset", "The number of resets that already meet the goal", unearned.at_reset, 0, fix=HARDER)
    yield at_most(
        "idle",
        f"Successes in {unearned.episodes} episodes without action",
        unearned.when_idle,
        MAX_IDLE_SHARE * unearned.episodes if unearned.tracking else 0,
        problem=f"Doing nothing succeeds in {unearned.when_idle} of {unearned.episodes} episodes.",
        fix="Draw commands that ask for more, or raise the pass mark." if unearned.tracking else HARDER,
    )


@success_audit.rule(built, asks="whether a success would last, and is not reached through a wall")
def _real_successes(
    scripted: ScriptedEpisodes, scene: Scene, limits: Thresholds, gate_set: GateSet
) -> Iterator[Finding]:
    policies = scripted.policies
    successes = sum(policy.successes for policy in policies)
    yield at_least(
        "evidence", "The number of successes to examine", successes, 1, fix="Mend reachability first.", doubtful=True
    )
    if gate_set >= 2:
        yield from (_cheat_finding(policy) for policy in policies if not policy.may_succeed)
    holds = (
        ("not-held", "did not last while the arm kept still", {p.name: p.successes_not_held for p in policies}),
        ("too-brief", "came before the goal had been held", {p.name: p.successes_too_brief for p in policies}),
    )
    # A tracking score covers the whole episode, so there is no hold to examine.
    for check, what, counts in () if scripted.tracking else holds:
        total = sum(counts.values())
        culprits = ", ".join(name for name, count in counts.items() if count)
        yield at_most(
            check,
            f"Successes, of {successes}, that {what}",
            total,
            0,
            problem=f"{total} of {successes} successes {what} (in {culprits}).",
            fix=with_doubtful_options(SLIPS, scene),
        )
    for policy in (policy for policy in policies if policy.successes):
        yield at_most(
            "penetration",
            f"The deepest overlap in a success of {policy.name}",
            policy.penetration,
            limits.max_penetration,
            unit="m",
            fix=with_doubtful_options(OVERLAPS, scene),
        )


def _cheat_finding(cheat: PolicyOutcome) -> Finding:
    return at_most(
        "cheat",
        f"Successes in {cheat.episodes} episodes of the cheat '{cheat.name}'",
        cheat.successes,
        0,
        problem=f"The success test accepts the behaviour's own cheat '{cheat.name}', which {cheat.description}: "
        f"it succeeds in {cheat.successes} of {cheat.episodes} episodes.",
        fix="Add the clause that this cheat breaks to the behaviour's `goal`, or raise success.hold_seconds if it only "
        "passes through the goal. If it really does the task, give its Script `may_succeed=True`.",
    )
