"""Adds sequences' words to a table, and looks them up in one. A program takes a sequence."""

import torch
import triton
import triton.language as tl
from torch import Tensor

SPAN = {"WIDTH": 256}


def add_words(table: Tensor, starts: Tensor, codes: Tensor, weights: Tensor, values: Tensor) -> None:
    with torch.cuda.device_of(table):
        add_words_program[(len(values),)](table, starts, codes, weights, values, **SPAN)


def sum_words(out: Tensor, starts: Tensor, codes: Tensor, weights: Tensor, table: Tensor) -> None:
    with torch.cuda.device_of(out):
        sum_words_program[(len(out),)](out, starts, codes, weights, table, **SPAN)


@triton.jit
def add_words_program(
    table: tl.tensor, starts: tl.tensor, codes: tl.tensor, weights: tl.tensor, values: tl.tensor, WIDTH: tl.constexpr
) -> None:
    x = tl.program_id(0)
    at = tl.load(starts + x)
    stop = tl.load(starts + x + 1)
    value = tl.load(values + x)
    while (at < stop) & (value != 0):
        i = at + tl.arange(0, WIDTH)
        weight = tl.load(weights + i, i < stop, 0)
        term = (value * weight.to(tl.float64)).to(table.dtype.element_ty)
        tl.atomic_add(table + tl.load(codes + i, weight != 0, 0), term, weight != 0, sem="relaxed")
        at += WIDTH


@triton.jit
def sum_words_program(
    out: tl.tensor, starts: tl.tensor, codes: tl.tensor, weights: tl.tensor, table: tl.tensor, WIDTH: tl.constexpr
) -> None:
    x = tl.program_id(0)
    at = tl.load(starts + x)
    stop = tl.load(starts + x + 1)
    totals = tl.zeros([WIDTH], tl.float64)
    while at < stop:
        i = at + tl.arange(0, WIDTH)
        weight = tl.load(weights + i, i < stop, 0)
        value = tl.load(table + tl.load(codes + i, weight != 0, 0), weight != 0, 0.0)
        totals += value.to(tl.float64) * weight.to(tl.float64)
        at += WIDTH
    tl.store(out + x, tl.sum(totals))
