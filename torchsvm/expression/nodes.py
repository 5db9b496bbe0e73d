"""Carries each sample's node through an expression pipeline, as a last column that no other step touches."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin

from torchsvm.evaluation.samples import sample_names
from torchsvm.features import Samples, is_anndata
from torchsvm.kernels.graphs import Network


def nodes_of(X: Any, network: Network) -> NDArray[np.int64]:
    """Each sample's position in the network."""
    if not (is_anndata(X) or hasattr(X, "iloc")):
        raise ValueError("With a network, X must be a DataFrame or an AnnData whose rows are named after nodes.")
    return network.positions(Samples.of(np.asarray(sample_names(X, X.shape[0])), numeric=False))


def with_nodes(values: Any, nodes: Any) -> Any:
    if nodes is None:
        return values
    column = nodes.reshape(-1, 1).astype(values.dtype)
    if sparse.issparse(values):
        return sparse.hstack([values, column], format="csr")
    return np.c_[values, column]


class BesideNodes(TransformerMixin, BaseEstimator):
    """Applies a step to every column but the last."""

    def __init__(self, step: Any) -> None:
        self.step = step

    def fit(self, X: Any, y: Any = None) -> Self:
        self.step_ = self.step.fit(X[:, :-1], y)
        return self

    def transform(self, X: Any) -> Any:
        return with_nodes(self.step_.transform(X[:, :-1]), X[:, [-1]])
