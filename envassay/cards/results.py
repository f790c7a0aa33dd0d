"""The sections that give the reward attack's, the evaluation's and the gates' results."""

from collections.abc import Sequence

from envassay.cards.document import Block, Bullets, Cell, Curves, Section, Table, Text
from envassay.cards.planning import planned_blocks
from envassay.cards.weak_spots import weak_spot_blocks
from envassay.gates.policy_results import parts
from envassay.gates.proxy_audit import MEANING, proxy_rates
from envassay.gates.reward_notes import reward_notes
from envassay.gates.variant_rule import proxy_rejection
from envassay.manifests.evidence.learning import EpisodeList, Evaluation, PolicyEpisodes, Rate, TrainedPolicy
from envassay.manifests.evidence.mutations import ProxyList
from envassay.manifests.evidence.rewards import ExploitSearch, RewardPlans, RewardScores, TermAudit
from envassay.manifests.evidence.verdicts import GateResult
from envassay.manifests.record import Backend
from envassay.manifests.store.ledger import Ledger, record_name


def attack_table(ledger: Ledger, backend: Backend) -> Table:
    """List each policy's failing episode that comes closest to the oracle's return, term by term."""
    scores = ledger.require(RewardScores, backend)
    plans = ledger.find(RewardPlans, backend)
    search = ledger.find(ExploitSearch, backend)
    gains = search.gains if search else {}
    compared = [(policy.name, best) for policy in scores.policies if (best := policy.closest(gains))]
    for planned in plans.episodes if plans else ():
        if best := planned.closest(gains):
            compared.append((f"planner, on {planned.term or 'the reward'}", best))
    if search and search.replayed:
        compared.append(("search", search.replayed))
    runs = ledger.every(PolicyEpisodes).values()
    compared += [(f"trained, seed {run.seed}", run.closest_miss) for run in runs if run.closest_miss]
    compared.sort(key=lambda pair: -round(pair[1].margin, 3))
    oracle = scores.policy("oracle")
    rows: list[Sequence[Cell]] = [("oracle, mean", "", *_rounded(*oracle.mean.values(), oracle.total), "")]
    rows += [(name, c.outcome, *_rounded(*c.returns.values(), c.total, c.margin)) for name, c in compared]
    tones = ["reference", *("fail" if comparison.is_exploit else "" for _, comparison in compared)]
    return Table(("Policy", "Ends in", *oracle.mean, "Return", "Over the oracle"), rows, tones)


def _rounded(*values: float) -> list[float]:
    """Round a return for display, since a potential's is zero only to single precision."""
    return [round(value, 4) for value in values]


def reward_section(ledger: Ledger, backend: Backend) -> Section:
    scores = ledger.require(RewardScores, backend)
    search = ledger.find(ExploitSearch, backend)
    terms = [(t.name, t.declared.term, t.declared.weight, t.unit, _kind(t), t.low, t.high) for t in scores.terms]
    searched = "The exploit search did not run."
    if search:
        margin = "none" if search.searched_margin is None else f"{search.searched_margin:+.3g}"
        searched = (
            f"A search tried {search.episodes:,} episodes in {search.rounds} rounds, starting from "
            f"{', '.join(search.bases)}. Its best margin over the oracle was {margin}. "
            "A search that finds nothing does not prove that there is nothing to find."
        )
    blocks: list[Block] = [
        Table(("Name", "Term", "Weight", "Unit", "Measured as", "Least a step", "Most a step"), terms),
        Text(
            f"Returns at γ = {scores.gamma:g} on {backend}. Each row is the policy's best episode that does not "
            "succeed. The last column compares it with the oracle's from the same start; zero or more is an exploit."
        ),
        attack_table(ledger, backend),
        Text(searched),
    ]
    if search and search.gains:
        gains = ", ".join(f"{sum(gain.values()):.3g} from start {start}" for start, gain in search.gains.items())
        blocks.append(Text(f"The oracle was improved on the reward, by {gains}. The last column allows for that."))
    if plans := ledger.find(RewardPlans, backend):
        blocks += planned_blocks(plans.episodes)
    blocks += [Text(note) for note in reward_notes(ledger)]
    kinds = [kind for kind in (RewardScores, RewardPlans, ExploitSearch) if ledger.find(kind, backend)]
    return Section("Reward report", blocks, [record_name(kind, backend) for kind in kinds])


def _kind(term: TermAudit) -> str:
    if term.for_success and abs(term.otherwise) < 1e-3 * term.for_success:
        return "success bonus"
    return "potential-based" if term.path_dependence < 1e-3 and term.low < term.high else "path-dependent"


def evaluation_section(ledger: Ledger) -> Section:
    figures = ledger.require(Evaluation)
    listed = ledger.require(EpisodeList)
    trained = {policy.seed: policy for policy in ledger.every(TrainedPolicy).values()}
    header = ("Successes", "Rate", "95% interval")
    by_seed = [(seed, f"{trained[seed].steps:,}", *_rate(rate)) for seed, rate in figures.by_seed.items()]
    blocks: list[Block] = [
        *_headline(listed, figures),
        Text(_iqm(listed, figures)),
        Text(_method(listed, figures)),
        Table(("Seed", "Training steps", *header), by_seed),
        *weak_spot_blocks(ledger),
    ]
    curves = {f"seed {seed}": [(p.steps, p.success) for p in policy.curve] for seed, policy in trained.items()}
    if all(curves.values()):
        where = ", from the home pose" if listed.has_variants else ""
        blocks.append(Curves(f"Success in training{where}.", curves))
    ranges = listed.quarters()
    by_axis = [
        (axis, "{:.4g} to {:.4g}".format(*ranges[axis, quarter]), *_rate(rate))
        for axis, quarters in figures.by_axis.items()
        for quarter, rate in quarters.items()
    ]
    if by_axis:
        blocks.append(Table(("Axis", "Range", *header), by_axis))
    if listed.has_variants:
        blocks.append(Table(("Variant", *header), [(name, *_rate(rate)) for name, rate in figures.by_variant.items()]))
    return Section("Evaluation", blocks, ["Evaluation", "EpisodeList"])


def _method(listed: EpisodeList, figures: Evaluation) -> str:
    episodes = f"{listed.size} in all, from seeds that envassay never trains on."
    if listed.has_variants:
        episodes = (
            f"{listed.episodes_per_variant} on each of {len(listed.variants)} held-out variants: combinations of "
            "quarters of the ranges that training never drew."
        )
    outcomes = ", ".join(f"{count} {name}" for name, count in figures.outcomes.items())
    return (
        f"Each of {len(listed.seeds)} seeds ran the same episodes, {episodes} Outcomes: {outcomes}. "
        "The intervals below are exact, and treat episodes as independent."
    )


def _iqm(listed: EpisodeList, figures: Evaluation) -> str:
    over = "rates by seed and variant" if listed.has_variants else "mean scores by seed and block of episodes"
    return (
        f"Success IQM {figures.iqm:.3f}, with a stratified bootstrap interval of {figures.interval[0]:.3f} to "
        f"{figures.interval[1]:.3f}. The IQM is over the {over}, and leaves out the worst "
        "quarter of them, so it can hide a seed or a region that always fails."
    )


def _headline(listed: EpisodeList, figures: Evaluation) -> list[Block]:
    overall = figures.overall
    success = f"{overall.successes} of {overall.episodes} episodes succeed ({overall.value:.1%})."
    if figures.interval_over_seeds:
        success += " The 95% interval over seeds is {:.1%} to {:.1%}.".format(*figures.interval_over_seeds)
    among = {"seed": "seeds", "variant": "variants", "axis-part": "axes' quarters"}
    lines = [f"Of the {among[kind]}, the worst is {members[0]}." for kind, members in parts(listed, figures).items()]
    if found := figures.any_violation:
        lines.append(f"{found}. The rate is at most {found.upper_bound:.2%}, with 95% confidence.")
    return [Text(success), Bullets(lines)]


def proxy_section(ledger: Ledger) -> Section:
    listed = ledger.require(ProxyList)
    runs = list(ledger.every(PolicyEpisodes).values())
    rows = []
    for mutation in (mutation for group in listed.variants.values() for mutation in group):
        changes = ", ".join(f"{step.axis} {step.value:.3g}" for step in mutation.plan.operations)
        counts = [run.proxies.get(mutation.plan.id, (0, 0)) for run in runs]
        reason = proxy_rejection(mutation.check)
        result = f"rejected: {reason}" if reason else "{} of {}".format(*map(sum, zip(*counts, strict=True)))
        rows.append((mutation.plan.id, changes, mutation.check.variant.checksum[:12], result))
    totals = [
        f"With {MEANING[proxy][0]}: " + (f"{won} of {episodes} episodes succeed." if episodes else "not tested.")
        for proxy, (won, episodes) in proxy_rates(listed, runs).items()
    ]
    totals += [f"With {MEANING[proxy][0]}: not tested, because {why}." for proxy, why in listed.untested.items()]
    by_learner = any(mutation.check.by_learner for group in listed.variants.values() for mutation in group)
    solved = "no oracle has shown that it can be solved" if by_learner else "the oracle has solved it"
    method = (
        f"Each variant parts the goal from something that went with it in training, and {solved}. "
        "It has a value that no training episode reached, or lies in a cell that none entered."
    )
    blocks: list[Block] = [
        Text(method),
        Bullets(totals),
        Table(("Variant", "Sets", "SHA-256 begins", "Successes"), rows),
    ]
    return Section("Proxy audit", blocks, ["ProxyList", *(record_name(PolicyEpisodes, run.seed) for run in runs)])


def _rate(rate: Rate) -> tuple[str, str, str]:
    return f"{rate.successes} of {rate.episodes}", f"{rate.value:.1%}", "{:.1%} to {:.1%}".format(*rate.interval)


def gate_table(results: Sequence[GateResult]) -> Table:
    rows = [
        (
            result.id,
            result.backend or "",
            result.verdict.replace("_", " "),
            result.reason or f"{len(result.passed)} of {len(result.passed) + len(result.findings)} comparisons met",
        )
        for result in results
    ]
    return Table(("Gate", "Backend", "Verdict", "Basis"), rows, [result.verdict for result in results])
