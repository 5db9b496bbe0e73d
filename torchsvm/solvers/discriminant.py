"""Fisher's discriminant: the directions along which the classes' means lie furthest apart, for their spread.

With residuals R, each sample less its class's mean and weighted, the spread is S = R'R + diag(ridge). Wherever there
are more dimensions than samples, Woodbury's identity leaves only a system of the samples' size to solve.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchsvm.features import Samples
from torchsvm.kernels import Kernel
from torchsvm.kernels.tiles import whole_matrix
from torchsvm.runtime import require_memory
from torchsvm.runtime.products import product, symmetric_product

Shrinkage = float | str | None
_EPS = torch.finfo(torch.float64).eps
_LEAST_ESTIMATE = 1e-6  # Of the shrinkage. Classes of two samples give 0, which leaves S singular.
_LEAST_PIVOT = 1e-12


class Variates(NamedTuple):
    """A sample's variates are `directions.T @ x + biases`, where x is the sample or its kernel values."""

    directions: Tensor  # (columns or samples, variates). S is the identity along them.
    biases: Tensor
    centroids: Tensor  # (classes, variates)
    shrinkage: float


def linear_variates(samples: Samples, labels: NDArray[np.int64], priors: Tensor, shrinkage: Shrinkage) -> Variates:
    """Fisher's variates in the columns of X, for `labels` (samples,) numbered from 0 and `priors` (classes,).

    A `shrinkage` of None is none, unless there are few samples for the columns or S is singular: then it is "auto".
    """
    n = len(samples)
    width = samples.width
    device = samples.device
    n_bytes = 8 * (n * width + 3 * min(n, width) ** 2)
    require_memory(n_bytes, device, f"Fisher's discriminant of {n:,} x {width:,}", "Select fewer genes first.")
    if shrinkage is None and n - len(priors) > 2 * width:
        try:
            return linear_variates(samples, labels, priors, 0.0)
        except Singular:
            pass
    by_class = torch.from_numpy(np.argsort(labels, kind="stable")).to(device)
    residuals = samples.features.dense_rows(by_class)
    parts = residuals.split(np.bincount(labels).tolist())
    means = torch.stack([part.mean(0) for part in parts])
    ridge = torch.zeros_like(means[0])
    amount = 0.0
    for part, mean, prior in zip(parts, means, priors.tolist(), strict=True):
        part.sub_(mean).mul_(len(part) ** -0.5)
        class_shrinkage, target = _shrinkage_target(part, mean, shrinkage)
        part.mul_((prior * (1 - class_shrinkage)) ** 0.5)
        ridge = ridge + prior * class_shrinkage * target
        amount += prior * class_shrinkage

    centre = priors @ means
    offsets = (means - centre).T
    # `solved` is S⁻¹ offsets: directly, or on wide data by Woodbury's identity.
    if width <= n:
        solved = _solve(symmetric_product(residuals.T) + ridge.diag(), offsets)
    elif ridge.min() > 0:
        scales = ridge.rsqrt()
        scaled = residuals.mul_(scales)
        inner = symmetric_product(scaled)
        inner.diagonal().add_(1)
        right = scales[:, None] * offsets
        correction = (_solve(inner, scaled @ right).T @ scaled).T
        solved = scales[:, None] * (right - correction)
    else:
        raise Singular
    mixing, centroids = _leading(offsets.T @ solved, priors)
    directions = solved @ mixing
    return Variates(directions, -centre @ directions, centroids, amount)


def kernel_variates(
    kernel: Kernel, samples: Samples, labels: NDArray[np.int64], priors: Tensor, shrinkage: Shrinkage
) -> Variates:
    """Fisher's variates in an adapted kernel's feature space, which is taken to have a dimension for each sample.

    A `shrinkage` of None is "auto".
    """
    n = len(samples)
    device = samples.device
    require_memory(40 * n * n, device, f"A kernel discriminant of {n:,} samples", "Use an SVM, or fewer samples.")
    matrix = whole_matrix(kernel.tile, kernel.embed(samples, torch.float64), device)
    classes = torch.from_numpy(labels).to(device)
    counts = torch.from_numpy(np.bincount(labels)).to(device)
    # (samples, classes): its transpose takes each class's mean.
    averaging = (classes[:, None] == torch.arange(len(priors), device=device)).double() / counts
    roots = (priors / counts).sqrt()[classes, None]
    centre = averaging @ priors
    offsets = averaging - centre[:, None]  # Like all else here, as coefficients of the samples.

    def residuals_of(values: Tensor) -> Tensor:
        return (values - (averaging.T @ values)[classes]).mul_(roots)

    inner = residuals_of(residuals_of(matrix).T)
    if not inner.isfinite().all():
        raise ValueError("The kernel's values overflow. Scale X down, or lower gamma or degree.")
    spread = float(inner.trace()) / n
    if isinstance(shrinkage, float | int):
        amount = float(shrinkage)
    else:
        amount = _ledoit_wolf(inner, inner.diagonal(), n)
    if spread > _EPS * float(matrix.diagonal().abs().mean()):
        ridge = amount * spread
    else:  # The samples of each class coincide.
        ridge = amount
    if ridge == 0:
        raise Singular
    inner.mul_(1 - amount).diagonal().add_(ridge)
    # Woodbury's identity. The solve is by LU, since an indefinite kernel has no Cholesky factor.
    correction = roots * torch.linalg.solve(inner, residuals_of(product(matrix, offsets)))
    centred_correction = correction - (averaging.T @ correction)[classes]
    solved = (offsets - (1 - amount) * centred_correction) / ridge
    products = product(matrix, solved)
    mixing, centroids = _leading(offsets.T @ products, priors)
    return Variates(solved @ mixing, -centre @ products @ mixing, centroids, amount)


class Singular(ValueError):
    def __init__(self) -> None:
        super().__init__(
            "The spread within the classes cannot be inverted: there are too few samples, or columns that are constant "
            "or depend on others. Use shrinkage='auto', or a number above 0."
        )


def _shrinkage_target(residuals: Tensor, mean: Tensor, shrinkage: Shrinkage) -> tuple[float, Tensor]:
    """How far one class's covariance is shrunk, and the diagonal that it is shrunk to, as scikit-learn has them."""
    variances = residuals.square().sum(0)
    if not variances.isfinite().all():
        raise ValueError("The squares of X overflow. Scale it down.")
    if isinstance(shrinkage, float | int):
        return float(shrinkage), variances.mean().expand_as(variances)
    varies = variances > (len(residuals) * _EPS * mean) ** 2
    variances = torch.where(varies, variances, 1.0)
    standard = residuals * variances.rsqrt()
    if len(standard) < standard.shape[1]:
        inner = symmetric_product(standard)
    else:
        inner = symmetric_product(standard.T)
    amount = _ledoit_wolf(inner, standard.square_().sum(1), standard.shape[1])
    if varies.any():
        variances = variances * varies.double().mean()
    return amount, variances


def _ledoit_wolf(inner: Tensor, squared_norms: Tensor, n_dimensions: int) -> float:
    """The shrinkage of least expected error for R'R, given that or R R', and the squared norms of R's rows."""
    total = float(torch.linalg.vector_norm(inner)) ** 2
    noise = float(squared_norms.square().sum()) - total / len(squared_norms)
    distance = total - float(inner.trace()) ** 2 / n_dimensions
    if noise < distance and distance > 0:
        return max(noise / distance, _LEAST_ESTIMATE)
    return 1.0


def _solve(matrix: Tensor, right: Tensor) -> Tensor:
    """Solve a positive definite system by Cholesky's method, or raise `Singular`."""
    factor, failure = torch.linalg.cholesky_ex(matrix)
    if failure or not (factor.diagonal().square() > _LEAST_PIVOT * matrix.diagonal()).all():
        raise Singular
    return torch.cholesky_solve(right, factor)


def _leading(similarities: Tensor, priors: Tensor) -> tuple[Tensor, Tensor]:
    """Given M' S⁻¹ M for the centred means M: how to mix the columns of S⁻¹ M into variates, and the means in those.

    Both are (classes, variates), with the variate that separates best first.
    """
    roots = priors.sqrt()[:, None]
    values, vectors = torch.linalg.eigh(roots * (similarities + similarities.T) / 2 * roots.T)
    rank = int((values > 1e-10 * values[-1]).sum())
    count = min(max(rank, 1), len(values) - 1)
    values = values.flip(0)[:count]
    vectors = vectors.flip(1)[:, :count]
    mixing = roots * vectors * torch.where(values > 0, values.rsqrt(), 0.0)
    mixing *= torch.where(similarities[-1] @ mixing < 0, -1.0, 1.0)  # The last class is on the positive side.
    return mixing, similarities @ mixing
