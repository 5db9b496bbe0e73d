"""An AnnData whose sparse X is a view of a file or of another matrix. Taking some of its rows copies no counts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from torchsvm.features.on_disk import BackedRows, DiskMatrix, rows_behind


def with_backed_rows(matrix: DiskMatrix, obs: Any, var: Any, uns: Any = None) -> Any:
    import anndata

    anndata.abc.CSRDataset.register(BackedRows)
    return anndata.AnnData(BackedRows(matrix), obs, var, uns)


def has_backed_rows(data: Any) -> bool:
    """Whether this AnnData came from `with_backed_rows`, and is no view of one that did."""
    return not (data.is_view or data.isbacked) and isinstance(data.X, BackedRows)


def loaded_matrix(data: Any) -> Any:
    """An AnnData's X, for code that takes no backed rows."""
    if has_backed_rows(data):
        return data.X.to_memory()
    return data.X


def as_view(X: Any) -> Any:
    """Sparse samples in a form whose rows can be taken without a copy. Of an AnnData, X, `obs` and `var` are kept."""
    matrix = sparse_view(X)
    if matrix is None:
        return X
    if not hasattr(X, "obs"):
        return matrix
    if has_backed_rows(X):
        return X
    return with_backed_rows(matrix, X.obs.copy(), X.var.copy())


def raw_as_anndata(raw: Any) -> Any:
    """An AnnData's `.raw`, with the samples' names and labels. It shares the matrix."""
    import anndata

    data = raw._adata
    if not data.isbacked:
        return anndata.AnnData(raw.X, data.obs.copy(), raw.var.copy())
    whole = data._adata_ref if data.is_view else data
    matrix = DiskMatrix.of(whole.raw.X)
    if data.is_view:
        matrix = matrix[data._oidx]
    if matrix.is_sparse:
        return with_backed_rows(matrix, data.obs.copy(), whole.raw.var.copy())
    return anndata.AnnData(matrix.load(), data.obs.copy(), whole.raw.var.copy())


def rows_of_anndata(data: Any, rows: slice | NDArray) -> Any:
    """A view of these rows. It also takes a backed view, which AnnData itself refuses to index."""
    if has_backed_rows(data):
        return with_backed_rows(data.X.matrix[rows], data.obs.iloc[rows].copy(), data.var, data.uns)
    if not (data.isbacked and data.is_view):
        return data[rows]
    whole = data._adata_ref
    rows_in_view = np.arange(whole.n_obs)[data._oidx]
    return whole[rows_in_view[rows], data._vidx]


def subset(data: Any, rows: NDArray) -> Any:
    """These rows, as an AnnData whose `obs` may be changed."""
    taken = rows_of_anndata(data, rows)
    if taken.is_view:
        return taken.copy()
    return taken


def view_of(X: Any) -> DiskMatrix | None:
    """A matrix that is sparse or in a file, or an AnnData's, as a view. None for anything else."""
    if hasattr(X, "isbacked"):
        return rows_behind(X)
    if isinstance(X, DiskMatrix):
        return X
    if isinstance(X, BackedRows) or (sparse.issparse(X) and X.ndim == 2):
        return DiskMatrix.of(X)
    return None


def sparse_view(X: Any) -> DiskMatrix | None:
    """The same, only if it is sparse."""
    matrix = view_of(X)
    if matrix is None or not matrix.is_sparse:
        return None
    return matrix
