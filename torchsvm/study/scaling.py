"""Brings genes to a size at which C means the same for any data."""

from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from torch import Tensor

from torchsvm.features import Samples, to_numpy
from torchsvm.runtime import CPU, own_settings


class GeneScaler(TransformerMixin, BaseEstimator):
    """Leaves samples at a mean squared distance of 1 from their mean. With `standardize`, all genes share that evenly.

    It does not centre, which keeps sparse data sparse.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {"standardize": ["boolean"]}

    def __init__(self, standardize: bool = False) -> None:
        self.standardize = standardize

    def fit(self, X: Any, y: Any = None) -> Self:
        self.factors_ = gene_factors(*map(torch.from_numpy, moments(X)), standardize=self.standardize).numpy()
        return self

    def transform(self, X: Any) -> Any:
        factors = self.factors_.astype(X.dtype)
        if sparse.issparse(X):
            return sparse.csr_array((X.data * factors[X.indices], X.indices, X.indptr), shape=X.shape)
        return X * factors


def gene_factors(means: Tensor, variances: Tensor, *, standardize: bool) -> Tensor:
    """(..., genes). A gene that is constant but for rounding gets 0."""
    varies = variances > (1e-6 * means) ** 2
    squares = variances * varies.sum(-1, keepdim=True) if standardize else variances.sum(-1, keepdim=True)
    return torch.where(varies, squares.rsqrt(), 0.0)


def moments(X: Any) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each column's mean and variance."""
    with own_settings(CPU):
        means, variances = map(to_numpy, Samples.of(X, numeric=True).features.column_moments())
    return means, variances
