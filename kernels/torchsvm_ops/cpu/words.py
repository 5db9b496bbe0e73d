"""Adds sequences' words to a table, and looks them up in one."""

import numpy as np
from numba import prange
from numpy.typing import NDArray
from torch import Tensor

from torchsvm_ops.cpu.lanes import compiled, launch, threaded


def add_words(table: Tensor, starts: Tensor, codes: Tensor, weights: Tensor, values: Tensor) -> None:
    _add(*(tensor.numpy() for tensor in (table, starts, codes, weights, values)))


def sum_words(out: Tensor, starts: Tensor, codes: Tensor, weights: Tensor, table: Tensor) -> None:
    launch(_sum_lane, _sum_all_lanes, len(codes), out, starts, codes, weights, table)


@threaded
def _sum_all_lanes(n_lanes: int, arguments: tuple) -> None:
    for lane in prange(n_lanes):
        _sum_lane(np.int64(lane), n_lanes, *arguments)


@compiled
def _add(table: NDArray, starts: NDArray, codes: NDArray, weights: NDArray, values: NDArray) -> None:
    for x, value in enumerate(values):
        if value != 0:
            for i in range(np.uint64(starts[x]), np.uint64(starts[x + 1])):
                table[np.uint32(codes[i])] += value * weights[i]


@compiled
def _sum_lane(
    lane: int, n_lanes: int, out: NDArray, starts: NDArray, codes: NDArray, weights: NDArray, table: NDArray
) -> None:
    for x in range(len(out) * lane // n_lanes, len(out) * (lane + 1) // n_lanes):
        total = 0.0
        for i in range(np.uint64(starts[x]), np.uint64(starts[x + 1])):
            total += table[np.uint32(codes[i])] * weights[i]
        out[x] = total
