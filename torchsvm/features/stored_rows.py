"""A sparse matrix in an h5ad file, read by rows whether the file has it in compressed rows or columns."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from torchsvm.features.file_arrays import StoredArray, TemporaryArray, read_span
from torchsvm.runtime import spans

_ENTRIES_AT_ONCE = 1 << 23
_WORTH_A_SWEEP = 4  # Rows this close together are read with all those between them.
_MOST_ROWS_IN_A_BAND = 1 << 16  # NumPy sorts keys of 16 bits in linear time.


class StoredRows:
    """The matrix in the HDF5 group `name`. Each row is checked the first time that it is read."""

    format = "csr"

    def __init__(self, path: Path | str, name: str) -> None:
        import h5py

        self.path = Path(path).absolute()
        self.name = name
        self._group = h5py.File(self.path, "r", rdcc_nbytes=0)[name]  # With no cache, chunks are not copied twice.
        n_rows, n_columns = self._group.attrs["shape"]
        self.shape = (int(n_rows), int(n_columns))
        self.nnz = len(self._group["data"])
        self.dtype = np.result_type(self._group["data"].dtype, np.float32).newbyteorder("=")
        self._is_checked = np.zeros(self.shape[0], bool)

    @staticmethod
    def can_read(node: Any) -> bool:
        """Whether this group or dataset of an h5ad file is a sparse matrix of real numbers."""
        is_sparse = node.attrs.get("encoding-type") in ("csr_matrix", "csc_matrix")
        return is_sparse and node["data"].dtype.kind in "iuf"

    def __reduce__(self) -> tuple:
        """Another process opens the file for itself."""
        return type(self), (self.path, self.name)

    @property
    def indptr(self) -> NDArray[np.int64]:
        return self._arrays[0]

    def __getitem__(self, rows: slice | NDArray[np.int64]) -> sparse.csr_array:
        """A run of rows, or those at some ascending positions."""
        if isinstance(rows, slice):
            rows = np.arange(*rows.indices(self.shape[0]))
        matrix, places = self.around(rows)
        if matrix.shape[0] == len(rows):
            return matrix
        return matrix[places]

    def around(self, rows: NDArray[np.int64]) -> tuple[sparse.csr_array, NDArray[np.int64]]:
        """A matrix that has these rows, with those between them if that is quicker, and their positions in it."""
        read = np.unique(rows)
        is_close = len(read) > 0 and read[-1] - read[0] < _WORTH_A_SWEEP * len(read)
        if is_close and self.indptr[read[-1] + 1] - self.indptr[read[0]] <= _WORTH_A_SWEEP * _ENTRIES_AT_ONCE:
            read = np.arange(read[0], read[-1] + 1)
        return self._read(read), np.searchsorted(read, rows)

    def _read(self, rows: NDArray[np.int64]) -> sparse.csr_array:
        indptr, stored_columns, stored_values = self._arrays
        starts = np.r_[0, np.cumsum(indptr[rows + 1] - indptr[rows])]
        columns = np.empty(starts[-1], np.int32)
        values = np.empty(starts[-1], self.dtype)
        run_starts = np.flatnonzero(np.diff(rows, prepend=-2) > 1)
        for first, stop in pairwise([*run_starts, len(rows)]):
            stored_columns.read_into(columns[starts[first] : starts[stop]], int(indptr[rows[first]]))
            stored_values.read_into(values[starts[first] : starts[stop]], int(indptr[rows[first]]))
        matrix = compressed_rows(starts, columns, values, self.shape[1])
        if self._is_checked[rows].all():
            return matrix

        self._check_indices(columns, self.shape[1])
        if not matrix.has_canonical_format:
            summed = matrix.copy()
            summed.sum_duplicates()
            if summed.nnz < matrix.nnz:  # Columns out of order do no harm, but these have to be added up every time.
                return summed
        self._is_checked[rows] = True
        return matrix

    @cached_property
    def _arrays(self) -> tuple[NDArray[np.int64], Any, Any]:
        """The rows' starts, and the arrays that hold their columns and values."""
        is_by_rows = self._group.attrs["encoding-type"] == "csr_matrix"
        n_spans = self.shape[0] if is_by_rows else self.shape[1]
        indptr = self._group["indptr"]
        if indptr.shape != (n_spans + 1,) or self._group["indices"].shape != self._group["data"].shape:
            raise self._damage("its arrays' lengths do not fit its shape")
        starts = indptr[:].astype(np.int64)
        if starts[0] != 0 or starts[-1] > self.nnz or np.any(np.diff(starts) < 0):
            raise self._damage("its index pointers do not rise from 0 to the number of entries")
        indices = StoredArray(self._group["indices"], np.int32)
        values = StoredArray(self._group["data"], self.dtype)
        if is_by_rows:
            return starts, indices, values
        return self._transposed(starts, indices, values)

    def _transposed(self, starts: NDArray[np.int64], rows: Any, values: Any) -> tuple[NDArray[np.int64], Any, Any]:
        """Compressed columns, as compressed rows in temporary files.

        One pass counts the rows' entries. A second deals the entries out to bands of rows that each fit in memory,
        and a third sorts each band.
        """
        runs = list(spans(int(starts[-1]), _ENTRIES_AT_ONCE))
        new_starts = np.zeros(self.shape[0] + 1, np.int64)
        for run in runs:
            run_rows = read_span(rows, run.start, run.stop)
            self._check_indices(run_rows, self.shape[0])
            new_starts[1:] += np.bincount(run_rows, minlength=self.shape[0])
        new_starts = new_starts.cumsum()

        first_rows = np.array(list(_bands(new_starts)))
        n_bands = len(first_rows) - 1
        band_of_row = np.repeat(np.arange(n_bands, dtype=np.min_scalar_type(n_bands)), np.diff(first_rows))
        rows_in_band = TemporaryArray(np.uint16)
        new_columns = TemporaryArray(np.int32)
        new_values = TemporaryArray(self.dtype)
        ends = new_starts[first_rows[:-1]]  # Where each band's next entry goes.
        for run in runs:
            run_rows = read_span(rows, run.start, run.stop)
            run_values = read_span(values, run.start, run.stop)
            run_columns = np.arange(self.shape[1], dtype=np.int32).repeat(np.diff(starts.clip(run.start, run.stop)))
            bands = band_of_row[run_rows]
            by_band = np.split(np.argsort(bands, kind="stable"), np.bincount(bands).cumsum()[:-1])
            for band, entries in enumerate(by_band):
                rows_in_band.write(run_rows[entries] - first_rows[band], int(ends[band]))
                new_columns.write(run_columns[entries], int(ends[band]))
                new_values.write(run_values[entries], int(ends[band]))
                ends[band] += len(entries)

        for first, stop in pairwise(new_starts[first_rows].tolist()):
            order = np.argsort(read_span(rows_in_band, first, stop), kind="stable")
            for array in (new_columns, new_values):
                array.write(read_span(array, first, stop)[order], first)
        return new_starts, new_columns, new_values

    def _check_indices(self, indices: NDArray[np.int32], limit: int) -> None:
        """Compiled loops will trust them. Taken as unsigned, a negative one is too large."""
        if len(indices) and indices.view(np.uint32).max() >= limit:
            raise self._damage("an index lies outside its shape")

    def _damage(self, fault: str) -> ValueError:
        return ValueError(f"The matrix {self.name} of {self.path} is damaged: {fault}.")


def compressed_rows(starts: NDArray, columns: NDArray, values: NDArray, n_columns: int) -> sparse.csr_array:
    """A matrix on these arrays' own memory. SciPy would widen the columns if the starts were wider."""
    if starts[-1] <= np.iinfo(columns.dtype).max:
        starts = starts.astype(columns.dtype)
    return sparse.csr_array((values, columns, starts), shape=(len(starts) - 1, n_columns))


def _bands(starts: NDArray[np.int64]) -> Iterator[int]:
    """The first row of each band, and last the number of rows."""
    row = 0
    while row < len(starts) - 1:
        yield row
        fitting = int(np.searchsorted(starts, starts[row] + _ENTRIES_AT_ONCE, side="right")) - 1
        row = min(max(fitting, row + 1), row + _MOST_ROWS_IN_A_BAND)
    yield row
