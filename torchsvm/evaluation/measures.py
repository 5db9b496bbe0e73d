"""Scores of held-out predictions, with 95% intervals.

A unit is a group or, without groups, a sample. Predictions of one unit, from replicates or from repeats, are not
independent, so an interval is as wide as the number of units warrants.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

_Z = float(stats.norm.ppf(0.975))


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def share(hits: NDArray[np.bool_], units: NDArray[np.int64]) -> Estimate:
    """With Wilson's interval."""
    value = float(hits.mean())
    pull = _Z**2 / _effective_count(units)
    middle = value + pull / 2
    reach = np.sqrt(pull * value * (1 - value) + pull**2 / 4)
    return Estimate(value, float(max(middle - reach, 0) / (1 + pull)), float(min((middle + reach) / (1 + pull), 1)))


def averaged(estimates: list[Estimate]) -> Estimate:
    """The mean of independent estimates, whose distances to their limits add in squares."""
    values, lows, highs = np.array(estimates).T
    below, above = (float(np.linalg.norm(limits - values)) / len(values) for limits in (lows, highs))
    return Estimate(mean := float(values.mean()), mean - below, mean + above)


def area_under_roc(
    is_positive: NDArray[np.bool_], scores: NDArray, folds: NDArray, units: NDArray[np.int64]
) -> Estimate:
    """Only samples of one fold are compared, since each fold's model has a scale of its own, unless no fold has both.

    The interval holds the areas from which the observed one is within 1.96 of Hanley and McNeil's standard errors.
    """
    counts = np.array([_ordered_pairs(is_positive[own], scores[own]) for own in _members(folds)]).sum(0)
    if counts[1]:
        ordered, total = counts
    else:
        ordered, total = _ordered_pairs(is_positive, scores)
    value = ordered / total
    (m, n) = (_effective_count(units[side]) for side in (is_positive, ~is_positive))
    areas = np.linspace(0, 1, 2001)
    variances = (
        areas * (1 - areas) * (1 + ((m + n) / 2 - 1) * ((1 - areas) / (2 - areas) + areas / (1 + areas))) / (m * n)
    )
    plausible = np.r_[value, areas[(areas - value) ** 2 <= _Z**2 * variances]]
    return Estimate(float(value), float(plausible.min()), float(plausible.max()))


def ratio(losses: NDArray, sizes: NDArray | float, units: NDArray[np.int64]) -> Estimate:
    """The sum of positive losses over that of their sizes, with a t interval on its logarithm."""
    sizes = np.broadcast_to(sizes, len(losses))
    if not (losses.any() and sizes.any()):
        return Estimate(*[0.0 if sizes.any() else np.nan] * 3)
    value = losses.sum() / sizes.sum()
    reach = _reach(losses / losses.sum() - sizes / sizes.sum(), units)
    return Estimate(float(value), float(value * np.exp(-reach)), float(value * np.exp(reach)))


def difference(differences: NDArray, units: NDArray[np.int64]) -> Estimate:
    """The mean of paired differences, with a t interval."""
    value = float(differences.mean())
    reach = _reach((differences - value) / len(differences), units)
    return Estimate(value, value - reach, value + reach)


def _reach(influences: NDArray, units: NDArray[np.int64]) -> float:
    totals = np.bincount(np.unique_inverse(units)[1], influences)
    count = len(totals)
    if count > 1:
        return float(stats.t.ppf(0.975, count - 1) * np.sqrt(totals @ totals * count / (count - 1)))
    return np.inf


def _effective_count(units: NDArray[np.int64]) -> float:
    """As if a unit's predictions all stood or fell together."""
    sizes = np.bincount(units)
    return float(sizes.sum() ** 2 / (sizes @ sizes))


def _members(folds: NDArray) -> list[NDArray[np.int64]]:
    return np.split(np.argsort(folds, kind="stable"), np.cumsum(np.bincount(folds))[:-1])


def _ordered_pairs(is_positive: NDArray[np.bool_], scores: NDArray) -> tuple[float, float]:
    m = int(is_positive.sum())
    return stats.rankdata(scores)[is_positive].sum() - m * (m + 1) / 2, m * (len(scores) - m)
