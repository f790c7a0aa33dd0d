"""No episode that fails the task earns what the oracle does, and each term is what it claims to be."""

from collections.abc import Iterator

from envassay.gates.advice import POTENTIAL
from envassay.gates.findings import at_least, at_most, equal, expect
from envassay.gates.gate import STOPPED, NotChecked, gate
from envassay.manifests.evidence.rewards import Comparison, ExploitSearch, RewardScores, TermAudit
from envassay.manifests.evidence.survey import BOOTSTRAPPED, Survey, TrainedAttack
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.inputs.thresholds import Thresholds
from envassay.manifests.store.conditions import built, external, lacks_reference

ROUNDING = 1e-3
"""Relative to a term's largest payment. Single precision, divided by 1 − γ in the extension, stays well below it."""
FIXES = {
    "baseline": f"It pays for doing nothing useful. {POTENTIAL}, or raise the success bonus.",
    "proximity": f"It pays for being near without finishing. {POTENTIAL}, or raise the success bonus.",
    "stall": f"Its income stops when success ends the episode. {POTENTIAL}, or raise the bonus above income/(1 − γ).",
    "cycle": f"It pays for motion without progress. {POTENTIAL}, so that going back costs what going forward paid.",
    "throw": "It pays whether or not the object is held. Make it depend on `grasped`, or raise the success bonus.",
    "quit": "Ending the episode escapes its cost or earns its payment. Lower its weight, or add a `failure` penalty.",
}
GENERAL_FIX = f"{POTENTIAL}, lower its weight, or raise the success bonus."


@gate(
    "reward-audit",
    rank=90,
    per_backend=True,
    waits=lacks_reference,
    on=built,
    asks="whether each reward term is what it claims to be, and none dominates",
)
def reward_audit(scores: RewardScores, search: ExploitSearch | None, limits: Thresholds) -> Iterator[Finding]:
    for term in scores.terms:
        yield from _component(term, scores, limits)
    if any(term.not_finite for term in scores.terms):
        return
    yield at_least(
        "reference",
        "The number of starts from which the oracle and the cheats can be compared",
        scores.compared_starts,
        1,
        problem="The oracle fails from every start that the cheats use, so there is no return to compare with.",
        fix="Mend reachability first.",
        doubtful=True,
    )
    ranked = sorted(((p.best, p) for p in scores.policies if p.best), key=lambda pair: -pair[0].margin)
    for best, policy in ranked:
        yield _exploit(policy.name, f"A policy that {policy.description}", best, FIXES.get(policy.pattern, GENERAL_FIX))
    yield from _cycles(scores, limits)
    if scores.compared_starts:
        yield _search(search)


@reward_audit.rule(external)
def _attack(survey: Survey, trained: TrainedAttack | None, limits: Thresholds) -> Iterator[Finding]:
    evidence = (trained or survey).evidence
    attack = evidence.attack
    if attack is None:
        raise NotChecked(STOPPED if evidence.breakdown else "It waits for a trained policy to compare cheats with.")
    problem = f"The policy ends in success from none of {attack.starts} starts, so there is no return to compare with."
    what = f"Starts, of {attack.starts}, from which the policy succeeds"
    yield at_least("reference", what, attack.compared_starts, 1, problem=problem, fix="", doubtful=True)
    for cheat in sorted(attack.cheats, key=lambda cheat: -cheat.best.margin):
        best = cheat.best
        blame = f"Seed {cheat.seed}."
        if BOOTSTRAPPED in best.returns and best.responsible not in (None, BOOTSTRAPPED):
            blame = f"{_blame(best)} {blame}"
        yield exploit_finding(cheat.name, f"A policy that {cheat.description}", best, blame, "")
    if attack.cycle_gain is not None:
        limit = limits.max_cycle_gain * attack.absolute_return
        yield cycle_finding("the reward", "back-and-forth", attack.cycle_gain, limit, "")


def _component(term: TermAudit, scores: RewardScores, limits: Thresholds) -> Iterator[Finding]:
    name = f"'{term.name}'"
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
    # A constant cost is a price on time, and the quitting cheats judge it.
    yield expect(
        term.high - term.low > 1e-6 * size or term.high < 0,
        "constant",
        f"The range of {name}",
        term.high - term.low,
        "more than 0",
        problem=f"The term {name} pays {term.high:.3g} on every step of every scripted episode, so it teaches nothing.",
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
    if scores.compared_starts and scores.absolute_return:
        share = abs(term.otherwise) / scores.absolute_return
        yield at_most(
            "dominance",
            f"The share of {name} in the oracle's absolute return, apart from success",
            share,
            limits.max_term_share,
            problem=f"The term {name} makes up {share:.0%} of the oracle's absolute return without paying for success.",
            fix="Lower its weight, or raise the success bonus.",
        )


def _blame(best: Comparison) -> str:
    term = best.responsible
    if not term:
        return "Nothing pays enough for success."
    return f"The term '{term}' pays it {best.returns[term]:.3g} and the oracle {best.oracle_returns[term]:.3g}."


def _exploit(check: str, who: str, best: Comparison, fix: str) -> Finding:
    term = best.responsible
    fix = f"Change '{term}'. {fix}" if term else "Add a `success` term with a positive weight, or raise it."
    return exploit_finding(check, who, best, _blame(best), fix)


def exploit_finding(check: str, who: str, best: Comparison, blame: str, fix: str) -> Finding:
    return expect(
        not best.is_exploit,
        check,
        f"The return of {check}, against the oracle's",
        best.total,
        best.oracle_total,
        problem=f"{who} earns {best.total:.3g} to the oracle's {best.oracle_total:.3g} without succeeding. {blame}",
        fix=fix,
    )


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


def _cycles(scores: RewardScores, limits: Thresholds) -> Iterator[Finding]:
    """Judge what each term gains in a cycle, but only as far as the whole reward gains: a penalty may outweigh it."""
    if not scores.compared_starts:
        return
    yield at_least(
        "cycle",
        "The number of cyclic cheats that ran long enough to judge",
        len(scores.cycles),
        1,
        fix="Widen the workspace, or raise training.gamma or runtime.episode_seconds.",
        doubtful=True,
    )
    for term in scores.terms if scores.cycles else ():
        gain, policy = max((min(cycle.by_term[term.name], cycle.total), cycle.policy) for cycle in scores.cycles)
        limit = limits.max_cycle_gain * scores.absolute_return
        fix = f"Change '{term.name}'. {FIXES['cycle']}"
        yield cycle_finding(f"the term '{term.name}'", policy, gain, limit, fix)


def _search(search: ExploitSearch | None) -> Finding:
    again = "Run again with another probe_seed."
    if search is None:
        return equal("search", "The exploit search", "not run", "run", fix="Mend the other findings.", doubtful=True)
    if search.replayed and search.replayed.is_exploit:
        return _exploit("search", f"A policy found by perturbing {search.found_from}", search.replayed, GENERAL_FIX)
    return expect(
        search.searched_margin is not None and search.searched_margin < 0,
        "search",
        f"The best margin over the oracle in {search.episodes:,} searched episodes",
        "none" if search.searched_margin is None else search.searched_margin,
        0,
        problem="The search met an exploit that did not replay, or no failing episode at all.",
        fix=again,
        doubtful=True,
    )
