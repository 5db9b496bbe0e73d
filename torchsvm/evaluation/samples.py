"""Samples' ids: joining columns to them, and finding samples that are there twice."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from torchsvm.features import is_anndata
from torchsvm.features.names import positions, sample_key
from torchsvm.kernels import Linear

_MOST_COMPARED = 5000
_ALL_BUT_EQUAL = 0.05  # Of the usual squared distance between two samples.


def in_order(values: Any, name: str, X: Any, ids: pd.Index) -> Any:
    """A column for the samples, in their order. Ids decide where both sides have them, and otherwise position does."""
    if isinstance(values, str) and is_anndata(X):
        if values not in X.obs:
            raise ValueError(f"{name}={values!r} is not among the columns of .obs: {list(X.obs)}.")
        return X.obs[values]
    if not hasattr(values, "iloc") or values.index.equals(ids):
        return values
    if any(index.equals(pd.RangeIndex(len(index))) for index in (ids, values.index)):
        return values
    rows = positions(ids, values.index, sample_key)
    if len(missing := ids[rows < 0]):
        fault = f"lacks {len(missing)} of X's ids, such as {missing[:5].astype(str).tolist()}"
    elif not values.index.is_unique:
        fault = "repeats an id"
    else:
        return values.iloc[rows]
    raise ValueError(f"{name} {fault}. To match by position, pass {name}.to_numpy().")


def sample_names(X: Any, n_samples: int) -> pd.Index:
    """X's ids or, if it has none, the numbers of its rows."""
    if is_anndata(X):
        return X.obs_names
    if hasattr(X, "iloc"):
        return X.index
    return pd.RangeIndex(n_samples)


def duplicates(values: Any) -> list[tuple[int, int]]:
    """Pairs of an earlier and a later sample that are all but equal or, among very many samples, exactly so."""
    n = values.shape[0]
    if n > _MOST_COMPARED or values.shape[1] < 100:  # In few dimensions, strangers too can be close.
        signatures = values @ np.random.default_rng(0).random(values.shape[1]).astype(values.dtype)
        _, firsts, kinds = np.unique(signatures, return_index=True, return_inverse=True)
        pairs = [(int(firsts[kind]), i) for i, kind in enumerate(kinds) if firsts[kind] != i]
        return [(i, j) for i, j in pairs if not abs(values[[i]] - values[[j]]).sum()]
    dots = Linear()(values if sparse.issparse(values) else values - values.mean(0))
    distances = np.diag(dots)[:, None] + np.diag(dots) - 2 * dots
    is_close = np.tril(distances <= _ALL_BUT_EQUAL * np.median(distances), -1)
    return [(int(is_close[i].argmax()), int(i)) for i in np.flatnonzero(is_close.any(1))]
