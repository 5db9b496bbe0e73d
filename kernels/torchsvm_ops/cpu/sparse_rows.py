"""Passes over a matrix in compressed rows. Each fetches a row once, whatever the outputs, and makes no copy of it."""

import numpy as np
import torch
from numba import prange
from numpy.typing import NDArray
from torch import Tensor

from torchsvm_ops.cpu.lanes import compiled, launch, threaded
from torchsvm_ops.cpu.tables import add_row, as_tables, as_weights, block_width, line_for, multiply_row, zero_tables

# A run of rows meets one table after another. With so many entries, it repays fetching each table into the cache.
_ENTRIES_IN_A_RUN = 1 << 21
_LEAST_USES_OF_A_PART = 16  # Stored entries a column, for each lane that sums into tables of its own.


def rows_times(starts: Tensor, columns: Tensor, values: Tensor, weights: Tensor, is_wanted: Tensor | None) -> Tensor:
    n_columns, n_outputs = weights.shape
    tables = as_tables(weights, block_width(n_outputs, n_columns, len(values), weights.dtype))
    out = weights.new_zeros(len(starts) - 1, n_outputs)
    if is_wanted is None:
        is_wanted = out.new_empty(0, 0, dtype=torch.bool)
    work = len(values) * len(tables)
    launch(_times_lane, _all_times_lanes, work, out, starts, columns, values, tables, is_wanted)
    return out


def rows_transposed_times(starts: Tensor, columns: Tensor, values: Tensor, factors: Tensor, n_columns: int) -> Tensor:
    """Each lane sums its rows into a part of its own, and the parts are then added."""
    n_outputs = factors.shape[1]
    width = block_width(n_outputs, n_columns, len(values), factors.dtype)
    n_blocks = -(-n_outputs // width)
    parts = zero_tables(_n_parts(values, n_columns), n_blocks, n_columns, width=width, dtype=factors.dtype)
    launch(_transposed_lane, _all_transposed_lanes, len(values) * n_blocks, parts, starts, columns, values, factors)
    for part in parts[1:]:
        parts[0] += part
    return as_weights(parts[0], n_outputs)


def column_sums(columns: Tensor, values: Tensor, n_columns: int) -> Tensor:
    parts = values.new_zeros(_n_parts(values, n_columns), n_columns, 2, dtype=torch.float64)
    launch(_sums_lane, _all_sums_lanes, len(values), parts, columns, values)
    return parts.sum(0).T.contiguous()


def row_squares(starts: Tensor, values: Tensor) -> Tensor:
    out = values.new_empty(len(starts) - 1)
    launch(_squares_lane, _all_squares_lanes, len(values), out, starts, values)
    return out


def _n_parts(values: Tensor, n_columns: int) -> int:
    return max(min(torch.get_num_threads(), len(values) // (_LEAST_USES_OF_A_PART * n_columns)), 1)


@threaded
def _all_times_lanes(n_lanes: int, arguments: tuple) -> None:
    for lane in prange(n_lanes):
        _times_lane(np.int64(lane), n_lanes, *arguments)


@threaded
def _all_transposed_lanes(n_lanes: int, arguments: tuple) -> None:
    for lane in prange(n_lanes):
        _transposed_lane(np.int64(lane), n_lanes, *arguments)


@threaded
def _all_sums_lanes(n_lanes: int, arguments: tuple) -> None:
    for lane in prange(n_lanes):
        _sums_lane(np.int64(lane), n_lanes, *arguments)


@threaded
def _all_squares_lanes(n_lanes: int, arguments: tuple) -> None:
    for lane in prange(n_lanes):
        _squares_lane(np.int64(lane), n_lanes, *arguments)


@compiled
def _rows_in_a_run(starts: NDArray, n_sharing: int) -> int:
    """Runs are dealt out in turn, which evens out the work where rows are sorted by class or by length."""
    n_rows = len(starts) - 1
    n_runs = max(starts[-1] // _ENTRIES_IN_A_RUN // n_sharing, 1) * n_sharing
    return n_rows // n_runs + 1


@compiled
def _times_lane(
    lane: int,
    n_lanes: int,
    out: NDArray,
    starts: NDArray,
    columns: NDArray,
    values: NDArray,
    tables: NDArray,
    is_wanted: NDArray,
) -> None:
    sums = line_for(tables)
    run_length = _rows_in_a_run(starts, n_lanes)
    for first_row in range(lane * run_length, len(out), n_lanes * run_length):
        for block in range(len(tables)):
            table = tables[block]
            first = block * sums.size
            n_outputs = min(sums.size, out.shape[1] - first)
            for row in range(first_row, min(first_row + run_length, len(out))):
                is_needed = len(is_wanted) == 0
                if not is_needed:
                    for j in range(n_outputs):
                        is_needed |= is_wanted[row, first + j]
                if is_needed:
                    entries = slice(starts[row], starts[row + 1])
                    multiply_row(sums, table, columns[entries], values[entries])
                    for j in range(n_outputs):
                        out[row, first + j] = sums[0, j]


@compiled
def _transposed_lane(
    lane: int, n_lanes: int, parts: NDArray, starts: NDArray, columns: NDArray, values: NDArray, factors: NDArray
) -> None:
    n_sharing = min(n_lanes, len(parts))
    if lane >= n_sharing:
        return
    tables = parts[lane]
    line = line_for(tables)
    run_length = _rows_in_a_run(starts, n_sharing)
    for first_row in range(lane * run_length, len(factors), n_sharing * run_length):
        for block in range(len(tables)):
            table = tables[block]
            first = block * line.size
            n_outputs = min(line.size, factors.shape[1] - first)
            for row in range(first_row, min(first_row + run_length, len(factors))):
                is_needed = False  # Most of an SVM's factors are zero.
                for j in range(n_outputs):
                    line[0, j] = factors[row, first + j]
                    is_needed |= line[0, j] != 0
                if is_needed:
                    entries = slice(starts[row], starts[row + 1])
                    add_row(table, columns[entries], values[entries], line)


@compiled
def _sums_lane(lane: int, n_lanes: int, parts: NDArray, columns: NDArray, values: NDArray) -> None:
    n_sharing = min(n_lanes, len(parts))
    if lane >= n_sharing:
        return
    sums = parts[lane]
    for k in range(len(values) * lane // n_sharing, len(values) * (lane + 1) // n_sharing):
        column = np.uint64(columns[np.uint64(k)])
        value = np.float64(values[np.uint64(k)])
        sums[column, 0] += value
        sums[column, 1] += value * value


@compiled
def _squares_lane(lane: int, n_lanes: int, out: NDArray, starts: NDArray, values: NDArray) -> None:
    for row in range(len(out) * lane // n_lanes, len(out) * (lane + 1) // n_lanes):
        row_values = values[starts[row] : starts[row + 1]]
        total = 0.0
        for k in range(len(row_values)):
            total += np.float64(row_values[k]) ** 2
        out[row] = total
