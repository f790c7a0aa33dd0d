"""Enough seeds, every episode accounted for, on variants that training never saw, with good results and no proxy."""

from collections.abc import Iterator

from envassay.gates.gate import INTERNAL, GateSet, NotChecked, at_least, at_most, equal, gate
from envassay.gates.policy_results import result_findings
from envassay.gates.proxy_audit import disjoint_findings, proxy_findings
from envassay.manifests.evidence.learning import EpisodeList, Evaluation, PolicyEpisodes, TrainedPolicy
from envassay.manifests.evidence.mutations import ProxyList
from envassay.manifests.evidence.policy_audits import Identifiability
from envassay.manifests.evidence.variants import cell_number
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.thresholds import Thresholds
from envassay.manifests.store.ledger import Ledger


@gate("evaluation", phase="run")
def evaluation(
    listed: EpisodeList,
    proxies: ProxyList,
    audit: Identifiability,
    figures: Evaluation | None,
    ledger: Ledger,
    limits: Thresholds,
    gate_set: GateSet,
) -> Iterator[Finding]:
    from envassay.stats.evaluation import summarise_episodes  # numpy would slow an unchanged `check`

    seeds = ledger.request.runtime.seeds
    expected = listed.size
    yield at_least(
        "seeds", "The number of seeds", len(seeds), limits.min_seeds, fix="List more runtime.seeds.", doubtful=True
    )
    runs = [run for seed in seeds if (run := ledger.find(PolicyEpisodes, seed))]
    if len(runs) < len(seeds):
        raise NotChecked("Not every seed has been trained and evaluated.")
    held_out = {cell_number(variant.cell) for variant in listed.variants}
    for seed, run in zip(seeds, runs, strict=True):
        trained = ledger.require(TrainedPolicy, seed)
        yield equal(
            "episodes", f"The number of episodes counted for seed {seed}", len(run.outcomes), expected, fix=INTERNAL
        )
        yield equal("policy", f"The policy evaluated for seed {seed}", run.policy, trained.policy, fix=INTERNAL)
        seen = len(held_out & set(trained.cells_visited))
        yield at_most("held-out", f"The number of held-out variants that seed {seed} trained on", seen, 0, fix=INTERNAL)
        estimated, decided = (", ".join(names) or "none" for names in (trained.encoder_errors, audit.adapted))
        yield equal("adapted", f"The axes that seed {seed} estimates", estimated, decided, fix=INTERNAL)
    if any(len(run.outcomes) != expected for run in runs):
        return
    if figures is None:
        raise NotChecked("The statistics have not been computed.")
    recomputed = summarise_episodes(listed, runs)
    if gate_set == 1:
        recomputed = recomputed.model_copy(update={"interval_over_seeds": None, "any_violation": None})
    same = recomputed == figures
    yield equal(
        "statistics", "The statistics, recomputed", "the same" if same else "different", "the same", fix=INTERNAL
    )
    if gate_set >= 2:
        yield from result_findings(listed, recomputed, limits)
    worst = figures.by_seed[figures.worst_seed]
    yield at_least(
        "success-iqm",
        "The lower bound of the success IQM",
        figures.interval[0],
        limits.min_success_iqm,
        problem=f"The success IQM is {figures.iqm:.2f}, with a bootstrap interval down to {figures.interval[0]:.2f}. "
        f"The worst seed, {figures.worst_seed}, succeeds in {worst.successes} of {worst.episodes} episodes.",
        fix="Raise training.steps, and watch a failure with `envassay replay`.",
    )
    yield from disjoint_findings(proxies, list(ledger.every(TrainedPolicy).values()), ledger.require(Scene))
    yield from proxy_findings(proxies, runs, limits.min_proxy_retention)
