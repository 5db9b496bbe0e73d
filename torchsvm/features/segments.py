"""Compressed rows on a GPU: cut into short segments for products, and transposed where they are."""

import torch
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.runtime import spans

LONGEST_SEGMENT = 512
_SORTED_AT_ONCE = 1 << 24  # Sorting takes about 50 bytes an entry.


class Segments:
    """A plan for products with the rows that begin at `starts`, of which none has more than `longest_row` entries.

    A GPU gives each row to a few threads, so a gene that every cell expresses would keep the whole card waiting.
    Rows are therefore cut wherever the entries' count reaches a multiple of `LONGEST_SEGMENT`, and a second product
    adds up each row's segments. The order of every sum is fixed. A CPU has few threads, and takes rows whole.
    """

    def __init__(self, starts: Tensor, n_entries: int, longest_row: int) -> None:
        self.starts = starts
        self.joining: Segments | None = None  # The plan of the second product, if any row is cut.
        if starts.is_cpu or min(n_entries, longest_row) <= LONGEST_SEGMENT:
            return
        cuts = torch.arange(0, n_entries, LONGEST_SEGMENT, device=starts.device)
        self.starts = torch.cat([starts, cuts]).sort().values
        n_segments = len(self.starts) - 1
        first_segments = torch.searchsorted(cuts, starts) + torch.arange(len(starts), device=starts.device)
        self.joining = Segments(first_segments, n_segments, longest_row // LONGEST_SEGMENT + 2)
        self._every_segment = torch.arange(n_segments, dtype=torch.int32, device=starts.device)
        self._ones = torch.ones(n_segments, dtype=torch.float32, device=starts.device)

    def product(self, columns: Tensor, values: Tensor, dense: Tensor) -> Tensor:
        """The sparse matrix with these columns and values, times `dense`."""
        sums = ops.sparse_product(self.starts, columns, values, dense)
        if self.joining is None:
            return sums
        return self.joining.product(self._every_segment, self._ones, sums)


def transposed(starts: Tensor, columns: Tensor, values: Tensor, n_columns: int) -> tuple[Tensor, Tensor, Tensor]:
    """The starts, rows and values of the same matrix in compressed columns, by a counting sort of one run at a time."""
    device = values.device
    runs = list(spans(len(values), _SORTED_AT_ONCE))
    new_starts = starts.new_zeros(n_columns + 1)
    new_starts[1:] = columns.bincount(minlength=n_columns).cumsum(0)
    rows = torch.empty(len(values), dtype=torch.int32, device=device)
    new_values = torch.empty_like(values)
    next_places = new_starts[:-1].clone()  # Where each column's next entry goes.
    every_column = torch.arange(n_columns + 1, dtype=columns.dtype, device=device)
    for run in runs:
        sorted_columns, order = columns[run].sort(stable=True)
        run_starts = torch.searchsorted(sorted_columns, every_column)
        places = (next_places - run_starts[:-1])[sorted_columns] + torch.arange(len(order), device=device)
        rows[places] = torch.searchsorted(starts, order + run.start, right=True, out_int32=True) - 1
        new_values[places] = values[run][order]
        next_places += run_starts.diff()
    return new_starts, rows, new_values
