"""The two ops on sparse counts: preparing rows, and summing them by class. A GPU runs them in plain torch."""

from typing import NamedTuple

import torch
from torch import Tensor

from torchsvm_ops.cpu import counts as cpu

LARGEST_EXPONENT = cpu.LARGEST_EXPONENT
_ENTRIES_AT_ONCE = 1 << 25


class RowSpans(NamedTuple):
    """Row i holds `values[firsts[i]:stops[i]]` at the same span of `columns`. Rows may lie anywhere, in any order."""

    firsts: Tensor
    stops: Tensor
    columns: Tensor
    values: Tensor


def scaled_rows(
    rows: RowSpans, places: Tensor, is_counted: Tensor, factors: Tensor, depth: float, unit: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The starts, columns and values of the rows once they are brought to one depth, logged, scaled and cut down.

    A count x in column j becomes `factors[j] * log(1 + x * depth / total)` in column `places[j]`, or is left out if
    that is -1. A row's total is over the columns that `is_counted` marks, and a negative count counts as 0. With a
    `unit`, values are log(1 + x) / unit, before and after. A `depth` of 0 leaves only the scaling and the cutting.
    What is not finite stays so. The values have the dtype of `factors`, and the columns that of `places`, int32.
    """
    if rows.values.is_cpu:
        return cpu.scaled_rows(*rows, places, is_counted, factors, depth, unit)
    lengths = rows.stops - rows.firsts
    rows_at_once = max(_ENTRIES_AT_ONCE * len(lengths) // (int(lengths.sum()) + 1), 1)
    parts = []
    for firsts, stops in zip(rows.firsts.split(rows_at_once), rows.stops.split(rows_at_once), strict=True):
        parts.append(_scaled(rows._replace(firsts=firsts, stops=stops), places, is_counted, factors, depth, unit))
    lengths, columns, values = (torch.cat(pieces) for pieces in zip(*parts, strict=True))
    return _starts(lengths), columns, values


def class_sums(
    starts: Tensor, columns: Tensor, values: Tensor, labels: Tensor, n_classes: int, n_columns: int
) -> Tensor:
    """(classes + 1, columns), in float64: the sums of each class's compressed rows, and last those of all squares."""
    sums = values.new_zeros(n_classes + 1, n_columns, dtype=torch.float64)
    if values.is_cpu:
        cpu.add_by_class(*(tensor.numpy() for tensor in (sums, starts, columns, values, labels)))
        return sums
    for first in range(0, len(values), _ENTRIES_AT_ONCE):
        last = min(first + _ENTRIES_AT_ONCE, len(values))
        entry_rows = torch.searchsorted(starts, torch.arange(first, last, device=starts.device), right=True) - 1
        terms = values[first:last].double()
        sums.view(-1).index_add_(0, labels[entry_rows] * n_columns + columns[first:last], terms)
        sums[-1].index_add_(0, columns[first:last], terms.square())
    return sums


def _scaled(
    rows: RowSpans, places: Tensor, is_counted: Tensor, factors: Tensor, depth: float, unit: float
) -> tuple[Tensor, Tensor, Tensor]:
    """As `scaled_rows`, but with the rows' lengths for their starts."""
    lengths = rows.stops - rows.firsts
    starts = _starts(lengths)
    entry_rows = torch.repeat_interleave(lengths)
    entries = (rows.firsts - starts[:-1])[entry_rows] + torch.arange(len(entry_rows), device=starts.device)
    columns = rows.columns[entries]
    values = rows.values[entries].double()
    if depth:
        counts = values.clamp_min(0)
        if unit:
            counts = (counts * unit).clamp_max_(LARGEST_EXPONENT).expm1_()
        counts = torch.where(values.isfinite(), counts, torch.nan)
        totals = torch.segment_reduce(torch.where(is_counted[columns], counts, 0), "sum", offsets=starts)
        gains = depth / torch.where(totals > 0, totals, 1)
        values = (counts * gains[entry_rows]).log1p_() / (unit or 1)
    values = values.to(factors.dtype) * factors[columns]
    columns = places[columns]
    is_kept = columns >= 0
    return _starts(is_kept)[starts].diff(), columns[is_kept], values[is_kept]


def _starts(lengths: Tensor) -> Tensor:
    return torch.nn.functional.pad(lengths.cumsum(0), (1, 0))
