"""Sums and gathers over stored kernel rows. Both are bound by memory, so each row is read once, in order."""

import numpy as np
from numba import prange
from numpy.typing import NDArray
from torch import Tensor

from torchsvm_ops.cpu.lanes import compiled, launch, threaded

_LONGEST_SPAN = 4096  # Its float64 totals stay in the first-level cache.
_TRANSPOSED_AT_ONCE = 64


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
def _present(indices: NDArray, limit: int) -> tuple[NDArray, NDArray]:
    """Where the indices lie in range, and those indices. Unsigned, so that Numba leaves out the wrap-around check."""
    positions = np.empty(len(indices), np.uint64)
    values = np.empty(len(indices), np.uint64)
    count = 0
    for position in range(len(indices)):
        if 0 <= indices[position] < limit:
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
    used_slots = np.empty(slots.shape[1], np.int64)
    used_weights = np.empty(slots.shape[1])
    for p in range(len(targets)):
        count = 0
        for k in range(slots.shape[1]):
            if weights[p, k] != 0 and 0 <= slots[p, k] < len(rows):
                used_slots[count] = slots[p, k]
                used_weights[count] = weights[p, k]
                count += 1
        if count == 0:
            continue
        places, sources = _present(columns[p], rows.shape[1])
        first = len(places) * lane // n_lanes
        last = len(places) * (lane + 1) // n_lanes
        for start in range(first, last, _LONGEST_SPAN):
            stop = min(start + _LONGEST_SPAN, last)
            totals = _weighted_sum(rows, used_slots[:count], used_weights[:count], sources[start:stop])
            for j in range(stop - start):
                out[targets[p], places[start + j]] += totals[j]


@compiled
def _weighted_sum(rows: NDArray, slots: NDArray, weights: NDArray, columns: NDArray) -> NDArray:
    """`weights @ rows[slots][:, columns]` in float64. Adjacent columns are read four rows at a time, to vectorise."""
    totals = np.zeros(len(columns))
    start = np.int64(columns[0])
    adjacent = True
    for j in range(len(columns)):
        adjacent &= np.int64(columns[j]) == start + j
    in_fours = len(slots) // 4 * 4 if adjacent else 0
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
        row = rows[slots[k]]
        weight = weights[k]
        for j in range(len(totals)):
            totals[j] += weight * row[columns[j]]
    return totals


@compiled
def _gather_lane(
    lane: int, n_lanes: int, out: NDArray, targets: NDArray, rows: NDArray, slots: NDArray, columns: NDArray
) -> None:
    for p in range(len(targets)):
        places, sources = _present(columns[p], rows.shape[1])
        for i in range(lane, slots.shape[1], n_lanes):
            if slots[p, i] >= 0:
                row = rows[slots[p, i]]
                line = out[targets[p], i]
                for j in range(len(places)):
                    line[places[j]] = row[sources[j]]


@compiled
def _store_lane(lane: int, n_lanes: int, rows: NDArray, slots: NDArray, first_column: int, tile: NDArray) -> None:
    first = len(tile) * lane // n_lanes
    last = len(tile) * (lane + 1) // n_lanes
    for start in range(first, last, _TRANSPOSED_AT_ONCE):
        strip = tile[start : min(start + _TRANSPOSED_AT_ONCE, last)]
        place = first_column + start
        in_fours = len(slots) // 4 * 4
        for k in range(0, in_fours, 4):
            a = rows[slots[k], place:]
            b = rows[slots[k + 1], place:]
            c = rows[slots[k + 2], place:]
            d = rows[slots[k + 3], place:]
            for j in range(len(strip)):
                a[j] = strip[j, k]
                b[j] = strip[j, k + 1]
                c[j] = strip[j, k + 2]
                d[j] = strip[j, k + 3]
        for k in range(in_fours, len(slots)):
            a = rows[slots[k], place:]
            for j in range(len(strip)):
                a[j] = strip[j, k]
