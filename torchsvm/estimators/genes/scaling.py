"""Brings genes to a size at which C means the same for any data."""

from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import StandardScaler
from torch import Tensor

from torchsvm.features import Samples, to_numpy
from torchsvm.runtime import CPU, own_settings, saved_as


@saved_as("GeneScaler")
class GeneScaler(TransformerMixin, BaseEstimator):
    """Leaves samples at a mean squared distance of 1 from their mean. With `standardize`, all genes share that evenly.

    It does not centre, which keeps sparse data sparse.
    """

    _saved_state: ClassVar[tuple[str, ...]] = ("factors_",)
    _parameter_constraints: ClassVar[dict[str, Any]] = {"standardize": ["boolean"]}

    def __init__(self, standardize: bool = False) -> None:
        self.standardize = standardize

    def fit(self, X: Any, y: Any = None) -> Self:
        means, variances = map(torch.from_numpy, moments(X))
        self.factors_ = gene_factors(means, variances, standardize=self.standardize).numpy()
        return self

    def transform(self, X: Any) -> Any:
        factors = self.factors_.astype(X.dtype)
        if sparse.issparse(X):
            return sparse.csr_array((X.data * factors[X.indices], X.indices, X.indptr), shape=X.shape)
        return X * factors


def gene_factors(means: Tensor, variances: Tensor, *, standardize: bool) -> Tensor:
    """(..., genes): what `GeneScaler` multiplies each gene by. A gene that is constant but for rounding gets 0."""
    varies = variances > (1e-6 * means) ** 2
    if standardize:
        squares = variances * varies.sum(-1, keepdim=True)
    else:
        squares = variances.sum(-1, keepdim=True)
    return torch.where(varies, squares.rsqrt(), 0.0)


def scaled_by_task(values: Tensor, scaler: StandardScaler | GeneScaler | None, is_training: Tensor) -> Tensor:
    """(tasks or 1, genes, samples), as this scaler leaves them once it is fitted to each task's training samples."""
    if scaler is None:
        return values
    shares = _shares(is_training)[:, None]
    origins = values[..., :1]  # A first sample is near enough to the mean for the squares to keep their digits.
    shifted = values - origins
    offsets = _averages(shifted, shares)
    variances = _averages(shifted.square_(), shares) - offsets.square()
    means = offsets + origins[..., 0]
    if isinstance(scaler, GeneScaler):
        return values * gene_factors(means, variances, standardize=scaler.standardize)[..., None]
    varies = variances > 1e-14 * offsets.square()
    factors = torch.where(varies & scaler.with_std, variances.rsqrt(), 1.0)[..., None]
    if scaler.with_mean:
        return (values - means[..., None]).mul_(factors)
    return values * factors


def training_variance(values: Tensor, is_training: Tensor) -> Tensor:
    """(tasks,): the variance of all the training samples' values taken together."""
    shares = _shares(is_training)
    shifted = values - values.mean()
    mean_square = (shifted.square().mean(1) * shares).sum(1)
    return (mean_square - (shifted.mean(1) * shares).sum(1).square()).clamp_min(0)


def _shares(is_training: Tensor) -> Tensor:
    """(tasks, samples): each sample's weight in a mean over a task's training samples."""
    return is_training / is_training.sum(1, keepdim=True).double()


def _averages(values: Tensor, shares: Tensor) -> Tensor:
    """(tasks, genes): means weighted by `shares` (tasks, 1, samples). Values that all tasks share take one product."""
    if len(values) == 1:
        return shares[:, 0] @ values[0].T
    return (shares @ values.mT)[:, 0]


def moments(X: Any) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each column's mean and variance."""
    with own_settings(CPU):
        means, variances = map(to_numpy, Samples.of(X, numeric=True).features.column_moments())
    return means, variances
