"""The user's samples, in whichever container they came. A kernel reads from them what it needs."""

import sys
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import _safe_indexing, check_array
from torch import Tensor

from torchsvm.features.base import Features
from torchsvm.features.dense import DenseFeatures
from torchsvm.features.sparse import SparseFeatures
from torchsvm.features.text import Text
from torchsvm.runtime import CPU, empty, own_settings

_MOSTLY_ZEROS = 0.15  # The share of entries below which a sparse product is clearly the faster.
_LEAST_TO_COMPRESS = 64


@dataclass(frozen=True, eq=False)
class Samples:
    data: Any  # An array, a CSR matrix, a dense tensor, a data frame, or a sequence of anything.
    row_numbers: NDArray[np.int64]  # Each sample's position in what the user gave.
    column_names: Any = None  # A sequence, if the columns have names.
    device: torch.device = CPU  # Where `features` are placed.
    is_numeric: bool = False  # Whether `data` is known to be a float matrix.
    is_mostly_zeros: bool = False  # Whether dense `data` is to be multiplied as a sparse matrix.
    labels: NDArray[np.int64] | None = None  # In a classifier's fit, for a kernel that learns. `take` drops them.

    @classmethod
    def of(cls, X: Any, *, numeric: bool) -> Self:
        """Wrap `X`. With `numeric`, refuse at once anything that is not a matrix of numbers."""
        if isinstance(X, str | bytes):
            raise ValueError("X is a single string. Pass a list, with a string for each sample.")
        names = getattr(X, "columns", None)
        if is_anndata(X):
            X, names = _anndata_matrix(X), X.var_names
        if isinstance(X, Tensor) and X.layout != torch.strided:
            entries = X.detach().to_sparse_coo().coalesce()
            X = sparse.coo_array((to_numpy(entries.values()), to_numpy(entries.indices())), shape=X.shape)
        if numeric:
            X = _as_float_matrix(X)
        elif sparse.issparse(X):
            X = X.tocsr()
        elif isinstance(X, list | tuple) and (table := np.asarray(X, dtype=object)).ndim == 2:
            X = np.asarray(X) if all(isinstance(value, Real) for value in table.flat) else table
        length = X.shape[0] if hasattr(X, "shape") else len(X)
        if length == 0:
            raise ValueError("X has 0 samples, and at least one is needed.")
        return cls(X, np.arange(length), names, X.device if isinstance(X, Tensor) else CPU, numeric)

    def __len__(self) -> int:
        return len(self.row_numbers)

    @property
    def width(self) -> int:
        """The number of columns; 1 for a plain sequence."""
        shape: tuple[int, ...] = getattr(self.data, "shape", ())
        return shape[1] if len(shape) > 1 else 1

    @property
    def is_float32(self) -> bool:
        return getattr(self.data, "dtype", None) in (np.float32, torch.float32)

    @property
    def entry_cost(self) -> float:
        """About how many multiply-adds it takes to compare one sample with another."""
        return 32.0 + (self.data.nnz / max(len(self), 1) if sparse.issparse(self.data) else self.width)

    def cost_against(self, n_others: int) -> float:
        """The same for comparing every sample with `n_others`."""
        return len(self) * n_others * self.entry_cost

    def to(self, device: torch.device) -> Self:
        moved = replace(self, device=device)
        vars(moved).update({"text": self.text} if "text" in vars(self) else {})
        return moved

    def for_training(self) -> Self:
        """The same samples, to be compressed if that repays the many products of a fit on a CPU."""
        is_dense = self.is_numeric and not sparse.issparse(self.data)
        if not is_dense or self.device != CPU or min(len(self), self.width) < _LEAST_TO_COMPRESS:
            return self
        some = self.data[:: len(self) // _LEAST_TO_COMPRESS]
        is_long = len(self) >= 16 * _LEAST_TO_COMPRESS
        return replace(
            self, is_mostly_zeros=is_long and float((some != 0).sum()) < _MOSTLY_ZEROS * len(some) * self.width
        )

    def on_host(self) -> Self:
        """The same samples with no tie to a device, as a saved model needs. Objects keep their container."""
        data = self.data
        if isinstance(data, Tensor):
            data = to_numpy(data) if self.is_numeric else data.detach().cpu()
        return replace(self, data=data, device=CPU, is_mostly_zeros=False)

    def take(self, rows: slice | NDArray[np.int64]) -> Self:
        """A view for a slice, a copy for positions."""
        return replace(self, data=_take_rows(self.data, rows), row_numbers=self.row_numbers[rows], labels=None)

    def with_origin(self) -> Self:
        """Numeric samples, and after them one of zeros."""
        if isinstance(self.data, Tensor):
            data: Any = torch.cat([self.data, self.data.new_zeros(1, self.width)])
        elif sparse.issparse(self.data):
            data = sparse.vstack([self.data, sparse.csr_array((1, self.width), dtype=self.data.dtype)], format="csr")
        else:
            data = np.concatenate([self.data, np.zeros_like(self.data[:1])])
        return replace(self, data=data, row_numbers=np.r_[self.row_numbers, -1])

    def select(self, columns: int | slice | NDArray[np.int64]) -> Self:
        """The columns at these positions. One position on its own gives a plain sequence."""
        names = None if self.column_names is None else np.asarray(self.column_names, dtype=object)[columns]
        selected = getattr(self.data, "iloc", self.data)[:, columns]
        return replace(self, data=selected, column_names=None if isinstance(columns, int) else names)

    @cached_property
    def features(self) -> Features:
        """The samples as finite numbers on `device`, sharing memory with `data` where they can."""
        matrix = self.data if self.is_numeric else _as_float_matrix(self.data)
        features = _features(matrix, self.device)
        if fault := features.first_not_finite():
            row, column, value = fault
            name = "" if self.column_names is None else f" ({self.column_names[column]!r})"
            raise ValueError(
                f"Input X contains {'NaN' if np.isnan(value) else 'infinity'} at row {self.row_numbers[row]}, "
                f"column {column}{name}, counting from 0. Impute such values, or drop their rows."
            )
        return SparseFeatures.of_dense(features.values) if self.is_mostly_zeros else features

    @cached_property
    def text(self) -> Text:
        """The samples as strings."""
        return Text(self.data, self.row_numbers)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("features", "text")}


def is_anndata(X: Any) -> bool:
    return "anndata" in sys.modules and isinstance(X, sys.modules["anndata"].AnnData)


def to_numpy(values: Any) -> Any:
    """A tensor as an array; anything else as it is."""
    if not isinstance(values, Tensor):
        return values
    return (values.float() if values.dtype == torch.bfloat16 else values).detach().cpu().numpy()


def _anndata_matrix(data: Any) -> Any:
    if data.X is None:
        raise ValueError(f"This AnnData has no .X. Pass one of its layers instead: {list(data.layers)}.")
    return data.to_memory().X if data.isbacked else data.X


def _as_float_matrix(X: Any) -> Any:
    if isinstance(X, Tensor):
        if X.ndim != 2 or X.numel() == 0 or X.is_complex():
            raise ValueError(f"X must be a real matrix with at least one row and column, not {X.dtype} {[*X.shape]}.")
        return X.to(torch.promote_types(X.dtype, torch.float32) if X.is_floating_point() else torch.float64)
    X = check_array(X, accept_sparse="csr", dtype=[np.float64, np.float32], ensure_all_finite=False, input_name="X")
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _features(matrix: Any, device: torch.device) -> Features:
    if isinstance(matrix, Tensor):
        return DenseFeatures(matrix.to(device))
    if sparse.issparse(matrix):
        starts, columns = _shared(matrix.indptr).to(device, torch.int64), _shared(matrix.indices).to(device)
        return SparseFeatures(starts, columns, _shared(matrix.data).to(device), matrix.shape[1])
    return DenseFeatures(_shared(matrix).to(device))


def _shared(array: NDArray) -> Tensor:
    """A tensor on the array's own memory, where torch can address it. It is only ever read."""
    if any(stride < 0 or stride % array.itemsize for stride in array.strides):
        array = array.copy()
    if array.flags.writeable:
        return torch.from_numpy(array)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return torch.from_numpy(array)


def _take_rows(data: Any, rows: slice | NDArray[np.int64]) -> Any:
    if isinstance(data, np.ndarray) and data.dtype in (np.float32, np.float64) and not isinstance(rows, slice):
        with own_settings(CPU):
            source = _shared(data)  # torch copies on every core.
            taken = empty(len(rows), *data.shape[1:], dtype=source.dtype, device=CPU)
            return torch.index_select(source, 0, torch.from_numpy(rows), out=taken).numpy()
    if isinstance(data, np.ndarray | Tensor) or sparse.issparse(data):
        return data[rows]
    return _safe_indexing(data, rows)
