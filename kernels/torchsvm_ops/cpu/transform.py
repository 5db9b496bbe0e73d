"""The Walsh-Hadamard transform of tables of DNA words, and the step between two transforms that joins the strands."""

import numpy as np
from numba import prange
from numpy.typing import NDArray
from torch import Tensor

from torchsvm_ops.cpu.lanes import compiled, launch, threaded

_ROW = 4**5  # The entries whose indices differ only in their last five digits.
SMALLEST_TABLE = _ROW
_BLOCK = 64  # Rows that stay in the second-level cache.
_TILE = 32


def walsh_hadamard(tables: Tensor) -> None:
    """Transform (tables, words) in place: first within blocks of rows that stay in cache, and then across them."""
    height = tables.shape[1] // _ROW
    block = min(height, _BLOCK)
    launch(_blocks_lane, _blocks_all_lanes, tables.numel(), tables.view(-1, block, _ROW))
    if block < height:
        launch(_across_lane, _across_all_lanes, tables.numel(), tables.view(len(tables), -1, block, _ROW))


def mix_strands(planes: Tensor, counts: Tensor, plane_scales: Tensor, total_scales: Tensor) -> None:
    for table_planes in planes:
        launch(_mix_lane, _mix_all_lanes, table_planes.numel(), table_planes, counts, plane_scales, total_scales)


@threaded
def _blocks_all_lanes(n_lanes: int, arguments: tuple) -> None:
    for lane in prange(n_lanes):
        _blocks_lane(np.int64(lane), n_lanes, *arguments)


@threaded
def _across_all_lanes(n_lanes: int, arguments: tuple) -> None:
    for lane in prange(n_lanes):
        _across_lane(np.int64(lane), n_lanes, *arguments)


@threaded
def _mix_all_lanes(n_lanes: int, arguments: tuple) -> None:
    for lane in prange(n_lanes):
        _mix_lane(np.int64(lane), n_lanes, *arguments)


@compiled
def _blocks_lane(lane: int, n_lanes: int, blocks: NDArray) -> None:
    one = np.empty(_ROW, blocks.dtype)
    other = np.empty(_ROW, blocks.dtype)
    for b in range(len(blocks) * lane // n_lanes, len(blocks) * (lane + 1) // n_lanes):
        block = blocks[b]
        for row in range(len(block)):
            _first_digit_to_last(block[row], one)
            _first_digit_to_last(one, other)
            _first_digit_to_last(other, one)
            _first_digit_to_last(one, other)
            _first_digit_to_last(other, block[row])
        _between_rows(block.reshape(-1), 0, 1, len(block))


@compiled
def _across_lane(lane: int, n_lanes: int, tables: NDArray) -> None:
    _, n_blocks, height, _ = tables.shape
    for task in range(len(tables) * height * lane // n_lanes, len(tables) * height * (lane + 1) // n_lanes):
        _between_rows(tables[task // height].reshape(-1), task % height, height, n_blocks)


@compiled
def _butterfly(a: float, b: float, c: float, d: float) -> tuple[float, float, float, float]:
    """The transform of one base-4 digit."""
    return (a + b) + (c + d), (a + b) - (c + d), (a - b) + (c - d), (a - b) - (c - d)


@compiled
def _first_digit_to_last(source: NDArray, target: NDArray) -> None:
    """Transform one digit of the index and rotate it away, which keeps the loop long even for the lowest digits."""
    n = _ROW // 4
    for i in range(n):
        values = _butterfly(source[i], source[n + i], source[2 * n + i], source[3 * n + i])
        target[4 * i], target[4 * i + 1], target[4 * i + 2], target[4 * i + 3] = values


@compiled
def _between_rows(table: NDArray, first: int, stride: int, count: int) -> None:
    """Transform every digit of k, over the `count` rows `first + k * stride`."""
    step = 1
    while step < count:
        for k in range(count // 4):
            start = (first + (k // step * 4 * step + k % step) * stride) * _ROW
            gap = step * stride * _ROW
            a = table[start:]
            b = table[start + gap :]
            c = table[start + 2 * gap :]
            d = table[start + 3 * gap :]
            for j in range(_ROW):
                a[j], b[j], c[j], d[j] = _butterfly(a[j], b[j], c[j], d[j])
        step *= 4


@compiled
def _mix_lane(
    lane: int, n_lanes: int, planes: NDArray, counts: NDArray, plane_scales: NDArray, total_scales: NDArray
) -> None:
    """A tile and its mirror image are read whole before either is written."""
    size = np.uint64(min(_TILE, len(counts)))
    sums = np.empty((2, _TILE, _TILE), planes.dtype)
    for top in range(lane * _TILE, len(counts), n_lanes * _TILE):
        for left in range(0, top + 1, _TILE):
            corners = ((np.uint64(top), np.uint64(left)), (np.uint64(left), np.uint64(top)))
            sums[:] = 0
            for side, (row, column) in enumerate(corners):
                for plane in range(len(planes)):
                    for i in range(size):
                        for j in range(size):
                            sums[side, i, j] += planes[plane, row + i, column + j]
            for i in range(size):
                for j in range(size):
                    sums[0, i, j] = sums[1, j, i] = sums[0, i, j] + sums[1, j, i]
            for side in range(1 + (left < top)):
                row, column = corners[side]
                for plane in range(len(planes)):
                    for i in range(size):
                        count = counts[row + i]
                        for j in range(size):
                            kept = planes[plane, row + i, column + j] * plane_scales[count, column + j]
                            planes[plane, row + i, column + j] = (
                                kept + sums[side, i, j] * total_scales[count, column + j]
                            )
