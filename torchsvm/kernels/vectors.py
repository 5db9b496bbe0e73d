"""Kernels on vectors. Most are a scalar map, their profile, of a dot product or of a squared distance."""

import math
from abc import abstractmethod
from copy import copy
from dataclasses import replace
from typing import Any, Self

import torch
from torch import Tensor

from torchsvm.features import Features, Samples
from torchsvm.kernels.base import Kernel
from torchsvm.kernels.contract import root_mean_square
from torchsvm.kernels.costs import A_PASS, Costs
from torchsvm.kernels.parameters import require
from torchsvm.kernels.points import PointsPair, PointValues
from torchsvm.runtime import saved_as
from torchsvm_ops import Formula

_LOG2_E = math.log2(math.e)


class VectorKernel(Kernel):
    """A kernel on rows of numbers. One that has declared a name can be asked for by it, in `kernel=` and `--kernel`."""

    _saved_state = ("centre",)
    centre = None  # type: Tensor | None  # No field: `adapted` sets it where a shift of the data changes nothing.

    def resolved(self, samples: Samples) -> Self:
        """A copy with its parameters checked, and with `gamma` as a number."""
        return copy(self)

    def adapted(self, samples: Samples) -> Self:
        return self.resolved(samples)

    def centred_on(self, samples: Samples) -> Self:
        """A copy that measures from the samples' mean, where the products round far less."""
        centre = samples.features.centre
        kernel = copy(self)
        kernel.centre = None if centre is None else centre.cpu()
        return kernel


class ProfileKernel(VectorKernel):
    """k(x, z) = profile(statistic(x, z))."""

    @abstractmethod
    def profile(self, statistic: Tensor) -> Tensor:
        """The kernel's value. It may overwrite its argument."""

    @abstractmethod
    def statistic(self, left: Features, right: Features) -> Tensor:
        """(left, right), as a new tensor."""

    @abstractmethod
    def own_statistic(self, points: Features) -> Tensor:
        """The statistic of each point with itself, as a new tensor."""

    @abstractmethod
    def statistic_of_dots(self, dots: Tensor, left_norms: Tensor, right_norms: Tensor) -> Tensor:
        """The statistic as a new tensor, given dot products, and squared norms that broadcast against them."""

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


class DotProductKernel(ProfileKernel):
    """A function of x·z. A subclass writes only `profile(dot)`."""

    @property
    def learns_from_samples(self) -> bool:
        return False

    @property
    def is_profile_of_dots(self) -> bool:
        return True

    def statistic(self, left: Features, right: Features) -> Tensor:
        return left.dots(right)

    def own_statistic(self, points: Features) -> Tensor:
        return points.squared_norms.clone()

    def statistic_of_dots(self, dots: Tensor, left_norms: Tensor, right_norms: Tensor) -> Tensor:
        return dots.clone()


class DistanceKernel(ProfileKernel):
    """A function of |x - z|². A subclass writes only `profile(squared_distance)`."""

    @property
    def learns_from_samples(self) -> bool:
        return False  # The centre changes no distance.

    @property
    def is_profile_of_dots(self) -> bool:
        return True

    def adapted(self, samples: Samples) -> Self:
        return self.resolved(samples).centred_on(samples)

    def embed(self, samples: Samples, dtype: torch.dtype) -> Features:
        return _with_norms(super().embed(samples, dtype))

    def statistic(self, left: Features, right: Features) -> Tensor:
        return left.squared_distances(right)

    def own_statistic(self, points: Features) -> Tensor:
        return torch.zeros_like(points.squared_norms)

    def statistic_of_dots(self, dots: Tensor, left_norms: Tensor, right_norms: Tensor) -> Tensor:
        return (left_norms + right_norms).sub_(dots, alpha=2).clamp_min_(0)


def gamma_for(gamma: float | str, n_columns: int, variance: Any) -> Any:
    """What `gamma` means for data of this width and variance, which may be a tensor of many."""
    if gamma == "scale":
        return 1 / (n_columns * variance + (variance == 0))  # It is 1 for constant data.
    return 1 / n_columns if gamma == "auto" else gamma


def _numeric_gamma(kernel: Any, samples: Samples) -> float:
    if not isinstance(kernel.gamma, str):
        require(kernel, "gamma", least=0)
    elif kernel.gamma not in ("scale", "auto"):
        raise ValueError(f"gamma={kernel.gamma!r} in {kernel!r} must be 'scale', 'auto' or a number.")
    if kernel.gamma == "scale":
        variance = samples.features.variance
    else:
        variance = None
    return float(gamma_for(kernel.gamma, samples.width, variance))


def _learns_its_gamma(kernel: Any) -> bool:
    return kernel.gamma == "scale" and getattr(kernel, "sigma", None) is None


def _with_gamma_settled(kernel: Any, samples: Samples) -> Any:
    return kernel.resolved(samples)


@saved_as("Linear")
class Linear(DotProductKernel):
    """k(x, z) = x·z."""

    @property
    def is_linear(self) -> bool:
        return True

    def profile(self, dot: Tensor) -> Tensor:
        return dot

    def formula(self) -> Formula:
        return Formula(is_rbf=False, gamma=1.0)

    def centred(self, samples: Samples) -> Self:
        return self.centred_on(samples) if self.is_linear else self

    def costs(self, samples: Samples) -> Costs:
        if not self.is_linear:  # A subclass has changed its values, so the next two methods do not hold.
            return super().costs(samples)
        return Costs(samples.entry_cost, samples.cost_against(A_PASS), samples.width)

    def weights(self, points: Features, coefficients: Tensor) -> Tensor:
        return points.transposed_times(coefficients)

    def scores(self, points: Features, weights: Tensor) -> Tensor:
        return points.times(weights)


@saved_as("Polynomial")
class Polynomial(DotProductKernel):
    """k(x, z) = (gamma * x·z + coef0) ** degree."""

    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 0.0

    learns_from_samples = property(_learns_its_gamma)
    settled = _with_gamma_settled

    def resolved(self, samples: Samples) -> Self:
        require(self, "degree", whole=True, least=0)
        require(self, "coef0")
        return replace(self, gamma=_numeric_gamma(self, samples))

    def profile(self, dot: Tensor) -> Tensor:
        return dot.mul_(float(self.gamma)).add_(self.coef0).pow_(self.degree)

    def formula(self) -> Formula:
        return Formula(is_rbf=False, gamma=float(self.gamma), coef0=self.coef0, degree=self.degree)


@saved_as("Sigmoid")
class Sigmoid(DotProductKernel):
    """k(x, z) = tanh(gamma * x·z + coef0)."""

    gamma: float | str = "scale"
    coef0: float = 0.0

    learns_from_samples = property(_learns_its_gamma)
    settled = _with_gamma_settled

    def resolved(self, samples: Samples) -> Self:
        require(self, "coef0")
        return replace(self, gamma=_numeric_gamma(self, samples))

    def profile(self, dot: Tensor) -> Tensor:
        return dot.mul_(float(self.gamma)).add_(self.coef0).tanh_()


@saved_as("RBF")
class RBF(DistanceKernel):
    """k(x, z) = exp(-gamma * |x - z|²), or, given `sigma`, exp(-|x - z|² / (2 sigma²))."""

    gamma: float | str = "scale"
    sigma: float | None = None

    learns_from_samples = property(_learns_its_gamma)
    settled = _with_gamma_settled

    def resolved(self, samples: Samples) -> Self:
        if self.sigma is None:
            return replace(self, gamma=_numeric_gamma(self, samples))
        if self.gamma != "scale":
            raise ValueError(f"{self!r} sets its width twice. Give gamma or sigma, not both.")
        require(self, "sigma", least=1e-150)
        return replace(self, gamma=0.5 / self.sigma**2, sigma=None)

    def profile(self, squared_distance: Tensor) -> Tensor:
        return _decay(float(self.gamma), squared_distance)

    def formula(self) -> Formula:
        return Formula(is_rbf=True, gamma=float(self.gamma))


@saved_as("Exponential")
class Exponential(VectorKernel):
    """k(x, z) = exp(-gamma * |x - z|). "scale" and "auto" are the square roots of the RBF's, to suit a distance.

    The root turns a rounding of eps in the squared distance of close points into one of sqrt(eps). So this kernel
    takes its distances in float64, and counts those within rounding of zero as zero.
    """

    gamma: float | str = "scale"

    learns_from_samples = property(_learns_its_gamma)
    settled = _with_gamma_settled

    def resolved(self, samples: Samples) -> Self:
        gamma = _numeric_gamma(self, samples)
        return replace(self, gamma=math.sqrt(gamma) if isinstance(self.gamma, str) else gamma)

    def adapted(self, samples: Samples) -> Self:
        return self.resolved(samples).centred_on(samples)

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


def _with_norms(points: Features) -> Features:
    """Worked out once, so that the pieces that tiles take inherit them."""
    _ = points.squared_norms
    return points


def _decay(rate: float, values: Tensor) -> Tensor:
    """exp(-rate * values), in place. On a CPU `exp2` is twice as fast as `exp`, and twenty times near underflow."""
    return values.mul_(-rate * _LOG2_E).exp2_()
