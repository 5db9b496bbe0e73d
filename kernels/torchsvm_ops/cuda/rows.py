"""Sums and gathers over stored kernel rows. Neighbouring threads read neighbouring columns."""

import torch
import triton
import triton.language as tl
from torch import Tensor

TILE = {"HEIGHT": 16, "WIDTH": 128, "maxnreg": 255}  # Without that limit, older versions of Triton spill.


def add_rows(out: Tensor, targets: Tensor, rows: Tensor, slots: Tensor, weights: Tensor, columns: Tensor) -> None:
    n_columns = columns.shape[1]
    programs = len(targets) * triton.cdiv(n_columns, TILE["WIDTH"])
    with torch.cuda.device_of(out):
        add_rows_program[(programs,)](
            out, targets, rows, slots, weights, columns, *rows.shape, slots.shape[1], n_columns, **TILE
        )


def gather_blocks(out: Tensor, targets: Tensor, rows: Tensor, slots: Tensor, columns: Tensor) -> None:
    size = columns.shape[1]
    grid = (len(targets), triton.cdiv(size, TILE["HEIGHT"]), triton.cdiv(size, TILE["WIDTH"]))
    with torch.cuda.device_of(out):
        gather_blocks_program[grid](out, targets, rows, slots, columns, rows.shape[1], size, **TILE)


@triton.jit(do_not_specialize=["n_rows", "row_length", "n_slots", "n_columns"])
def add_rows_program(
    out: tl.tensor,
    targets: tl.tensor,
    rows: tl.tensor,
    slots: tl.tensor,
    weights: tl.tensor,
    columns: tl.tensor,
    n_rows: tl.tensor,
    row_length: tl.tensor,
    n_slots: tl.tensor,
    n_columns: tl.tensor,
    HEIGHT: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    # One grid axis, because the others end at 65,535.
    spans = tl.cdiv(n_columns, WIDTH)
    problem = (tl.program_id(0) // spans).to(tl.int64)
    j = (tl.program_id(0) % spans) * WIDTH + tl.arange(0, WIDTH)
    column = tl.load(columns + problem * n_columns + j, j < n_columns, -1)
    wanted = (column >= 0) & (column < row_length)

    totals = tl.zeros([WIDTH, HEIGHT], tl.float64)
    start = 0
    while start < n_slots:
        k = start + tl.arange(0, HEIGHT)
        slot = tl.load(slots + problem * n_slots + k, k < n_slots, -1)
        weight = tl.load(weights + problem * n_slots + k, k < n_slots, 0.0)
        used = (slot >= 0) & (slot < n_rows) & (weight != 0)
        # With no stride known, Triton lays threads along the first axis: so columns go there.
        values = tl.load(rows + column[:, None] + slot[None, :] * row_length, wanted[:, None] & used[None, :], 0.0)
        totals += values.to(tl.float64) * weight[None, :]
        start += HEIGHT
    place = out + tl.load(targets + problem) * n_columns + j
    tl.store(place, tl.load(place, wanted, 0.0) + tl.sum(totals, 1), wanted)


@triton.jit(do_not_specialize=["row_length", "size"])
def gather_blocks_program(
    out: tl.tensor,
    targets: tl.tensor,
    rows: tl.tensor,
    slots: tl.tensor,
    columns: tl.tensor,
    row_length: tl.tensor,
    size: tl.tensor,
    HEIGHT: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    problem = tl.program_id(0).to(tl.int64)
    i = tl.program_id(1) * HEIGHT + tl.arange(0, HEIGHT)
    j = tl.program_id(2) * WIDTH + tl.arange(0, WIDTH)
    slot = tl.load(slots + problem * size + i, i < size, -1)
    column = tl.load(columns + problem * size + j, j < size, -1)
    present = (column >= 0)[:, None] & (slot >= 0)[None, :]
    values = tl.load(rows + column[:, None] + slot[None, :] * row_length, present)
    tl.store(out + (tl.load(targets + problem) * size + i[None, :]) * size + j[:, None], values, present)
