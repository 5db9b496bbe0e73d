"""Sums and counts that work alike on a dense matrix and on a sparse one, which stays sparse."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from torchsvm.features.on_disk import DiskMatrix


def entries(X: Any) -> NDArray:
    """A dense matrix itself, or what a sparse one stores."""
    return X.data if sparse.issparse(X) else X


def with_entries(X: Any, values: NDArray) -> Any:
    """A matrix like X, whose `entries` are these."""
    if sparse.issparse(X):
        return sparse.csr_array((values, X.indices, X.indptr), shape=X.shape)
    return values


def loaded(X: Any) -> Any:
    """A view's values, and any other matrix as it is."""
    return X.load() if isinstance(X, DiskMatrix) else X


def checked(X: Any, first_row: int = 0) -> Any:
    """A matrix with no infinity, and dense if it has NaN. A message counts its rows from `first_row`."""
    if np.isfinite(entries(X)).all():
        return X
    if np.isinf(entries(X)).any():
        row, column = (int(places[0]) for places in (abs(X) == np.inf).nonzero())
        place = f"row {first_row + row}, column {column}"
        raise ValueError(f"Input X contains infinity at {place}, counting from 0. Was 0 logged?")
    return as_dense(X)


def as_dense(X: Any) -> NDArray:
    X = loaded(X)
    return X.toarray() if sparse.issparse(X) else X


def some_rows(X: Any, n_entries: int) -> Any:
    """Evenly spaced rows with about so many entries. Rows are whole, so the order of the genes does not matter."""
    if isinstance(X, DiskMatrix):
        return X[:: max(X.n_entries // n_entries, 1)].load()
    step = entries(X).size // n_entries
    if step <= 1:
        return X
    return X[::step]


def known_entries(X: Any) -> NDArray:
    """X's `entries` in one row, without NaN."""
    values = entries(X).ravel()
    return values[~np.isnan(values)]


def row_sums(X: Any) -> NDArray[np.float64]:
    """NaN counts as 0."""
    if sparse.issparse(X):
        return (X @ np.ones(X.shape[1], X.dtype)).astype(float)
    sums = X.sum(1, float)
    if np.isnan(sums).any():
        return np.nansum(X, 1, float)
    return sums


def row_counts(X: Any, is_counted: NDArray[np.bool_]) -> NDArray:
    """How many of its `entries` each row has marked."""
    if not is_counted.any():
        return np.zeros(X.shape[0])
    if sparse.issparse(X):
        return row_sums(with_entries(X, is_counted.astype(np.float32)))
    return is_counted.sum(1, np.int32)


def squared(X: Any) -> Any:
    return with_entries(X, np.square(entries(X)))
