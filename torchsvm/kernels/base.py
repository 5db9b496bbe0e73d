"""What a kernel is, and the algebra that builds one kernel from others."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from copy import copy
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Self, dataclass_transform

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from torch import Tensor

from torchsvm.features import Samples, to_numpy
from torchsvm.kernels.columns import column_positions
from torchsvm.kernels.points import Points, PointsPair, PointValues
from torchsvm.kernels.tiles import fastest_tile, fill, fill_symmetric
from torchsvm.runtime import DeviceLike, choose_device, empty, own_settings


@dataclass_transform(eq_default=False)
class Kernel(BaseEstimator, ABC):
    """A similarity k(x, z). A subclass's annotated fields are its parameters, which `set_params` reaches.

    The engine calls `adapted` once on the training samples, `embed` once on each set of samples, and `tile` on
    pieces of the embedded points.
    """

    __array_ufunc__ = None  # So that `np.float64(2) * kernel` comes to `__rmul__`.

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        dataclass(eq=False, repr=False)(cls)

    @property
    def reads_numbers(self) -> bool:
        """Whether all of X must be a matrix of numbers."""
        return True

    def adapted(self, samples: Samples) -> Self:
        """A copy with its parameters checked, and with whatever depends on the training samples fixed."""
        return copy(self)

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

    def rounding(self, points: Any) -> float:
        """The rounding error to expect in an entry of a tile of these points."""
        diagonal = self.diagonal(points)
        return torch.finfo(diagonal.dtype).eps * root_mean_square(diagonal)

    def __call__(self, X: Any, Z: Any = None, *, device: DeviceLike = "auto") -> Any:
        """The kernel matrix (X, Z), or (X, X): a tensor on X's device if X is one, and otherwise an array.

        `gamma="scale"` is taken from Z, so that `k(test, train)` agrees with `k(train)`. The result is float32 if
        the data is, and otherwise float64.
        """
        given = [Samples.of(data, numeric=self.reads_numbers) for data in ([X] if Z is None else [X, Z])]
        if given[0].width != given[-1].width:
            raise ValueError(f"X has {given[0].width} columns, but Z has {given[-1].width}.")
        names = [list(samples.column_names) for samples in given if samples.column_names is not None]
        if names and names[0] != names[-1]:
            raise ValueError("The columns of X and Z go by different names, or in another order.")
        dtype = torch.float32 if all(samples.is_float32 for samples in given) else torch.float64
        where = choose_device(device, work=given[0].cost_against(len(given[-1])), data_device=given[0].device)
        with own_settings(where):
            given = [samples.to(where) for samples in given]
            kernel = self.adapted(given[-1])
            points = [kernel.embed(samples, dtype) for samples in given]
            matrix = empty(len(given[0]), len(given[-1]), dtype=dtype, device=where)
            if Z is None:
                fill_symmetric(matrix, kernel.tile, points[0], fastest_tile(where))
            else:
                fill(matrix, kernel.tile, points[0], points[1], fastest_tile(where))
        return matrix.to(X.device) if isinstance(X, Tensor) else to_numpy(matrix)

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


def root_mean_square(values: Tensor) -> float:
    return float(values.double().square().mean().sqrt())


def require(kernel: Kernel, name: str, *, whole: bool = False, least: float = -np.inf) -> None:
    """Refuse a parameter that is not a finite number of at least `least`."""
    value = getattr(kernel, name)
    if not (isinstance(value, Integral if whole else Real) and least <= float(value) and np.isfinite(float(value))):
        kind = ("a whole number" if whole else "a finite number") + (f" of at least {least:g}" * (least > -np.inf))
        raise ValueError(f"{name}={value!r} in {kernel!r} must be {kind}.")


class Binary(Kernel):
    """Two kernels, combined entry by entry."""

    k1: Kernel
    k2: Kernel

    @abstractmethod
    def combine(self, first: Tensor, second: Tensor) -> Tensor: ...

    @property
    def reads_numbers(self) -> bool:
        return self.k1.reads_numbers or self.k2.reads_numbers

    def adapted(self, samples: Samples) -> Self:
        return type(self)(self.k1.adapted(samples), self.k2.adapted(samples))

    def embed(self, samples: Samples, dtype: torch.dtype) -> PointsPair:
        return PointsPair(self.k1.embed(samples, dtype), self.k2.embed(samples, dtype))

    def tile(self, left: PointsPair, right: PointsPair) -> Tensor:
        return self.combine(self.k1.tile(left.first, right.first), self.k2.tile(left.second, right.second))

    def diagonal(self, points: PointsPair) -> Tensor:
        return self.combine(self.k1.diagonal(points.first), self.k2.diagonal(points.second))

    def rounding(self, points: PointsPair) -> float:
        first, second = self.k1.diagonal(points.first).double().abs(), self.k2.diagonal(points.second).double().abs()
        shifted = self.combine(first + self.k1.rounding(points.first), second + self.k2.rounding(points.second))
        return root_mean_square(shifted - self.combine(first, second))


class Sum(Binary):
    """k1(x, z) + k2(x, z)."""

    def combine(self, first: Tensor, second: Tensor) -> Tensor:
        return first + second


class Product(Binary):
    """k1(x, z) * k2(x, z)."""

    def combine(self, first: Tensor, second: Tensor) -> Tensor:
        return first * second


class Unary(Kernel):
    """A kernel made from one other, which it passes everything on to unless it says otherwise."""

    kernel: Kernel

    @property
    def reads_numbers(self) -> bool:
        return self.kernel.reads_numbers

    def adapted(self, samples: Samples) -> Self:
        return replace(self, kernel=self.kernel.adapted(samples))

    def apply(self, values: Tensor) -> Tensor:
        return values

    def embed(self, samples: Samples, dtype: torch.dtype) -> Points:
        return self.kernel.embed(samples, dtype)

    def tile(self, left: Any, right: Any) -> Tensor:
        return self.apply(self.kernel.tile(left, right))

    def diagonal(self, points: Any) -> Tensor:
        return self.apply(self.kernel.diagonal(points))

    def rounding(self, points: Any) -> float:
        inner = self.kernel.diagonal(points).double().abs()
        inherited = root_mean_square(self.apply(inner + self.kernel.rounding(points)) - self.apply(inner))
        return max(inherited, super().rounding(points))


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


class Power(Unary):
    """k(x, z) ** exponent."""

    exponent: int

    def adapted(self, samples: Samples) -> Self:
        require(self, "exponent", whole=True, least=0)
        return super().adapted(samples)

    def apply(self, values: Tensor) -> Tensor:
        return values**self.exponent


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
        return self.kernel.diagonal(points.first) * points.second.values**2

    def rounding(self, points: PointsPair) -> float:
        return 2 * self.kernel.rounding(points.first) / (root_mean_square(self.kernel.diagonal(points.first)) or 1)


class OnColumns(Unary):
    """k(x[columns], z[columns])."""

    columns: Any

    @property
    def reads_numbers(self) -> bool:
        return False  # The other columns may hold anything.

    def adapted(self, samples: Samples) -> Self:
        positions = column_positions(self.columns, samples, as_matrix=self.kernel.reads_numbers)
        return replace(self, kernel=self.kernel.adapted(samples.select(positions)), columns=positions)

    def embed(self, samples: Samples, dtype: torch.dtype) -> Points:
        return self.kernel.embed(samples.select(self.columns), dtype)
