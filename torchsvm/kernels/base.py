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
from torchsvm.kernels.landmarks import Landmarks, Likenesses
from torchsvm.kernels.matrix import kernel_matrix
from torchsvm.kernels.parameters import require
from torchsvm.kernels.points import Points, PointsPair, PointValues
from torchsvm.runtime import DeviceLike, saved_as


class Kernel(KernelContract):
    """A similarity k(x, z). A subclass's annotated fields are its parameters, which `set_params` reaches."""

    __array_ufunc__ = None  # So that `np.float64(2) * kernel` comes to `__rmul__`.

    def __call__(self, X: Any, Z: Any = None, *, device: DeviceLike = "auto") -> Any:
        """The kernel matrix (X, Z), or (X, X): a tensor on X's device if X is one, and otherwise an array.

        `gamma="scale"` is taken from Z, so that `k(test, train)` agrees with `k(train)`. The result is float32 if
        the data is, and otherwise float64.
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
        """k(x, z) / sqrt(k(x, x) k(z, z)), and 0 where k(x, x) is."""
        return Normalized(self)

    def on(self, columns: Hashable | slice | Iterable[Hashable]) -> "Kernel":
        """The kernel on some columns only: names, positions, a slice or a boolean mask."""
        return OnColumns(self, columns)

    def nystroem(self, rank: int, *, seed: int = 0) -> "Kernel":
        """An approximation of that rank, for more samples than an exact fit can take."""
        return Nystroem(self, rank, seed)


class Binary(Kernel):
    """Two kernels, combined entry by entry."""

    k1: Kernel
    k2: Kernel

    @abstractmethod
    def combine(self, first: Tensor, second: Tensor) -> Tensor: ...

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
        first = self.k1.sizes(points.first).double().abs()
        second = self.k2.sizes(points.second).double().abs()
        shifted = self.combine(first + self.k1.rounding(points.first), second + self.k2.rounding(points.second))
        return root_mean_square(shifted - self.combine(first, second))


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
    """A kernel that passes everything on to another, unless it says otherwise."""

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
        inner = self.kernel.sizes(points).double().abs()
        inherited = root_mean_square(self.apply(inner + self.kernel.rounding(points)) - self.apply(inner))
        return max(inherited, super().rounding(points))


class Unary(Delegating):
    """A kernel made from one other."""

    kernel: Kernel

    def check_parameters(self) -> None:
        """Refuse any of its own that are out of range."""

    def adapted(self, samples: Samples) -> Self:
        self.check_parameters()
        return replace(self, kernel=self.kernel.adapted(samples))

    @property
    def learns_from_samples(self) -> bool:
        return self.kernel.learns_from_samples

    def settled(self, samples: Samples) -> Self | None:
        inner = self.kernel.settled(samples)
        return None if inner is None else replace(self, kernel=inner)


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
        return self.scale * self.kernel.scores(points, weights[0]) + self.offset * weights[1]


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
    """k(x, z) / sqrt(k(x, x) k(z, z))."""

    # It embeds and compares in a way of its own, so it has to make these promises again.
    learns_from_samples = Unary.learns_from_samples
    settled = Unary.settled
    rounds_only_its_values = Unary.rounds_only_its_values

    def embed(self, samples: Samples, dtype: torch.dtype) -> PointsPair:
        points = self.kernel.embed(samples, dtype)
        diagonal = self.kernel.diagonal(points)
        if (diagonal < 0).any():
            raise ValueError(f"{self.kernel!r} cannot be normalised: k(x, x) is negative for some samples.")
        return PointsPair(points, PointValues(diagonal.masked_fill(diagonal == 0, torch.inf).rsqrt()))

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
        return 2 * self.kernel.rounding(points.first) / (root_mean_square(self.kernel.sizes(points.first)) or 1)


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
        return None if inner is None else replace(self, kernel=inner)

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
        return Costs(4 * rank, A_PASS * len(samples) * rank, rank)

    def embed(self, samples: Samples, dtype: torch.dtype) -> Likenesses:
        return self.landmarks.likenesses(self.kernel, samples, dtype)

    def tile(self, left: Likenesses, right: Likenesses) -> Tensor:
        return left.dots(right)

    def diagonal(self, points: Likenesses) -> Tensor:
        return points.squared_norms()

    def sizes(self, points: Likenesses) -> Tensor:
        return points.sizes

    def weights(self, points: Likenesses, coefficients: Tensor) -> Tensor:
        return points.weights(coefficients)

    def scores(self, points: Likenesses, weights: Tensor) -> Tensor:
        return points.scores(weights)
