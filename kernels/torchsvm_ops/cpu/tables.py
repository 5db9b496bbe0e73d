"""A linear model's weights, laid out for products with sparse rows.

The outputs are cut into blocks, and each block has a table with a line for every column of the data. A line is a pack,
so one instruction serves all of a block's outputs. Where packs would be mostly padding, a block is a single output and
its table is a plain vector.
"""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchsvm_ops.cpu.lanes import compiled
from torchsvm_ops.cpu.simd import PACK_BYTES, add_scaled, load, store, zeros_for

_LEAST_USES_OF_A_LINE = 8  # With fewer stored entries a column, filling the packs takes longer than using them.


def block_width(n_outputs: int, n_columns: int, n_entries: int, dtype: torch.dtype) -> int:
    """How many outputs a table should hold, for data with so many columns and stored entries."""
    pack_width = PACK_BYTES // dtype.itemsize
    is_mostly_padding = 2 * n_outputs < pack_width
    if n_outputs == 1 or (is_mostly_padding and n_entries < _LEAST_USES_OF_A_LINE * n_columns):
        return 1
    return pack_width


def zero_tables(*shape: int, width: int, dtype: torch.dtype) -> Tensor:
    """Zeros of this shape, which ends in the number of columns, with a further axis for packs if there are any."""
    if width == 1:
        return torch.zeros(shape, dtype=dtype, device="cpu")
    # NumPy asks for huge pages, which spare the lookups of a table that is read all over. It does not align them.
    size = math.prod(shape) * width
    memory = np.zeros(size + width, f"f{dtype.itemsize}")
    first = -memory.ctypes.data % PACK_BYTES // dtype.itemsize
    return torch.from_numpy(memory[first : first + size]).view(*shape, width)


def as_tables(weights: Tensor, width: int) -> Tensor:
    """The tables of weights (columns, outputs)."""
    if width == 1:
        return weights.T.contiguous()
    blocks = weights.split(width, 1)
    tables = zero_tables(len(blocks), len(weights), width=width, dtype=weights.dtype)
    for table, block in zip(tables, blocks, strict=True):
        table[:, : block.shape[1]] = block
    return tables


def as_weights(tables: Tensor, n_outputs: int) -> Tensor:
    """(columns, outputs): undoes `as_tables`."""
    return tables.transpose(0, 1).flatten(1)[:, :n_outputs].contiguous()


@compiled
def multiply_row(sums: NDArray, table: NDArray, columns: NDArray, values: NDArray) -> None:
    """sums[0] = a sparse row times a table. `sums` is (1, the table's width)."""
    if table.ndim == 1:
        total = table.dtype.type(0)
        for k in range(len(columns)):
            total += table.dtype.type(values[k]) * table[np.uint64(columns[k])]
        sums[0, 0] = total
    else:
        # With four sums, an addition need not wait for the one before it.
        first = second = third = fourth = zeros_for(table)
        in_fours = len(columns) // 4 * 4
        for k in range(0, in_fours, 4):
            first = add_scaled(first, values[np.uint64(k)], load(table, columns[np.uint64(k)]))
            second = add_scaled(second, values[np.uint64(k + 1)], load(table, columns[np.uint64(k + 1)]))
            third = add_scaled(third, values[np.uint64(k + 2)], load(table, columns[np.uint64(k + 2)]))
            fourth = add_scaled(fourth, values[np.uint64(k + 3)], load(table, columns[np.uint64(k + 3)]))
        for k in range(in_fours, len(columns)):
            first = add_scaled(first, values[k], load(table, columns[k]))
        store(sums, 0, add_scaled(add_scaled(first, 1.0, second), 1.0, add_scaled(third, 1.0, fourth)))


@compiled
def add_row(table: NDArray, columns: NDArray, values: NDArray, factors: NDArray) -> None:
    """Add a sparse row to each of a table's outputs, times its entry in `factors` (1, the table's width)."""
    if table.ndim == 1:
        factor = factors[0, 0]
        for k in range(len(columns)):
            table[np.uint64(columns[k])] += table.dtype.type(values[k]) * factor
    else:
        pack = load(factors, 0)
        for k in range(len(columns)):
            store(table, columns[k], add_scaled(load(table, columns[k]), values[k], pack))


@compiled
def line_for(tables: NDArray) -> NDArray:
    """(1, width): zeros for the `sums` or the `factors` of one of these tables."""
    return np.zeros((1, tables[0].size // tables.shape[1]), tables.dtype)
