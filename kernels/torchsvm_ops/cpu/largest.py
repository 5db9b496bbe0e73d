"""The largest entries of each kind in a row, found in linear time and listed in order of position."""

import numpy as np
import torch
from numba import prange
from numpy.typing import NDArray
from torch import Tensor

from torchsvm_ops.cpu.lanes import compiled, launch, threaded


def largest_of_kinds(values: Tensor, kinds: Tensor, counts: tuple[int, ...]) -> Tensor:
    length = values.shape[1]
    out = values.new_full((len(values), min(sum(counts), length)), length, dtype=torch.int64)
    launch(_lane, _all_lanes, 8 * values.numel(), out, values, kinds, out.new_tensor(counts))
    return out


@threaded
def _all_lanes(n_lanes: int, arguments: tuple) -> None:
    for lane in prange(n_lanes):
        _lane(np.int64(lane), n_lanes, *arguments)


@compiled
def _lane(lane: int, n_lanes: int, out: NDArray, values: NDArray, kinds: NDArray, counts: NDArray) -> None:
    length = values.shape[1]
    candidates = np.empty(length)
    cutoffs = np.empty(len(counts))
    ties_left = np.empty(len(counts), np.int64)
    for p in range(lane, len(values), n_lanes):
        for kind in range(len(counts)):
            cutoffs[kind] = np.inf
            ties_left[kind] = 0
            if counts[kind] == 0:
                continue
            n_candidates = 0
            for j in range(length):
                candidates[n_candidates] = values[p, j]
                n_candidates += (kinds[p, j] == kind) & (values[p, j] > -np.inf)
            if n_candidates <= counts[kind]:
                cutoffs[kind] = -np.inf
                continue
            cutoffs[kind] = _move_largest_first(candidates, n_candidates, counts[kind])
            for k in range(counts[kind]):
                ties_left[kind] += candidates[k] == cutoffs[kind]
        n_taken = 0
        for j in range(length):
            kind = kinds[p, j]
            is_tie = values[p, j] == cutoffs[kind] and ties_left[kind] > 0
            if is_tie or values[p, j] > cutoffs[kind]:
                ties_left[kind] -= is_tie
                out[p, n_taken] = j
                n_taken += 1


@compiled
def _move_largest_first(values: NDArray, length: int, count: int) -> float:
    """Hoare's selection on `values[:length]`. Returns the least of the `count` largest."""
    first = 0
    last = length - 1
    while first < last:
        pivot = values[count - 1]
        i = first
        j = last
        while i <= j:
            while values[i] > pivot:
                i += 1
            while values[j] < pivot:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i += 1
                j -= 1
        if j < count - 1:
            first = i
        if i > count - 1:
            last = j
    return values[count - 1]
