"""The whole Gram matrix, formed once. Best when most samples become support vectors, and on a GPU."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.features import Samples
from torchsvm.gram.base import Gram, Submatrices, look_up
from torchsvm.gram.budget import Budget
from torchsvm.kernels import Kernel
from torchsvm.kernels.points import Points
from torchsvm.kernels.tiles import fill_symmetric
from torchsvm.runtime.products import product
from torchsvm_ops import workers
from torchsvm_ops.cpu.lanes import most_lanes

_COST_OF_A_LOOK_UP = 100


class StoredGram(Gram):
    def __init__(self, kernel: Kernel, samples: Samples, budget: Budget, points: Points | None = None) -> None:
        super().__init__(kernel, samples, budget, points)
        self.entry_cost = _COST_OF_A_LOOK_UP

    @cached_property
    def matrix(self) -> Tensor:
        matrix = self.new_empty(len(self.points), len(self.points))
        fill_symmetric(matrix, self.kernel.tile, self.points, self.budget.tile)
        return matrix

    def times(self, vectors: Tensor) -> Tensor:
        return product(self.matrix, vectors.to(self.dtype)).double()

    def make_definite(self) -> Callable[[Tensor], Tensor] | None:
        if 4 * self.matrix.numel() > self.budget.rows:  # What the eigenvectors and their workspace take.
            return None
        values, vectors = torch.linalg.eigh(self.matrix)
        is_negative = values < -len(values) * self.rounding
        negative = vectors[:, is_negative]
        self.matrix.addmm_(negative * values[is_negative], negative.T, alpha=-2)
        if negative.numel():
            return lambda columns: columns - 2 * negative @ (negative.T @ columns)
        return None

    def submatrices(self, index: Tensor) -> Submatrices:
        return StoredSubmatrices(self, self.matrix, index)


class StoredBlocks(NamedTuple):
    """Blocks that have not been gathered: the first four arguments of `ops.smo_on_rows`."""

    room: Tensor
    rows: Tensor
    slots: Tensor
    columns: Tensor


class StoredSubmatrices(Submatrices):
    """Variable v of problem p has row and column `index[p, v]` of the stored `rows`."""

    def __init__(self, gram: Gram, rows: Tensor, index: Tensor) -> None:
        self.gram = gram
        self.rows = rows
        self.index = index
        self.all_problems = torch.arange(len(index), device=index.device)

    def add_product(self, out: Tensor, variables: Tensor, weights: Tensor, is_free: Tensor | None = None) -> None:
        ops.add_rows(out, self.all_problems, self.rows, look_up(self.index, variables), weights, self.index)

    def blocks(self, problems: Tensor, variables: Tensor) -> tuple[Tensor, Tensor]:
        blocks = self.gram.scratch.blocks(*variables.shape)
        samples = look_up(self.index[problems], variables)
        ops.gather_blocks(blocks, self.all_problems[: len(problems)], self.rows, samples, samples)
        return variables, blocks

    def is_read_in_place(self, n_problems: int) -> bool:
        """Whether `stored_blocks` beats `blocks`. With few problems, the threads are better spent on gathering."""
        return self.rows.is_cpu and n_problems >= workers.n_threads()

    def stored_blocks(self, problems: Tensor, variables: Tensor) -> StoredBlocks:
        return self.blocks_among(look_up(self.index[problems], variables))

    def blocks_among(self, places: Tensor) -> StoredBlocks:
        """The blocks on these rows (problems, q) of the stored matrix."""
        room = self.gram.scratch.blocks(min(len(places), most_lanes()), places.shape[1])
        return StoredBlocks(room, self.rows, places, places)
