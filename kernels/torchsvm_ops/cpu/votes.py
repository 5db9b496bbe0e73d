"""Adds up, for each letter of a text, rows of a table that is far too large for any cache."""

import numpy as np
from numba import prange
from numpy.typing import NDArray
from torch import Tensor

from torchsvm_ops.cpu.lanes import compiled, launch, threaded

_RUN = 128
_CACHE_LINE = 16


def add_votes(out: Tensor, table: Tensor, codes: Tensor, weights: Tensor) -> None:
    """The alphabet's size is passed as that many arguments, which makes it a constant when Numba compiles."""
    launch(_lane, _all_lanes, out.numel(), out, table.flatten(1), codes, weights, *range(out.shape[1]))


@threaded
def _all_lanes(n_lanes: int, arguments: tuple) -> None:
    for lane in prange(n_lanes):
        _lane(np.int64(lane), n_lanes, *arguments)


@compiled
def _lane(
    lane: int, n_lanes: int, out: NDArray, table: NDArray, codes: NDArray, weights: NDArray, *letters: int
) -> float:
    """The number of `letters` is known when compiling, which lets the loop over them unroll."""
    n_letters = len(letters)
    width = table.shape[1]
    length = width // n_letters
    flat = out.reshape(-1)
    fetched = 0.0
    start = len(out) * lane // n_lanes
    stop = len(out) * (lane + 1) // n_lanes
    last = min(stop, len(out) - length + 1)
    for first in range(max(start - length + 1, 0), last, _RUN):
        end = min(first + _RUN, last)
        # Prefetch: touch each cache line of the rows that this run needs.
        for column in range(0, width + _CACHE_LINE - 1, _CACHE_LINE):
            for i in range(np.uint64(first), np.uint64(end)):  # So short a loop waits for many rows at once.
                fetched += table[np.uint32(codes[i]), np.uint64(min(column, width - 1))]
        for offset in range(length):
            for i in range(max(first, start - offset), min(end, stop - offset)):
                row = np.uint32(codes[np.uint64(i)])
                weight = np.float32(weights[np.uint64(i)])
                for letter in range(n_letters):
                    vote = table[row, np.uint64(offset * n_letters + letter)]
                    flat[np.uint64((i + offset) * n_letters + letter)] += weight * vote
    return fetched  # Or the compiler would drop the fetching.
