"""The folds that LS-GKM draws, so that its cross-validation files and ours can be compared line by line."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray


def lsgkm_folds(class_sizes: Sequence[int], n_folds: int, seed: int) -> NDArray[np.int64]:
    """Each sample's fold, from 0, for classes that are listed one after another."""
    total = sum(class_sizes)
    numbers = islice(_glibc_rand(seed), 310, None)
    if n_folds >= total:  # Leave-one-out, which is not stratified.
        class_sizes = [total]
        n_folds = total
    parts = []
    for size in class_sizes:
        order = list(range(size))
        for i in range(size):  # A Fisher-Yates shuffle.
            j = i + next(numbers) % (size - i)
            order[i], order[j] = order[j], order[i]
        folds = np.empty(size, np.int64)
        boundaries = np.arange(n_folds + 1) * size // n_folds
        folds[order] = np.repeat(np.arange(n_folds), np.diff(boundaries))
        parts.append(folds)
    return np.concatenate(parts)


def _glibc_rand(seed: int) -> Iterator[int]:
    """The additive generator of the GNU C library, which discards the first 310 of these."""
    state = [seed or 1]
    for _ in range(30):
        state.append(16807 * state[-1] % (2**31 - 1))
    recent = deque(state + state[:3], maxlen=31)
    while True:
        recent.append((recent[0] + recent[-3]) % 2**32)
        yield recent[-1] // 2
