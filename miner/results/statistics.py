"""Estimators and their 95% intervals.

Trials of one scenario are not independent, so an interval counts scenarios, not trials.
"""

from collections.abc import Sequence
from math import ceil, comb, floor, sqrt

Z = 1.959964

Interval = tuple[float, float]


def pass_hat_k(trials: int, passes: int, k: int) -> float:
    """The chance that all of k trials pass."""
    return comb(passes, k) / comb(trials, k)


def pass_at_k(trials: int, passes: int, k: int) -> float:
    """The chance that at least one of k trials passes."""
    return 1 - comb(trials - passes, k) / comb(trials, k)


def rate_interval(rate: float, count: int) -> Interval:
    """Wilson's interval. It errs wide for a mean of fractions, which vary less than passes and failures do."""
    middle = rate + Z**2 / (2 * count)
    half = Z * sqrt(max(0.0, rate * (1 - rate)) / count + Z**2 / (4 * count**2))
    scale = 1 + Z**2 / count
    return max(0.0, round((middle - half) / scale, 6)), min(1.0, round((middle + half) / scale, 6))


def median_interval(values: Sequence[float], scenarios: int) -> Interval | None:
    if scenarios < 6:  # the least and the greatest of five enclose the median only 94% of the time
        return None
    ordered, half = sorted(values), min(0.5, Z / (2 * sqrt(scenarios)))
    last = len(ordered) - 1
    return ordered[floor((0.5 - half) * last)], ordered[ceil((0.5 + half) * last)]


def ratio_interval(pairs: Sequence[tuple[float, float]]) -> Interval | None:
    """For a ratio of sums, such as cost over successes, from one pair a scenario, by the delta method."""
    count, below = len(pairs), sum(part for _, part in pairs)
    if count < 2 or not below:
        return None
    ratio = sum(part for part, _ in pairs) / below
    residuals = (top - ratio * bottom for top, bottom in pairs)
    half = Z * sqrt(sum(residual * residual for residual in residuals) * count / (count - 1)) / below
    return max(0.0, ratio - half), ratio + half
