"""Ops that plain torch runs well enough everywhere but in the CPU's main case."""

import math
from functools import reduce

import torch
from torch import Tensor

_WIDEST_FACTOR = 64


def transform_words(tables: Tensor, n_letters: int) -> None:
    # The reflection that swaps the first axis with the constant direction, times the root of its size.
    root = math.sqrt(n_letters)
    normal = torch.ones(n_letters, dtype=torch.float64, device=tables.device)
    normal[:1] -= root
    reflection = root * torch.ones_like(normal).diag() - normal.outer(normal) / (root - 1)

    values, digits_left = tables, round(math.log(tables.shape[1], n_letters))
    while digits_left:
        digits = min(digits_left, max(int(math.log(_WIDEST_FACTOR + 1, n_letters)), 1))
        factor = reduce(torch.kron, [reflection] * digits).to(tables.dtype)
        values = values.view(len(tables), len(factor), -1).mT @ factor  # The first digits become the last.
        digits_left -= digits
    tables.copy_(values.view_as(tables))


def mix_strands(planes: Tensor, counts: Tensor, own: Tensor, shared: Tensor) -> None:
    total = planes.sum(1, keepdim=True)
    planes.mul_(own[counts]).addcmul_(total + total.mT, shared[counts])


def add_votes(out: Tensor, table: Tensor, codes: Tensor, weights: Tensor) -> None:
    n_words = max(len(out) - table.shape[1] + 1, 0)
    for offset, rows in enumerate(table.unbind(1)):
        out[offset : offset + n_words].addcmul_(rows.index_select(0, codes[:n_words]), weights[:n_words, None])


def keep_lowest(lowest: Tensor, rows: Tensor, tile: Tensor, offsets: Tensor, first_row: int) -> None:
    values, count = torch.cat([lowest, offsets - tile.T], 1), lowest.shape[1]
    # topk breaks ties as it likes, so it only finds the bar.
    bar = values.topk(count, largest=False, sorted=False).values.amax(1, keepdim=True)
    is_below, is_level = values < bar, values == bar
    is_kept = is_below | (is_level & (is_level.cumsum(1, dtype=torch.int32) <= count - is_below.sum(1, keepdim=True)))
    places = is_kept.byte().topk(count, sorted=False).indices.sort(1).values
    rows.copy_(torch.where(places < count, rows.gather(1, places.clamp_max(count - 1)), places - count + first_row))
    lowest.copy_(values.gather(1, places))
