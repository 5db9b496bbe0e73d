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
from torchsvm.features.dense import DenseFeatures
from torchsvm.kernels import Kernel, Linear
from torchsvm.kernels.tiles import whole_matrix
from torchsvm.runtime import require_memory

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
    """None is no shrinkage, unless there are few samples for the columns or S is singular: then it is "auto"."""
    n = len(samples)
    width = samples.width
    device = samples.device
    size = 8 * (n * width + 3 * min(n, width) ** 2)
    require_memory(size, device, f"Fisher's discriminant of {n:,} x {width:,}", "Select fewer genes first.")
    if shrinkage is None and n - len(priors) > 2 * width:
        try:
            return linear_variates(samples, labels, priors, 0.0)
        except Singular:
            pass
    members = torch.from_numpy(np.argsort(labels, kind="stable")).to(device)
    residuals = samples.features.dense_rows(members)
    parts = residuals.split(np.bincount(labels).tolist())
    means = torch.stack([part.mean(0) for part in parts])
    ridge = torch.zeros_like(means[0])
    amount = 0.0
    for part, mean, prior in zip(parts, means, priors.tolist(), strict=True):
        part.sub_(mean).mul_(len(part) ** -0.5)
        own, target = _shrinkage_target(part, mean, shrinkage)
        part.mul_((prior * (1 - own)) ** 0.5)
        ridge = ridge + prior * own * target
        amount = amount + prior * own

    centre = priors @ means
    offsets = (means - centre).T
    if width <= n:
        solved = _solve(residuals.T @ residuals + ridge.diag(), offsets)
    elif ridge.min() > 0:
        scaled = residuals.mul_(scales := ridge.rsqrt())
        inner = _dots(scaled)
        inner.diagonal().add_(1)
        right = scales[:, None] * offsets
        solved = scales[:, None] * (right - (_solve(inner, scaled @ right).T @ scaled).T)
    else:
        raise Singular
    mixing, centroids = _leading(offsets.T @ solved, priors)
    directions = solved @ mixing
    return Variates(directions, -centre @ directions, centroids, amount)


def kernel_variates(
    kernel: Kernel, samples: Samples, labels: NDArray[np.int64], priors: Tensor, shrinkage: Shrinkage
) -> Variates:
    """The same in an adapted kernel's feature space, taken to have a dimension for each sample. None is "auto"."""
    n = len(samples)
    device = samples.device
    require_memory(40 * n * n, device, f"A kernel discriminant of {n:,} samples", "Use an SVM, or fewer samples.")
    matrix = whole_matrix(kernel.tile, kernel.embed(samples, torch.float64), device)
    classes, counts = (torch.from_numpy(own).to(device) for own in (labels, np.bincount(labels)))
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
    ridge = amount * (spread if spread > _EPS * float(matrix.diagonal().abs().mean()) else 1)
    if ridge == 0:
        raise Singular
    inner.mul_(1 - amount).diagonal().add_(ridge)
    pulled = roots * torch.linalg.solve(inner, residuals_of(matrix @ offsets))  # An indefinite kernel has no Cholesky.
    solved = (offsets - (1 - amount) * (pulled - (averaging.T @ pulled)[classes])) / ridge
    products = matrix @ solved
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
        inner = _dots(standard)
    else:
        inner = standard.T @ standard
    amount = _ledoit_wolf(inner, standard.square_().sum(1), standard.shape[1])
    return amount, variances * (varies.double().mean() if varies.any() else 1)


def _ledoit_wolf(inner: Tensor, squared_norms: Tensor, n_dimensions: int) -> float:
    """The shrinkage of least expected error for R'R, given that or R R', and the squared norms of R's rows."""
    total = float(torch.linalg.vector_norm(inner)) ** 2
    noise = float(squared_norms.square().sum()) - total / len(squared_norms)
    distance = total - float(inner.trace()) ** 2 / n_dimensions
    if noise < distance and distance > 0:
        return max(noise / distance, _LEAST_ESTIMATE)
    return 1.0


def _dots(rows: Tensor) -> Tensor:
    return whole_matrix(Linear().tile, DenseFeatures(rows), rows.device)


def _solve(matrix: Tensor, right: Tensor) -> Tensor:
    factor, failure = torch.linalg.cholesky_ex(matrix)
    if failure or not (factor.diagonal().square() > _LEAST_PIVOT * matrix.diagonal()).all():
        raise Singular
    return torch.cholesky_solve(right, factor)


def _leading(similarities: Tensor, priors: Tensor) -> tuple[Tensor, Tensor]:
    """Given M' S⁻¹ M for the centred means M: how to mix S⁻¹ M into variates, best first, and the means in those."""
    roots = priors.sqrt()[:, None]
    values, vectors = torch.linalg.eigh(roots * (similarities + similarities.T) / 2 * roots.T)
    count = min(max(int((values > 1e-10 * values[-1]).sum()), 1), len(values) - 1)
    values = values.flip(0)[:count]
    vectors = vectors.flip(1)[:, :count]
    mixing = roots * vectors * torch.where(values > 0, values.rsqrt(), 0.0)
    mixing *= torch.where(similarities[-1] @ mixing < 0, -1.0, 1.0)  # The last class is on the positive side.
    return mixing, similarities @ mixing
