"""Sums and gathers over stored kernel rows. Both are bound by memory, so each row is read once, in order."""

import numpy as np
from numba import prange
from numpy.typing import NDArray
from torch import Tensor

from torchsvm_ops.cpu.lanes import compiled, launch, threaded

_LONGEST_SPAN = 4096  # Its float64 totals stay in the first-level cache.
_STORED_ROWS = 16  # A piece of a tile is transposed in the first-level cache: this many rows, of the next length.
_STORED_RUN = 512
_LINE = 32  # Columns that come from memory together.
_MOST_SUMMED_FOR_ONE = 8  # Columns of a run, for each that is wanted.
_LEAST_MEAN_RUN = 96  # Where the wanted columns lie in shorter runs than this, they are picked out one by one.


def add_rows(out: Tensor, targets: Tensor, rows: Tensor, slots: Tensor, weights: Tensor, columns: Tensor) -> None:
    work = slots.numel() * columns.shape[1] // 4
    launch(_add_lane, _add_all_lanes, work, out, targets, rows, slots, weights, columns)


def gather_blocks(out: Tensor, targets: Tensor, rows: Tensor, slots: Tensor, columns: Tensor) -> None:
    launch(_gather_lane, _gather_all_lanes, slots.numel() * columns.shape[1], out, targets, rows, slots, columns)


def store_rows(rows: Tensor, slots: Tensor, first_column: int, tile: Tensor) -> None:
    launch(_store_lane, _store_all_lanes, 4 * tile.numel(), rows, slots, first_column, tile)


@threaded
def _store_all_lanes(n_lanes: int, arguments: tuple) -> None:
    for lane in prange(n_lanes):
        _store_lane(np.int64(lane), n_lanes, *arguments)


@threaded
def _add_all_lanes(n_lanes: int, arguments: tuple) -> None:
    for lane in prange(n_lanes):
        _add_lane(np.int64(lane), n_lanes, *arguments)


@threaded
def _gather_all_lanes(n_lanes: int, arguments: tuple) -> None:
    for lane in prange(n_lanes):
        _gather_lane(np.int64(lane), n_lanes, *arguments)


@compiled
def _present(indices: NDArray, first: int, limit: int) -> tuple[NDArray, NDArray]:
    """Where the indices lie in range, and those indices. Unsigned, so that Numba leaves out the wrap-around check."""
    positions = np.empty(len(indices), np.uint64)
    values = np.empty(len(indices), np.uint64)
    count = 0
    for position in range(len(indices)):
        if first <= indices[position] < limit:
            positions[count] = position
            values[count] = indices[position]
            count += 1
    return positions[:count], values[:count]


@compiled
def _add_lane(
    lane: int,
    n_lanes: int,
    out: NDArray,
    targets: NDArray,
    rows: NDArray,
    slots: NDArray,
    weights: NDArray,
    columns: NDArray,
) -> None:
    """Each lane takes whole problems or, where those are few, a part of each one's columns."""
    width = rows.shape[1]
    used_slots = np.empty(slots.shape[1], np.int64)
    used_weights = np.empty(slots.shape[1])
    totals = np.empty(width)
    runs = np.empty((width // _LINE + 2, 2), np.int64)
    first = np.int64(0)
    last = width
    problems = range(lane, len(targets), n_lanes)
    if len(targets) < 2 * n_lanes:
        first = width * lane // n_lanes
        last = width * (lane + 1) // n_lanes
        problems = range(0, len(targets), 1)
    for p in problems:
        count = 0
        for k in range(slots.shape[1]):
            if weights[p, k] != 0 and 0 <= slots[p, k] < len(rows):
                used_slots[count] = slots[p, k]
                used_weights[count] = weights[p, k]
                count += 1
        if count == 0:
            continue
        places, sources = _present(columns[p], first, last)
        n_runs = _find_runs(runs, sources, first, last)
        for run in range(n_runs):
            for start in range(runs[run, 0], runs[run, 1], _LONGEST_SPAN):
                stop = min(start + _LONGEST_SPAN, runs[run, 1])
                _sum_adjacent(totals[start:stop], rows, used_slots[:count], used_weights[:count], start)
        if n_runs:
            for j in range(len(places)):
                out[targets[p], places[j]] += totals[sources[j]]
            continue
        picked = np.zeros(len(places))
        for k in range(count):
            for j in range(len(places)):
                picked[j] += used_weights[k] * rows[used_slots[k], sources[j]]
        for j in range(len(places)):
            out[targets[p], places[j]] += picked[j]


@compiled
def _find_runs(runs: NDArray, columns: NDArray, first: int, last: int) -> int:
    """Write the starts and stops of runs that cover the columns, and return their number: 0 if they would be short.

    A cache line is read whole anyway, so summing all of a run is quicker than picking from it, in whatever order.
    """
    if len(columns) < _LEAST_MEAN_RUN // 4:
        return 0
    is_wanted = np.zeros((last - first) // _LINE + 2, np.bool_)
    for column in columns:
        is_wanted[(np.int64(column) - first) // _LINE] = True
    n_runs = 0
    covered = 0
    for line in range(len(is_wanted) - 1):
        if is_wanted[line] and (line == 0 or not is_wanted[line - 1]):
            runs[n_runs, 0] = first + line * _LINE
        if is_wanted[line] and not is_wanted[line + 1]:
            runs[n_runs, 1] = min(first + (line + 1) * _LINE, last)
            covered += runs[n_runs, 1] - runs[n_runs, 0]
            n_runs += 1
    if covered < _LEAST_MEAN_RUN * n_runs or covered > _MOST_SUMMED_FOR_ONE * len(columns):
        return 0
    return n_runs


@compiled
def _sum_adjacent(totals: NDArray, rows: NDArray, slots: NDArray, weights: NDArray, start: int) -> None:
    """totals[j] = weights @ rows[slots, start + j], in float64. It reads four rows at a time."""
    for j in range(len(totals)):
        totals[j] = 0
    in_fours = len(slots) // 4 * 4
    for k in range(0, in_fours, 4):
        a = rows[slots[k], start:]
        b = rows[slots[k + 1], start:]
        c = rows[slots[k + 2], start:]
        d = rows[slots[k + 3], start:]
        weight_a = weights[k]
        weight_b = weights[k + 1]
        weight_c = weights[k + 2]
        weight_d = weights[k + 3]
        for j in range(len(totals)):
            totals[j] += weight_a * a[j] + weight_b * b[j] + weight_c * c[j] + weight_d * d[j]
    for k in range(in_fours, len(slots)):
        a = rows[slots[k], start:]
        weight_a = weights[k]
        for j in range(len(totals)):
            totals[j] += weight_a * a[j]


@compiled
def _gather_lane(
    lane: int, n_lanes: int, out: NDArray, targets: NDArray, rows: NDArray, slots: NDArray, columns: NDArray
) -> None:
    for p in range(len(targets)):
        places, sources = _present(columns[p], np.int64(0), rows.shape[1])
        for i in range(lane, slots.shape[1], n_lanes):
            if slots[p, i] >= 0:
                row = rows[slots[p, i]]
                line = out[targets[p], i]
                for j in range(len(places)):
                    line[places[j]] = row[sources[j]]


@compiled
def _store_lane(lane: int, n_lanes: int, rows: NDArray, slots: NDArray, first_column: int, tile: NDArray) -> None:
    """Each row leaves in a long run, which memory takes far more readily than scattered values."""
    buffer = np.empty((_STORED_ROWS, _STORED_RUN + _LINE), tile.dtype)  # The margin keeps its rows in separate sets.
    first = len(tile) * lane // n_lanes
    last = len(tile) * (lane + 1) // n_lanes
    for start in range(first, last, _STORED_RUN):
        strip = tile[start : min(start + _STORED_RUN, last)]
        for first_slot in range(0, len(slots), _STORED_ROWS):
            count = min(_STORED_ROWS, len(slots) - first_slot)
            if count == _STORED_ROWS:  # A constant length lets the loop unroll.
                _transpose(buffer, strip, first_slot, _STORED_ROWS)
            else:
                _transpose(buffer, strip, first_slot, count)
            for k in range(count):
                target = rows[slots[first_slot + k], first_column + start :]
                for j in range(len(strip)):
                    target[j] = buffer[k, j]


@compiled
def _transpose(out: NDArray, strip: NDArray, first_column: int, count: int) -> None:
    for j in range(len(strip)):
        for k in range(count):
            out[k, j] = strip[j, np.uint64(first_column + k)]
