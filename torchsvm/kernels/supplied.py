"""Kernels whose values the user supplies: as a function, or as a finished matrix."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from torchsvm.features import Rows, Samples, to_numpy
from torchsvm.features.pieces import Pieces
from torchsvm.kernels.base import Kernel
from torchsvm.runtime import saved_as, spans

_DIAGONAL_TILE = 64


@dataclass(frozen=True)
class RawPoints:
    """Samples left as they are, and the dtype that their kernel values should have."""

    samples: Samples
    dtype: torch.dtype

    def __len__(self) -> int:
        return len(self.samples)

    def take(self, rows: Rows) -> Self:
        return replace(self, samples=self.samples.take(to_numpy(rows)))


class Function(Kernel):
    """A kernel that a plain function computes. Passing the function itself as `kernel=` does the same.

    The function is called on tiles, so the whole matrix need not fit in memory. A model that holds a function cannot be
    written by `torchsvm.save`.

    Parameters
    ----------
    function : callable
        `function(A, B)` returns the finite kernel matrix of two sets of samples, of shape (len(A), len(B)). The samples
        may be of any kind, and are given in the container that X came in. The result may be an array, a sparse matrix
        or a tensor.

    Examples
    --------
    >>> from torchsvm.kernels import Function
    >>> def shared_members(A, B):
    ...     return [[len(a & b) for b in B] for a in A]
    >>> Function(shared_members)([{"TP53", "MYC"}, {"MYC"}])
    array([[2., 1.],
           [1., 1.]])
    """

    function: Callable[[Any, Any], Any]

    @property
    def reads_numbers(self) -> bool:
        return False

    @property
    def rounds_only_its_values(self) -> bool:
        return True

    @property
    def learns_from_samples(self) -> bool:
        return False

    def embed(self, samples: Samples, dtype: torch.dtype) -> RawPoints:
        if isinstance(samples.data, Tensor):
            samples = replace(samples, data=samples.data.to(samples.device))
        return RawPoints(samples, dtype)

    def tile(self, left: RawPoints, right: RawPoints) -> Tensor:
        # New samples come first, as in scikit-learn.
        values = self.function(_in_memory(right.samples), _in_memory(left.samples))
        if sparse.issparse(values):
            values = values.toarray()
        if not isinstance(values, Tensor):
            values = torch.from_numpy(np.array(values, np.float64))
        if values.shape != (len(right), len(left)):
            raise ValueError(
                f"The kernel function returned shape {tuple(values.shape)} for {len(right)} and {len(left)} samples. "
                "It must return one row for each sample of its first argument, and one column for each of its second."
            )
        if not values.isfinite().all():
            row, column = (~values.isfinite()).nonzero()[0].tolist()
            raise ValueError(
                "The kernel function returned NaN or infinity for rows "
                f"{right.samples.row_numbers[row]} and {left.samples.row_numbers[column]}, counting from 0."
            )
        return values.T.to(left.samples.device, left.dtype, copy=True, memory_format=torch.contiguous_format)

    def diagonal(self, points: RawPoints) -> Tensor:
        """From small tiles along the diagonal, since the function only gives whole matrices."""
        parts = (points.take(rows) for rows in spans(len(points), _DIAGONAL_TILE))
        return torch.cat([self.tile(part, part).diagonal() for part in parts])


def _in_memory(samples: Samples) -> Any:
    """The samples' container, loaded if it was left on disk."""
    if samples.is_on_disk:
        return samples.on_host().data
    return samples.data


@dataclass(frozen=True)
class MatrixRows:
    """Samples as `rows` of a kernel matrix and, if they are training samples, as `columns` of any other."""

    matrix: Tensor
    rows: Tensor
    columns: Tensor
    dtype: torch.dtype

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Rows) -> Self:
        return replace(self, rows=self.rows[rows], columns=self.columns[rows])


@saved_as("Precomputed")
class Precomputed(Kernel):
    """X is the kernel matrix: a row for each sample, a column for each training sample."""

    @property
    def rounds_only_its_values(self) -> bool:
        return True

    @property
    def learns_from_samples(self) -> bool:
        return False

    @property
    def is_pairwise(self) -> bool:
        return True

    def for_training(self, samples: Samples) -> Samples:
        self.check(samples)
        if samples.width != len(samples):
            n_rows, n_columns = samples.features.shape  # As in scikit-learn, a NaN is reported first.
            raise ValueError(f"A precomputed kernel must be a square matrix, not {n_rows} x {n_columns}.")
        return samples

    def check(self, samples: Samples) -> None:
        if sparse.issparse(samples.data):
            raise TypeError("Sparse precomputed kernels are not supported. Call .toarray() on it.")

    def kept(self, samples: Samples, rows: NDArray[np.int64]) -> Samples:
        return samples.select(slice(0)).take(rows).on_host()  # No values: their row numbers are all that is needed.

    def embed(self, samples: Samples, dtype: torch.dtype) -> MatrixRows:
        rows = torch.arange(len(samples), device=samples.device)
        if samples.is_on_disk:
            samples = samples.on_host().to(samples.device)
        features = samples.alone().features
        if isinstance(features, Pieces):
            raise MemoryError(f"A precomputed kernel of {len(samples):,} rows does not fit on {samples.device}.")
        columns = torch.from_numpy(samples.row_numbers).to(rows.device)
        return MatrixRows(features.values, rows, columns, dtype)

    def tile(self, left: MatrixRows, right: MatrixRows) -> Tensor:
        return right.matrix[right.rows[:, None], left.columns].T.to(left.dtype).contiguous()

    def diagonal(self, points: MatrixRows) -> Tensor:
        return points.matrix[points.rows, points.columns].to(points.dtype)
