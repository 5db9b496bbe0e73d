"""A kernel's values in every task at once, differentiable in the samples and in parameters that are tensors."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torchsvm.features import Samples
from torchsvm.kernels import RBF, Exponential, Kernel, Polynomial, Sigmoid
from torchsvm.kernels.base import Affine, Normalized, OnColumns, Power, Product, Sum
from torchsvm.kernels.columns import column_positions
from torchsvm.kernels.vectors import DistanceKernel, DotProductKernel, ProfileKernel, gamma_for

_WITH_GAMMA = (RBF, Polynomial, Sigmoid)


class Values(NamedTuple):
    matrices: Tensor  # (tasks, samples, support): each sample against its task's support samples.
    diagonals: Callable[[], Tensor]  # Gives (tasks, samples): each against itself. Only normalising asks for them.


def kernel_values(kernel: Any, samples: Tensor, is_support: Tensor) -> Values:
    """The values among `samples` (tasks, samples, columns), which are each task's support and then its queries.

    `is_support` (tasks, support) is false at padding. The kernel learns, as for `gamma="scale"`, from the rest.
    Classes are compared exactly, because a subclass may compute in a way of its own.
    """
    kind = type(kernel)
    n_support = is_support.shape[1]
    if kind in (Sum, Product):
        first = kernel_values(kernel.k1, samples, is_support)
        second = kernel_values(kernel.k2, samples, is_support)
        matrices = kernel.combine(first.matrices, second.matrices)
        return Values(matrices, lambda: kernel.combine(first.diagonals(), second.diagonals()))
    if kind in (Affine, Power):
        inner = kernel_values(kernel.kernel, samples, is_support)
        return Values(kernel.apply(inner.matrices), lambda: kernel.apply(inner.diagonals()))
    if kind is Normalized:
        return _normalized(kernel_values(kernel.kernel, samples, is_support), n_support)
    if kind is OnColumns:
        positions = column_positions(kernel.columns, Samples.of(samples[0].detach(), numeric=True), as_matrix=True)
        return kernel_values(kernel.kernel, samples[:, :, positions], is_support)
    if kind is Exponential:
        return _exponential(kernel, samples, is_support)
    if kind in _WITH_GAMMA:
        return _profiled(replace(kernel, gamma=_gamma(kernel, samples, is_support)), samples, n_support)
    if kernel.is_profile_of_dots and not kernel.learns_from_samples:
        return _profiled(kernel, samples, n_support)
    return _task_by_task(kernel, samples, is_support)


def _gamma(kernel: Any, samples: Tensor, is_support: Tensor) -> Any:
    """The kernel's `gamma` as a number or a tensor. With "scale" each task has its own, in shape (tasks, 1, 1)."""
    if getattr(kernel, "sigma", None) is not None:
        return 0.5 / kernel.sigma**2
    if not isinstance(kernel.gamma, str):
        return kernel.gamma
    n_columns = samples.shape[2]
    support = samples[:, : is_support.shape[1]]
    shares = is_support.double() / is_support.sum(1, keepdim=True)
    means = (shares * support.mean(2)).sum(1)
    variances = (shares * (support - means[:, None, None]).square().mean(2)).sum(1)
    return gamma_for(kernel.gamma, n_columns, variances[:, None, None])


def _profiled(kernel: ProfileKernel, samples: Tensor, n_support: int) -> Values:
    if isinstance(kernel, DistanceKernel):
        samples = samples - samples[:, :1].detach()  # It changes no distance, and an offset then costs no precision.

    def squared_norms() -> Tensor:
        return samples.square().sum(2, keepdim=True)

    def diagonals() -> Tensor:
        norms = squared_norms()
        return kernel.profile(kernel.statistic_of_dots(norms, norms, norms))[..., 0]

    statistic = samples @ samples[:, :n_support].mT
    if not isinstance(kernel, DotProductKernel):
        norms = squared_norms()
        statistic = kernel.statistic_of_dots(statistic, norms, norms[:, :n_support].mT)
    return Values(kernel.profile(statistic), diagonals)


def _exponential(kernel: Exponential, samples: Tensor, is_support: Tensor) -> Values:
    """The distance has no derivative at 0, where `cdist` takes it to be 0."""
    gamma = _gamma(kernel, samples, is_support)
    if isinstance(kernel.gamma, str):
        gamma = gamma**0.5
    support = samples[:, : is_support.shape[1]]
    distances = torch.cdist(samples, support, compute_mode="donot_use_mm_for_euclid_dist")
    return Values(torch.exp(-gamma * distances), lambda: samples.new_ones(samples.shape[:2]))


def _normalized(inner: Values, n_support: int) -> Values:
    diagonals = inner.diagonals()
    if (diagonals < 0).any():
        raise ValueError("The kernel cannot be normalised: k(x, x) is negative for some samples.")
    factors = diagonals.masked_fill(diagonals == 0, torch.inf).rsqrt()
    return Values(inner.matrices * factors[:, :, None] * factors[:, None, :n_support], (diagonals > 0).double)


def _task_by_task(kernel: Kernel, samples: Tensor, is_support: Tensor) -> Values:
    """Any other kernel, through its own methods. What it learns in `adapted` is a constant to autograd."""
    n_support = is_support.shape[1]
    matrices = []
    diagonals = []
    for task, is_training in zip(samples, is_support, strict=True):
        adapted = kernel.adapted(Samples.of(task[:n_support].detach()[is_training], numeric=True))
        support = adapted.embed(Samples.of(task[:n_support], numeric=True), torch.float64)
        everyone = adapted.embed(Samples.of(task, numeric=True), torch.float64)
        matrices.append(adapted.tile(support, everyone).T)
        diagonals.append(partial(adapted.diagonal, everyone))
    return Values(torch.stack(matrices), lambda: torch.stack([diagonal() for diagonal in diagonals]))
