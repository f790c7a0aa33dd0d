"""Part of `evaluation`: the policies succeed overall and in every part, and seldom break a safety limit."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from envassay.gates.findings import at_least, at_most
from envassay.manifests.evidence.learning import EpisodeList, Evaluation, Rate
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.inputs.thresholds import Thresholds

CHANCE = 0.025
"""How often a part whose true rate is exactly the floor may be refused. It is one tail of a 95% interval."""

LEAST_SHARE = 0.75
"""Of the floor. However few its episodes, a part may fail at most twice as often as the default floor allows."""


class Part(NamedTuple):
    """A share of the evaluation's episodes: one seed, one variant, or one quarter of an axis."""

    name: str
    rate: Rate

    def __str__(self) -> str:
        return f"{self.name}, with {self.rate.successes} of {self.rate.episodes} ({self.rate.value:.0%})"


def parts(listed: EpisodeList, figures: Evaluation) -> dict[str, list[Part]]:
    """List the seeds, the variants and the quarters of the axes, each kind that there is with its worst first."""
    ranges = listed.quarters()
    kinds = {
        "seed": [Part(f"seed {seed}", rate) for seed, rate in figures.by_seed.items()],
        "variant": [Part(f"variant {name}", rate) for name, rate in figures.by_variant.items() if listed.has_variants],
        "axis-part": [
            Part("{} from {:.4g} to {:.4g}".format(axis, *ranges[axis, quarter]), rate)
            for axis, quarters in figures.by_axis.items()
            for quarter, rate in quarters.items()
        ],
    }
    return {kind: sorted(members, key=lambda part: part.rate.value) for kind, members in kinds.items() if members}


def result_findings(listed: EpisodeList, figures: Evaluation, limits: Thresholds) -> Iterator[Finding]:
    """Judge figures that were just computed from the episodes, and so have every field."""
    assert figures.interval_over_seeds
    floor = limits.min_success_iqm
    fix = train_longer(listed, figures)
    yield from part_findings(listed, figures, floor, ("seed", "variant", "axis-part"), fix)

    overall = figures.overall
    lower_bound = figures.interval_over_seeds[0]
    yield at_least(
        "success-rate",
        "The lower bound of the success rate",
        lower_bound,
        floor,
        problem=f"{overall.successes} of {overall.episodes} episodes succeed, and the 95% interval over seeds goes "
        f"down to {lower_bound:.1%}, against a floor of {floor:.0%}. The worst is {parts(listed, figures)['seed'][0]}.",
        fix=f"{fix} More runtime.seeds narrow the interval.",
        doubtful=overall.value >= floor,
    )
    if figures.safety:
        yield violation_finding(figures, limits.max_violation_rate)


def train_longer(listed: EpisodeList, figures: Evaluation) -> str:
    if not listed.has_variants:
        return "Raise training.steps, or tune training.parameters."
    return f"Raise training.steps, and watch a failure with `envassay replay DIR seed-{figures.worst_seed}`."


def part_findings(
    listed: EpisodeList, figures: Evaluation, floor: float, kinds: Sequence[str], fix: str
) -> list[Finding]:
    by_kind = parts(listed, figures)
    return [_worst_part(kind, by_kind[kind], floor, fix) for kind in kinds if kind in by_kind]


def _worst_part(kind: str, members: list[Part], floor: float, fix: str) -> Finding:
    from envassay.stats.binomial import least_likely_count  # scipy would slow an unchanged `check`

    def limit(part: Part) -> float:
        episodes = part.rate.episodes
        return max(least_likely_count(episodes, floor, CHANCE) / episodes, LEAST_SHARE * floor)

    # Parts differ in size, so the lowest rate need not be the one that misses its limit.
    worst = min(members, key=lambda part: part.rate.value - limit(part))
    return at_least(
        f"worst-{kind}",
        f"The success rate of {worst.name}",
        worst.rate.value,
        limit(worst),
        problem=f"Too few episodes succeed for {worst}. A floor of {floor:.0%} needs {limit(worst):.0%} of that many.",
        fix=fix,
    )


def violation_finding(figures: Evaluation, ceiling: float) -> Finding:
    found = figures.any_violation
    assert found
    if found.violations:
        fix = "Give the reward a cost for nearing the limit, or make action.step smaller."
    else:
        fix = "Raise evaluation.episodes_per_variant."
    return at_most(
        "violations",
        "The upper bound of the rate of safety violations",
        found.upper_bound,
        ceiling,
        problem=f"{found}. The rate may be as high as {found.upper_bound:.1%}, against a ceiling of {ceiling:.1%}.",
        fix=fix,
        doubtful=found.violations <= ceiling * found.episodes,
    )
