"""Counts repeated values."""

import numpy as np
from numpy.typing import NDArray


def earlier_occurrences(values: NDArray[np.int64]) -> NDArray[np.int64]:
    """How often each value has come before."""
    order = np.argsort(values, kind="stable")
    in_order = values[order]
    counts = np.empty_like(order)
    counts[order] = np.arange(len(order)) - np.searchsorted(in_order, in_order)
    return counts
