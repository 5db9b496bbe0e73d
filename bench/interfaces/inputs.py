"""The sizes, and the containers that users pass."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from torchsvm.datasets import TrainTest, make_expression, make_sequences

SIZES = ("tiny", "wide", "tall")
_SHAPES = {"tiny": (90, 25, 10), "wide": (240, 12_000, 120), "tall": (7000, 180, 3500)}  # With the test samples.
_SEQUENCES = {"tiny": (60, 45, 10), "tall": (1800, 130, 1800)}
_SHARE_STORED = 0.06


@cache
def numbers(size: str) -> TrainTest:
    n, width, n_test = _SHAPES[size]
    X, y, X_test, y_test = make_expression(n, width, 3, n_test=n_test, seed=9)
    return TrainTest((X - X.mean(0)) / X.std(0), y, (X_test - X.mean(0)) / X.std(0), y_test)


@cache
def sequences(size: str) -> TrainTest:
    n, length, n_test = _SEQUENCES[size]
    X, y, X_test, y_test = make_sequences(n, length, n_test=n_test, seed=9)
    return TrainTest(X, 2 * y - 1, X_test, 2 * y_test - 1)


@cache
def nodes(size: str) -> TrainTest:
    """X is a network's adjacency matrix, and y half of its nodes."""
    n, random = {"tiny": 70, "tall": 2200}[size], np.random.default_rng(9)
    edges = sparse.triu(sparse.random_array((n, n), density=12 / n, random_state=random), 1)
    return TrainTest(sparse.csr_array(edges + edges.T), np.arange(0, n, 2), None, np.zeros(0))


def _anndata(X: Any) -> Any:
    import anndata

    return anndata.AnnData(X)


def _tensor(X: Any) -> Any:
    import torch

    return torch.from_numpy(X)


WAYS: dict[str, Callable[[Any], Any]] = {
    "float32": np.asarray,
    "float64": lambda X: X.astype(float),
    "sparse": lambda X: sparse.csr_matrix(X * (np.quantile(X[:10], 1 - _SHARE_STORED) < X), dtype=float),
    "DataFrame": lambda X: pd.DataFrame(X.astype(float)).add_prefix("gene"),
    "AnnData": _anndata,
    "tensor": _tensor,
}
TEXT_WAYS: dict[str, Callable[[Any], Any]] = {"list": list, "array": np.array, "Series": pd.Series}


def held_as(data: TrainTest, way: str) -> TrainTest:
    convert = (WAYS | TEXT_WAYS).get(way)
    return data if convert is None else data._replace(X=convert(data.X), X_test=convert(data.X_test))
