"""A data matrix that is never in one place: only its pieces, runs of rows, are ever `Features` of their own."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from torchsvm.features.base import Features
from torchsvm.runtime.team import task


class Pieces(Features):
    """Features whose every operation runs piece by piece.

    In `stacked` and `summed`, `function` is given a piece, the slice of the rows that it holds, and the `arguments`.
    """

    is_sparse: bool

    @abstractmethod
    def stacked(self, function: Callable[..., Tensor], *arguments: Any) -> Tensor:
        """The pieces' results, one below another."""

    @abstractmethod
    def summed(self, function: Callable[..., Tensor], *arguments: Any) -> Tensor:
        """The sum of the pieces' results."""

    @abstractmethod
    def mapped(self, method: str, dtype: torch.dtype, *arguments: Any) -> "Pieces":
        """The matrix whose pieces are what this method of each gives, in `dtype`."""

    def prepared(self, dtype: torch.dtype, centre: Tensor | None) -> Features:
        return self.mapped("prepared", dtype, dtype, centre)

    def squared(self) -> Features:
        return self.mapped("squared", self.dtype)

    @cached_property
    def centre(self) -> Tensor | None:
        if self.is_sparse:
            return None
        return self.column_moments()[0].to(self.dtype)

    @property
    def variance(self) -> float:
        means, variances = self.column_moments()
        return float(variances.mean() + means.var(correction=0))

    @property
    def squared_norms(self) -> Tensor:
        return self._sizes[:, 0]

    @property
    def product_sizes(self) -> Tensor:
        return self._sizes[:, 1]

    def dots(self, other: Features) -> Tensor:
        return self.stacked(_call, "dots", other)

    def sparse_dots(self, starts: Tensor, columns: Tensor, values: Tensor) -> Tensor:
        return self.stacked(_call_and_transpose, "sparse_dots", starts, columns, values).T.contiguous()

    def times(self, matrix: Tensor) -> Tensor:
        return self.stacked(_call, "times", matrix)

    def transposed_times(self, matrix: Tensor) -> Tensor:
        return self.summed(_transposed_times, matrix)

    def column_moments(self) -> tuple[Tensor, Tensor]:
        return self._moments

    def dense_columns(self, columns: Tensor) -> Tensor:
        return self.stacked(_call_and_transpose, "dense_columns", columns).T

    def dense_rows(self, rows: Tensor) -> Tensor:
        taken = self.take(rows)
        if isinstance(taken, Pieces):
            return taken.stacked(_dense)
        return _dense(taken, slice(None))

    def first_not_finite(self) -> tuple[int, int, float] | None:
        if self._moments[0].isfinite().all():
            return None
        faults = self.stacked(_first_not_finite).tolist()
        if faults:
            row, column, value = faults[0]
            return int(row), int(column), value
        return None

    @cached_property
    def _sizes(self) -> Tensor:
        """(samples, 2): the squared norms and the product sizes, from one pass. Each column is contiguous."""
        return self.stacked(_sizes).T.contiguous().T

    @cached_property
    def _moments(self) -> tuple[Tensor, Tensor]:
        """Each column's mean and variance, in one pass. Measuring from the first sample avoids cancellation."""
        origin = self.dense_rows(torch.zeros(1, dtype=torch.int64, device=self.device))[0].nan_to_num(0, 0, 0)
        shifts, squares = self.summed(_moments, origin) / len(self)
        return origin + shifts, (squares - shifts**2).clamp_min(0)


@task
def _call(piece: Features, rows: slice, method: str, *arguments: Any) -> Tensor:
    return getattr(piece, method)(*arguments)


@task
def _call_and_transpose(piece: Features, rows: slice, method: str, *arguments: Any) -> Tensor:
    return getattr(piece, method)(*arguments).T


@task
def _transposed_times(piece: Features, rows: slice, matrix: Tensor) -> Tensor:
    return piece.transposed_times(matrix[rows])


@task
def _dense(piece: Features, rows: slice) -> Tensor:
    return piece.dense_rows(torch.arange(len(piece), device=piece.device))


@task
def _sizes(piece: Features, rows: slice) -> Tensor:
    return torch.stack([piece.squared_norms, piece.product_sizes], 1)


@task
def _moments(piece: Features, rows: slice, origin: Tensor) -> Tensor:
    """(2, columns): the sums of the piece's differences from `origin`, and of their squares."""
    means, variances = piece.column_moments()
    return len(piece) * torch.stack([means - origin, variances + (means - origin) ** 2])


@task
def _first_not_finite(piece: Features, rows: slice) -> Tensor:
    """(0 or 1, 3): the row in the whole matrix, the column and the value."""
    faults = []
    fault = piece.first_not_finite()
    if fault is not None:
        row, column, value = fault
        faults.append((rows.start + row, column, value))
    return torch.tensor(faults, dtype=torch.float64, device=piece.device).view(-1, 3)
