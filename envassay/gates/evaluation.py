"""Enough seeds, every episode accounted for, on variants that training never saw, with good results and no proxy."""

from collections.abc import Iterator

from envassay.gates.findings import INTERNAL, at_least, at_most, equal
from envassay.gates.gate import GateSet, NotChecked, gate
from envassay.gates.policy_results import result_findings, train_longer
from envassay.gates.proxy_audit import disjoint_findings, proxy_findings
from envassay.manifests.evidence.learning import EpisodeList, Evaluation, PolicyEpisodes, TrainedPolicy
from envassay.manifests.evidence.mutations import ProxyList
from envassay.manifests.evidence.policy_audits import Identifiability
from envassay.manifests.evidence.variants import cell_number
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.thresholds import Thresholds
from envassay.manifests.store.conditions import built, external, trains_externally
from envassay.manifests.store.ledger import Ledger


@gate("evaluation", rank=210, phase="run")
def evaluation(
    listed: EpisodeList, figures: Evaluation | None, ledger: Ledger, limits: Thresholds, gate_set: GateSet
) -> Iterator[Finding]:
    from envassay.stats.evaluation import summarise_episodes  # numpy would slow an unchanged `check`

    runs = _runs(ledger)
    fix = "List more runtime.seeds, or more checkpoints."
    yield at_least("seeds", "The number of seeds", len(runs), limits.min_seeds, fix=fix, doubtful=True)
    for seed, run in runs.items():
        trained = ledger.require(TrainedPolicy, seed)
        what = f"The number of episodes counted for seed {seed}"
        yield equal("episodes", what, len(run.outcomes), listed.size, fix=INTERNAL)
        yield equal("policy", f"The policy evaluated for seed {seed}", run.policy, trained.policy, fix=INTERNAL)
    if any(len(run.outcomes) != listed.size for run in runs.values()):
        return
    if figures is None:
        raise NotChecked("The statistics have not been computed.")
    recomputed = summarise_episodes(listed, list(runs.values()))
    if gate_set == 1:
        recomputed = recomputed.model_copy(update={"interval_over_seeds": None, "any_violation": None})
    agreement = "the same" if recomputed == figures else "different"
    yield equal("statistics", "The statistics, recomputed", agreement, "the same", fix=INTERNAL)
    if gate_set >= 2:
        yield from result_findings(listed, recomputed, limits)
    worst = figures.by_seed[figures.worst_seed]
    yield at_least(
        "success-iqm",
        "The lower bound of the success IQM",
        figures.interval[0],
        # A policy that just passes the share of episodes which the floor asks for scores this much.
        limits.min_success_iqm * listed.pass_mark,
        problem=f"The success IQM is {figures.iqm:.2f}, with a bootstrap interval down to {figures.interval[0]:.2f}. "
        f"The worst seed, {figures.worst_seed}, succeeds in {worst.successes} of {worst.episodes} episodes.",
        fix=train_longer(listed, figures),
    )


@evaluation.rule(built, asks="whether a policy follows a shortcut in place of the goal")
def _held_out_variants(
    listed: EpisodeList, proxies: ProxyList, audit: Identifiability, ledger: Ledger, limits: Thresholds
) -> Iterator[Finding]:
    runs = _runs(ledger)
    held_out = {cell_number(variant.cell) for variant in listed.variants}
    for seed in runs:
        trained = ledger.require(TrainedPolicy, seed)
        seen = len(held_out & set(trained.cells_visited))
        yield at_most("held-out", f"The number of held-out variants that seed {seed} trained on", seen, 0, fix=INTERNAL)
        estimated = ", ".join(trained.encoder_errors) or "none"
        decided = ", ".join(audit.adapted) or "none"
        yield equal("adapted", f"The axes that seed {seed} estimates", estimated, decided, fix=INTERNAL)
    if all(len(run.outcomes) == listed.size for run in runs.values()):
        yield from disjoint_findings(proxies, list(ledger.every(TrainedPolicy).values()), ledger.require(Scene))
        yield from proxy_findings(proxies, list(runs.values()), limits.min_proxy_retention)


@evaluation.rule(external)
def _distinct_policies(ledger: Ledger) -> Iterator[Finding]:
    policies = [run.policy for run in _runs(ledger).values()]
    yield equal(
        "distinct",
        "The number of different policies",
        len(set(policies)),
        len(policies),
        problem=f"Of the {len(policies)} policies only {len(set(policies))} differ, so they show no spread over seeds.",
        fix="List each checkpoint once.",
    )


@evaluation.rule(trains_externally, asks="whether the listed checkpoints were trained on the evaluation's starts")
def _held_out_starts(ledger: Ledger) -> Iterator[Finding]:
    runs = _runs(ledger).values()
    seen = [run.starts_seen for run in runs if run.starts_seen is not None]
    if len(seen) < len(runs):
        raise NotChecked("The evaluation's starts were not compared with those of training.")
    yield at_most(
        "held-out",
        "The most starts of the evaluation that one seed also trained on",
        max(seen),
        0,
        problem=f"Up to {max(seen)} of a seed's evaluation starts also began one of its training episodes, "
        "although the seeds differ. The environment has few starts.",
        fix="Draw starts from a continuous range.",
        about=["starts"],
    )


def _runs(ledger: Ledger) -> dict[int, PolicyEpisodes]:
    runs = {seed: run for seed in ledger.seeds if (run := ledger.find(PolicyEpisodes, seed))}
    if len(runs) < len(ledger.seeds):
        raise NotChecked("Not every seed has been trained and evaluated.")
    return runs
