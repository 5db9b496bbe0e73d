"""A matrix in compressed rows times a dense one. A program takes one row, and neighbouring threads read neighbours."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from torchsvm_ops.variants import product_width

TILES = {
    1: {"ENTRIES": 128, "WIDTH": 1, "num_warps": 1},
    16: {"ENTRIES": 32, "WIDTH": 16, "num_warps": 2},
    128: {"ENTRIES": 8, "WIDTH": 128, "num_warps": 4},
}


def sparse_product(starts: Tensor, columns: Tensor, values: Tensor, dense: Tensor) -> Tensor:
    n_rows = len(starts) - 1
    width = dense.shape[1]
    out = dense.new_empty(n_rows, width)
    tile = TILES[product_width(width)]
    with torch.cuda.device_of(out):
        grid = (n_rows, triton.cdiv(width, tile["WIDTH"]))
        sparse_product_program[grid](out, starts, columns, values, dense, width, **tile)
    return out


@triton.jit(do_not_specialize=["width"])
def sparse_product_program(
    out: tl.tensor,
    starts: tl.tensor,
    columns: tl.tensor,
    values: tl.tensor,
    dense: tl.tensor,
    width: tl.tensor,
    ENTRIES: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64)
    j = tl.program_id(1) * WIDTH + tl.arange(0, WIDTH)
    at = tl.load(starts + row)
    stop = tl.load(starts + row + 1)
    totals = tl.zeros([ENTRIES, WIDTH], out.dtype.element_ty)
    while at < stop:
        entry = at + tl.arange(0, ENTRIES)
        column = tl.load(columns + entry, entry < stop, 0).to(tl.int64)
        value = tl.load(values + entry, entry < stop, 0.0).to(totals.dtype)
        is_wanted = (entry < stop)[:, None] & (j < width)[None, :]
        totals += value[:, None] * tl.load(dense + column[:, None] * width + j[None, :], is_wanted, 0.0)
        at += ENTRIES
    tl.store(out + row * width + j, tl.sum(totals, 0), j < width)
