"""Gives samples classes of fixed sizes, at the least cost."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray


def apportion(shares: NDArray[np.float64], total: int) -> NDArray[np.int64]:
    """Whole numbers in about these proportions, that add up to `total`."""
    return np.diff(np.rint(np.cumsum(shares) / shares.sum() * total).astype(np.int64), prepend=0)


def exchange(costs: NDArray[np.float64], labels: NDArray[np.int64]) -> NDArray[np.int64]:
    """The labels after every swap between two samples that lowers the total of `costs` (samples, classes)."""
    labels = labels.copy()
    is_improving = True
    while is_improving:
        is_improving = False
        for first, second in combinations(range(costs.shape[1]), 2):
            leaving = np.flatnonzero(labels == first)
            coming = np.flatnonzero(labels == second)
            gains = costs[:, first] - costs[:, second]
            leaving = leaving[np.argsort(-gains[leaving], kind="stable")]
            coming = coming[np.argsort(gains[coming], kind="stable")]
            most = min(len(leaving), len(coming))
            count = int(np.sum(gains[leaving[:most]] - gains[coming[:most]] > 1e-9))
            labels[leaving[:count]] = second
            labels[coming[:count]] = first
            is_improving |= count > 0
    return labels
