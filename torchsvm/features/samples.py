"""The user's samples, in whichever container they came. A kernel reads from them what it needs."""

import sys
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from pandas.api.extensions import ExtensionArray
from scipy import sparse
from sklearn.utils import _safe_indexing, check_array
from torch import Tensor

from torchsvm.features.backed import rows_of_anndata
from torchsvm.features.base import Features
from torchsvm.features.dense import DenseFeatures
from torchsvm.features.on_disk import DiskMatrix, is_backed, left_on_disk
from torchsvm.features.placing import place, shared
from torchsvm.features.sharded import ShardedFeatures
from torchsvm.features.sparse import SparseFeatures
from torchsvm.features.streamed import StreamedFeatures
from torchsvm.features.text import Text
from torchsvm.runtime import CPU, empty, free_bytes, own_settings, saved_as, thresholds
from torchsvm.runtime.team import Team

_LEAST_TO_COMPRESS = 64  # Columns, and also the number of rows that are probed for zeros.
_LEAST_FOR_THREADS = 1 << 18  # Entries.


@saved_as("Samples")
@dataclass(frozen=True, eq=False)
class Samples:
    """The data of one fit or prediction. Kernels read it as `features`, as `text`, or as the raw `data`."""

    _not_saved = ("device", "is_mostly_zeros", "labels", "team")

    data: Any  # An array, a CSR matrix, a dense tensor, a data frame, a `DiskMatrix`, or a sequence of anything.
    row_numbers: NDArray[np.int64]  # Each sample's position in what the user gave.
    column_names: Any = None  # A sequence, if the columns have names.
    device: torch.device = CPU  # Where `features` are placed.
    is_numeric: bool = False  # Whether `data` is known to be a float matrix.
    is_mostly_zeros: bool = False  # Whether dense `data` is to be multiplied as a sparse matrix.
    labels: NDArray[np.int64] | None = None  # In a classifier's fit, for a kernel that learns. `take` drops them.
    team: Team | None = None  # The processes that share the work on these samples.

    @classmethod
    def of(cls, X: Any, *, numeric: bool) -> Self:
        """Wrap `X`. With `numeric`, refuse at once anything that is not a matrix of numbers."""
        if isinstance(X, str | bytes):
            raise ValueError("X is a single string. Pass a list, with a string for each sample.")
        names = getattr(X, "columns", None)
        if is_anndata(X):
            names = X.var_names
            X = _anndata_matrix(X)
        X = left_on_disk(unmasked(X))
        if isinstance(X, DiskMatrix):
            return cls(X, np.arange(len(X)), names, is_numeric=True)
        if isinstance(X, Tensor) and X.layout != torch.strided:
            entries = X.detach().to_sparse_coo().coalesce()
            X = sparse.coo_array((to_numpy(entries.values()), to_numpy(entries.indices())), shape=X.shape)
        if numeric:
            X = _as_float_matrix(X)
        elif sparse.issparse(X):
            X = X.tocsr()
        elif isinstance(X, list | tuple):
            X = _table_if_nested(X)
        length = X.shape[0] if hasattr(X, "shape") else len(X)
        if length == 0:
            raise ValueError("X has 0 samples, and at least one is needed.")
        device = X.device if isinstance(X, Tensor) else CPU
        return cls(X, np.arange(length), names, device, is_numeric=numeric)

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
        return 32.0 + self.row_entries

    @property
    def is_on_disk(self) -> bool:
        return isinstance(self.data, DiskMatrix)

    @property
    def is_sparse(self) -> bool:
        if self.is_on_disk:
            return self.data.is_sparse
        return sparse.issparse(self.data)

    @property
    def row_entries(self) -> int:
        """How many entries a sample stores, on average."""
        if self.is_on_disk:
            return self.data.row_entries
        if self.is_sparse:
            return -(-self.data.nnz // max(len(self), 1))
        return self.width

    def cost_against(self, n_others: int) -> float:
        """About how many multiply-adds it takes to compare every sample with `n_others`."""
        return len(self) * n_others * self.entry_cost

    def to(self, device: torch.device) -> Self:
        """The same samples, whose `features` will be placed on this device."""
        moved = replace(self, device=device)
        if "text" in vars(self):  # It has been parsed already, and does not depend on the device.
            vars(moved)["text"] = self.text
        return moved

    def for_training(self) -> Self:
        """The same samples, to be compressed if that repays the many products of a fit on a CPU."""
        is_dense = self.is_numeric and not (self.is_sparse or self.is_on_disk or self.team)
        if not is_dense or self.device != CPU or min(len(self), self.width) < _LEAST_TO_COMPRESS:
            return self
        if len(self) < 16 * _LEAST_TO_COMPRESS:
            return replace(self, is_mostly_zeros=False)
        probed = self.data[:: len(self) // _LEAST_TO_COMPRESS]
        n_nonzero = float((probed != 0).sum())
        return replace(self, is_mostly_zeros=n_nonzero < thresholds.MOSTLY_ZEROS * len(probed) * self.width)

    def on_host(self) -> Self:
        """The same samples with no tie to a device or a file, as a saved model needs. Objects keep their container."""
        data = self.data.load() if self.is_on_disk else self.data
        if isinstance(data, Tensor):
            if self.is_numeric:
                data = to_numpy(data)
            else:
                data = data.detach().cpu()
        return replace(self, data=data, device=CPU, is_mostly_zeros=False, team=None)

    def alone(self) -> Self:
        """The same samples, for this process to work on by itself."""
        return replace(self, team=None) if self.team else self

    def take(self, rows: slice | NDArray[np.int64]) -> Self:
        """Those samples: a view for a slice, a copy for positions. A slice of data on a GPU is not uploaded again."""
        taken = replace(self, data=take_rows(self.data, rows), row_numbers=self.row_numbers[rows], labels=None)
        placed = vars(self).get("features")
        if self.device != CPU and isinstance(rows, slice) and isinstance(placed, DenseFeatures) and not rows.step:
            vars(taken)["features"] = placed.take(rows)
        return taken

    def with_origin(self) -> Self:
        """Numeric samples, and after them one of zeros."""
        if self.is_on_disk:
            data = self.data.with_zeros()
        elif isinstance(self.data, Tensor):
            data = torch.cat([self.data, self.data.new_zeros(1, self.width)])
        elif sparse.issparse(self.data):
            data = sparse.vstack([self.data, sparse.csr_array((1, self.width), dtype=self.data.dtype)], format="csr")
        else:
            data = np.concatenate([self.data, np.zeros_like(self.data[:1])])
        return replace(self, data=data, row_numbers=np.r_[self.row_numbers, -1])

    def select(self, columns: int | slice | NDArray[np.int64]) -> Self:
        """The columns at these positions. One position on its own gives a plain sequence."""
        names = None
        if self.column_names is not None and not isinstance(columns, int):
            names = np.asarray(self.column_names, dtype=object)[columns]
        if not self.is_on_disk:
            selected = getattr(self.data, "iloc", self.data)[:, columns]
        elif isinstance(columns, int):
            selected = self.data.select(np.r_[columns]).load()
        else:
            selected = self.data.select(columns)
        return replace(self, data=selected, column_names=names, team=None)

    @cached_property
    def features(self) -> Features:
        """The samples as finite numbers on `device`, sharing memory with `data` where they can."""
        features = ShardedFeatures(self) if self.team else self.placed()
        if self.is_on_disk and self.data.is_finite:
            return features
        fault = features.first_not_finite()
        if fault:
            row, column, value = fault
            kind = "NaN" if np.isnan(value) else "infinity"
            name = ""
            if self.column_names is not None:
                name = f" ({self.column_names[column]!r})"
            raise ValueError(
                f"Input X contains {kind} at row {self.row_numbers[row]}, "
                f"column {column}{name}, counting from 0. Impute such values, or drop their rows."
            )
        if self.is_mostly_zeros and isinstance(features, DenseFeatures):
            return SparseFeatures.of_dense(features.values)
        return features

    def placed(self) -> Features:
        """The features, not checked for NaN. What is on disk, or too large for the device, is streamed."""
        if self.is_numeric:
            matrix = self.data
        else:
            matrix = _as_float_matrix(self.data)
        if self.is_on_disk and matrix.fits_on(self.device):
            return matrix.placed(self.device)
        if self.is_on_disk:
            return StreamedFeatures(matrix, self.device).take(slice(None))
        if self.device != CPU and (not isinstance(matrix, Tensor) or matrix.is_cpu):
            index_bytes = 4 if self.is_sparse else 0
            n_bytes = len(self) * self.row_entries * (matrix.dtype.itemsize + index_bytes)
            if n_bytes > thresholds.SHARE_OF_A_DEVICE * free_bytes(self.device):
                return StreamedFeatures(DiskMatrix.of(to_numpy(matrix)), self.device)
        return place(matrix, self.device)

    @cached_property
    def text(self) -> Text:
        """The samples as strings."""
        return Text(self.data, self.row_numbers)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("features", "text")}


def is_anndata(X: Any) -> bool:
    """It imports nothing: an AnnData can only exist once its package has been imported."""
    return "anndata" in sys.modules and isinstance(X, sys.modules["anndata"].AnnData)


def to_numpy(values: Any) -> Any:
    """A tensor or a masked array as a plain array; anything else as it is."""
    if not isinstance(values, Tensor):
        return unmasked(values)
    if values.dtype == torch.bfloat16:  # NumPy has no such type.
        values = values.float()
    return values.detach().cpu().numpy()


def unmasked(values: Any) -> Any:
    """A masked array with NaN for what is masked, which is how a value is missing here. Anything else as it is."""
    if not isinstance(values, np.ma.MaskedArray):
        return values
    if not np.ma.is_masked(values):
        return values.data
    if values.dtype.kind in "biuf":
        return np.where(values.mask, np.nan, values.data)
    return np.where(values.mask, np.nan, values.data.astype(object))


def _anndata_matrix(data: Any) -> Any:
    if is_backed(data):
        return left_on_disk(data)
    if data.X is None:
        raise ValueError(f"This AnnData has no .X. Pass one of its layers instead: {list(data.layers)}.")
    return data.X


def _table_if_nested(X: list | tuple) -> Any:
    """Rows of equal length as an array, which holds objects unless all are numbers. Anything else stays as it is."""
    table = np.asarray(X, dtype=object)
    if table.ndim != 2:
        return X
    if all(isinstance(value, Real) for value in table.flat):
        return np.asarray(X)
    return table


def _as_float_matrix(X: Any) -> Any:
    """A tensor, an array or a canonical CSR matrix, of float32 or float64. It may hold NaN or infinity."""
    if isinstance(X, Tensor):
        if X.ndim != 2 or X.numel() == 0 or X.is_complex():
            raise ValueError(f"X must be a real matrix with at least one row and column, not {X.dtype} {[*X.shape]}.")
        if X.is_floating_point():
            return X.to(torch.promote_types(X.dtype, torch.float32))
        return X.to(torch.float64)
    X = _values_of(X)
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in (np.float32, np.float64):
        return X
    X = check_array(X, accept_sparse="csr", dtype=[np.float64, np.float32], ensure_all_finite=False, input_name="X")
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _values_of(X: Any) -> Any:
    """A data frame of plain numbers as an array, since scikit-learn would look at each column's type three times.

    So is a sparse one whose unstored value is not 0, which is what arithmetic on a sparse data frame can leave.
    """
    is_sparse_frame = hasattr(X, "iloc") and X.ndim == 2 and X.size and hasattr(X, "sparse")
    if is_sparse_frame and any(dtype.fill_value != 0 for dtype in X.dtypes):
        return X.to_numpy()
    is_plain = hasattr(X, "iloc") and X.ndim == 2 and X.size and isinstance(X.dtypes.iloc[0], np.dtype)
    if is_plain:
        values = X.to_numpy()
        if values.dtype.kind in "biuf":
            return values
    return X


def take_rows(data: Any, rows: Any) -> Any:
    """The rows of any container, by a slice or by positions."""
    if isinstance(data, np.ma.MaskedArray):
        return unmasked(data[rows])
    is_floats = isinstance(data, np.ndarray) and data.dtype in (np.float32, np.float64)
    if is_floats and not isinstance(rows, slice) and data.size > _LEAST_FOR_THREADS and rows.dtype == np.int64:
        with own_settings(CPU):
            source = shared(data)  # torch copies on every core.
            taken = empty(len(rows), *data.shape[1:], dtype=source.dtype, device=CPU)
            return torch.index_select(source, 0, torch.from_numpy(rows), out=taken).numpy()
    if isinstance(data, np.ndarray | Tensor | DiskMatrix) or sparse.issparse(data):
        return data[rows]
    if isinstance(data, ExtensionArray):  # A categorical, or text in pandas 3.
        return data[rows]
    if is_anndata(data):
        return rows_of_anndata(data, rows)
    return _safe_indexing(data, rows)
