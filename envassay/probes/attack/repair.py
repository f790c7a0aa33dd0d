"""Returns are linear in the weights, so the recorded episodes bound the weights for which the reference wins.

Scaling every weight alike changes nothing, so a repair only lowers weights, and as little as it can.
"""

import math

import numpy as np
from scipy.optimize import linprog

from envassay.manifests.evidence.rewards import ExploitSearch, RewardPlans, RewardRepair, RewardScores
from envassay.manifests.inputs.thresholds import Thresholds

MARGINS = (0.25, 0.1, 0.02)
"""By which the reference should win, as shares of its absolute return. The first that any weights allow is taken."""
HEADROOM = 0.8
"""Of the default limits on a cycle's gain and on a term's share."""
NEGLIGIBLE = 1e-5
UNCHANGED = 0.999


def repair_weights(scores: RewardScores, plans: RewardPlans, search: ExploitSearch) -> RewardRepair:
    names = [term.name for term in scores.terms]
    # The rivals' starts are not kept, so each is given the mean gain. `propose` attacks the weights start by start.
    gains = [[gain[name] for name in names] for gain in search.gains.values()]
    gain = np.mean(gains, 0) if gains else np.zeros(len(names))
    planned = [episode.beside_reference for episode in plans.episodes if episode.beside_reference]
    rivals = np.reshape([*scores.rivals, *(each.margins(names) for each in planned)], (-1, len(names))) - gain
    if search.replayed:
        rivals = np.vstack([rivals, search.replayed.margins(names)])
    absolute = np.array([abs(term.for_success) + abs(term.otherwise) for term in scores.terms])
    # A potential's margin is zero only to single precision, and must not count for or against it.
    rivals[np.abs(rivals) < NEGLIGIBLE * absolute.sum()] = 0
    misleading = plans.misleading_term
    bounds = [(0, 0 if name == misleading else 1) for name in names]

    for margin in MARGINS:
        rows = np.vstack([rivals + margin * absolute, *_other_limits(scores, absolute)])
        solved = linprog(-np.ones(len(names)), A_ub=rows, b_ub=np.zeros(len(rows)), bounds=bounds)
        if solved.success and (rivals @ solved.x < -NEGLIGIBLE * absolute.sum()).all():
            lowered = [(term, share) for term, share in zip(scores.terms, solved.x, strict=True) if share < UNCHANGED]
            weights = {term.name: _rounded_down(share * term.declared.weight) for term, share in lowered}
            return RewardRepair(weights=weights, culprit=None)
    worst = rivals[rivals.sum(1).argmax()]
    favoured = worst if worst.max() > 0 else absolute
    return RewardRepair(weights=None, culprit=names[int(favoured.argmax())])


def _other_limits(scores: RewardScores, absolute: np.ndarray) -> list[np.ndarray]:
    """Give the rows that keep each cycle's gain, and each term's share of the return, within its limit."""
    limits = Thresholds()
    rows = []
    for cycle in scores.cycles:
        gains = np.array([cycle.by_term[term.name] for term in scores.terms])
        rows.append(gains - HEADROOM * limits.max_cycle_gain * absolute)
    if not scores.open_ended:
        shares = np.diag([abs(term.otherwise) for term in scores.terms])
        rows += list(shares - HEADROOM * limits.max_term_share * absolute)
    return rows


def _rounded_down(weight: float) -> float:
    """Keep two significant digits."""
    if abs(weight) < 1e-9:
        return 0.0
    unit = 10 ** (math.floor(math.log10(abs(weight))) - 1)
    return float(f"{math.trunc(weight / unit) * unit:.2g}")
