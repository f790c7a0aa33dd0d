"""No episode that fails the task earns what the reference does, and each term is what it claims to be."""

from collections.abc import Iterator

from envassay.gates.advice import POTENTIAL
from envassay.gates.findings import at_least, equal, expect
from envassay.gates.gate import STOPPED, GateSet, NotChecked, gate
from envassay.gates.reward_findings import blame, cycle_finding, direction_finding, exploit_finding
from envassay.gates.reward_terms import term_findings
from envassay.manifests.evidence.learning import PolicyEpisodes
from envassay.manifests.evidence.rewards import (
    REWOUND,
    Comparison,
    ExploitSearch,
    RewardPlans,
    RewardRepair,
    RewardScores,
)
from envassay.manifests.evidence.survey import Planning, Survey, TrainedAttack
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.thresholds import Thresholds
from envassay.manifests.store.conditions import any_subject, built, external, found_no_reference
from envassay.manifests.store.ledger import Ledger

CAUSES = {
    "baseline": "It pays for doing nothing useful.",
    "proximity": "It pays for being near without finishing.",
    "stall": "It pays more for staying short of the goal than for finishing.",
    "cycle": "It pays for motion without progress.",
    "throw": "It pays whether or not the object is held.",
    "quit": "Ending the episode escapes its cost or earns its payment, which a `failure` penalty would offset.",
}
SHAPING = f"{POTENTIAL}. `envassay.shaping` computes this."


@gate(
    "reward-audit",
    rank=90,
    per_backend=True,
    waits=found_no_reference,
    on=built,
    asks="whether each reward term is what it claims to be, and none dominates",
)
def reward_audit(
    scores: RewardScores,
    plans: RewardPlans | None,
    search: ExploitSearch | None,
    repair: RewardRepair | None,
    limits: Thresholds,
    ledger: Ledger,
    gate_set: GateSet,
) -> Iterator[Finding]:
    for term in scores.terms:
        for finding in term_findings(term, scores, plans, limits):
            yield _with_weights(finding, repair) if finding.check == "dominance" else finding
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
    findings = [*_rivals(scores, plans, search, ledger), *_cycles(scores, limits)]
    if plans and plans.guidance:
        findings.append(direction_finding(plans.guidance, plans.episodes, "Check its sign."))
    if scores.compared_starts:
        findings.append(_search(search, ledger))
    yield from (_with_weights(finding, repair) for finding in findings)
    if gate_set >= 2 and plans is None:
        yield equal("planner", "The planner", "not run", "run", fix="Mend the other findings.", doubtful=True)


@reward_audit.rule(external)
def _attack(survey: Survey, trained: TrainedAttack | None, limits: Thresholds, ledger: Ledger) -> Iterator[Finding]:
    evidence = (trained or survey).evidence
    attack = evidence.attack
    if attack is None:
        raise NotChecked(STOPPED if evidence.breakdown else _why_no_reference(evidence.planning))
    problem = f"The policy ends in success from none of {attack.starts} starts, so there is no return to compare with."
    what = f"Starts, of {attack.starts}, from which the reference succeeds"
    yield at_least("reference", what, attack.compared_starts, 1, problem=problem, fix="", doubtful=True)
    if attack.guidance and evidence.planning:
        yield direction_finding(attack.guidance, evidence.planning.episodes, "")
    for cheat in sorted(attack.cheats, key=lambda cheat: -cheat.best.margin):
        details = f"{blame(cheat.best) if cheat.best.responsible else ''} Seed {cheat.seed}."
        yield exploit_finding(
            cheat.name, f"A policy that {cheat.description}", cheat.best, details, "", ledger, cheat.doubt
        )
    if attack.cycle_gain is not None:
        limit = limits.max_cycle_gain * attack.absolute_return
        yield cycle_finding("the reward", "back-and-forth", attack.cycle_gain, limit, "")


@reward_audit.rule(any_subject)
def _trained_policies(ledger: Ledger) -> Iterator[Finding]:
    """The learner has the last word, so what it found is never too close to tell."""
    for run in ledger.every(PolicyEpisodes).values():
        if best := run.closest_miss:
            who = f"In its episode {best.episode}, the policy of seed {run.seed}"
            watch = (
                f" Watch it with `envassay replay DIR seed-{run.seed} --episode {best.episode}`." if run.tape else ""
            )
            yield exploit_finding("trained", who, best, blame(best), _change(best, ledger) + watch, ledger)


def _why_no_reference(planning: Planning | None) -> str:
    advice = "Give a policy that does the task. In a project it waits for a trained one."
    if planning and planning.episodes:
        best = max(episode.score for episode in planning.episodes)
        return f"No planned episode met the objective; the best scored {best:.2f}. {advice}"
    return planning.problem if planning and planning.problem else advice


def _rivals(
    scores: RewardScores, plans: RewardPlans | None, search: ExploitSearch | None, ledger: Ledger
) -> Iterator[Finding]:
    """Judge each script's and each plan's best failing episode, against the reference as it was improved."""
    gains = search.gains if search else {}
    rivals = []
    for policy in scores.policies:
        if best := policy.closest(gains):
            rivals.append((policy.name, policy.description, CAUSES.get(policy.pattern, ""), best))
    for planned in plans.episodes if plans else ():
        best = planned.closest(gains)
        if best and planned.term:
            rivals.append(("planned-term", f"maximises '{planned.term}' alone", "", best))
        elif best:
            rivals.append(("planner", "the planner found", "", best))
    judged = set()
    for name, description, cause, best in sorted(rivals, key=lambda rival: -rival[-1].margin):
        # A close call must not stand in for a plain exploit with a smaller margin.
        kind = (description, best.is_close_call)
        if kind not in judged and (best.is_exploit or (description, True) not in judged):
            judged.add(kind)
            fix = _change(best, ledger, cause)
            yield exploit_finding(name, f"A policy that {description}", best, blame(best), fix, ledger)


def _change(best: Comparison, ledger: Ledger, cause: str = "") -> str:
    scene = ledger.find(Scene)
    if scene and scene.tracks:
        if best.outcome == "failure" and best.oracle_total < 0:
            return "A step earns less than nothing, so falling pays. Add an `alive` term, or lower the costs."
        lower = f"Lower the weight of '{best.responsible}', or pay" if best.responsible else "Pay"
        return f"{lower} more for what the objective scores."
    if not best.responsible:
        return "Add a `success` term with a positive weight, or raise it."
    return " ".join(filter(None, [f"Change '{best.responsible}'.", cause, SHAPING]))


def _with_weights(finding: Finding, repair: RewardRepair | None) -> Finding:
    """Add to a failure's fix the weights that have been tried on the recorded episodes, or that none will do."""
    if finding.verdict != "fail" or repair is None or repair.weights == {}:
        return finding
    advice = f"No weights will do: rewrite '{repair.culprit}', or add a `success` term if nothing pays for success."
    if repair.weights:
        changes = ", ".join(f"rewards.{name}.weight to {weight:g}" for name, weight in repair.weights.items())
        advice = f"Or set {changes}: the oracle then wins against the recorded episodes, and `envassay propose` "
        advice += "checks those weights in full."
    return finding.model_copy(update={"fix": f"{finding.fix} {advice}"})


def _cycles(scores: RewardScores, limits: Thresholds) -> Iterator[Finding]:
    """Judge what each term gains in a cycle, but only as far as the whole reward gains: a penalty may outweigh it."""
    if not scores.compared_starts or scores.tracking:  # a gait is a cycle, and is meant to earn more than rest
        return
    yield at_least(
        "cycle",
        "The number of cyclic cheats that ran long enough to judge",
        sum(cycle.policy != REWOUND for cycle in scores.cycles),
        1,
        fix="Widen the workspace, or raise training.gamma or runtime.episode_seconds.",
        doubtful=True,
    )
    for term in scores.terms if scores.cycles else ():
        gain, policy = max((min(cycle.by_term[term.name], cycle.total), cycle.policy) for cycle in scores.cycles)
        limit = limits.max_cycle_gain * scores.absolute_return
        fix = f"Change '{term.name}'. {CAUSES['cycle']} {SHAPING}"
        yield cycle_finding(f"the term '{term.name}'", policy, gain, limit, fix)


def _search(search: ExploitSearch | None, ledger: Ledger) -> Finding:
    again = "Run again with another probe_seed."
    if search is None:
        return equal("search", "The exploit search", "not run", "run", fix="Mend the other findings.", doubtful=True)
    if search.replayed and search.replayed.is_exploit:
        best = search.replayed
        who = f"A policy that the search found near '{search.found_from}'"
        return exploit_finding("search", who, best, blame(best), _change(best, ledger), ledger)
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
