"""Ops that plain torch runs well enough everywhere but in the CPU's main case."""

import math

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

_WIDEST_FACTOR = 64
_WORDS_AT_ONCE = 1 << 22
_ENTRIES_AT_ONCE = 1 << 22
BORDERED_PASSES = 2  # The second removes the error that the ridge leaves in the first.


def sparse_product(starts: Tensor, columns: Tensor, values: Tensor, dense: Tensor) -> Tensor:
    """A weighted bag of embeddings is this product."""
    starts = starts.to(columns.dtype)
    values = values.to(dense.dtype)
    return embedding_bag(columns, dense, starts, mode="sum", per_sample_weights=values, include_last_offset=True)


def column_sums(columns: Tensor, values: Tensor, n_columns: int) -> Tensor:
    sums = values.new_zeros(2, n_columns, dtype=torch.float64)
    for some_columns, some_values in zip(columns.split(_ENTRIES_AT_ONCE), values.split(_ENTRIES_AT_ONCE), strict=True):
        exact_values = some_values.double()
        sums[0].index_add_(0, some_columns, exact_values)
        sums[1].index_add_(0, some_columns, exact_values.square())
    return sums


def row_squares(starts: Tensor, values: Tensor) -> Tensor:
    return torch.segment_reduce(values.double().square(), "sum", offsets=starts).to(values.dtype)


def add_words(table: Tensor, starts: Tensor, codes: Tensor, weights: Tensor, values: Tensor) -> None:
    """Where torch has been asked to be deterministic, its `index_add_` is."""
    for first in range(0, len(codes), _WORDS_AT_ONCE):
        last = min(first + _WORDS_AT_ONCE, len(codes))
        sequences = torch.searchsorted(starts, torch.arange(first, last, device=starts.device), right=True) - 1
        terms = values[sequences] * weights[first:last]
        table.index_add_(0, codes[first:last], terms.to(table.dtype))


def transform_words(tables: Tensor, n_letters: int) -> None:
    """Apply one reflection to each digit of a word's index, several digits to a matrix product."""
    # The reflection that swaps the first axis with the constant direction, times the root of its size.
    root = math.sqrt(n_letters)
    normal = torch.ones(n_letters, dtype=torch.float64, device=tables.device)
    normal[:1] -= root
    reflection = root * torch.ones_like(normal).diag() - normal.outer(normal) / (root - 1)

    values = tables
    digits_left = round(math.log(tables.shape[1], n_letters))
    digits_at_once = max(int(math.log(_WIDEST_FACTOR + 1, n_letters)), 1)
    while digits_left:
        digits = min(digits_left, digits_at_once)
        factor = reflection
        for _ in range(digits - 1):
            factor = torch.kron(factor, reflection)
        factor = factor.to(tables.dtype)
        values = values.view(len(tables), len(factor), -1).mT @ factor  # The first digits become the last.
        digits_left -= digits
    tables.copy_(values.view_as(tables))


def mix_strands(planes: Tensor, counts: Tensor, plane_scales: Tensor, total_scales: Tensor) -> None:
    total = planes.sum(1, keepdim=True)
    planes.mul_(plane_scales[counts]).addcmul_(total + total.mT, total_scales[counts])


def add_votes(out: Tensor, table: Tensor, codes: Tensor, weights: Tensor) -> None:
    n_words = max(len(out) - table.shape[1] + 1, 0)
    for offset, rows in enumerate(table.unbind(1)):
        out[offset : offset + n_words].addcmul_(rows.index_select(0, codes[:n_words]), weights[:n_words, None])


def largest_of_kinds(values: Tensor, kinds: Tensor, counts: tuple[int, ...]) -> Tensor:
    length = values.shape[1]
    parts = []
    for kind, count in enumerate(counts):
        if count:
            best = torch.where(kinds == kind, values, -torch.inf).topk(min(count, length), sorted=False)
            parts.append(best.indices.masked_fill(best.values == -torch.inf, length))
    return torch.cat(parts, 1).sort().values[:, :length]


def keep_lowest(lowest: Tensor, rows: Tensor, tile: Tensor, offsets: Tensor, first_row: int) -> None:
    values = torch.cat([lowest, offsets - tile.T], 1)
    count = lowest.shape[1]
    # topk breaks ties as it likes, so it only finds the threshold. The earliest of the ties fill the places left.
    threshold = values.topk(count, largest=False, sorted=False).values.amax(1, keepdim=True)
    is_below = values < threshold
    is_tied = values == threshold
    places_left = count - is_below.sum(1, keepdim=True)
    is_kept = is_below | (is_tied & (is_tied.cumsum(1, dtype=torch.int32) <= places_left))
    places = is_kept.byte().topk(count, sorted=False).indices.sort(1).values
    # The first `count` places are the old entries, and the others are the tile's rows.
    old_rows = rows.gather(1, places.clamp_max(count - 1))
    rows.copy_(torch.where(places < count, old_rows, places - count + first_row))
    lowest.copy_(values.gather(1, places))


def solve_bordered(
    matrices: Tensor, is_free: Tensor, right: Tensor, totals: Tensor, ridges: Tensor
) -> tuple[Tensor, Tensor]:
    """The constraint is eliminated by centring on the free variables' mean."""
    free = is_free.double()
    shares = free / free.sum(-1, keepdim=True).clamp_min(1)

    def centred(values: Tensor) -> Tensor:
        return (values - (values * shares).sum(-1, keepdim=True)) * free

    row_means = shares @ matrices
    offsets = row_means - (row_means * shares).sum(-1, keepdim=True) / 2
    hessians = matrices[:, None] - offsets[..., None]
    hessians.sub_(offsets[..., None, :]).mul_(free[..., None]).mul_(free[..., None, :])
    hessians.diagonal(dim1=2, dim2=3).add_(ridges[:, None, None])
    factors, pivots, _ = torch.linalg.lu_factor_ex(hessians)

    solution = shares * totals[..., None]
    for _ in range(BORDERED_PASSES):
        residuals = centred(right - solution @ matrices)
        solution += centred(torch.linalg.lu_solve(factors, pivots, residuals[..., None])[..., 0])
    return solution, ((right - solution @ matrices) * shares).sum(-1)
