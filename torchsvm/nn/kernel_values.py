"""A kernel's values in every task at once, differentiable in the samples and in parameters that are tensors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from torchsvm.features import Samples
from torchsvm.kernels import RBF, Exponential, Kernel, Polynomial, Sigmoid
from torchsvm.kernels.base import Affine, Normalized, OnColumns, Power, Product, Sum
from torchsvm.kernels.columns import column_positions
from torchsvm.kernels.vectors import DistanceKernel, DotProductKernel, ProfileKernel, gamma_for


@dataclass(frozen=True)
class Tasks:
    """The samples of a batch of tasks, in float64."""

    support: Tensor  # (tasks, support, columns)
    query: Tensor  # (tasks, queries, columns)
    is_labelled: Tensor  # (tasks, support): false at padding, which a kernel does not learn from.

    @property
    def n_support(self) -> int:
        return self.support.shape[1]

    def transformed(self, transform: Callable[[Tensor], Tensor]) -> Self:
        return replace(self, support=transform(self.support), query=transform(self.query))

    def of_every_sample(self, function: Callable[[Tensor], Tensor]) -> Tensor:
        """The function's rows for the support and then for the queries. Joining the samples first would copy more."""
        return torch.cat([function(self.support), function(self.query)], 1)


class Values(NamedTuple):
    """A task's samples are its support and then its queries."""

    matrices: Tensor  # (tasks, samples, support)
    diagonals: Callable[[], Tensor]  # Gives (tasks, samples): each against itself. Only normalising asks for them.


def kernel_values(kernel: Any, tasks: Tasks) -> Values:
    """Each sample against its task's support. Classes are compared exactly, as a subclass may compute otherwise."""
    kind = type(kernel)
    if kind in (Sum, Product):
        first = kernel_values(kernel.k1, tasks)
        second = kernel_values(kernel.k2, tasks)
        matrices = kernel.combine(first.matrices, second.matrices)
        return Values(matrices, lambda: kernel.combine(first.diagonals(), second.diagonals()))
    if kind in (Affine, Power):
        inner = kernel_values(kernel.kernel, tasks)
        return Values(kernel.apply(inner.matrices), lambda: kernel.apply(inner.diagonals()))
    if kind is Normalized:
        return _normalized(kernel_values(kernel.kernel, tasks), tasks.n_support)
    if kind is OnColumns:
        first_task = Samples.of(tasks.support[0].detach(), numeric=True)
        positions = column_positions(kernel.columns, first_task, as_matrix=True)
        return kernel_values(kernel.kernel, tasks.transformed(lambda samples: samples[:, :, positions]))
    if kind is Exponential:
        return _exponential(kernel, tasks)
    if kind in (RBF, Polynomial, Sigmoid):
        return _profiled(replace(kernel, gamma=_gamma(kernel, tasks)), tasks)
    if kernel.is_profile_of_dots and not kernel.learns_from_samples:
        return _profiled(kernel, tasks)
    return _task_by_task(kernel, tasks)


def _gamma(kernel: Any, tasks: Tasks) -> Any:
    """The kernel's `gamma` as a number or a tensor. With "scale" each task has its own, in shape (tasks, 1, 1)."""
    if getattr(kernel, "sigma", None) is not None:
        return 0.5 / kernel.sigma**2
    if not isinstance(kernel.gamma, str):
        return kernel.gamma
    support = tasks.support
    shares = tasks.is_labelled.double() / tasks.is_labelled.sum(1, keepdim=True)
    means = (shares * support.mean(2)).sum(1)
    variances = (shares * (support - means[:, None, None]).square().mean(2)).sum(1)
    return gamma_for(kernel.gamma, support.shape[2], variances[:, None, None])


def _profiled(kernel: ProfileKernel, tasks: Tasks) -> Values:
    if isinstance(kernel, DistanceKernel):  # A shift changes no distance, and an offset then costs no precision.
        centres = tasks.support.detach().sum(1, keepdim=True) / tasks.is_labelled.sum(1)[:, None, None]
        tasks = tasks.transformed(lambda samples: samples - centres)

    def squared_norms() -> Tensor:
        return tasks.of_every_sample(lambda samples: samples.square().sum(2, keepdim=True))

    def diagonals() -> Tensor:
        norms = squared_norms()
        return kernel.profile(kernel.statistic_of_dots(norms, norms, norms))[..., 0]

    statistic = tasks.of_every_sample(lambda samples: samples @ tasks.support.mT)
    if not isinstance(kernel, DotProductKernel):
        norms = squared_norms()
        statistic = kernel.statistic_of_dots(statistic, norms, norms[:, : tasks.n_support].mT)
    return Values(kernel.profile(statistic), diagonals)


def _exponential(kernel: Exponential, tasks: Tasks) -> Values:
    """The distance has no derivative at 0, where `cdist` takes it to be 0."""
    gamma = _gamma(kernel, tasks)
    if isinstance(kernel.gamma, str):
        gamma = gamma**0.5
    exactly = "donot_use_mm_for_euclid_dist"
    distances = tasks.of_every_sample(lambda samples: torch.cdist(samples, tasks.support, compute_mode=exactly))
    return Values(torch.exp(-gamma * distances), lambda: distances.new_ones(distances.shape[:2]))


def _normalized(inner: Values, n_support: int) -> Values:
    diagonals = inner.diagonals()
    if (diagonals < 0).any():
        raise ValueError("The kernel cannot be normalised: k(x, x) is negative for some samples.")
    factors = diagonals.masked_fill(diagonals == 0, torch.inf).rsqrt()
    return Values(inner.matrices * factors[:, :, None] * factors[:, None, :n_support], (diagonals > 0).double)


def _task_by_task(kernel: Kernel, tasks: Tasks) -> Values:
    """Any other kernel, through its own methods. What it learns in `adapted` is a constant to autograd."""
    matrices = []
    diagonals = []
    for support, query, is_labelled in zip(tasks.support, tasks.query, tasks.is_labelled, strict=True):
        adapted = kernel.adapted(Samples.of(support.detach()[is_labelled], numeric=True))
        support_points = adapted.embed(Samples.of(support, numeric=True), torch.float64)
        all_points = adapted.embed(Samples.of(torch.cat([support, query]), numeric=True), torch.float64)
        matrices.append(adapted.tile(support_points, all_points).T)
        diagonals.append(partial(adapted.diagonal, all_points))
    return Values(torch.stack(matrices), lambda: torch.stack([diagonal() for diagonal in diagonals]))
