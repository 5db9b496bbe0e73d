"""A dense data matrix in float16, whose dot products run on a GPU's tensor cores."""

import math
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.features.base import Features, Rows
from torchsvm.features.dense import DenseFeatures
from torchsvm.runtime import spans

_ALIGNMENT = 16  # Tensor cores load whole runs of so many columns.
_LARGEST_EXPONENT = 15  # Of two, in float16.
_ENTRIES_AT_ONCE = 1 << 24


class HalfFeatures(DenseFeatures):
    """`parts` is (samples, 1 or 2, padded columns), and its parts add up to the values times `scale`.

    One part keeps 11 bits of each value, and a product takes one pass. A second holds what the first left out, which
    makes 22 bits. Of the four products of two such numbers the smallest is dropped, which leaves three passes.
    """

    def __init__(self, parts: Tensor, scale: float, n_columns: int, squared_norms: Tensor) -> None:
        self.parts = parts
        self.scale = scale
        self.shape = (len(parts), n_columns)
        self._squared_norms = squared_norms

    @classmethod
    def of(cls, features: DenseFeatures, n_passes: int) -> Self:
        """From float32 features. The scale is a power of two, so it rounds nothing."""
        n_samples, n_columns = features.shape
        longest = float(features.squared_norms.max().sqrt())
        _, exponent = math.frexp(longest)
        scale = 2.0 ** (_LARGEST_EXPONENT - exponent)
        n_parts = 1 if n_passes == 1 else 2
        padding = -n_columns % _ALIGNMENT
        shape = (n_samples, n_parts, n_columns + padding)
        parts = torch.zeros(shape, dtype=torch.float16, device=features.device)
        squared_norms = features.squared_norms.clone()
        for rows in spans(n_samples, _ENTRIES_AT_ONCE // n_columns):
            scaled = features.take(rows).explicit.values * scale
            high = parts[rows, 0, :n_columns].copy_(scaled)
            if n_passes == 1:
                # With the rounded samples' own norms, close samples stay close, and the kernel matrix stays definite.
                squared_norms[rows] = (high.float() / scale).square_().sum(1)
            else:
                parts[rows, 1, :n_columns] = scaled.sub_(high)
        return cls(parts, scale, n_columns, squared_norms)

    @cached_property
    def values(self) -> Tensor:  # type: ignore[override]
        """The matrix in float32 again. It is only made for a kernel that takes more than dot products."""
        return self.parts[:, :, : self.shape[1]].float().sum(1) / self.scale

    @property
    def dtype(self) -> torch.dtype:
        """The dtype of the products, and not of the parts."""
        return torch.float32

    @property
    def device(self) -> torch.device:
        return self.parts.device

    @property
    def n_passes(self) -> int:
        return 1 if self.parts.shape[1] == 1 else 3

    def take(self, rows: Rows) -> Self:
        return type(self)(self.parts[rows], self.scale, self.shape[1], self.squared_norms[rows])

    def dots(self, other: Features) -> Tensor:
        if not isinstance(other, HalfFeatures):
            return super().dots(other)
        return self._scaled_dots(other).mul_(1 / (self.scale * other.scale))

    def less_twice_dots(self, other: Features, by_row: Tensor, by_column: Tensor) -> Tensor:
        if not isinstance(other, HalfFeatures):
            return super().less_twice_dots(other, by_row, by_column)
        return (by_row[:, None] + by_column).sub_(self._scaled_dots(other), alpha=2 / (self.scale * other.scale))

    def _scaled_dots(self, other: "HalfFeatures") -> Tensor:
        dots = ops.half_product(self.parts[:, 0], other.parts[:, 0])
        if self.n_passes == 3:
            # High times low and low times high, as one product. Summed apart, they are not lost in the large sum.
            dots += ops.half_product(self.parts.flatten(1), other._swapped_parts)
        return dots

    @cached_property
    def _swapped_parts(self) -> Tensor:
        return self.parts.flip(1).flatten(1)
