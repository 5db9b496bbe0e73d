"""A matrix that is read only as its rows are wanted: a `numpy.memmap`, an h5ad file's, or a view of one in memory."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

from torchsvm.features.base import Features
from torchsvm.features.placing import place
from torchsvm.features.stored_rows import StoredRows
from torchsvm.runtime import CPU, require_memory, spans

_ALWAYS_LOADED = 1 << 22  # Entries.
_ENTRIES_AT_ONCE = 1 << 22
_WORTH_A_SWEEP = 8  # Rows this close together are read with all those between them.


@dataclass(frozen=True, eq=False)
class DiskMatrix:
    """Some rows and columns of `source`, which is also any array or CSR matrix. Row -1 is one of zeros."""

    source: Any
    rows: NDArray[np.int64]
    kept_columns: Any = field(default_factory=lambda: slice(None))
    is_finite: bool = False  # Whether that is known already, so that no pass has to check it.

    @classmethod
    def of(cls, source: Any) -> Self:
        """All of it. Of anndata's sparse datasets, those in an h5ad file are read directly."""
        if isinstance(source, BackedRows):
            return cls(source.matrix.source, source.matrix.rows, source.matrix.kept_columns)
        if sparse.issparse(source):
            source = _canonical(source)
        elif hasattr(source, "group") and source.backend == "hdf5" and StoredRows.can_read(source.group):
            source = StoredRows(source.group.file.filename, source.group.name)
        elif hasattr(source, "group"):
            source = _canonical(source.to_memory())
        return cls(source, np.arange(source.shape[0]))

    @cached_property
    def shape(self) -> tuple[int, int]:
        if isinstance(self.kept_columns, slice):
            n_columns = len(range(self.source.shape[1])[self.kept_columns])
        else:
            n_columns = len(self.kept_columns)
        return len(self.rows), n_columns

    @property
    def dtype(self) -> np.dtype:
        """The dtype that `load` gives. Float32 holds the narrower types exactly."""
        if np.can_cast(self.source.dtype, np.float32):
            return np.dtype(np.float32)
        return np.dtype(np.float64)

    @property
    def is_sparse(self) -> bool:
        return hasattr(self.source, "format")

    @property
    def row_entries(self) -> int:
        """How many a row stores, on average."""
        if not self.is_sparse:
            return self.shape[1]
        return self.source.nnz // self.source.shape[0] + 1

    @property
    def n_entries(self) -> int:
        """How many its rows store, in all of the source's columns if it is sparse."""
        if not self.is_sparse:
            return len(self) * self.shape[1]
        firsts, stops = self.entry_spans()
        return int(np.sum(stops - firsts))

    @property
    def n_bytes(self) -> int:
        """What `load` gives, at most."""
        index_bytes = 4 if self.is_sparse else 0
        return self.n_entries * (self.dtype.itemsize + index_bytes)

    def entry_spans(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Where each row's entries begin and end in a sparse source."""
        stops = self.source.indptr[self.rows + 1].astype(np.int64)
        return np.where(self.rows >= 0, self.source.indptr[self.rows], stops), stops

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice | NDArray) -> Self:
        return replace(self, rows=self.rows[rows])

    def select(self, columns: slice | NDArray) -> Self:
        return replace(self, kept_columns=np.arange(self.source.shape[1])[self.kept_columns][columns])

    def with_zeros(self) -> Self:
        """The same rows, and after them one of zeros."""
        return replace(self, rows=np.r_[self.rows, -1])

    def fits_on(self, device: torch.device) -> bool:
        """Whether a fit should have all of it on the device at once. Otherwise it passes through in pieces."""
        return False

    def placed(self, device: torch.device) -> Features:
        return place(self.load(), device)

    def load(self) -> Any:
        """An array or a CSR matrix. A run of an array's rows that need no conversion is not even copied."""
        require_memory(self.n_bytes, CPU, f"Loading {len(self):,} rows from disk", "This job cannot stream them.")
        is_one_run = len(self) > 0 and self.rows[0] >= 0 and np.all(np.diff(self.rows) == 1)
        if is_one_run and isinstance(self.kept_columns, slice):
            return self._converted(self.source[int(self.rows[0]) : int(self.rows[-1]) + 1])

        # Each row is read once, in the file's order. Row -1, if it is wanted, sorts first.
        wanted, places = np.unique(self.rows, return_inverse=True)
        n_zero_rows = int(len(wanted) > 0 and wanted[0] < 0)
        if self.is_sparse:
            parts = [sparse.csr_array((n_zero_rows, self.shape[1]), dtype=self.dtype)]
        else:
            parts = [np.zeros((n_zero_rows, self.shape[1]), dtype=self.dtype)]
        wanted = wanted[n_zero_rows:]
        whole_row_entries = replace(self, kept_columns=slice(None)).row_entries
        for batch in spans(len(wanted), _ENTRIES_AT_ONCE // whole_row_entries):
            parts.append(self._read(wanted[batch]))
        if self.is_sparse:
            whole = sparse.vstack(parts, format="csr")
        else:
            whole = np.concatenate(parts)
        if np.array_equal(places, np.arange(len(self))):
            return whole
        return whole[places]

    def _read(self, rows: NDArray[np.int64]) -> Any:
        """These rows of the source, which are ascending. Close ones are read as one run, which is quicker."""
        first = int(rows[0])
        span = int(rows[-1] - rows[0]) + 1
        if span <= _WORTH_A_SWEEP * len(rows) and not self.is_sparse:
            return self._converted(self.source[first : first + span][rows - first])
        return self._converted(self.source[rows])

    def _converted(self, part: Any) -> Any:
        """Rows of the source, cut down to the chosen columns and in `dtype`."""
        wants_all_columns = isinstance(self.kept_columns, slice) and self.shape[1] == part.shape[1]
        if not wants_all_columns:
            part = part[:, self.kept_columns]
        if not self.is_sparse:
            return np.asarray(part, self.dtype)
        return sparse.csr_array(part, dtype=self.dtype)


class BackedRows:
    """A sparse `DiskMatrix` as an AnnData's X. Like anndata's own `CSRDataset`, it loads what it is indexed by."""

    format = "csr"
    backend = "hdf5"

    def __init__(self, matrix: DiskMatrix) -> None:
        self.matrix = matrix
        self.shape = matrix.shape
        self.dtype = matrix.dtype

    def __getitem__(self, index: Any) -> Any:
        rows, columns = index if isinstance(index, tuple) else (index, slice(None))
        if not isinstance(rows, slice):
            rows = np.ravel(rows)
        if not isinstance(columns, slice):
            columns = np.ravel(columns)
        return sparse.csr_matrix(self.matrix[rows].load())[:, columns]

    def to_memory(self) -> Any:
        return sparse.csr_matrix(self.matrix.load())

    copy = to_memory


def rows_behind(data: Any) -> DiskMatrix | None:
    """An AnnData's X as a view, if that is sparse or in a file. It reads nothing, even of a view."""
    whole = data._adata_ref if data.is_view else data
    source = whole.X
    if not (data.isbacked or hasattr(source, "format")):
        return None
    matrix = DiskMatrix.of(source)
    if data.is_view:
        matrix = matrix[data._oidx]
        if not (isinstance(data._vidx, slice) and data._vidx == slice(None)):
            matrix = matrix.select(data._vidx)
    return matrix


def is_backed(data: Any) -> bool:
    """Whether it is an AnnData whose X is not a matrix in memory."""
    if not hasattr(data, "isbacked"):
        return False
    whole = data._adata_ref if data.is_view else data
    return data.isbacked or isinstance(whole.X, BackedRows)


def is_worth_streaming(n_entries: int) -> bool:
    return n_entries > _ALWAYS_LOADED


def left_on_disk(X: Any) -> Any:
    """A large memmap or backed AnnData as a `DiskMatrix`, a small one as its values, and anything else as it is."""
    if is_backed(X) or isinstance(X, BackedRows):
        matrix = X.matrix if isinstance(X, BackedRows) else rows_behind(X)
        assert matrix is not None
        if is_worth_streaming(len(matrix) * matrix.row_entries):
            return matrix
        return matrix.load()
    # joblib maps what it sends to its workers. That was in memory, and must give the same results there.
    is_mapped = isinstance(X, np.memmap) and X.filename is not None and "joblib_memmapping" not in str(X.filename)
    is_large_matrix = is_mapped and X.ndim == 2 and X.dtype.kind in "biuf" and X.size > _ALWAYS_LOADED
    if is_large_matrix:
        return DiskMatrix.of(X)
    return X


def _canonical(matrix: Any) -> Any:
    """Compressed rows with no entry twice, on the matrix's own arrays if it is that already."""
    matrix = matrix.tocsr()
    if matrix.dtype.kind not in "iuf":
        matrix = check_array(matrix, accept_sparse="csr", dtype=np.float64, ensure_all_finite=False, input_name="X")
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix
