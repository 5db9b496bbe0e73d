"""Sparse counts on a CPU. `torchsvm_ops.counts` describes the ops."""

import math

import numpy as np
import torch
from numba import prange
from numpy.typing import NDArray
from torch import Tensor

from torchsvm_ops.cpu.lanes import compiled, launch, threaded

LARGEST_EXPONENT = 60  # Sums of such values' exponentials stay finite in float32.
# A cell has a thousand entries, but only a few dozen different values. So each one's logarithm is kept in a table.
_SLOTS = 256
_SPREAD = 37  # Being odd, it gives the counts below 256 a slot each. It also scatters their logarithms.


def scaled_rows(
    firsts: Tensor,
    stops: Tensor,
    columns: Tensor,
    values: Tensor,
    places: Tensor,
    is_counted: Tensor,
    factors: Tensor,
    depth: float,
    unit: float,
) -> tuple[Tensor, Tensor, Tensor]:
    lengths = (stops - firsts).numpy()
    starts = np.r_[0, lengths.cumsum()]
    new_columns = np.empty(starts[-1], np.int32)  # NumPy asks for huge pages.
    new_values = np.empty(starts[-1], factors.numpy().dtype)
    outputs = (starts, lengths, new_columns, new_values)
    inputs = (firsts, columns, values, places, is_counted, factors, float(depth), float(unit))
    launch(_lane, _all_lanes, len(new_values), *outputs, *inputs)  # type: ignore[arg-type]
    n_kept = lengths.sum()
    if n_kept < len(new_values):
        _close_gaps(*outputs)
        new_columns.resize(n_kept, refcheck=False)
        new_values.resize(n_kept, refcheck=False)
    return torch.from_numpy(starts), torch.from_numpy(new_columns), torch.from_numpy(new_values)


@compiled
def add_by_class(sums: NDArray, starts: NDArray, columns: NDArray, values: NDArray, labels: NDArray) -> None:
    squares = sums[-1]
    for row in range(len(labels)):
        of_class = sums[labels[row]]
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            column = np.uint64(columns[entry])
            value = np.float64(values[entry])
            of_class[column] += value
            squares[column] += value * value


@threaded
def _all_lanes(n_lanes: int, arguments: tuple) -> None:
    for lane in prange(n_lanes):
        _lane(np.int64(lane), n_lanes, *arguments)


@compiled
def _lane(
    lane: int,
    n_lanes: int,
    starts: NDArray,
    lengths: NDArray,
    new_columns: NDArray,
    new_values: NDArray,
    firsts: NDArray,
    columns: NDArray,
    values: NDArray,
    places: NDArray,
    is_counted: NDArray,
    factors: NDArray,
    depth: float,
    unit: float,
) -> None:
    """Each row is written at its start, and its length becomes the number of entries that were kept."""
    count_keys = np.zeros(_SLOTS, values.dtype)  # Every slot begins as the result for 0, which is 0.
    counts = np.zeros(_SLOTS)
    log_keys = np.zeros(_SLOTS, values.dtype)
    logs = np.zeros(_SLOTS, new_values.dtype)
    counts_all = is_counted.all()
    for row in range(lane * len(firsts) // n_lanes, (lane + 1) * len(firsts) // n_lanes):
        row_columns = columns[firsts[row] : firsts[row] + lengths[row]]
        row_values = values[firsts[row] : firsts[row] + lengths[row]]
        total = 0.0
        if counts_all and not unit:
            for k in range(len(row_values)):
                total += max(np.float64(row_values[k]), 0.0)
        else:
            for k in range(len(row_values)):
                slot = _slot(row_values[k])
                if count_keys[slot] != row_values[k]:
                    count_keys[slot] = row_values[k]
                    counts[slot] = _count(np.float64(row_values[k]), unit)
                if is_counted[np.uint64(row_columns[k])]:
                    total += counts[slot]
        gain = depth / total if total > 0 else depth

        for slot in range(_SLOTS):
            log_keys[slot] = 0
            logs[slot] = 0
        end = np.uint64(starts[row])
        for k in range(len(row_values)):
            value = row_values[k]
            slot = _slot(value)
            if log_keys[slot] != value:
                log_keys[slot] = value
                if depth:
                    logs[slot] = math.log1p(gain * _count(np.float64(value), unit)) / (unit or 1.0)
                else:
                    logs[slot] = value
            column = np.uint64(row_columns[k])
            place = places[column]
            new_columns[end] = place  # If it is not kept, the next entry takes its room. That spares a branch.
            new_values[end] = logs[slot] * factors[column]
            end += np.uint64(place >= 0)
        lengths[row] = np.int64(end) - starts[row]


@compiled
def _slot(value: float) -> int:
    if not 0 <= value < 1e15:  # Only these convert to an integer.
        return 0
    return int(value * _SPREAD) & (_SLOTS - 1)


@compiled
def _count(value: float, unit: float) -> float:
    if not math.isfinite(value):
        return math.nan
    if value < 0:
        return 0.0
    if unit:
        return math.expm1(min(value * unit, LARGEST_EXPONENT))
    return value


@compiled
def _close_gaps(starts: NDArray, lengths: NDArray, columns: NDArray, values: NDArray) -> None:
    """Move each row up to the end of the one before it."""
    end = 0
    for row in range(len(lengths)):
        for k in range(lengths[row]):
            columns[end + k] = columns[starts[row] + k]
            values[end + k] = values[starts[row] + k]
        starts[row] = end
        end += lengths[row]
    starts[-1] = end
