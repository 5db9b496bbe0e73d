"""A matrix times a few float64 vectors, in one pass and with no float64 copy of it."""

import numpy as np
from numba import prange
from numpy.typing import NDArray
from torch import Tensor

from torchsvm_ops.cpu.lanes import compiled, launch, most_lanes, threaded


def thin_product(matrix: Tensor, vectors: Tensor) -> Tensor:
    out = vectors.new_empty(len(matrix), vectors.shape[1])
    launch(_lane, _all_lanes, matrix.numel(), out, matrix, vectors.T.contiguous())
    return out


def thin_transposed_product(matrix: Tensor, vectors: Tensor) -> Tensor:
    """Each lane sums its own rows into a part of its own, and the parts are then added."""
    parts = vectors.new_zeros(most_lanes(), vectors.shape[1], matrix.shape[1])
    launch(_transposed_lane, _all_transposed_lanes, matrix.numel(), parts, matrix, vectors.contiguous())
    return parts.sum(0).T


@threaded
def _all_lanes(n_lanes: int, arguments: tuple) -> None:
    for lane in prange(n_lanes):
        _lane(np.int64(lane), n_lanes, *arguments)


@threaded
def _all_transposed_lanes(n_lanes: int, arguments: tuple) -> None:
    for lane in prange(n_lanes):
        _transposed_lane(np.int64(lane), n_lanes, *arguments)


@compiled
def _lane(lane: int, n_lanes: int, out: NDArray, matrix: NDArray, vectors: NDArray) -> None:
    for i in range(len(out) * lane // n_lanes, len(out) * (lane + 1) // n_lanes):
        for k in range(len(vectors)):
            total = 0.0
            for j in range(matrix.shape[1]):
                total += matrix[i, j] * vectors[k, j]
            out[i, k] = total


@compiled
def _transposed_lane(lane: int, n_lanes: int, parts: NDArray, matrix: NDArray, vectors: NDArray) -> None:
    totals = parts[lane]
    for i in range(len(matrix) * lane // n_lanes, len(matrix) * (lane + 1) // n_lanes):
        for k in range(len(totals)):
            weight = vectors[i, k]
            if weight != 0:  # Most of an SVM's coefficients are zero.
                for j in range(matrix.shape[1]):
                    totals[k, j] += weight * matrix[i, j]
