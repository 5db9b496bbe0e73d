"""What every data matrix can do."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

Rows = slice | Tensor


def take_spans(starts: Tensor, rows: Rows, *arrays: Tensor) -> tuple[Tensor, list[Tensor]]:
    """Take rows of ragged arrays, in which row i is `array[starts[i]:starts[i + 1]]`.

    Returns the new starts and the new arrays, which are views if `rows` is a slice.
    """
    if isinstance(rows, slice):
        first, last, _ = rows.indices(len(starts) - 1)
        entries = slice(int(starts[first]), int(starts[last]))
        return starts[first : last + 1] - entries.start, [array[entries] for array in arrays]
    lengths = starts[rows + 1] - starts[rows]
    new_starts = torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])
    shifts = (starts[rows] - new_starts[:-1]).repeat_interleave(lengths)
    places = shifts + torch.arange(len(shifts), device=shifts.device)
    return new_starts, [array.index_select(0, places) for array in arrays]


class Features(ABC):
    """A (samples, columns) matrix of floats on a device. Nothing outside this package asks whether it is sparse."""

    values: Tensor  # Only where it is in one piece.
    shape: tuple[int, int]

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def dtype(self) -> torch.dtype:
        return self.values.dtype

    @property
    def device(self) -> torch.device:
        return self.values.device

    @property
    def n_entries(self) -> int:
        """How many it stores."""
        return self.values.numel()

    @property
    def can_skip_rows(self) -> bool:
        """Whether `times_where` and `transposed_times` take time only for the rows that count."""
        return False

    def in_one_piece(self) -> "Features":
        """The same matrix, all of it on the device."""
        return self

    @abstractmethod
    def take(self, rows: Rows) -> "Features":
        """Those rows, as features of their own."""

    @abstractmethod
    def prepared(self, dtype: torch.dtype, centre: Tensor | None) -> "Features":
        """The matrix in `dtype`, less `centre` if one is given, in the form that multiplies fastest."""

    @property
    @abstractmethod
    def centre(self) -> Tensor | None:
        """The column means, or None if subtracting them would cost the matrix its sparsity."""

    @property
    @abstractmethod
    def variance(self) -> float:
        """The variance of all entries taken together."""

    @property
    @abstractmethod
    def squared_norms(self) -> Tensor:
        """(samples,): each row's sum of squares."""

    @property
    def product_sizes(self) -> Tensor:
        """(samples,): the size that the rounding of a sample's dot products is relative to."""
        return self.squared_norms

    @abstractmethod
    def dots(self, other: "Features") -> Tensor:
        """`self @ other.T`, as a new tensor. Fastest when `other` is the shorter, and is used again."""

    def squared_distances(self, other: "Features") -> Tensor:
        """(self, other): the squared Euclidean distance of each pair of rows, as a new tensor."""
        return self.less_twice_dots(other, self.squared_norms, other.squared_norms).clamp_min_(0)

    def less_twice_dots(self, other: "Features", by_row: Tensor, by_column: Tensor) -> Tensor:
        """by_row[i] + by_column[j] - 2 dots[i, j]."""
        return (by_row[:, None] + by_column).sub_(self.dots(other), alpha=2)

    @abstractmethod
    def sparse_dots(self, starts: Tensor, columns: Tensor, values: Tensor) -> Tensor:
        """`S @ self.T`, for the matrix S that these three arrays hold in compressed rows."""

    @abstractmethod
    def times(self, matrix: Tensor) -> Tensor:
        """`self @ matrix`, in the precision of `matrix`, which is at least that of the data."""

    def times_where(self, matrix: Tensor, is_wanted: Tensor | None) -> Tensor:
        """As `times`, but an entry may be 0 where `is_wanted` (samples, outputs) is false."""
        return self.times(matrix)

    @abstractmethod
    def transposed_times(self, matrix: Tensor) -> Tensor:
        """`self.T @ matrix`, in the precision of `matrix`, which is at least that of the data."""

    @abstractmethod
    def squared(self) -> "Features":
        """Each entry's square."""

    @abstractmethod
    def column_moments(self) -> tuple[Tensor, Tensor]:
        """Each column's mean and variance, in float64."""

    @abstractmethod
    def dense_columns(self, columns: Tensor) -> Tensor:
        """`self[:, columns].T`, as a new float64 tensor."""

    @abstractmethod
    def dense_rows(self, rows: Tensor) -> Tensor:
        """`self[rows]`, as a new float64 tensor."""

    @abstractmethod
    def first_not_finite(self) -> tuple[int, int, float] | None:
        """The row, column and value of the first NaN or infinity."""
