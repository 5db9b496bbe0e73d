"""Recognises log(1 + counts), at any depth, and finds the base. Such values can be turned back into counts exactly.

A base is given as its natural logarithm, which is called the unit. A unit of 0 stands for values that are not logged.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchsvm.expression.matrices import as_dense, entries, with_entries
from torchsvm_ops.counts import LARGEST_EXPONENT

BASES = {1.0: "e", float(np.log(2)): "2", float(np.log(10)): "10"}  # By their units.
HIGHEST_LOG = 30
_LEAST_GENES = 50  # Among fewer, the signs can arise by chance, and a total says little about the depth.
_MOST_SAMPLES = 12
_LOWEST_COUNTS = 12  # How many of a sample's distinct values are tested for even steps.


def unlogged(X: Any, unit: float, out: NDArray | None = None) -> Any:
    """Counts, from log(1 + counts). Their `entries` are new, unless `out` is given."""
    values = np.multiply(entries(X), unit, out=out)
    np.clip(values, 0, LARGEST_EXPONENT, out=values)
    return with_entries(X, np.expm1(values, out=values))


def unit_of(X: Any) -> float | None:
    """The unit in which X holds log(1 + counts), 0 if it holds counts scaled to one total, or None for neither.

    Two signs tell. Once the logarithm is undone, either all samples have the same total, or each sample's values are
    whole multiples of one step. The second holds also where genes were dropped after the scaling.
    """
    if X.shape[1] < _LEAST_GENES:
        return None
    rows = np.nan_to_num(as_dense(X[:: -(-X.shape[0] // _MOST_SAMPLES)]).astype(float))
    rows = rows[rows.any(1)]
    if not len(rows) or rows.min() < 0:
        return None
    totals = {0.0: rows.sum(1)}
    if rows.max() <= HIGHEST_LOG:
        totals |= {unit: unlogged(rows, unit).sum(1) for unit in BASES}

    if len(rows) >= 3:
        variations = {unit: np.ptp(sums) / sums.mean() for unit, sums in totals.items()}
        variations[0.0] *= 10  # Logs add up to much the same total anyway, so it takes more to believe in that.
        unit = _clear_winner(variations, at_most=0.01)
        if unit is not None:
            return unit
    for unit, sums in totals.items():  # A single sample has no other to agree with, but its total may be a round one.
        powers = np.log10(sums)
        if unit and np.all((powers > 3.5) & (np.abs(powers - powers.round()) < 2e-4)):
            return unit
    if rows.min() > 0 or rows.max() > HIGHEST_LOG:  # Whole intensities have even steps too, but no zeros.
        return None
    lowest = [np.unique(row)[:_LOWEST_COUNTS] for row in rows]
    # Even steps with no logarithm undone are only the rounding of a text file.
    return _clear_winner({unit: _unevenness(lowest, unit) for unit in totals}, at_most=0.04) or None


def _clear_winner(errors: dict[float, float], at_most: float) -> float | None:
    """The unit with the least error, if that is small, and every other unit's is far larger."""
    best, *others = sorted(errors, key=errors.__getitem__)
    if errors[best] <= at_most and all(errors[other] > 4 * errors[best] + 1e-5 for other in others):
        return best
    return None


def _unevenness(samples: list[NDArray[np.float64]], unit: float) -> float:
    """How far the gaps between a sample's sorted values are from whole multiples of the least. Chance gives 0.25."""
    errors: list[float] = []
    for values in samples:
        if unit:
            values = unlogged(values, unit)
        gaps = np.sort(np.diff(values))
        if len(gaps) and gaps[0] > 0:
            multiples = gaps[1:] / gaps[0]
            errors += np.abs(multiples - multiples.round())[multiples < 10].tolist()
    if len(errors) < 3:
        return 0.25
    return float(np.mean(errors))
