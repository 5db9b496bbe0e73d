"""What a kernel is, and the algebra that builds one kernel from others."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from copy import copy
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Self, dataclass_transform

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from torch import Tensor

from torchsvm.features import Samples
from torchsvm.kernels.columns import column_positions
from torchsvm.kernels.costs import A_PASS, Costs
from torchsvm.kernels.landmarks import Landmarks, Likenesses
from torchsvm.kernels.matrix import kernel_matrix
from torchsvm.kernels.parameters import require
from torchsvm.kernels.points import Points, PointsPair, PointValues
from torchsvm.runtime import DeviceLike
from torchsvm_ops import Formula


@dataclass_transform(eq_default=False)
class Kernel(BaseEstimator, ABC):
    """A similarity k(x, z). A subclass's annotated fields are its parameters, which `set_params` reaches.

    The engine calls `adapted` once on the training samples, `embed` once on each set of samples, and `tile` on
    pieces of the embedded points. A kernel whose feature space can be held also has `weights` and `scores`, which
    multiply by K without forming it.
    """

    __array_ufunc__ = None  # So that `np.float64(2) * kernel` comes to `__rmul__`.

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        dataclass(eq=False, repr=False)(cls)
        if "formula" not in vars(cls):  # A subclass may compute other values than the class that it extends.
            cls.formula = Kernel.formula  # type: ignore[method-assign]

    @property
    def reads_numbers(self) -> bool:
        """Whether all of X must be a matrix of numbers."""
        return True

    @property
    def reads_text(self) -> bool:
        """Whether any of X is compared as strings, or names nodes."""
        return False

    @property
    def rounds_only_its_values(self) -> bool:
        """Whether a tile is the same in any precision but for its last rounding, so that there is none to measure."""
        return False

    def formula(self) -> Formula | None:
        """The adapted kernel in terms that an op can compute, if there are any. It is never inherited."""
        return None

    def adapted(self, samples: Samples) -> Self:
        """A copy with its parameters checked, and with whatever depends on the training samples fixed."""
        return copy(self)

    def check(self, samples: Samples) -> None:
        """Refuse, or warn of, samples that the adapted kernel cannot read well. It sees all of X, once."""

    def costs(self, samples: Samples) -> Costs:
        return Costs(samples.entry_cost)

    def kept(self, samples: Samples, rows: NDArray[np.int64]) -> Samples:
        """What a fitted model must keep of its support samples."""
        return samples.take(rows).on_host()

    @abstractmethod
    def embed(self, samples: Samples, dtype: torch.dtype) -> Points:
        """The samples in the form that `tile` takes, on their device."""

    @abstractmethod
    def tile(self, left: Any, right: Any) -> Tensor:
        """k(left, right), as a new tensor (left, right). `left` is always drawn from the training samples."""

    @abstractmethod
    def diagonal(self, points: Any) -> Tensor:
        """k(x, x) for each point."""

    def sizes(self, points: Any) -> Tensor:
        """The same or, where that is dear, an estimate. It only ever guides a solver."""
        return self.diagonal(points)

    def weights(self, points: Any, coefficients: Tensor) -> Any:
        """The points' sums in feature space, one for each column of `coefficients`, in the form that `scores` takes."""
        raise NotImplementedError

    def scores(self, points: Any, weights: Any) -> Tensor:
        """(points, sums): each point's dot product with each of those sums. Like the coefficients, it is float64."""
        raise NotImplementedError

    def rounding(self, points: Any) -> float:
        """The rounding error to expect in an entry of a tile of these points."""
        sizes = self.sizes(points)
        return torch.finfo(sizes.dtype).eps * root_mean_square(sizes)

    def __call__(self, X: Any, Z: Any = None, *, device: DeviceLike = "auto") -> Any:
        """The kernel matrix (X, Z), or (X, X): a tensor on X's device if X is one, and otherwise an array.

        `gamma="scale"` is taken from Z, so that `k(test, train)` agrees with `k(train)`. The result is float32 if
        the data is, and otherwise float64.
        """
        return kernel_matrix(self, X, Z, device)

    def __add__(self, other: "Kernel | float") -> "Kernel":
        if isinstance(other, Kernel):
            return Sum(self, other)
        return Affine(self, offset=other) if isinstance(other, Real) else NotImplemented

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        if isinstance(other, Kernel):
            return Product(self, other)
        return Affine(self, scale=other) if isinstance(other, Real) else NotImplemented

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


def root_mean_square(values: Tensor) -> float:
    return float(values.double().square().mean().sqrt())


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
        return type(self)(self.k1.adapted(samples), self.k2.adapted(samples))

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
        first, second = self.k1.sizes(points.first).double().abs(), self.k2.sizes(points.second).double().abs()
        shifted = self.combine(first + self.k1.rounding(points.first), second + self.k2.rounding(points.second))
        return root_mean_square(shifted - self.combine(first, second))


class Sum(Binary):
    """k1(x, z) + k2(x, z)."""

    def combine(self, first: Tensor, second: Tensor) -> Tensor:
        return first + second

    def weights(self, points: PointsPair, coefficients: Tensor) -> tuple[Any, Any]:
        return self.k1.weights(points.first, coefficients), self.k2.weights(points.second, coefficients)

    def scores(self, points: PointsPair, weights: tuple[Any, Any]) -> Tensor:
        return self.k1.scores(points.first, weights[0]) + self.k2.scores(points.second, weights[1])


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

    def adapted(self, samples: Samples) -> Self:
        return replace(self, kernel=self.kernel.adapted(samples))


class Affine(Unary):
    """scale * k(x, z) + offset."""

    scale: float = 1.0
    offset: float = 0.0

    def adapted(self, samples: Samples) -> Self:
        require(self, "scale", least=0)
        require(self, "offset", least=0)
        return super().adapted(samples)

    def apply(self, values: Tensor) -> Tensor:
        return values * self.scale + self.offset

    def weights(self, points: Any, coefficients: Tensor) -> tuple[Any, Tensor]:
        return self.kernel.weights(points, coefficients), coefficients.sum(0)

    def scores(self, points: Any, weights: tuple[Any, Tensor]) -> Tensor:
        return self.scale * self.kernel.scores(points, weights[0]) + self.offset * weights[1]


class Power(Unary):
    """k(x, z) ** exponent."""

    exponent: int

    def adapted(self, samples: Samples) -> Self:
        require(self, "exponent", whole=True, least=0)
        return super().adapted(samples)

    def apply(self, values: Tensor) -> Tensor:
        return values**self.exponent

    def costs(self, samples: Samples) -> Costs:
        return super().costs(samples).of_entries_only()


class Normalized(Unary):
    """k(x, z) / sqrt(k(x, x) k(z, z))."""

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


class OnColumns(Unary):
    """k(x[columns], z[columns])."""

    columns: Any

    @property
    def reads_numbers(self) -> bool:
        return False  # The other columns may hold anything.

    def adapted(self, samples: Samples) -> Self:
        positions = column_positions(self.columns, samples, as_matrix=self.kernel.reads_numbers)
        return replace(self, kernel=self.kernel.adapted(samples.select(positions)), columns=positions)

    def check(self, samples: Samples) -> None:
        if self.reads_text:
            self.kernel.check(samples.select(self.columns))

    def costs(self, samples: Samples) -> Costs:
        return self.kernel.costs(samples.select(self.columns))

    def embed(self, samples: Samples, dtype: torch.dtype) -> Points:
        return self.kernel.embed(samples.select(self.columns), dtype)


class Nystroem(Kernel):
    """k(x, L) k(L, L)⁻¹ k(L, z), for `rank` landmarks L that `seed` draws from the training samples."""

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
