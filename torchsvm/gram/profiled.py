"""Gram matrices of several vector kernels, each a profile of the same dot products."""

from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torchsvm.features import Features, Samples
from torchsvm.gram.base import Submatrices, look_up
from torchsvm.gram.budget import Budget
from torchsvm.gram.precision import Precision, embedded
from torchsvm.gram.stored import StoredGram
from torchsvm.kernels import Linear
from torchsvm.kernels.tiles import fill_symmetric
from torchsvm.kernels.vectors import ProfileKernel
from torchsvm.runtime import empty, spans
from torchsvm.runtime.memory import fault_in
from torchsvm_ops import workers

_LEAST_TO_SORT = 2000


class Dots(NamedTuple):
    """Some samples' points, and the matrix of their dot products."""

    points: Features
    matrix: Tensor
    place: Tensor | None  # Each sample's row and column, if they are not in order.


class SharedDots:
    """The dot products that were last asked for, of one set of samples. A copy starts empty."""

    def __init__(self) -> None:
        self._held: dict[tuple, Dots] = {}

    def of(self, kernel: ProfileKernel, samples: Samples, precision: Precision, budget: Budget, strata: Any) -> Dots:
        """The dot products that this kernel needs, computed unless they are the ones that are held.

        A large matrix is laid out stratum by stratum, so that a class pair reads two short runs of each row.
        """
        is_sorted = strata is not None and strata.max() > 1 and len(samples) >= _LEAST_TO_SORT
        key = (kernel.centre is None, precision, samples.device, is_sorted)
        held = self._held.get(key)
        if held is not None:
            return held
        self._held.clear()
        points: Any = embedded(kernel, samples, precision)
        laid_out = points
        place = None
        if is_sorted:
            order = torch.from_numpy(strata).to(samples.device).argsort(stable=True)
            laid_out = points.take(order)
            place = order.argsort()
        matrix = empty(len(points), len(points), dtype=budget.dtype, device=samples.device)
        fill_symmetric(matrix, Linear().tile, laid_out, budget.tile)
        held = Dots(points, matrix, place)
        self._held[key] = held
        return held

    def __reduce__(self) -> tuple:
        return type(self), ()


class ProfiledGram(StoredGram):
    """A stored Gram that is made by applying the kernel's profile to shared dot products.

    Where the dots are sorted by stratum, so is `matrix`, and only `submatrices` may be used.
    """

    kernel: ProfileKernel

    def __init__(self, kernel: ProfileKernel, samples: Samples, budget: Budget, dots: Dots) -> None:
        super().__init__(kernel, samples, budget, dots.points)
        self.dots = dots

    @property
    def suits_workers(self) -> bool:
        return self.device.type == "cpu"  # Whatever the points are, their products have been taken.

    @cached_property
    def matrix(self) -> Tensor:
        dots = self.dots.matrix
        if self.kernel.is_linear:
            return dots
        matrix = self.new_empty(*dots.shape)
        norms = dots.diagonal().contiguous()

        def fill(rows: slice) -> None:
            matrix[rows] = self.kernel.profile(self.kernel.statistic_of_dots(dots[rows], norms[rows, None], norms))

        with self.sharing():
            fault_in(matrix)
            workers.share(fill, spans(len(matrix), self.budget.tile // (4 * len(matrix))))
        return matrix

    def rounded_values(self, rows: Tensor) -> Tensor:
        if self.dots.place is None:
            places = rows
        else:
            places = self.dots.place[rows]
        return self.matrix[places[:, None], places]

    def submatrices(self, index: Tensor) -> Submatrices:
        if self.dots.place is not None:
            index = look_up(self.dots.place, index)
        return super().submatrices(index)
