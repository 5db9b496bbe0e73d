"""Kernels on vectors: each is a scalar map, its profile, of a dot product or of a squared distance."""

import math
from abc import abstractmethod
from copy import copy
from dataclasses import replace
from typing import Self

import torch
from torch import Tensor

from torchsvm.features import Features, Samples
from torchsvm.kernels.base import Kernel, root_mean_square
from torchsvm.kernels.costs import A_PASS, Costs
from torchsvm.kernels.parameters import require
from torchsvm.kernels.points import PointsPair, PointValues
from torchsvm_ops import Formula

_LOG2_E = math.log2(math.e)


class VectorKernel(Kernel):
    centre = None  # type: Tensor | None  # No field: `adapted` sets it where a shift of the data changes nothing.

    @abstractmethod
    def profile(self, statistic: Tensor) -> Tensor:
        """The kernel's value. It may overwrite its argument."""

    @abstractmethod
    def statistic(self, left: Features, right: Features) -> Tensor: ...

    @abstractmethod
    def own_statistic(self, points: Features) -> Tensor:
        """The statistic of each point with itself, as a new tensor."""

    @abstractmethod
    def statistic_of_dots(self, dots: Tensor, left_norms: Tensor, right_norms: Tensor) -> Tensor:
        """The statistic as a new tensor, given dot products, and squared norms that broadcast against them."""

    def centred_on(self, samples: Samples) -> Self:
        """A copy that measures from the samples' mean, where the products round far less."""
        kernel = copy(self)
        kernel.centre = _centre(samples)
        return kernel

    def embed(self, samples: Samples, dtype: torch.dtype) -> Features:
        return samples.features.prepared(dtype, self.centre)

    def tile(self, left: Features, right: Features) -> Tensor:
        return self.profile(self.statistic(left, right))

    def diagonal(self, points: Features) -> Tensor:
        return self.profile(self.own_statistic(points))

    def rounding(self, points: Features) -> float:
        precision = torch.finfo(points.dtype)
        exact = self.own_statistic(points).double()
        slip = precision.eps * points.product_sizes.double() + precision.tiny
        return super().rounding(points) + root_mean_square(self.profile(exact + slip) - self.profile(exact))


class DotProductKernel(VectorKernel):
    def statistic(self, left: Features, right: Features) -> Tensor:
        return left.dots(right)

    def own_statistic(self, points: Features) -> Tensor:
        return points.squared_norms.clone()

    def statistic_of_dots(self, dots: Tensor, left_norms: Tensor, right_norms: Tensor) -> Tensor:
        return dots.clone()


class DistanceKernel(VectorKernel):
    def adapted(self, samples: Samples) -> Self:
        return self.centred_on(samples)

    def embed(self, samples: Samples, dtype: torch.dtype) -> Features:
        return _with_norms(super().embed(samples, dtype))

    def statistic(self, left: Features, right: Features) -> Tensor:
        return left.squared_distances(right)

    def own_statistic(self, points: Features) -> Tensor:
        return torch.zeros_like(points.squared_norms)

    def statistic_of_dots(self, dots: Tensor, left_norms: Tensor, right_norms: Tensor) -> Tensor:
        return (left_norms + right_norms).sub_(dots, alpha=2).clamp_min_(0)


class Linear(DotProductKernel):
    """k(x, z) = x·z."""

    def profile(self, dot: Tensor) -> Tensor:
        return dot

    def formula(self) -> Formula:
        return Formula(is_rbf=False, gamma=1.0)

    def costs(self, samples: Samples) -> Costs:
        return Costs(samples.entry_cost, samples.cost_against(A_PASS), samples.width)

    def weights(self, points: Features, coefficients: Tensor) -> Tensor:
        return points.transposed_times(coefficients)

    def scores(self, points: Features, weights: Tensor) -> Tensor:
        return points.times(weights)


class Polynomial(DotProductKernel):
    """k(x, z) = (gamma * x·z + coef0) ** degree."""

    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 0.0

    def adapted(self, samples: Samples) -> Self:
        require(self, "degree", whole=True, least=0)
        require(self, "coef0")
        return replace(self, gamma=_gamma(self, samples))

    def profile(self, dot: Tensor) -> Tensor:
        return dot.mul_(float(self.gamma)).add_(self.coef0).pow_(self.degree)

    def formula(self) -> Formula:
        return Formula(is_rbf=False, gamma=float(self.gamma), coef0=self.coef0, degree=self.degree)


class Sigmoid(DotProductKernel):
    """k(x, z) = tanh(gamma * x·z + coef0)."""

    gamma: float | str = "scale"
    coef0: float = 0.0

    def adapted(self, samples: Samples) -> Self:
        require(self, "coef0")
        return replace(self, gamma=_gamma(self, samples))

    def profile(self, dot: Tensor) -> Tensor:
        return dot.mul_(float(self.gamma)).add_(self.coef0).tanh_()


class RBF(DistanceKernel):
    """k(x, z) = exp(-gamma * |x - z|²), or, given `sigma`, exp(-|x - z|² / (2 sigma²))."""

    gamma: float | str = "scale"
    sigma: float | None = None

    def adapted(self, samples: Samples) -> Self:
        if self.sigma is None:
            return replace(self, gamma=_gamma(self, samples)).centred_on(samples)
        if self.gamma != "scale":
            raise ValueError(f"{self!r} sets its width twice. Give gamma or sigma, not both.")
        require(self, "sigma", least=1e-150)
        return replace(self, gamma=0.5 / self.sigma**2, sigma=None).centred_on(samples)

    def profile(self, squared_distance: Tensor) -> Tensor:
        return _decay(float(self.gamma), squared_distance)

    def formula(self) -> Formula:
        return Formula(is_rbf=True, gamma=float(self.gamma))


class Exponential(Kernel):
    """k(x, z) = exp(-gamma * |x - z|). "scale" and "auto" are the square roots of the RBF's, to suit a distance.

    The root turns a rounding of eps in the squared distance of close points into one of sqrt(eps). So this kernel
    takes its distances in float64, and counts those within rounding of zero as zero.
    """

    gamma: float | str = "scale"
    centre = None  # type: Tensor | None

    def adapted(self, samples: Samples) -> Self:
        gamma = _gamma(self, samples)
        kernel = replace(self, gamma=math.sqrt(gamma) if isinstance(self.gamma, str) else gamma)
        kernel.centre = _centre(samples)
        return kernel

    def embed(self, samples: Samples, dtype: torch.dtype) -> PointsPair:
        ones = torch.ones(len(samples), dtype=dtype, device=samples.device)
        return PointsPair(_with_norms(samples.features.prepared(torch.float64, self.centre)), PointValues(ones))

    def tile(self, left: PointsPair, right: PointsPair) -> Tensor:
        squared = left.first.squared_distances(right.first)
        is_zero = squared <= 16 * torch.finfo(torch.float64).eps * right.first.product_sizes
        distance = squared.masked_fill(is_zero, 0).sqrt().to(self.diagonal(left).dtype, copy=True)
        return _decay(float(self.gamma), distance)

    def diagonal(self, points: PointsPair) -> Tensor:
        return points.second.values


def _centre(samples: Samples) -> Tensor | None:
    centre = samples.features.centre
    return None if centre is None else centre.cpu()


def _with_norms(points: Features) -> Features:
    """Worked out once, so that the pieces that tiles take inherit them."""
    _ = points.squared_norms
    return points


def _decay(rate: float, values: Tensor) -> Tensor:
    """exp(-rate * values), in place. On a CPU `exp2` is twice as fast as `exp`, and twenty times near underflow."""
    return values.mul_(-rate * _LOG2_E).exp2_()


def _gamma(kernel: Polynomial | Sigmoid | RBF | Exponential, samples: Samples) -> float:
    if kernel.gamma == "auto":
        return 1 / samples.width
    if kernel.gamma == "scale":
        return 1 / (samples.width * samples.features.variance or 1)
    if isinstance(kernel.gamma, str):
        raise ValueError(f"gamma={kernel.gamma!r} in {kernel!r} must be 'scale', 'auto' or a number.")
    require(kernel, "gamma", least=0)
    return float(kernel.gamma)
