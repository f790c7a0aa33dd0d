"""The findings of `reward-audit` that are worded alike for every subject."""

from collections.abc import Sequence

from envassay.gates.findings import at_most, expect
from envassay.manifests.evidence.learning import Evaluation, TrainedPolicy
from envassay.manifests.evidence.rewards import Comparison, Guidance, PlannedEpisode, misleading_term
from envassay.manifests.evidence.survey import BOOTSTRAPPED
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.store.ledger import Ledger

CLOSE_CALL = "close-call"
"""The one finding that lets training go ahead, since training settles it."""


def blame(best: Comparison) -> str:
    term = best.responsible
    if not term:
        return "Nothing pays enough for success."
    if term == BOOTSTRAPPED or list(best.returns) == ["reward"]:
        return ""
    return f"The term '{term}' pays it {best.returns[term]:.3g} and the oracle {best.oracle_returns[term]:.3g}."


def exploit_finding(
    check: str, who: str, best: Comparison, details: str, fix: str, ledger: Ledger, doubt: str = ""
) -> Finding:
    """Compare a failing episode with the reference. `doubt` says why it would prove nothing."""
    problem = f"{who} earns {best.total:.3g} to the oracle's {best.oracle_total:.3g} without succeeding. {details}"
    problem = " ".join(problem.split())
    what = f"The return of {check}, against the oracle's"
    if not (best.is_exploit and (doubt or best.is_close_call)):
        return expect(not best.is_exploit, check, what, best.total, best.oracle_total, problem=problem, fix=fix)
    return expect(
        _learners_met_the_objective(ledger),
        CLOSE_CALL,
        f"{what}: too close to tell, and settled by policies that learnt the task from this reward",
        best.total,
        best.oracle_total,
        problem=f"{problem} {doubt or 'That is too close to tell.'}",
        fix="Pay more for success, or let training on this reward settle it with `envassay run`.",
        doubtful=True,
    )


def _learners_met_the_objective(ledger: Ledger) -> bool:
    """A clone of the oracle never saw the reward, and a listed checkpoint may have been trained on another."""
    figures = ledger.find(Evaluation)
    strategies = [policy.strategy for policy in ledger.every(TrainedPolicy).values()]
    if figures is None or not all(strategy.startswith("rl:") for strategy in strategies):
        return False
    return figures.by_seed[figures.worst_seed].value >= ledger.settings.thresholds.min_success_iqm


def cycle_finding(payer: str, policy: str, gain: float, limit: float, fix: str) -> Finding:
    return at_most(
        "cycle",
        f"What {payer} pays a cycle beyond resting at its best state",
        gain,
        limit,
        problem=f"{payer[0].upper()}{payer[1:]} pays the {policy} cycle {gain:.3g} "
        "more than resting at its best state.",
        fix=fix,
    )


def direction_finding(guidance: Sequence[Guidance], planned: Sequence[PlannedEpisode], fix: str) -> Finding:
    term = misleading_term(guidance, planned)
    first = guidance[0]
    towards, idle, away = (sum(paid.values()) for paid in (first.towards, first.idle, first.away))
    payer = "The reward" if term == "reward" else f"The term '{term}'"
    return expect(
        term is None,
        "leads-away",
        "What the oracle's first steps earn, against the opposite ones",
        towards,
        away,
        problem=f"{payer} leads away from the goal. The oracle's first {first.steps} steps earn {towards:.3g}, doing "
        f"nothing {idle:.3g}, and the opposite steps {away:.3g}. A planner that follows the reward never succeeds.",
        fix=fix,
    )
