"""Gives samples classes of fixed sizes, at the least cost."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray


def apportion(shares: NDArray[np.float64], total: int) -> NDArray[np.int64]:
    """Whole numbers in about these proportions, that add up to `total`."""
    return np.diff(np.rint(np.cumsum(shares) / shares.sum() * total).astype(np.int64), prepend=0)


def exchange(costs: NDArray[np.float64], labels: NDArray[np.int64]) -> NDArray[np.int64]:
    """The labels after every swap between two samples that lowers the total of `costs` (samples, classes).

    Swaps keep each class's size.
    """
    labels = labels.copy()
    is_improving = True
    while is_improving:
        is_improving = False
        for first, second in combinations(range(costs.shape[1]), 2):
            in_first = np.flatnonzero(labels == first)
            in_second = np.flatnonzero(labels == second)
            gains = costs[:, first] - costs[:, second]  # Of a move from the first class to the second.
            # Each side is sorted by how much its move gains, so the swaps that pay are the first few pairs.
            in_first = in_first[np.argsort(-gains[in_first], kind="stable")]
            in_second = in_second[np.argsort(gains[in_second], kind="stable")]
            n_pairs = min(len(in_first), len(in_second))
            n_swaps = int(np.sum(gains[in_first[:n_pairs]] - gains[in_second[:n_pairs]] > 1e-9))
            labels[in_first[:n_swaps]] = second
            labels[in_second[:n_swaps]] = first
            is_improving |= n_swaps > 0
    return labels
