"""Evaluation outcomes into the figures on the card."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from envassay.manifests.evidence.learning import AnyViolation, EpisodeList, Evaluation, PolicyEpisodes, Rate
from envassay.manifests.evidence.safety import Violations
from envassay.stats.aggregate import iqm
from envassay.stats.binomial import exact_interval
from envassay.stats.bootstrap import iqm_interval
from envassay.stats.seeds import interval_over_seeds

DIGITS = 9
"""Figures are rounded so that `verify` recomputes the same ones on another machine."""

ONE_SIDED = 0.9
"""The upper end of a two-sided interval at this confidence is a one-sided 95% bound."""


def summarise_episodes(listed: EpisodeList, runs: Sequence[PolicyEpisodes]) -> Evaluation:
    """Compute the figures. The IQM is over means by seed and variant: over single outcomes 75% would read 1.0."""
    shape = (len(runs), len(listed.variants), listed.episodes_per_variant)
    won = np.reshape([[outcome == "success" for outcome in run.outcomes] for run in runs], shape)
    scores = won if runs[0].scores is None else np.reshape([run.scores or () for run in runs], shape)
    rates = scores.mean(axis=2)
    return Evaluation(
        iqm=round(iqm(rates), DIGITS),
        interval=[round(end, DIGITS) for end in iqm_interval(rates, resamples=listed.resamples)],
        overall=_rate(won),
        by_seed={run.seed: _rate(won[index]) for index, run in enumerate(runs)},
        by_variant={variant.id: _rate(won[:, index]) for index, variant in enumerate(listed.variants)},
        by_axis={
            axis: {int(quarter): _rate(won[quarters == quarter]) for quarter in np.unique(quarters)}
            for axis, quarters in _quarters(listed, runs, shape).items()
        },
        outcomes=dict(sorted(Counter(outcome for run in runs for outcome in run.outcomes).items())),
        safety={name: _violations(np.concatenate([run.peaks[name] for run in runs])) for name in runs[0].peaks},
        interval_over_seeds=[round(end, DIGITS) for end in interval_over_seeds(won.reshape(len(runs), -1))],
        any_violation=_any_violation(runs) if runs[0].peaks else None,
    )


def _quarters(listed: EpisodeList, runs: Sequence[PolicyEpisodes], shape: tuple[int, ...]) -> dict[str, np.ndarray]:
    """Give, for each axis, the quarter of its range that each episode lay in."""
    cells = np.array([variant.cell for variant in listed.variants])
    quarters = {
        axis: np.broadcast_to(cells[:, column, None], shape) for column, axis in enumerate(listed.variants[0].ranges)
    }
    for measured in listed.measured_axes:
        quarters[measured.name] = np.reshape([run.quarters[measured.name] for run in runs], shape)
    return quarters


def _any_violation(runs: Sequence[PolicyEpisodes]) -> AnyViolation:
    broken = {name: ~(np.array([run.peaks[name] for run in runs]) <= 1) for name in runs[0].peaks}
    episodes = np.arange(len(runs[0].outcomes))
    for name in sorted({name for run in runs for name in run.breaches}):
        broken[name] = np.array([np.isin(episodes, run.breaches.get(name, ())) for run in runs])
    violated = np.any(list(broken.values()), axis=0)
    return AnyViolation(
        violations=int(violated.sum()),
        episodes=violated.size,
        upper_bound=round(interval_over_seeds(violated, ONE_SIDED)[1], DIGITS),
        by_limit={name: int(flags.sum()) for name, flags in broken.items()},
        by_seed={run.seed: int(flags.sum()) for run, flags in zip(runs, violated, strict=True)},
    )


def _violations(peaks: np.ndarray) -> Violations:
    """Count the episodes that break a limit. A load that is not a number counts as breaking it."""
    count = int((~(peaks <= 1)).sum())
    bound = round(exact_interval(count, len(peaks), ONE_SIDED)[1], DIGITS)
    return Violations(peak=np.nanmax(peaks), violations=count, episodes=len(peaks), upper_bound=bound)


def _rate(won: np.ndarray) -> Rate:
    successes = int(won.sum())
    interval = [round(end, DIGITS) for end in exact_interval(successes, won.size)]
    return Rate(successes=successes, episodes=won.size, interval=interval)
