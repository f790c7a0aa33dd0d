"""Bounds on a success rate."""

from scipy.special import bdtr, betaincinv


def exact_interval(successes: int, trials: int, confidence: float = 0.95) -> tuple[float, float]:
    """Return the two-sided Clopper–Pearson interval, which covers the true rate with at least the stated confidence.

    No trials give (0, 1): nothing is known.
    """
    if not 0 <= successes <= trials or successes % 1 or trials % 1:
        raise ValueError(f"need whole numbers with 0 <= successes <= trials, got {successes} of {trials}")
    if not 0 < confidence < 1:
        raise ValueError(f"need 0 < confidence < 1, got {confidence}")
    failures = trials - successes
    tail = (1 - confidence) / 2
    low = betaincinv(successes, failures + 1, tail) if successes else 0.0
    high = betaincinv(successes + 1, failures, 1 - tail) if failures else 1.0
    return float(low), float(high)


def least_likely_count(trials: int, rate: float, chance: float) -> int:
    """Return the binomial quantile: at this true rate, fewer successes occur with a probability of at most `chance`."""
    return int((bdtr(range(trials + 1), trials, rate) <= chance).sum())
