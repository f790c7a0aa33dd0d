"""Forward stepwise regression: picks, out of many features, the few that explain a target."""

import math
from typing import NamedTuple

import numpy as np

from envassay.stats.aggregate import Floats

MOST_FEATURES = 30


class HeldOutFit(NamedTuple):
    errors: Floats
    chosen: list[int]
    """The columns of the features that the fit uses."""


def held_out_errors(features: Floats, target: Floats, fitted: int) -> HeldOutFit:
    """Fit to the first `fitted` rows, and measure the errors on the others."""
    spread = features[:fitted].std(axis=0)
    scaled = (features - features[:fitted].mean(axis=0)) / np.where(spread > 1e-12, spread, np.inf)
    scaled = scaled.clip(scaled[:fitted].min(axis=0), scaled[:fitted].max(axis=0))
    centred = target - target[:fitted].mean()
    left = scaled[:fitted].copy()
    residual = centred[:fitted].copy()
    chosen = list[int]()
    # The best of this many useless features would reach about this F statistic by chance.
    by_chance = 2 * math.log(features.shape[1] + 1)
    while len(chosen) < min(MOST_FEATURES, fitted // 4):
        norms = np.square(left).sum(axis=0)
        gains = np.square(residual @ left) / np.where(norms > 1e-6 * fitted, norms, np.inf)
        best = int(gains.argmax())
        freedom = fitted - len(chosen)
        unexplained = residual @ residual - gains[best]
        significant = gains[best] * freedom > by_chance * unexplained + 1e-12
        if not significant:
            break
        direction = left[:, best] / math.sqrt(norms[best])
        residual = residual - direction * (direction @ residual)
        left = left - np.outer(direction, direction @ left)
        chosen.append(best)
    weights = np.linalg.lstsq(scaled[:fitted, chosen], centred[:fitted], rcond=None)[0]
    guess = (scaled[fitted:, chosen] @ weights).clip(centred[:fitted].min(), centred[:fitted].max())
    return HeldOutFit(centred[fitted:] - guess, chosen)
