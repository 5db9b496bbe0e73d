"""The class that every kernel extends, and the algebra that builds one kernel from others."""

from abc import abstractmethod
from collections.abc import Hashable, Iterable
from dataclasses import field, replace
from numbers import Real
from typing import Any, Self

import torch
from torch import Tensor

from torchsvm.features import Samples
from torchsvm.kernels.columns import column_positions
from torchsvm.kernels.contract import KernelContract, root_mean_square
from torchsvm.kernels.costs import A_PASS, Costs
from torchsvm.kernels.landmarks import Landmarks, LandmarkValues
from torchsvm.kernels.matrix import kernel_matrix
from torchsvm.kernels.parameters import require
from torchsvm.kernels.points import Points, PointsPair, PointValues
from torchsvm.runtime import DeviceLike, saved_as


class Kernel(KernelContract):
    """A similarity k(x, z) between two samples: the base class of every kernel.

    Calling a kernel gives its matrix, and an estimator takes one as `kernel=`. New kernels are built with `a + b`,
    `a * b`, `2 * a`, `a + 1` (numbers of at least 0), `a ** 2` (whole powers), `normalized`, `on` and `nystroem`.
    Parameters nest as in scikit-learn, so `set_params` and a grid search reach those of the parts.

    See Also
    --------
    torchsvm.kernels.vectors.DistanceKernel : The base for a function of the distance. It needs only one method.
    torchsvm.kernels.vectors.DotProductKernel : The same for a function of the dot product.
    Function : Wraps a plain function that returns a kernel matrix.

    Notes
    -----
    **Writing a kernel.** A subclass is made a dataclass, so its annotated fields are its parameters. It defines:

    - `embed(samples, dtype)`, which turns samples into points: any object with `__len__` and `take(rows)`. For rows
      of numbers, `samples.features.prepared(dtype, None)` is one, with `dots` and `squared_norms`, dense or sparse.
    - `tile(left, right)`, the kernel values of two sets of points, as a new tensor of shape (n_left, n_right).
    - `diagonal(points)`, each point's k(x, x), of shape (n_points,).

    A kernel that does not read a matrix of numbers also overrides the property `reads_numbers` to be false.

    **Learning from the data.** A fit first calls `adapted(samples)` on its training samples. Override it to check
    parameters or to estimate something. It returns a copy, which becomes the model's `kernel_`, and leaves `self` as
    it was.

    **Sharing work between fits.** A search computes kernel values once for many fits, where the kernel allows it:

    - The property `learns_from_samples` says whether the values may depend on the samples that `adapted` saw. If it is
      false, all folds share one matrix. The default is true, which is always safe. A wrong false would let held-out
      samples influence the fit.
    - `settled(samples)` returns a copy that learns nothing, because its parameters hold what this kernel would learn
      from those samples. Fits whose settled kernels are equal share their values. The default is `self` for a kernel
      that learns nothing, and otherwise None, which makes each fit on its own.

    A subclass that overrides how its base learns or compares (`adapted`, `embed` or `tile`, say) does not inherit
    these two. It gets the defaults, unless it defines them again.

    **Saving.** `torchsvm.save` takes a class that has declared its name with `@torchsvm.saved_as(name)`. The file holds
    the parameters, and the attributes that the class lists in a tuple called `_saved_state`, so list there whatever
    `adapted` sets. An attribute that is not listed makes saving fail. Define the class before loading such a file.

    Examples
    --------
    >>> from torchsvm.kernels import Kernel, Linear
    >>> X = [[1.0, 0.0], [1.0, 1.0]]
    >>> (2 * Linear() + 1)(X)
    array([[3., 3.],
           [3., 5.]])

    The Tanimoto kernel, from the three methods:

    >>> class Tanimoto(Kernel):
    ...     learns_from_samples = False
    ...
    ...     def embed(self, samples, dtype):
    ...         return samples.features.prepared(dtype, None)
    ...
    ...     def tile(self, left, right):
    ...         dots = left.dots(right)
    ...         return dots / (left.squared_norms[:, None] + right.squared_norms - dots)
    ...
    ...     def diagonal(self, points):
    ...         return points.squared_norms.new_ones(len(points))
    >>> Tanimoto()(X)
    array([[1. , 0.5],
           [0.5, 1. ]])

    A kernel that learns its scale unless it is given one, and that can be saved:

    >>> from dataclasses import replace
    >>> import torchsvm
    >>> from torchsvm.kernels.vectors import DistanceKernel
    >>> @torchsvm.saved_as("ScaledCauchy")
    ... class ScaledCauchy(DistanceKernel):
    ...     variance: float | None = None
    ...     _saved_state = ("scale",)
    ...
    ...     def adapted(self, samples):
    ...         kernel = super().adapted(samples)
    ...         kernel.scale = samples.width * (self.variance or samples.features.variance)
    ...         return kernel
    ...
    ...     @property
    ...     def learns_from_samples(self):
    ...         return self.variance is None
    ...
    ...     def settled(self, samples):
    ...         return replace(self, variance=self.variance or samples.features.variance)
    ...
    ...     def profile(self, squared_distance):
    ...         return 1 / (1 + squared_distance / self.scale)
    >>> model = torchsvm.SVC(kernel=ScaledCauchy()).fit(X, ["a", "b"])
    >>> torchsvm.save(model, "model.tsvm")
    >>> round(torchsvm.load("model.tsvm").kernel_.scale, 3)
    0.375
    """

    __array_ufunc__ = None  # So that `np.float64(2) * kernel` comes to `__rmul__`.

    def __call__(self, X: Any, Z: Any = None, *, device: DeviceLike = "auto") -> Any:
        """Compute the kernel matrix.

        What the kernel learns, such as `gamma="scale"`, is taken from Z. So `k(test, train)` agrees with `k(train)`.

        Parameters
        ----------
        X : array-like of shape (n_samples_X, n_features), or whatever else the kernel takes
            The samples of the rows. Numbers may be dense or sparse.
        Z : array-like of shape (n_samples_Z, n_features), or whatever else the kernel takes, default=None
            The samples of the columns. None means X, and takes half the work.
        device : str, int or torch.device, default="auto"
            Where to compute. "auto" is CUDA if X is there already, or if it is present and the job is large.

        Returns
        -------
        K : ndarray or Tensor of shape (n_samples_X, n_samples_Z)
            A tensor on X's device if X is a tensor. It is float32 if all the data is, and otherwise float64.

        Examples
        --------
        >>> from torchsvm.kernels import RBF
        >>> RBF(gamma=1.0)([[0.0]], [[0.0], [1.0], [2.0]]).round(3)
        array([[1.   , 0.368, 0.018]])
        """
        return kernel_matrix(self, X, Z, device)

    def __add__(self, other: "Kernel | float") -> "Kernel":
        if isinstance(other, Kernel):
            return Sum(self, other)
        if isinstance(other, Real):
            return Affine(self, offset=other)
        return NotImplemented

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        if isinstance(other, Kernel):
            return Product(self, other)
        if isinstance(other, Real):
            return Affine(self, scale=other)
        return NotImplemented

    __radd__ = __add__
    __rmul__ = __mul__

    def __pow__(self, exponent: int) -> "Kernel":
        return Power(self, exponent)

    def normalized(self) -> "Kernel":
        """Scale the kernel so that each sample has a similarity of 1 with itself.

        Returns
        -------
        kernel : Kernel
            k(x, z) / sqrt(k(x, x) k(z, z)), and 0 where k(x, x) or k(z, z) is 0. Its parameter is `kernel`.

        Examples
        --------
        >>> from torchsvm.kernels import Linear
        >>> Linear().normalized()([[3.0, 4.0], [2.0, 0.0]]).round(2)
        array([[1. , 0.6],
               [0.6, 1. ]])
        """
        return Normalized(self)

    def on(self, columns: Hashable | slice | Iterable[Hashable]) -> "Kernel":
        """Apply the kernel to some columns of X only. The other columns may hold anything.

        Parameters
        ----------
        columns : str, int, slice or array-like
            Names, positions, a slice or a boolean mask. Whole numbers are always positions.

        Returns
        -------
        kernel : Kernel
            k(x[columns], z[columns]). Its parameters are `kernel` and `columns`.

        Examples
        --------
        >>> import pandas as pd
        >>> from torchsvm.kernels import Linear, Spectrum
        >>> X = pd.DataFrame({"level": [1.0, 2.0], "bases": ["ACGT", "ACTT"]})
        >>> (Linear().on("level") + Spectrum(k=2).on("bases"))(X)
        array([[4., 3.],
               [3., 7.]])
        """
        return OnColumns(self, columns)

    def nystroem(self, rank: int, *, seed: int = 0) -> "Kernel":
        """Approximate the kernel by Nystroem's method, for more samples than an exact fit can take.

        A fit then takes time linear in the samples, and about 4 * n_samples * rank bytes. A rank that is low for the
        data costs accuracy.

        Parameters
        ----------
        rank : int
            The number of landmarks L, which are drawn from the training samples. With fewer samples, all are used.
        seed : int, default=0
            Seeds that draw.

        Returns
        -------
        kernel : Kernel
            k(x, L) k(L, L)⁻¹ k(L, z). Its parameters are `kernel`, `rank` and `seed`.

        Examples
        --------
        >>> import numpy as np
        >>> from torchsvm.kernels import RBF
        >>> X = np.linspace(0, 1, 200)[:, None]
        >>> exact = RBF(gamma=1.0)
        >>> np.allclose(exact.nystroem(20)(X), exact(X), atol=1e-3)
        True
        """
        return Nystroem(self, rank, seed)


class Binary(Kernel):
    """Two kernels, combined entry by entry."""

    k1: Kernel
    k2: Kernel

    @abstractmethod
    def combine(self, first: Tensor, second: Tensor) -> Tensor:
        """The combined value, from the two kernels' values."""

    @property
    def reads_numbers(self) -> bool:
        return self.k1.reads_numbers or self.k2.reads_numbers

    @property
    def reads_text(self) -> bool:
        return self.k1.reads_text or self.k2.reads_text

    @property
    def rounds_only_its_values(self) -> bool:
        return self.k1.rounds_only_its_values and self.k2.rounds_only_its_values

    def adapted(self, samples: Samples) -> Self:
        return replace(self, k1=self.k1.adapted(samples), k2=self.k2.adapted(samples))

    @property
    def learns_from_samples(self) -> bool:
        return self.k1.learns_from_samples or self.k2.learns_from_samples

    def settled(self, samples: Samples) -> Self | None:
        first = self.k1.settled(samples)
        second = self.k2.settled(samples)
        if first is None or second is None:
            return None
        return replace(self, k1=first, k2=second)

    def check(self, samples: Samples) -> None:
        self.k1.check(samples)
        self.k2.check(samples)

    def costs(self, samples: Samples) -> Costs:
        return self.k1.costs(samples) + self.k2.costs(samples)

    def embed(self, samples: Samples, dtype: torch.dtype) -> PointsPair:
        return PointsPair(self.k1.embed(samples, dtype), self.k2.embed(samples, dtype))

    def tile(self, left: PointsPair, right: PointsPair) -> Tensor:
        return self.combine(self.k1.tile(left.first, right.first), self.k2.tile(left.second, right.second))

    def diagonal(self, points: PointsPair) -> Tensor:
        return self.combine(self.k1.diagonal(points.first), self.k2.diagonal(points.second))

    def sizes(self, points: PointsPair) -> Tensor:
        return self.combine(self.k1.sizes(points.first), self.k2.sizes(points.second))

    def rounding(self, points: PointsPair) -> float:
        """How far the combined value moves when each kernel's value is off by its own rounding error."""
        first = self.k1.sizes(points.first).double().abs()
        second = self.k2.sizes(points.second).double().abs()
        perturbed = self.combine(first + self.k1.rounding(points.first), second + self.k2.rounding(points.second))
        return root_mean_square(perturbed - self.combine(first, second))


@saved_as("Sum")
class Sum(Binary):
    """k1(x, z) + k2(x, z)."""

    def combine(self, first: Tensor, second: Tensor) -> Tensor:
        return first + second

    def weights(self, points: PointsPair, coefficients: Tensor) -> tuple[Any, Any]:
        return self.k1.weights(points.first, coefficients), self.k2.weights(points.second, coefficients)

    def scores(self, points: PointsPair, weights: tuple[Any, Any]) -> Tensor:
        return self.k1.scores(points.first, weights[0]) + self.k2.scores(points.second, weights[1])


@saved_as("Product")
class Product(Binary):
    """k1(x, z) * k2(x, z)."""

    def combine(self, first: Tensor, second: Tensor) -> Tensor:
        return first * second

    def costs(self, samples: Samples) -> Costs:
        return super().costs(samples).of_entries_only()


class Delegating(Kernel):
    """A kernel that passes every call on to an inner `kernel`. A subclass overrides what differs."""

    kernel: Kernel = field(init=False)  # A parameter of a `Unary`. In other subclasses, `adapted` sets it.

    @property
    def reads_numbers(self) -> bool:
        return self.kernel.reads_numbers

    @property
    def reads_text(self) -> bool:
        return self.kernel.reads_text

    @property
    def rounds_only_its_values(self) -> bool:
        return self.kernel.rounds_only_its_values

    def check(self, samples: Samples) -> None:
        self.kernel.check(samples)

    def costs(self, samples: Samples) -> Costs:
        return self.kernel.costs(samples)

    def apply(self, values: Tensor) -> Tensor:
        """This kernel's values, from the inner kernel's."""
        return values

    def embed(self, samples: Samples, dtype: torch.dtype) -> Points:
        return self.kernel.embed(samples, dtype)

    def tile(self, left: Any, right: Any) -> Tensor:
        return self.apply(self.kernel.tile(left, right))

    def diagonal(self, points: Any) -> Tensor:
        return self.apply(self.kernel.diagonal(points))

    def sizes(self, points: Any) -> Tensor:
        return self.apply(self.kernel.sizes(points))

    def weights(self, points: Any, coefficients: Tensor) -> Any:
        return self.kernel.weights(points, coefficients)

    def scores(self, points: Any, weights: Any) -> Tensor:
        return self.kernel.scores(points, weights)

    def rounding(self, points: Any) -> float:
        """The inner kernel's error as `apply` passes it on, and at least that of rounding the result."""
        inner = self.kernel.sizes(points).double().abs()
        inherited = root_mean_square(self.apply(inner + self.kernel.rounding(points)) - self.apply(inner))
        return max(inherited, super().rounding(points))


class Unary(Delegating):
    """A kernel made from one other."""

    kernel: Kernel

    def check_parameters(self) -> None:
        """Refuse parameters that are out of range. The inner kernel checks its own."""

    def adapted(self, samples: Samples) -> Self:
        self.check_parameters()
        return replace(self, kernel=self.kernel.adapted(samples))

    @property
    def learns_from_samples(self) -> bool:
        return self.kernel.learns_from_samples

    def settled(self, samples: Samples) -> Self | None:
        inner = self.kernel.settled(samples)
        if inner is None:
            return None
        return replace(self, kernel=inner)


@saved_as("Affine")
class Affine(Unary):
    """scale * k(x, z) + offset."""

    scale: float = 1.0
    offset: float = 0.0

    def check_parameters(self) -> None:
        require(self, "scale", least=0)
        require(self, "offset", least=0)

    def apply(self, values: Tensor) -> Tensor:
        return values * self.scale + self.offset

    def weights(self, points: Any, coefficients: Tensor) -> tuple[Any, Tensor]:
        return self.kernel.weights(points, coefficients), coefficients.sum(0)

    def scores(self, points: Any, weights: tuple[Any, Tensor]) -> Tensor:
        inner_weights, coefficient_sums = weights
        return self.scale * self.kernel.scores(points, inner_weights) + self.offset * coefficient_sums


@saved_as("Power")
class Power(Unary):
    """k(x, z) ** exponent."""

    exponent: int

    def check_parameters(self) -> None:
        require(self, "exponent", whole=True, least=0)

    def apply(self, values: Tensor) -> Tensor:
        return values**self.exponent

    def costs(self, samples: Samples) -> Costs:
        return super().costs(samples).of_entries_only()


@saved_as("Normalized")
class Normalized(Unary):
    """k(x, z) / sqrt(k(x, x) k(z, z)).

    Its points are a pair: the inner kernel's points, and each one's factor 1 / sqrt(k(x, x)), or 0 where k(x, x) is 0.
    """

    # Overriding `embed` and `tile` would reset these to their defaults. See `_PROMISES` in `contract.py`.
    learns_from_samples = Unary.learns_from_samples
    settled = Unary.settled
    rounds_only_its_values = Unary.rounds_only_its_values

    def embed(self, samples: Samples, dtype: torch.dtype) -> PointsPair:
        points = self.kernel.embed(samples, dtype)
        diagonal = self.kernel.diagonal(points)
        if (diagonal < 0).any():
            raise ValueError(f"{self.kernel!r} cannot be normalised: k(x, x) is negative for some samples.")
        factors = diagonal.masked_fill(diagonal == 0, torch.inf).rsqrt()
        return PointsPair(points, PointValues(factors))

    def tile(self, left: PointsPair, right: PointsPair) -> Tensor:
        return self.kernel.tile(left.first, right.first) * left.second.values[:, None] * right.second.values

    def diagonal(self, points: PointsPair) -> Tensor:
        return (points.second.values > 0).to(points.second.values.dtype)

    def sizes(self, points: PointsPair) -> Tensor:
        return self.diagonal(points)

    def weights(self, points: PointsPair, coefficients: Tensor) -> Any:
        return self.kernel.weights(points.first, coefficients * points.second.values[:, None])

    def scores(self, points: PointsPair, weights: Any) -> Tensor:
        return self.kernel.scores(points.first, weights) * points.second.values[:, None]

    def rounding(self, points: PointsPair) -> float:
        typical_diagonal = root_mean_square(self.kernel.sizes(points.first)) or 1
        return 2 * self.kernel.rounding(points.first) / typical_diagonal


@saved_as("OnColumns")
class OnColumns(Unary):
    """k(x[columns], z[columns])."""

    columns: Any

    learns_from_samples = Unary.learns_from_samples
    rounds_only_its_values = Unary.rounds_only_its_values

    @property
    def reads_numbers(self) -> bool:
        return False  # The other columns may hold anything.

    def adapted(self, samples: Samples) -> Self:
        positions = column_positions(self.columns, samples, as_matrix=self.kernel.reads_numbers)
        return replace(self, kernel=self.kernel.adapted(samples.select(positions)), columns=positions)

    def settled(self, samples: Samples) -> Self | None:
        positions = column_positions(self.columns, samples, as_matrix=self.kernel.reads_numbers)
        inner = self.kernel.settled(samples.select(positions))
        if inner is None:
            return None
        return replace(self, kernel=inner)

    def check(self, samples: Samples) -> None:
        if self.reads_text:
            self.kernel.check(samples.select(self.columns))

    def costs(self, samples: Samples) -> Costs:
        return self.kernel.costs(samples.select(self.columns))

    def embed(self, samples: Samples, dtype: torch.dtype) -> Points:
        return self.kernel.embed(samples.select(self.columns), dtype)


@saved_as("Nystroem")
class Nystroem(Kernel):
    """k(x, L) k(L, L)⁻¹ k(L, z), for `rank` landmarks L that `seed` draws from the training samples."""

    _saved_state = ("landmarks",)

    kernel: Kernel
    rank: int
    seed: int = 0
    landmarks: Landmarks = field(init=False)

    @property
    def reads_numbers(self) -> bool:
        return self.kernel.reads_numbers

    @property
    def reads_text(self) -> bool:
        return self.kernel.reads_text

    @property
    def rounds_only_its_values(self) -> bool:
        return True  # The values against the landmarks define this kernel, however they are held.

    def adapted(self, samples: Samples) -> Self:
        require(self, "rank", whole=True, least=1)
        require(self, "seed", whole=True, least=0)
        low_rank = replace(self, kernel=self.kernel.adapted(samples))
        low_rank.landmarks = Landmarks.drawn(low_rank.kernel, samples, self.rank, self.seed)
        return low_rank

    def check(self, samples: Samples) -> None:
        self.kernel.check(samples)

    def costs(self, samples: Samples) -> Costs:
        rank = len(self.landmarks.samples)
        return Costs(entry=4 * rank, product=A_PASS * len(samples) * rank, n_weights=rank)

    def embed(self, samples: Samples, dtype: torch.dtype) -> LandmarkValues:
        return self.landmarks.values_of(self.kernel, samples, dtype)

    def tile(self, left: LandmarkValues, right: LandmarkValues) -> Tensor:
        return left.dots(right)

    def diagonal(self, points: LandmarkValues) -> Tensor:
        return points.squared_norms()

    def sizes(self, points: LandmarkValues) -> Tensor:
        return points.sizes

    def weights(self, points: LandmarkValues, coefficients: Tensor) -> Tensor:
        return points.weights(coefficients)

    def scores(self, points: LandmarkValues, weights: Tensor) -> Tensor:
        return points.scores(weights)
