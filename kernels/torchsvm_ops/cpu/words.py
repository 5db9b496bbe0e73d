"""Adds sequences' words to a table, and looks them up in one."""

import numpy as np
from numba import prange
from numpy.typing import NDArray
from torch import Tensor

from torchsvm_ops.cpu.lanes import compiled, launch, threaded

_SORTED_AT_ONCE = 1024


def add_words(table: Tensor, starts: Tensor, codes: Tensor, weights: Tensor, values: Tensor) -> None:
    launch(_add_lane, _add_all_lanes, len(codes), table, starts, codes, weights, values)


def sum_words(out: Tensor, starts: Tensor, codes: Tensor, weights: Tensor, table: Tensor) -> None:
    launch(_sum_lane, _sum_all_lanes, len(codes), out, starts, codes, weights, table)


@threaded
def _add_all_lanes(n_lanes: int, arguments: tuple) -> None:
    for lane in prange(n_lanes):
        _add_lane(np.int64(lane), n_lanes, *arguments)


@threaded
def _sum_all_lanes(n_lanes: int, arguments: tuple) -> None:
    for lane in prange(n_lanes):
        _sum_lane(np.int64(lane), n_lanes, *arguments)


@compiled
def _add_lane(
    lane: int, n_lanes: int, table: NDArray, starts: NDArray, codes: NDArray, weights: NDArray, values: NDArray
) -> None:
    """A lane owns a share of the table, so the sums are the same on any number of lanes."""
    first = len(table) * lane // n_lanes
    size = np.uint64(len(table) * (lane + 1) // n_lanes - first)
    in_share = np.empty(_SORTED_AT_ONCE, np.uint64)
    for x, value in enumerate(values):
        for start in range(starts[x], starts[x + 1] if value != 0 else 0, _SORTED_AT_ONCE):
            count = np.uint64(0)
            for i in range(np.uint64(start), np.uint64(min(start + _SORTED_AT_ONCE, starts[x + 1]))):
                in_share[count] = i  # It is kept only if `count` goes up. A branch would often be mispredicted.
                count += np.uint64(np.uint64(codes[i] - first) < size)
            for k in range(count):
                table[np.uint32(codes[in_share[k]])] += value * weights[in_share[k]]


@compiled
def _sum_lane(
    lane: int, n_lanes: int, out: NDArray, starts: NDArray, codes: NDArray, weights: NDArray, table: NDArray
) -> None:
    for x in range(len(out) * lane // n_lanes, len(out) * (lane + 1) // n_lanes):
        total = 0.0
        for i in range(np.uint64(starts[x]), np.uint64(starts[x + 1])):
            total += table[np.uint32(codes[i])] * weights[i]
        out[x] = total
