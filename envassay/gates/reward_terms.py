"""Part of `reward-audit`: each term of a built environment's reward is what it claims to be."""

from collections.abc import Iterator

from envassay.gates.advice import POTENTIAL
from envassay.gates.findings import at_most, expect
from envassay.manifests.evidence.rewards import RewardPlans, RewardScores, TermAudit
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.inputs.thresholds import Thresholds

ROUNDING = 1e-3
"""Relative to a term's largest payment. Single precision, divided by 1 − γ in the extension, stays well below it."""


def term_range(term: TermAudit, plans: RewardPlans | None) -> tuple[float, float]:
    """Give the least and the most that a term paid on a step, for a script or for the planner."""
    if plans is None:
        return term.low, term.high
    return min(term.low, plans.lowest[term.name]), max(term.high, plans.highest[term.name])


def term_findings(
    term: TermAudit, scores: RewardScores, plans: RewardPlans | None, limits: Thresholds
) -> Iterator[Finding]:
    name = f"'{term.name}'"
    low, high = term_range(term, plans)
    size = max(abs(term.low), abs(term.high))
    yield at_most(
        "not-finite",
        f"Steps on which {name} is not finite",
        term.not_finite,
        0,
        problem=f"The term {name} is NaN or infinite on {term.not_finite} steps.",
        fix="Guard its divisions, roots and logarithms. It is also scored on a state that has not moved.",
    )
    if term.not_finite:
        return
    yield expect(
        term.unit_problem is None,
        "unit",
        f"The unit of {name}",
        term.unit,
        "a known unit",
        problem=f"The term {name} has a wrong unit: {term.unit_problem}.",
        fix="Give the unit of the unweighted term, such as m or m/s, or leave it out.",
    )
    # A constant cost is a price on time, and the quitting cheats judge it. Under a tracking objective a constant bonus
    # is a price on falling, and a cost that no episode met guards a limit.
    is_meant = high < 0 or (scores.tracking and (low > 0 or term.declared.weight < 0))
    yield expect(
        high - low > 1e-6 * size or is_meant,
        "constant",
        f"The range of {name}",
        high - low,
        "more than 0",
        problem=f"The term {name} pays {high:.3g} on every scripted and planned step, so it teaches nothing.",
        fix="Check what it reads and its thresholds, or remove it.",
        doubtful=not scores.compared_starts,
    )
    yield at_most(
        "paid-on-failure",
        f"What {name} pays for failing",
        term.paid_for_failing,
        ROUNDING * size,
        problem=f"The term {name} pays {term.paid_for_failing:.3g} because the episode ends in failure.",
        fix="Pay on `success` alone, not on every ending.",
    )
    for check, gap, problem, fix in (
        (
            "repeatable",
            term.repeat_gap,
            "the same episode differently a second time",
            "Clear all its state in reset(ids)",
        ),
        (
            "independent",
            term.neighbour_gap,
            "one world differently when others change",
            "Keep each world's row to itself",
        ),
    ):
        problem = f"The term {name} pays {problem}."
        yield at_most(check, f"The {check} error of {name}", gap, ROUNDING * size, problem=problem, fix=f"{fix}.")
    if term.claims_potential:
        yield at_most(
            "potential",
            f"The path dependence of {name}",
            term.path_dependence,
            ROUNDING,
            problem=f"The term {name} is declared potential-based, but its return depends on the path.",
            fix=f"{POTENTIAL}.",
        )
    # Where episodes go on, the income at the goal is the bonus, and one term may pay all of it.
    if scores.compared_starts and scores.absolute_return and not scores.open_ended:
        share = abs(term.otherwise) / scores.absolute_return
        yield at_most(
            "dominance",
            f"The share of {name} in the oracle's absolute return, apart from success",
            share,
            limits.max_term_share,
            problem=f"The term {name} makes up {share:.0%} of the oracle's absolute return without paying for success.",
            fix="Lower its weight, or raise the success bonus. If the success comes late, raise training.gamma.",
        )
