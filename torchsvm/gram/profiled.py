"""Gram matrices of several vector kernels, each a profile of the same dot products."""

from functools import cached_property

import torch
from torch import Tensor

from torchsvm.features import Features, Samples
from torchsvm.gram.budget import Budget
from torchsvm.gram.stored import StoredGram
from torchsvm.kernels import Linear
from torchsvm.kernels.tiles import fill_symmetric
from torchsvm.kernels.vectors import VectorKernel
from torchsvm.runtime import empty, spans


class SharedDots:
    """The points and the dot products that were last asked for, of one set of samples. A copy starts empty."""

    def __init__(self) -> None:
        self._held: dict[tuple[bool, torch.dtype, torch.device], tuple[Features, Tensor]] = {}

    def of(self, kernel: VectorKernel, samples: Samples, budget: Budget) -> tuple[Features, Tensor]:
        key = (kernel.centre is None, budget.dtype, samples.device)
        if (held := self._held.get(key)) is None:
            self._held.clear()
            points = kernel.embed(samples, budget.dtype)
            dots = empty(len(points), len(points), dtype=budget.dtype, device=samples.device)
            fill_symmetric(dots, Linear().tile, points, budget.tile)
            self._held[key] = held = points, dots
        return held

    def __reduce__(self) -> tuple:
        return type(self), ()


class ProfiledGram(StoredGram):
    kernel: VectorKernel

    def __init__(self, kernel: VectorKernel, samples: Samples, budget: Budget, shared: SharedDots) -> None:
        points, self._dots = shared.of(kernel, samples, budget)
        super().__init__(kernel, samples, budget, points)

    @cached_property
    def matrix(self) -> Tensor:
        if isinstance(self.kernel, Linear):
            return self._dots
        matrix, norms = self.new_empty(*self._dots.shape), self._dots.diagonal().contiguous()
        for rows in spans(len(matrix), self.budget.tile // (4 * len(matrix))):
            matrix[rows] = self.kernel.profile(
                self.kernel.statistic_of_dots(self._dots[rows], norms[rows, None], norms)
            )
        return matrix
