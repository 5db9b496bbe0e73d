"""Walks a kernel matrix in tiles, so that the temporaries stay small and a CPU keeps them in cache."""

from collections.abc import Callable, Iterator
from math import isqrt
from typing import Any, Literal

import torch
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.features.dense import DenseFeatures, ShiftedFeatures
from torchsvm.kernels.points import Points, PointsPair, PointValues
from torchsvm.runtime import empty, products, spans
from torchsvm.runtime.memory import fault_in
from torchsvm_ops import workers

TileFunction = Callable[[Any, Any], Tensor]
UseOfTile = Callable[[slice, slice, Tensor], object]  # It is given a tile's rows, columns and values.
ALIGNMENT = products.COLUMN_UNIT  # A product whose width is no multiple of this runs up to a third slower on a CPU.

# A worker's tile is one block of `products`, so it is still in that core's cache when it is finished and stored.
_CHEAP_ENTRY = 64  # Columns. With fewer, a tile is taller, or the workers would queue for Python's lock.
_TALLEST_CHEAP_TILE = 2048
_WORK_OF_FINISHING = 64  # What the profile and the store add to an entry, in multiply-adds.
_PANELS_IN_A_TRIANGLE = 16  # Each computes its square on the diagonal whole, so this many waste a sixteenth.
_NARROWEST_PANEL = 192
LEAST_COLUMNS_FOR_WORKERS = 128  # Where each takes a panel of its own. torch's threads can divide fewer.


def fastest_tile(device: torch.device) -> int:
    """The number of entries at which a tile runs fastest."""
    if device.type == "cpu":
        return 1 << 20
    return 1 << 26


def suits_workers(points: Any) -> bool:
    """Whether these are dense vectors on the host. Other points read files, call users' code or have parallel ops."""
    if isinstance(points, PointsPair):
        return suits_workers(points.first) and (isinstance(points.second, PointValues) or suits_workers(points.second))
    return isinstance(points, DenseFeatures) and points.device.type == "cpu" and workers.can_share()


def gathered(points: Points, rows: Tensor) -> Points:
    """`points.take(rows)`, for many tiles to come. A pending shift is carried out on the copy, which saves another."""
    taken: Any = points.take(rows)
    if isinstance(taken, ShiftedFeatures) and taken.device.type == "cpu":
        return DenseFeatures(taken.values.sub_(taken.shift), taken.squared_norms)
    return taken


def tiles(tile: TileFunction, left: Points, right: Points, entries: int) -> Iterator[tuple[slice, slice, Tensor]]:
    """Yield (rows, columns, values) that cover k(left, right), with about `entries` values each.

    The tiles are tall and narrow, because a thin product runs fastest that way.
    """
    side = isqrt(entries)
    for columns in spans(len(right), side // 2, unit=ALIGNMENT):
        narrow = right.take(columns)
        for rows in spans(len(left), min(entries // len(narrow), 4 * side)):
            yield rows, columns, tile(left.take(rows), narrow)


def use_tiles(
    use: UseOfTile, tile: TileFunction, left: Points, right: Points, entries: int, *, apart: Literal["rows", "columns"]
) -> None:
    """Call `use` on tiles that cover k(left, right), each in the thread that has just computed it.

    Tiles that are used at the same time differ in what `apart` names. The others come in ascending order.
    """
    if not (suits_workers(left) and suits_workers(right)):
        for rows, columns, values in tiles(tile, left, right, entries):
            use(rows, columns, values)
        return
    is_large = len(left) * len(right) * _entry_work(left) >= products.LEAST_WORK_TO_SHARE
    shares_rows = is_large and apart == "rows"
    shares_columns = is_large and apart == "columns" and len(right) >= LEAST_COLUMNS_FOR_WORKERS
    with workers.sharing(shares_rows or shares_columns):
        # A budget leaves room for a tile's temporaries, of which those of dense vectors have few.
        entries = min(entries, 2 * entries // workers.n_side_by_side())
        widest = min(products.MOST_COLUMNS, isqrt(entries) // 2)

        def use_panel(columns: slice) -> None:
            narrow = right.take(columns)
            tallest = max(min(entries // len(narrow), _tallest_tile(left)), 1)
            unit = min(products.ROW_UNIT, tallest)

            def use_tile(rows: slice) -> None:
                use(rows, columns, tile(left.take(rows), narrow))

            if shares_rows:
                _settle(narrow)
                workers.share(use_tile, products.shares(len(left), tallest, unit=unit))
            else:
                for rows in spans(len(left), tallest, unit=unit):
                    use_tile(rows)

        if shares_columns:
            workers.share(use_panel, products.shares(len(right), widest, unit=ALIGNMENT))
        else:
            for columns in spans(len(right), widest, unit=ALIGNMENT):
                use_panel(columns)


def fill(out: Tensor, tile: TileFunction, left: Points, right: Points, entries: int) -> None:
    """out[:] = k(left, right)."""

    def store(rows: slice, columns: slice, values: Tensor) -> None:
        out[rows, columns] = values

    use_tiles(store, tile, left, right, entries, apart="rows")


def fill_symmetric(out: Tensor, tile: TileFunction, points: Points, entries: int, *, corner: int = 0) -> None:
    """Write k(points, points) to `out`, from row and column `corner` on, computing little more than one triangle."""
    n = len(points)

    def fill_panel(panel: slice) -> None:
        first = corner + panel.start
        slots = torch.arange(first, corner + panel.stop, device=out.device)

        def store(rows: slice, columns: slice, values: Tensor) -> None:
            out[first:, first:][rows, columns] = values
            # What lies below the panel's own square is also written above it. No entry is written twice, since two
            # workers would race to leave their own rounding there.
            n_in_square = max(len(slots) - rows.start, 0)
            if n_in_square < len(values):
                ops.store_rows(out, slots[columns], first + rows.start + n_in_square, values[n_in_square:])

        use_tiles(store, tile, points.take(slice(panel.start, n)), points.take(panel), entries, apart="rows")

    side = isqrt(entries)
    if not suits_workers(points):
        for panel in spans(n, min(max(n // _PANELS_IN_A_TRIANGLE, side // 5), side // 2), unit=ALIGNMENT):
            fill_panel(panel)
        return
    with workers.sharing(n * n / 2 * _entry_work(points) >= products.LEAST_WORK_TO_SHARE):
        if out.shape == (n, n) and out.is_contiguous():
            fault_in(out)
        width = min(max(n // _PANELS_IN_A_TRIANGLE + ALIGNMENT, _NARROWEST_PANEL), products.MOST_COLUMNS, side // 2)
        # The longest come first, so the workers finish together.
        workers.share_if_many(fill_panel, list(spans(n, width, unit=ALIGNMENT)))


def _tallest_tile(points: Any) -> int:
    if not workers.is_sharing():  # All of torch's threads work on each tile.
        return 4 * products.MOST_ROWS
    if _entry_work(points) < _CHEAP_ENTRY + _WORK_OF_FINISHING:
        return _TALLEST_CHEAP_TILE
    return products.MOST_ROWS


def _entry_work(points: Any) -> int:
    """About the multiply-adds of one kernel value, for points that suit workers."""
    if isinstance(points, PointsPair):
        return _entry_work(points.first)
    return points.shape[1] + _WORK_OF_FINISHING


def _settle(points: Any) -> None:
    """Carry out a pending shift now, or each worker would."""
    if isinstance(points, DenseFeatures):
        _ = points.explicit


def whole_matrix(tile: TileFunction, points: Points, device: torch.device) -> Tensor:
    """k(points, points), for float64 points."""
    matrix = empty(len(points), len(points), dtype=torch.float64, device=device)
    fill_symmetric(matrix, tile, points, fastest_tile(device))
    return matrix
