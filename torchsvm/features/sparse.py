"""A sparse data matrix, in compressed rows."""

from functools import cached_property
from typing import Self

import torch
from scipy import sparse
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.features.base import Features, Rows, take_spans
from torchsvm.features.dense import DenseFeatures
from torchsvm.features.segments import Segments, transposed
from torchsvm.runtime import empty, spans, thresholds

_SLAB_ENTRIES = 1 << 16
_LEAST_TO_TAKE_BY_SCIPY = 1 << 16  # Entries.
# What repays laying out the weights for a CPU's cache.
_LEAST_ENTRIES_A_ROW = 32
_LEAST_ENTRIES_A_COLUMN = 8


class SparseFeatures(Features):
    """Row i holds `values[starts[i]:starts[i + 1]]` at the same span of `columns`, which may be int32.

    A column that a row lists twice counts as the sum in products and in `to_dense`, but not in norms or moments.
    """

    def __init__(
        self, starts: Tensor, columns: Tensor, values: Tensor, n_columns: int, squared_norms: Tensor | None = None
    ) -> None:
        self.starts = starts
        self.columns = columns
        self.values = values
        self.shape = (len(starts) - 1, n_columns)
        self._squared_norms = squared_norms

    @classmethod
    def of_dense(cls, matrix: Tensor) -> Self:
        rows, columns = matrix.nonzero().T.contiguous()
        starts = torch.searchsorted(rows, torch.arange(len(matrix) + 1, device=rows.device))
        return cls(starts, columns, matrix[rows, columns], matrix.shape[1])

    @property
    def can_skip_rows(self) -> bool:
        least_entries = max(_LEAST_ENTRIES_A_ROW * len(self), _LEAST_ENTRIES_A_COLUMN * self.shape[1])
        return self.values.is_cpu and len(self.values) >= least_entries

    def take(self, rows: Rows) -> Self:
        if self.values.is_cpu and isinstance(rows, Tensor) and len(self.values) >= _LEAST_TO_TAKE_BY_SCIPY:
            starts, columns, values = _arrays_of(self._in_scipy[rows.numpy()])  # It copies each row as a whole.
        else:
            starts, (columns, values) = take_spans(self.starts, rows, self.columns, self.values)
        norms = None
        if self._squared_norms is not None:
            norms = self._squared_norms[rows]
        return type(self)(starts, columns, values, self.shape[1], norms)

    def prepared(self, dtype: torch.dtype, centre: Tensor | None) -> Features:
        if centre is not None or self._is_dense_enough:
            return self._dense().prepared(dtype, centre)
        if dtype == self.values.dtype:
            return self
        return SparseFeatures(self.starts, self.columns, self.values.to(dtype), self.shape[1])

    @cached_property
    def centre(self) -> Tensor | None:
        if self._is_dense_enough:
            return self._dense().centre
        return None

    @cached_property
    def variance(self) -> float:
        n_entries = self.shape[0] * self.shape[1]
        values = self.values.double()
        mean = values.sum() / n_entries
        n_zeros = n_entries - len(values)
        return float((values - mean).square_().sum() + n_zeros * mean**2) / n_entries

    @property
    def squared_norms(self) -> Tensor:
        if self._squared_norms is None:
            self._squared_norms = ops.row_squares(self.starts, self.values)
        return self._squared_norms

    def dots(self, other: Features) -> Tensor:
        return other.sparse_dots(self.starts, self.columns, self.values)

    def sparse_dots(self, starts: Tensor, columns: Tensor, values: Tensor) -> Tensor:
        segments = Segments(starts, len(values), self.shape[1])
        products = []
        for used, slab in self._slabs:
            places = columns
            if used is not None:  # Renumber the columns to the slab's rows. Those that it lacks go to its row of zeros.
                places = torch.searchsorted(used[:-1], columns.long())
                places.masked_fill_(used[places] != columns, len(used) - 1)
            products.append(segments.product(places, values, slab))
        if len(products) == 1:
            return products[0]
        return torch.cat(products, 1)

    def times(self, matrix: Tensor) -> Tensor:
        return self.times_where(matrix, None)

    def times_where(self, matrix: Tensor, is_wanted: Tensor | None) -> Tensor:
        if self.can_skip_rows:
            return ops.rows_times(self.starts, self.columns, self.values, matrix, is_wanted)
        return self._segments.product(self.columns, self.values, matrix.contiguous())

    def transposed_times(self, matrix: Tensor) -> Tensor:
        if self.values.is_cpu:
            return ops.rows_transposed_times(self.starts, self.columns, self.values, matrix, self.shape[1])
        return self._transposed.times(matrix)  # A GPU's threads would add to one column in no fixed order.

    def squared(self) -> Self:
        return type(self)(self.starts, self.columns, self.values.square(), self.shape[1])

    def column_moments(self) -> tuple[Tensor, Tensor]:
        means, squares = ops.column_sums(self.columns, self.values, self.shape[1]) / len(self)
        return means, (squares - means**2).clamp_min(0)

    def dense_columns(self, columns: Tensor) -> Tensor:
        return self._transposed.take(columns).to_dense().double()

    def dense_rows(self, rows: Tensor) -> Tensor:
        taken = self.take(rows)
        return SparseFeatures(taken.starts, taken.columns, taken.values.double(), self.shape[1]).to_dense()

    def to_dense(self) -> Tensor:
        matrix = empty(*self.shape, dtype=self.values.dtype, device=self.values.device).zero_()
        matrix.view(-1).index_add_(0, self._entry_rows() * self.shape[1] + self.columns, self.values)
        return matrix

    def first_not_finite(self) -> tuple[int, int, float] | None:
        if self.values.sum().isfinite():
            return None
        faults = (~self.values.isfinite()).nonzero()
        if not len(faults):  # Only the sum overflowed.
            return None
        entry = int(faults[0, 0])
        return int(self._entry_rows()[entry]), int(self.columns[entry]), float(self.values[entry])

    @cached_property
    def _in_scipy(self) -> sparse.csr_array:
        """The same matrix on the same memory, for data on a CPU."""
        starts = self.starts.to(self.columns.dtype)  # Or SciPy would widen the columns to match.
        return sparse.csr_array((self.values.numpy(), self.columns.numpy(), starts.numpy()), shape=self.shape)

    @cached_property
    def _segments(self) -> Segments:
        return Segments(self.starts, len(self.values), self.shape[1])

    @cached_property
    def _transposed(self) -> "SparseFeatures":
        if not self.values.is_cpu:
            return SparseFeatures(*transposed(self.starts, self.columns, self.values, self.shape[1]), len(self))
        # On a CPU, SciPy's counting sort is several times faster than torch's general one.
        return SparseFeatures(*_arrays_of(self._in_scipy.tocsc()), len(self))

    @cached_property
    def _slabs(self) -> list[tuple[Tensor | None, Tensor]]:
        """A `_slab` for each run of rows: the dense right-hand sides of `sparse_dots`."""
        rows_per_slab = max(_SLAB_ENTRIES // self.shape[1], 128)
        return [self.take(rows)._slab() for rows in spans(len(self), rows_per_slab)]

    def _slab(self) -> tuple[Tensor | None, Tensor]:
        """Which columns it holds (None for all), and the dense transpose (those columns, samples).

        A matrix with far more columns than entries keeps those that it uses, and a last one of zeros for all the rest.
        """
        used = None
        places = self.columns
        n_columns = self.shape[1]
        if n_columns > max(8 * len(self.values), 4096):
            used, places = torch.unique(self.columns.long(), return_inverse=True)
            used = torch.cat([used, used.new_full((1,), -1)])
            n_columns = len(used)
        slab = self.values.new_zeros(n_columns, len(self))
        slab.view(-1).index_add_(0, places.long() * len(self) + self._entry_rows(), self.values)
        return used, slab

    @property
    def _is_dense_enough(self) -> bool:
        return len(self.values) >= thresholds.DENSE_ENOUGH * self.shape[0] * self.shape[1]

    def _dense(self) -> DenseFeatures:
        return DenseFeatures(self.to_dense())

    def _entry_rows(self) -> Tensor:
        """(entries,): the row of each stored value."""
        return torch.repeat_interleave(self.starts.diff(), output_size=len(self.values))


def _arrays_of(matrix: sparse.csr_array | sparse.csc_array) -> tuple[Tensor, Tensor, Tensor]:
    """Its starts, indices and values."""
    return torch.from_numpy(matrix.indptr).long(), torch.from_numpy(matrix.indices), torch.from_numpy(matrix.data)
