"""Samples' ids, and joining columns to them."""

from typing import Any

import pandas as pd

from torchsvm.features import is_anndata
from torchsvm.features.names import positions, sample_key


def in_order(values: Any, name: str, X: Any, ids: pd.Index) -> Any:
    """A column or a table for the samples, in their order.

    Ids decide where both sides have them, and otherwise position does. pandas' default index counts as ids if the other
    side has the same ones.
    """
    if isinstance(values, str) and is_anndata(X):
        if values not in X.obs:
            raise ValueError(f"{name}={values!r} is not among the columns of .obs: {list(X.obs)}.")
        return X.obs[values]
    has_ids = is_anndata(X) or hasattr(X, "iloc")
    if not (has_ids and hasattr(values, "iloc")) or values.index.equals(ids):
        return values
    rows = positions(ids, values.index, sample_key)
    missing = ids[rows < 0]
    has_default_index = any(index.equals(pd.RangeIndex(len(index))) for index in (ids, values.index))
    if has_default_index and (len(missing) or not ids.is_unique):
        return values
    if len(missing):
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
