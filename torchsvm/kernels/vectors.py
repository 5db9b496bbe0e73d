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
    # It has no annotation, so that it is no parameter. `adapted` sets it where a shift of the data changes nothing.
    centre = None  # type: Tensor | None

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
    """k(x, z) = profile(statistic(x, z)), where the statistic is a dot product or a squared distance."""

    @abstractmethod
    def profile(self, statistic: Tensor) -> Tensor:
        """The kernel's value. It may overwrite its argument."""

    @abstractmethod
    def statistic(self, left: Features, right: Features) -> Tensor:
        """The statistic of each pair of points, as a new tensor (left, right)."""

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
        """The error of rounding a value, plus what the profile makes of the error in its statistic."""
        precision = torch.finfo(points.dtype)
        exact = self.own_statistic(points).double()
        error = precision.eps * points.product_sizes.double() + precision.tiny
        return super().rounding(points) + root_mean_square(self.profile(exact + error) - self.profile(exact))


class DotProductKernel(ProfileKernel):
    """The base class of a kernel that is a function of x·z.

    A subclass writes only `profile(dot)`, which maps a tensor of dot products to kernel values, entry by entry, and may
    overwrite its argument. Its annotated fields become its parameters. It then takes dense or sparse data on any
    device, and a search computes the dot products once for all its fits. `Kernel` explains learning and saving.

    Examples
    --------
    >>> from torchsvm.kernels.vectors import DotProductKernel
    >>> class ExponentialDot(DotProductKernel):
    ...     rate: float = 1.0
    ...
    ...     def profile(self, dot):
    ...         return (self.rate * dot).exp()
    >>> ExponentialDot(rate=0.5)([[1.0, 0.0], [0.0, 2.0]]).round(2)
    array([[1.65, 1.  ],
           [1.  , 7.39]])
    """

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
    """The base class of a kernel that is a function of |x - z|².

    A subclass writes only `profile(squared_distance)`, which maps a tensor of squared Euclidean distances to kernel
    values, entry by entry, and may overwrite its argument. Its annotated fields become its parameters. It then takes
    dense or sparse data on any device, and a search computes the dot products once for all its fits. Dense data is
    centred first, so that an offset costs no precision. `Kernel` explains learning and saving.

    Examples
    --------
    >>> from torchsvm.kernels.vectors import DistanceKernel
    >>> class Cauchy(DistanceKernel):
    ...     width: float = 1.0
    ...
    ...     def profile(self, squared_distance):
    ...         return 1 / (1 + squared_distance / self.width**2)
    >>> Cauchy(width=2.0)([[0.0], [4.0]]).round(2)
    array([[1. , 0.2],
           [0.2, 1. ]])
    """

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
        # Adding the comparison gives 1 for constant data, with no branch, which a tensor could not take.
        return 1 / (n_columns * variance + (variance == 0))
    if gamma == "auto":
        return 1 / n_columns
    return gamma


def _numeric_gamma(kernel: Any, samples: Samples) -> float:
    """Check the kernel's `gamma`, and give the number that it means for these samples."""
    if not isinstance(kernel.gamma, str):
        require(kernel, "gamma", least=0)
    elif kernel.gamma not in ("scale", "auto"):
        raise ValueError(f"gamma={kernel.gamma!r} in {kernel!r} must be 'scale', 'auto' or a number.")
    if kernel.gamma == "scale":
        variance = samples.features.variance
    else:
        variance = None
    return float(gamma_for(kernel.gamma, samples.width, variance))


def _resolved_gamma(kernel: Any) -> float | Tensor:
    """The `gamma` of a kernel that has been adapted. In `SVMHead` it may be a tensor, which keeps its gradient."""
    if isinstance(kernel.gamma, Tensor):
        return kernel.gamma
    return float(kernel.gamma)


def _learns_its_gamma(kernel: Any) -> bool:
    return kernel.gamma == "scale" and getattr(kernel, "sigma", None) is None


def _with_gamma_settled(kernel: Any, samples: Samples) -> Any:
    return kernel.resolved(samples)


@saved_as("Linear")
class Linear(DotProductKernel):
    """The dot product, k(x, z) = x·z. As a string it is "linear".

    Examples
    --------
    >>> from torchsvm.kernels import Linear
    >>> Linear()([[1.0, 2.0], [3.0, 0.0]])
    array([[5., 3.],
           [3., 9.]])
    """

    @property
    def is_linear(self) -> bool:
        return True

    def profile(self, dot: Tensor) -> Tensor:
        return dot

    def formula(self) -> Formula:
        return Formula(is_rbf=False, gamma=1.0)

    def centred(self, samples: Samples) -> Self:
        if not self.is_linear:  # A subclass has changed its values, so a shift of the data would too.
            return self
        return self.centred_on(samples)

    def costs(self, samples: Samples) -> Costs:
        if not self.is_linear:  # A subclass has changed its values, so the next two methods do not hold.
            return super().costs(samples)
        return Costs(samples.entry_cost, product=samples.cost_against(A_PASS), n_weights=samples.width)

    def weights(self, points: Features, coefficients: Tensor) -> Tensor:
        return points.transposed_times(coefficients)

    def scores(self, points: Features, weights: Tensor) -> Tensor:
        return points.times(weights)


@saved_as("Polynomial")
class Polynomial(DotProductKernel):
    """The polynomial kernel, k(x, z) = (gamma * x·z + coef0) ** degree. As a string it is "poly" or "polynomial".

    Parameters
    ----------
    degree : int, default=3
        The power, a whole number of at least 0.
    gamma : float, "scale" or "auto", default="scale"
        Multiplies the dot product, and is at least 0. "scale" is 1 / (n_features * X.var()) for the training samples X,
        and "auto" is 1 / n_features.
    coef0 : float, default=0.0
        The constant. Above 0 it brings in the terms of lower degree.

    Examples
    --------
    >>> from torchsvm.kernels import Polynomial
    >>> Polynomial(degree=2, gamma=1.0, coef0=1.0)([[1.0], [2.0]])
    array([[ 4.,  9.],
           [ 9., 25.]])
    """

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
        return dot.mul_(_resolved_gamma(self)).add_(self.coef0).pow_(self.degree)

    def formula(self) -> Formula:
        return Formula(is_rbf=False, gamma=float(self.gamma), coef0=self.coef0, degree=self.degree)


@saved_as("Sigmoid")
class Sigmoid(DotProductKernel):
    """The sigmoid kernel, k(x, z) = tanh(gamma * x·z + coef0). As a string it is "sigmoid".

    Its matrix can be indefinite, so two solvers can reach different optima.

    Parameters
    ----------
    gamma : float, "scale" or "auto", default="scale"
        Multiplies the dot product, and is at least 0. "scale" is 1 / (n_features * X.var()) for the training samples X,
        and "auto" is 1 / n_features.
    coef0 : float, default=0.0
        The constant.

    Examples
    --------
    >>> from torchsvm.kernels import Sigmoid
    >>> Sigmoid(gamma=0.5)([[1.0], [2.0]]).round(2)
    array([[0.46, 0.76],
           [0.76, 0.96]])
    """

    gamma: float | str = "scale"
    coef0: float = 0.0

    learns_from_samples = property(_learns_its_gamma)
    settled = _with_gamma_settled

    def resolved(self, samples: Samples) -> Self:
        require(self, "coef0")
        return replace(self, gamma=_numeric_gamma(self, samples))

    def profile(self, dot: Tensor) -> Tensor:
        return dot.mul_(_resolved_gamma(self)).add_(self.coef0).tanh_()


@saved_as("RBF")
class RBF(DistanceKernel):
    """The Gaussian kernel, k(x, z) = exp(-gamma * |x - z|²). As a string it is "rbf".

    Parameters
    ----------
    gamma : float, "scale" or "auto", default="scale"
        How fast the similarity falls with the squared distance, at least 0. "scale" is 1 / (n_features * X.var()) for
        the training samples X, and "auto" is 1 / n_features.
    sigma : float, default=None
        The width, in place of `gamma`: k(x, z) = exp(-|x - z|² / (2 sigma²)). Giving both is an error.

    Examples
    --------
    >>> from torchsvm.kernels import RBF
    >>> X = [[0.0], [2.0]]
    >>> RBF(gamma=0.5)(X).round(3)
    array([[1.   , 0.135],
           [0.135, 1.   ]])
    >>> RBF(sigma=1.0)(X).round(3)
    array([[1.   , 0.135],
           [0.135, 1.   ]])
    """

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
        return _decay(_resolved_gamma(self), squared_distance)

    def formula(self) -> Formula:
        return Formula(is_rbf=True, gamma=float(self.gamma))


@saved_as("Exponential")
class Exponential(VectorKernel):
    """The exponential kernel, k(x, z) = exp(-gamma * |x - z|), in the Euclidean distance.

    Parameters
    ----------
    gamma : float, "scale" or "auto", default="scale"
        How fast the similarity falls with the distance, at least 0. "scale" is 1 / sqrt(n_features * X.var()) for the
        training samples X, and "auto" is 1 / sqrt(n_features). They are the square roots of the RBF's, to suit a
        distance that is not squared.

    Notes
    -----
    The square root turns an error of eps in the squared distance of close points into one of sqrt(eps). So this kernel
    takes its distances in float64, and counts those within rounding of zero as zero.

    Examples
    --------
    >>> from torchsvm.kernels import Exponential
    >>> Exponential(gamma=0.2)([[0.0, 0.0], [3.0, 4.0]]).round(3)
    array([[1.   , 0.368],
           [0.368, 1.   ]])
    """

    gamma: float | str = "scale"

    learns_from_samples = property(_learns_its_gamma)
    settled = _with_gamma_settled

    def resolved(self, samples: Samples) -> Self:
        gamma = _numeric_gamma(self, samples)
        if isinstance(self.gamma, str):
            gamma = math.sqrt(gamma)
        return replace(self, gamma=gamma)

    def adapted(self, samples: Samples) -> Self:
        return self.resolved(samples).centred_on(samples)

    def embed(self, samples: Samples, dtype: torch.dtype) -> PointsPair:
        """The features in float64, paired with the diagonal of ones, which carries the dtype of the kernel values."""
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
    """Compute the squared norms now, so that the pieces that tiles take inherit them."""
    _ = points.squared_norms
    return points


def _decay(rate: float | Tensor, values: Tensor) -> Tensor:
    """exp(-rate * values), in place. On a CPU `exp2` is twice as fast as `exp`, and twenty times near underflow."""
    return values.mul_(-rate * _LOG2_E).exp2_()
