"""A matrix in compressed rows times a dense one."""

import numpy as np
import torch
from numba import prange
from numpy.typing import NDArray
from torch import Tensor

from torchsvm_ops import portable
from torchsvm_ops.cpu.lanes import compiled, launch, threaded


def sparse_product(starts: Tensor, columns: Tensor, values: Tensor, dense: Tensor) -> Tensor:
    if dense.dtype != torch.float64:  # torch's own is the faster in float32.
        return portable.sparse_product(starts, columns, values, dense)
    out = dense.new_zeros(len(starts) - 1, dense.shape[1])
    launch(_lane, _all_lanes, len(values) * dense.shape[1], out, starts, columns, values, dense)
    return out


@threaded
def _all_lanes(n_lanes: int, arguments: tuple) -> None:
    for lane in prange(n_lanes):
        _lane(np.int64(lane), n_lanes, *arguments)


@compiled
def _lane(
    lane: int, n_lanes: int, out: NDArray, starts: NDArray, columns: NDArray, values: NDArray, dense: NDArray
) -> None:
    """Four rows of `dense` are added at a time, so that a row of `out` is read and written less often."""
    for row in range(lane, len(out), n_lanes):
        row_columns = columns[starts[row] : starts[row + 1]]
        weights = values[starts[row] : starts[row + 1]]
        total = out[row]
        in_fours = len(row_columns) // 4 * 4 if len(total) > 1 else 0
        for k in range(0, in_fours, 4):
            a = dense[row_columns[k]]
            b = dense[row_columns[k + 1]]
            c = dense[row_columns[k + 2]]
            d = dense[row_columns[k + 3]]
            weight_a = weights[k]
            weight_b = weights[k + 1]
            weight_c = weights[k + 2]
            weight_d = weights[k + 3]
            for j in range(len(total)):
                total[j] += weight_a * a[j] + weight_b * b[j] + weight_c * c[j] + weight_d * d[j]
        for j in range(len(total)):
            rest = 0.0
            for k in range(in_fours, len(row_columns)):
                rest += weights[k] * dense[np.uint64(row_columns[k]), j]
            total[j] += rest
