"""Each column's lowest entries, kept in a heap while a matrix goes by in tiles."""

import numpy as np
from numba import prange
from numpy.typing import NDArray
from torch import Tensor

from torchsvm_ops.cpu.lanes import compiled, launch, threaded

_AT_ONCE = 32  # Few entries enter a heap, so this many are first ruled out in one vectorised pass.


def keep_lowest(lowest: Tensor, rows: Tensor, tile: Tensor, offsets: Tensor, first_row: int) -> None:
    launch(_lane, _all_lanes, 2 * tile.numel(), lowest, rows, tile, offsets, first_row)


@threaded
def _all_lanes(n_lanes: int, arguments: tuple) -> None:
    for lane in prange(n_lanes):
        _lane(np.int64(lane), n_lanes, *arguments)


@compiled
def _lane(
    lane: int, n_lanes: int, lowest: NDArray, rows: NDArray, tile: NDArray, offsets: NDArray, first_row: int
) -> None:
    first = len(lowest) * lane // n_lanes
    last = len(lowest) * (lane + 1) // n_lanes
    to_beat = lowest[first:last, 0].copy()
    for i in range(len(tile)):
        line = tile[i, first:last]
        offset = offsets[i]
        for start in range(0, len(line), _AT_ONCE):
            n_entering = np.int32(0)
            for j in range(np.uint64(start), np.uint64(min(start + _AT_ONCE, len(line)))):
                n_entering = np.int32(n_entering + (offset - line[j] < to_beat[j]))
            for j in range(start, min(start + _AT_ONCE, len(line)) if n_entering else start):
                if offset - line[j] < to_beat[j]:
                    to_beat[j] = _replace_top(lowest, rows, first + j, offset - line[j], first_row + i)


@compiled
def _replace_top(lowest: NDArray, rows: NDArray, j: int, value: float, row: int) -> float:
    """Put a value in place of the top of max-heap j, sift it down, and return the new top.

    Of equal values the later row counts as the higher, so that the earlier one stays.
    """
    place = 0
    size = lowest.shape[1]
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and (lowest[j, child + 1], rows[j, child + 1]) > (lowest[j, child], rows[j, child]):
            child += 1
        if lowest[j, child] <= value:
            break
        lowest[j, place] = lowest[j, child]
        rows[j, place] = rows[j, child]
        place = child
    lowest[j, place] = value
    rows[j, place] = row
    return lowest[j, 0]
