"""Finds other facts about the samples, such as their batch, that nearly give the target away."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse, special

from torchsvm.estimators.base.targets import is_numeric_target

# Of the target's variance. With two even classes, the column then tells the class of about 82% of the samples.
_LEAST_EXPLAINED = 0.4
_LEAST_EXPLAINED_OF_NUMBERS = 0.64
_SIGNIFICANCE = 1e-3
_MOST_BINS = 10


class Confounder(NamedTuple):
    """A column, and the share of the target's variance that it explains, adjusted for its number of levels."""

    column: Any
    explained: float

    def __str__(self) -> str:
        return (
            f"The column {str(self.column)!r} nearly gives the target away: it explains {self.explained:.0%} of the "
            "target's variance. If it is a batch, a site or a patient, a model may learn that in place of the biology. "
            "Give it as the groups, to see how the model does without it."
        )


def confounders(annotations: pd.DataFrame, y: Any, *, has_classes: bool) -> list[Confounder]:
    """The columns that do, the strongest first. The target's own column is passed over."""
    target = np.asarray(y)
    found = []
    for name, column in annotations.items():
        is_known = column.notna().to_numpy()
        if not is_known.any() or _is_same(column, target):
            continue
        levels = _levels(column[is_known])
        explained, p_value = _association(levels, target[is_known], has_classes=has_classes)
        least = _LEAST_EXPLAINED if has_classes else _LEAST_EXPLAINED_OF_NUMBERS
        if explained >= least and p_value < _SIGNIFICANCE:
            found.append(Confounder(name, explained))
    return sorted(found, key=lambda confounder: -confounder.explained)


def _is_same(column: pd.Series, target: NDArray) -> bool:
    return bool(column.notna().all()) and column.tolist() == target.tolist()


def _levels(column: pd.Series) -> NDArray[np.int64]:
    """A level for each sample, counted from 0. Quantities are cut at their quantiles."""
    if is_numeric_target(column):
        n_bins = int(np.clip(len(column) // 10, 2, _MOST_BINS))
        column = pd.qcut(column.rank(), n_bins, labels=False, duplicates="drop")
    elif column.dtype == object:
        column = column.astype(str)
    return pd.factorize(column)[0]


def _association(levels: NDArray[np.int64], target: NDArray, *, has_classes: bool) -> tuple[float, float]:
    """The adjusted R² of a one-way analysis of variance, and its p-value. Each class counts equally in it."""
    n = len(levels)
    level_sizes = np.bincount(levels)
    n_levels = len(level_sizes)
    values, labels, class_sizes = np.unique(target, return_inverse=True, return_counts=True)
    if len(values) < 2 or not 1 < n_levels <= 2 * n / 3:  # With more levels, the column is an id.
        return 0.0, 1.0
    if has_classes:
        counts = sparse.coo_array((np.ones(n), (levels, labels)))
        counts.sum_duplicates()
        phi_squared = np.sum(counts.data**2 / (level_sizes[counts.row] * class_sizes[counts.col])) - 1
        n_contrasts = len(values) - 1
        r_squared = phi_squared / n_contrasts
    else:
        centred = target - target.mean()
        n_contrasts = 1
        r_squared = np.sum(np.bincount(levels, centred) ** 2 / level_sizes) / (centred @ centred)
    unexplained = float(np.clip(1 - r_squared, 0, 1))
    p_value = special.betainc(n_contrasts * (n - n_levels) / 2, n_contrasts * (n_levels - 1) / 2, unexplained)
    return 1 - unexplained * (n - 1) / (n - n_levels), float(p_value)
