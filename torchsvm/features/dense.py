"""A dense data matrix, as it is or with its centring left pending."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.features.base import Features, Rows
from torchsvm.features.segments import Segments
from torchsvm.runtime import empty, spans
from torchsvm.runtime.products import is_rerouted, product
from torchsvm_ops import workers

_TOO_LARGE_TO_COPY = 1 << 22  # Entries, as are the next two.
_STRIP_ON_A_CPU = 1 << 17
_STRIP_ON_A_GPU = 1 << 26
_MILD_OFFSET = 8  # The largest ratio of the centre's length to the samples' distance from it, for a pending shift.


class DenseFeatures(Features):
    """A matrix in one tensor, `values`."""

    _last_dots: tuple[Tensor, Tensor] | None = None

    def __init__(self, values: Tensor, squared_norms: Tensor | None = None) -> None:
        self.values = values
        self.shape = (values.shape[0], values.shape[1])
        self._squared_norms = squared_norms

    @property
    def explicit(self) -> "DenseFeatures":
        """The same matrix with any pending shift carried out, so that its `values` can be used directly."""
        return self

    def take(self, rows: Rows) -> Self:
        norms = None
        if self._squared_norms is not None:
            norms = self._squared_norms[rows]
        return type(self)(_take(self.values, rows), norms)

    def prepared(self, dtype: torch.dtype, centre: Tensor | None) -> Features:
        if centre is None:
            return DenseFeatures(self.values.to(dtype))
        # Subtract before any rounding: in float32 an offset of 1,000 leaves nothing of a distance of 1.
        centre = centre.to(self.values.device, torch.promote_types(centre.dtype, dtype))
        is_usable_as_it_is = self.values.dtype == centre.dtype == dtype and self.values.is_contiguous()
        if is_usable_as_it_is and self.values.numel() > _TOO_LARGE_TO_COPY:
            if centre is self.centre:
                norms = self._squared_distances_to_centre
            else:
                norms = self._squared_distances_to(centre)
            if centre.square().sum() <= _MILD_OFFSET**2 * norms.mean():
                return ShiftedFeatures(self.values, centre, norms)
        if self.values.requires_grad and torch.is_grad_enabled():
            return DenseFeatures((self.values - centre).to(dtype))
        centred = empty(*self.shape, dtype=dtype, device=self.values.device)
        self._share_strips(lambda rows: torch.sub(self.values[rows], centre, out=centred[rows]))
        return DenseFeatures(centred)

    @cached_property
    def centre(self) -> Tensor:
        return self.values.mean(0)

    @cached_property
    def variance(self) -> float:
        # From what centring needs anyway, which is also three times as fast as torch.var on a CPU.
        within_columns = float(self._squared_distances_to_centre.double().mean()) / self.shape[1]
        if not 1e-25 < within_columns < 1e25:  # The squares may have left float32's range.
            return float(self.values.double().var(correction=0))
        return within_columns + float(self.centre.double().var(correction=0))

    @property
    def squared_norms(self) -> Tensor:
        if self._squared_norms is None:
            self._squared_norms = self._squared_distances_to(self.values.new_zeros(()))
        return self._squared_norms

    def dots(self, other: Features) -> Tensor:
        if isinstance(other, DenseFeatures):
            return product(self.values, other.explicit.values.T)
        return other.dots(self).T.contiguous()

    def dots_with(self, point: Tensor) -> Tensor:
        """(samples,): each row's dot product with a point. The last is kept, since tile after tile asks for it."""
        last = self._last_dots
        if last is None or last[0] is not point:
            last = (point, self.explicit.values @ point)
            self._last_dots = last
        return last[1]

    def sparse_dots(self, starts: Tensor, columns: Tensor, values: Tensor) -> Tensor:
        return Segments(starts, len(values), self.shape[1]).product(columns, values, self._transposed)

    def less_twice_dots(self, other: Features, by_row: Tensor, by_column: Tensor) -> Tensor:
        if not isinstance(other, DenseFeatures):
            return super().less_twice_dots(other, by_row, by_column)
        right = other.explicit.values.T
        if not is_rerouted(self.values, right):
            return (by_row[:, None] + by_column).addmm_(self.values, right, alpha=-2)
        dots = product(self.values, right)
        return torch.sub(by_column, dots, alpha=2, out=dots).add_(by_row[:, None])

    def times(self, matrix: Tensor) -> Tensor:
        if ops.is_thin(self.values, matrix):
            return ops.thin_product(self.values, matrix)
        by_columns = matrix.T.contiguous().T  # With few of them, this layout is twice as fast on a CPU.
        parts = [product(values, by_columns) for _, values in self._in_precision_of(matrix)]
        if len(parts) == 1:
            return parts[0]
        return torch.cat(parts)

    def transposed_times(self, matrix: Tensor) -> Tensor:
        if ops.is_thin(self.values, matrix):
            return ops.thin_product(self.values, matrix, transposed=True)
        parts = self._in_precision_of(matrix)
        rows, values = next(parts)
        total = product(matrix[rows].T, values)
        for rows, values in parts:
            total.addmm_(matrix[rows].T, values)
        return total.T

    def squared(self) -> "DenseFeatures":
        values = self.explicit.values
        return DenseFeatures(torch.square(values, out=empty(*self.shape, dtype=values.dtype, device=values.device)))

    def column_moments(self) -> tuple[Tensor, Tensor]:
        means = self.centre.double()
        squares = torch.zeros_like(means)
        for _, values in self._in_precision_of(means, copy=True):
            squares += values.sub_(means).square_().sum(0)
        return means, squares / len(self)

    def dense_columns(self, columns: Tensor) -> Tensor:
        return self.values.gather(1, columns.expand(len(self), -1)).T.double()

    def dense_rows(self, rows: Tensor) -> Tensor:
        taken = empty(len(rows), self.shape[1], dtype=torch.float64, device=rows.device)
        for some in spans(len(rows), self._strip_length):
            taken[some] = self.values[rows[some]]
        return taken

    def first_not_finite(self) -> tuple[int, int, float] | None:
        if self.centre.isfinite().all():  # Any NaN or infinity would show in its column's mean.
            return None
        for rows in self._strips():
            strip = self.values[rows]
            faults = (~strip.isfinite()).nonzero()
            if len(faults):
                row, column = faults[0].tolist()
                return rows.start + row, column, float(strip[row, column].detach())
        return None

    @cached_property
    def _squared_distances_to_centre(self) -> Tensor:
        return self._squared_distances_to(self.centre)

    def _squared_distances_to(self, point: Tensor) -> Tensor:
        """(samples,). It uses `sum`, which adds pairwise, and so rounds less than `vector_norm` does on long rows."""
        if self.values.requires_grad and torch.is_grad_enabled():
            return (self.values - point).square().sum(1)
        distances = self.values.new_empty(len(self))
        self._share_strips(lambda rows: torch.sum((self.values[rows] - point).square_(), 1, out=distances[rows]))
        return distances

    @cached_property
    def _transposed(self) -> Tensor:
        return self.explicit.values.T.contiguous()

    def _in_precision_of(self, other: Tensor, *, copy: bool = False) -> Iterator[tuple[slice, Tensor]]:
        """Yield (rows, values) in the dtype of `other`.

        All rows come at once or, where they have to be converted or copied, a few at a time in one reused buffer.
        """
        if (self.values.dtype == other.dtype and not copy) or not len(self):
            yield slice(None), self.values.to(other.dtype)
            return
        scratch = other.new_empty(0)
        least_rows = 1 if copy else 64
        for rows in self._strips(least_rows):
            yield rows, scratch.resize_(rows.stop - rows.start, self.shape[1]).copy_(self.values[rows])

    def _share_strips(self, work: Callable[[slice], object]) -> None:
        """Call `work` on each strip of rows. Those of a large matrix on the host are shared among workers."""
        with workers.sharing(self.values.is_cpu and self.values.numel() > _TOO_LARGE_TO_COPY):
            workers.share(work, self._strips())

    def _strips(self, least: int = 1) -> Iterator[slice]:
        return spans(len(self), max(self._strip_length, least))

    @property
    def _strip_length(self) -> int:
        """How many rows have temporaries that stay in a CPU's cache, or small beside a GPU's memory."""
        entries = _STRIP_ON_A_CPU if self.values.is_cpu else _STRIP_ON_A_GPU
        return entries // max(self.shape[1], 1)


class ShiftedFeatures(DenseFeatures):
    """`values - shift`, without a second copy of a large matrix. A product centres only its short side.

    (x - shift)·z is then x·z - shift·z, which rounds in proportion to |x| |z|: fine while the shift is mild.
    """

    def __init__(self, values: Tensor, shift: Tensor, squared_norms: Tensor) -> None:
        super().__init__(values, squared_norms)
        self.shift = shift

    @cached_property
    def explicit(self) -> DenseFeatures:
        if self.values.requires_grad and torch.is_grad_enabled():
            return DenseFeatures(self.values - self.shift, self.squared_norms)
        centred = empty(*self.shape, dtype=self.dtype, device=self.device)
        return DenseFeatures(torch.sub(self.values, self.shift, out=centred), self.squared_norms)

    @property
    def product_sizes(self) -> Tensor:
        return self.squared_norms.sqrt() * (self.squared_norms + self.shift.square().sum()).sqrt()

    def take(self, rows: Rows) -> Self:
        return type(self)(_take(self.values, rows), self.shift, self.squared_norms[rows])

    def dots(self, other: Features) -> Tensor:
        if not isinstance(other, DenseFeatures):
            return self.explicit.dots(other)
        return super().dots(other).sub_(other.dots_with(self.shift))

    def less_twice_dots(self, other: Features, by_row: Tensor, by_column: Tensor) -> Tensor:
        if not isinstance(other, DenseFeatures):
            return self.explicit.less_twice_dots(other, by_row, by_column)
        return super().less_twice_dots(other, by_row, by_column + 2 * other.dots_with(self.shift))

    def prepared(self, dtype: torch.dtype, centre: Tensor | None) -> Features:
        return self.explicit.prepared(dtype, centre)

    def dense_rows(self, rows: Tensor) -> Tensor:
        return super().dense_rows(rows).sub_(self.shift)

    def times(self, matrix: Tensor) -> Tensor:
        return super().times(matrix) - self.shift.to(matrix.dtype) @ matrix

    def transposed_times(self, matrix: Tensor) -> Tensor:
        return super().transposed_times(matrix) - self.shift[:, None] * matrix.sum(0)


def _take(values: Tensor, rows: Rows) -> Tensor:
    if isinstance(rows, slice):
        return values[rows]
    return values.index_select(0, rows)
