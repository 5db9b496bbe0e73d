"""A matrix that is read only as its rows are wanted: a `numpy.memmap`, or the X of a backed AnnData."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from torchsvm.runtime import CPU, require_memory, spans

_ALWAYS_LOADED = 1 << 22  # Entries.
_ENTRIES_AT_ONCE = 1 << 22
_WORTH_A_SWEEP = 8  # Rows this close together are read with all those between them.


@dataclass(frozen=True, eq=False)
class DiskMatrix:
    """Some rows and columns of `source`, which is also any array or CSR matrix. Row -1 is one of zeros."""

    source: Any
    rows: NDArray[np.int64]
    columns: Any = field(default_factory=lambda: slice(None))

    @classmethod
    def of(cls, source: Any) -> Self:
        return cls(source, np.arange(source.shape[0]))

    @cached_property
    def shape(self) -> tuple[int, int]:
        if isinstance(self.columns, slice):
            n_columns = len(range(self.source.shape[1])[self.columns])
        else:
            n_columns = len(self.columns)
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
        if sparse.issparse(self.source):
            stored = self.source.nnz
        else:
            stored = len(self.source.group["data"])
        return stored // self.source.shape[0] + 1

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice | NDArray) -> Self:
        return replace(self, rows=self.rows[rows])

    def select(self, columns: slice | NDArray) -> Self:
        return replace(self, columns=np.arange(self.source.shape[1])[self.columns][columns])

    def with_zeros(self) -> Self:
        """The same rows, and after them one of zeros."""
        return replace(self, rows=np.r_[self.rows, -1])

    def load(self) -> Any:
        """An array or a CSR matrix. A run of rows that need no conversion is not even copied."""
        index_bytes = 4 if self.is_sparse else 0
        n_bytes = len(self) * self.row_entries * (self.dtype.itemsize + index_bytes)
        require_memory(n_bytes, CPU, f"Loading {len(self):,} rows from disk", "This job cannot stream them.")
        is_one_run = len(self) > 0 and self.rows[0] >= 0 and np.all(np.diff(self.rows) == 1)
        if is_one_run and isinstance(self.columns, slice):
            return self._converted(self.source[int(self.rows[0]) : int(self.rows[-1]) + 1])

        # Each row is read once, in the file's order. Row -1, if it is wanted, sorts first.
        wanted, places = np.unique(self.rows, return_inverse=True)
        n_zero_rows = int(len(wanted) > 0 and wanted[0] < 0)
        if self.is_sparse:
            parts = [sparse.csr_array((n_zero_rows, self.shape[1]), dtype=self.dtype)]
        else:
            parts = [np.zeros((n_zero_rows, self.shape[1]), dtype=self.dtype)]
        wanted = wanted[n_zero_rows:]
        whole_row_entries = replace(self, columns=slice(None)).row_entries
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
        if span <= _WORTH_A_SWEEP * len(rows) and not sparse.issparse(self.source):
            return self._converted(self.source[first : first + span][rows - first])
        return self._converted(self.source[rows])

    def _converted(self, part: Any) -> Any:
        """Rows of the source, cut down to the chosen columns and in `dtype`."""
        wants_all_columns = isinstance(self.columns, slice) and self.shape[1] == part.shape[1]
        if not wants_all_columns:
            part = part[:, self.columns]
        if not self.is_sparse:
            return np.asarray(part, self.dtype)
        part = sparse.csr_array(part, dtype=self.dtype)
        part.sum_duplicates()
        return part


def left_on_disk(X: Any) -> Any:
    """A large memmap or backed AnnData as a `DiskMatrix`, a small one as its values, and anything else as it is."""
    if getattr(X, "isbacked", False):
        whole = X._adata_ref if X.is_view else X
        if getattr(whole.X, "format", "csr") != "csr":  # Compressed columns have no rows to read.
            return X.to_memory().X
        matrix = DiskMatrix.of(whole.X)
        if X.is_view:
            matrix = matrix[X._oidx].select(X._vidx)
        if len(matrix) * matrix.row_entries > _ALWAYS_LOADED:
            return matrix
        return matrix.load()
    # joblib maps what it sends to its workers. That was in memory, and must give the same results there.
    is_mapped = isinstance(X, np.memmap) and X.filename is not None and "joblib_memmapping" not in str(X.filename)
    is_large_matrix = is_mapped and X.ndim == 2 and X.dtype.kind in "biuf" and X.size > _ALWAYS_LOADED
    if is_large_matrix:
        return DiskMatrix.of(X)
    return X


def rows_of_anndata(data: Any, rows: slice | NDArray[np.int64]) -> Any:
    """A view of these rows. It also takes a backed view, which AnnData itself refuses to index."""
    if not (data.isbacked and data.is_view):
        return data[rows]
    whole = data._adata_ref
    rows_in_view = np.arange(whole.n_obs)[data._oidx]
    return whole[rows_in_view[rows], data._vidx]
