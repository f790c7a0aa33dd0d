"""Part of `evaluation`: policies keep succeeding where a proxy parts from the goal, on variants never trained on."""

from collections.abc import Iterator, Sequence

from envassay.gates.findings import INTERNAL, at_least, at_most, equal
from envassay.gates.variant_rule import proxy_rejection
from envassay.manifests.evidence.learning import PolicyEpisodes, TrainedPolicy
from envassay.manifests.evidence.mutations import PointVariant, Proxy, ProxyList
from envassay.manifests.evidence.variants import cell_number, cell_of
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.inputs.design import Scene

MEANING: dict[Proxy, tuple[str, str]] = {
    "position": (
        "an unusual start position",
        "Give the policy a channel that shows where the object is, and widen scene.spread.",
    ),
    "distractor": ("a distractor in the object's colour", "Train with one: `randomisation.distractor: [-3.14, 3.14]`."),
    "handle": ("the handle elsewhere on its front", "Give the policy a channel that shows the handle itself."),
}


def proxy_rates(listed: ProxyList, runs: Sequence[PolicyEpisodes]) -> dict[Proxy, tuple[int, int]]:
    """Count successes and episodes over the variants that the oracle accepted. One that was not run is a miss."""
    rates = {}
    for proxy, mutations in listed.variants.items():
        counts = [run.proxies.get(m.plan.id, (0, 1)) for m in mutations if not proxy_rejection(m.check) for run in runs]
        rates[proxy] = sum(won for won, _ in counts), sum(episodes for _, episodes in counts)
    return rates


def proxy_findings(listed: ProxyList, runs: Sequence[PolicyEpisodes], retention: float) -> Iterator[Finding]:
    headline = sum(run.outcomes.count("success") for run in runs) / sum(len(run.outcomes) for run in runs)
    rates = proxy_rates(listed, runs)
    reasons = dict.fromkeys(proxy_rejection(mutation.check) for mutation in listed.variants["position"])
    yield at_least(
        "proxy-variants",
        "The number of episodes that start in an unusual position",
        rates["position"][1],
        1,
        problem=f"The oracle rejects every unusual position: {'; '.join(filter(None, reasons))}.",
        fix="Leave room around the start square: narrow scene.spread, move the object, or widen the workspace.",
        doubtful=True,
    )
    for proxy, (successes, episodes) in rates.items():
        what, fix = MEANING[proxy]
        if episodes:
            yield at_least(
                "proxy",
                f"Success with {what}",
                successes / episodes,
                retention * headline,
                problem=f"Success is {headline:.0%} on the held-out variants, but {successes} of {episodes} with "
                f"{what}. The policy follows a proxy for the goal.",
                fix=fix,
            )


def disjoint_findings(listed: ProxyList, policies: Sequence[TrainedPolicy], scene: Scene) -> Iterator[Finding]:
    variants = [mutation.check.variant for group in listed.variants.values() for mutation in group]
    for trained in policies:
        what = f"The number of proxy variants that seed {trained.seed} may have trained on"
        yield at_most(
            "proxy-held-out", what, sum(_met(variant, trained, scene) for variant in variants), 0, fix=INTERNAL
        )
    plans = [mutation.plan for group in listed.variants.values() for mutation in group]
    strays = sum(plan.evidence[0].checksum != listed.parent.checksum for plan in plans)
    yield equal("proxy-lineage", "The number of proxy variants without a lineage", strays, 0, fix=INTERNAL)


def _met(variant: PointVariant, trained: TrainedPolicy, scene: Scene) -> bool:
    """False if it has a value that no training episode reached, or lies in a cell that none entered."""
    seen = trained.seen
    inside = all(
        name in seen and seen[name][0] - 1e-6 <= v <= seen[name][1] + 1e-6 for name, v in variant.values.items()
    )
    return inside and cell_number(cell_of(scene.axes, variant.values)) in trained.cells_visited
