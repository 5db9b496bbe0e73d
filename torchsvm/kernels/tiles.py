"""Walks a kernel matrix in tiles, so that the temporaries stay small and a CPU keeps them in cache."""

from collections.abc import Callable, Iterator
from math import isqrt
from typing import Any

import torch
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.kernels.points import Points
from torchsvm.runtime import empty, spans

TileFunction = Callable[[Any, Any], Tensor]
ALIGNMENT = 16  # A product whose width is no multiple of this runs up to a third slower on a CPU.


def fastest_tile(device: torch.device) -> int:
    """The number of entries at which a tile runs fastest."""
    if device.type == "cpu":
        return 1 << 20
    return 1 << 26


def tiles(tile: TileFunction, left: Points, right: Points, entries: int) -> Iterator[tuple[slice, slice, Tensor]]:
    """Yield (rows, columns, values) that cover k(left, right), with about `entries` values each.

    The tiles are tall and narrow, because a thin product runs fastest that way.
    """
    side = isqrt(entries)
    for columns in spans(len(right), side // 2, unit=ALIGNMENT):
        narrow = right.take(columns)
        for rows in spans(len(left), min(entries // len(narrow), 4 * side)):
            yield rows, columns, tile(left.take(rows), narrow)


def fill(out: Tensor, tile: TileFunction, left: Points, right: Points, entries: int) -> None:
    """out[:] = k(left, right)."""
    for rows, columns, values in tiles(tile, left, right, entries):
        out[rows, columns] = values


def fill_symmetric(out: Tensor, tile: TileFunction, points: Points, entries: int) -> None:
    """out[:] = k(points, points), computing little more than the lower triangle."""
    n = len(points)
    side = isqrt(entries)
    panel_width = min(max(n // 16, side // 5), side // 2)
    for panel in spans(n, panel_width, unit=ALIGNMENT):
        below = slice(panel.start, n)
        for rows, columns, values in tiles(tile, points.take(below), points.take(panel), entries):
            # Each tile is written twice: transposed above the diagonal, and then in its own place.
            if out.is_contiguous():
                slots = torch.arange(panel.start, panel.stop, device=out.device)[columns]
                ops.store_rows(out, slots, panel.start + rows.start, values)
            else:
                out[panel, below][columns, rows] = values.T
            out[below, panel][rows, columns] = values


def whole_matrix(tile: TileFunction, points: Points, device: torch.device) -> Tensor:
    """k(points, points), for float64 points."""
    matrix = empty(len(points), len(points), dtype=torch.float64, device=device)
    fill_symmetric(matrix, tile, points, fastest_tile(device))
    return matrix
