"""What a solver may ask of a kernel matrix, however that is held."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor

from torchsvm.features import Samples
from torchsvm.gram.budget import Budget
from torchsvm.kernels import Kernel
from torchsvm.kernels.points import Points
from torchsvm.kernels.tiles import tiles
from torchsvm.runtime import empty


class Submatrices(ABC):
    """A batch of matrices `K[index[p]][:, index[p]]`, one a problem. A variable is a position in `index[p]`.

    Wherever variables are listed, as (problems, q), -1 pads the end of a short list.
    """

    @abstractmethod
    def add_product(self, out: Tensor, variables: Tensor, weights: Tensor, is_free: Tensor | None = None) -> None:
        """out[p] += the matrix's columns `variables[p]`, times `weights[p]`. Padding has weight 0.

        `is_free` marks the variables that are likely to come again, where that is known.
        """

    @abstractmethod
    def blocks(self, problems: Tensor, variables: Tensor) -> tuple[Tensor, Tensor]:
        """`variables` in the order that is quickest to gather, and the matrices (problems, q, q) on them.

        The padding's entries are undefined, and the next call overwrites the matrices.
        """


class WithRidge(Submatrices):
    """Other matrices, with `ridge` (problems, variables) added to their diagonals."""

    def __init__(self, matrices: Submatrices, ridge: Tensor) -> None:
        self.matrices, self.ridge = matrices, ridge

    def add_product(self, out: Tensor, variables: Tensor, weights: Tensor, is_free: Tensor | None = None) -> None:
        self.matrices.add_product(out, variables, weights, is_free)
        places = variables.clamp_min(0)
        out.scatter_add_(1, places, weights * self.ridge.gather(1, places))

    def blocks(self, problems: Tensor, variables: Tensor) -> tuple[Tensor, Tensor]:
        variables, blocks = self.matrices.blocks(problems, variables)
        blocks.diagonal(dim1=1, dim2=2).add_(self.ridge[problems].gather(1, variables.clamp_min(0)))
        return variables, blocks


class Gram(ABC):
    """The kernel matrix K of the training samples."""

    def __init__(self, kernel: Kernel, samples: Samples, budget: Budget, points: Points | None = None) -> None:
        self.points = kernel.embed(samples, budget.dtype) if points is None else points
        self._begin(kernel, samples, budget, kernel.rounding(self.points))

    def _begin(self, kernel: Kernel, samples: Samples, budget: Budget, rounding: float) -> None:
        self.kernel, self.budget, self.dtype, self.device = kernel, budget, budget.dtype, samples.device
        self.rounding, self._length = rounding, len(samples)
        if self.dtype == torch.float64 and not math.isfinite(self.rounding):
            raise ValueError(
                "The dual coefficients or intercepts are not finite, because the kernel's values overflow. "
                "Scale X down, or lower gamma or degree."
            )
        self.entry_cost = kernel.costs(samples).entry  # Multiply-adds, for an entry that is not held.
        self.in_focus = torch.ones(len(samples), dtype=torch.bool, device=self.device)
        self._scratch = self.new_empty(0)

    def __len__(self) -> int:
        return self._length

    def sizes(self) -> Tensor:
        """The diagonal, or an estimate of it."""
        return self.kernel.sizes(self.points)

    def points_of(self, rows: Tensor) -> Points:
        return self.points.take(rows)

    @abstractmethod
    def submatrices(self, index: Tensor) -> Submatrices:
        """The matrices of problems whose variables belong to samples `index` (problems, m), padded with -1."""

    def times(self, vectors: Tensor) -> Tensor:
        """`K @ vectors`, both float64. Unless a subclass holds K, it is computed afresh, tile by tile."""
        product, vectors = torch.zeros_like(vectors), vectors.to(self.dtype)
        for rows, columns, values in tiles(self.kernel.tile, self.points, self.points, self.budget.tile):
            product[rows] += values @ vectors[columns]
        return product

    @property
    def is_crowded(self) -> bool:
        """Whether, since its last `focus`, it has had to drop rows that it would have used again."""
        return False

    @property
    def is_cached(self) -> bool:
        """Whether it holds rows as they are asked for. Only then does `focus` change anything."""
        return False

    def focus(self, is_wanted: Tensor) -> None:
        """Let later `submatrices` leave out the products' entries at all but these samples, so that more rows fit."""
        self.in_focus = is_wanted

    def make_definite(self) -> Callable[[Tensor], Tensor] | None:
        """Become |K|, and return the product with K's sign matrix. None if K is definite already, or is not held."""
        return None

    def new_empty(self, *shape: int) -> Tensor:
        return empty(*shape, dtype=self.dtype, device=self.device)

    def scratch_blocks(self, count: int, size: int) -> Tensor:
        """Room for `count` square blocks. It is used again every round, because fresh pages are dear."""
        entries = count * size * size
        if len(self._scratch) < entries:
            del self._scratch
            self._scratch = self.new_empty(max(entries, min(4 * entries, self.budget.blocks)))
        return self._scratch[:entries].view(count, size, size)


def look_up(table: Tensor, positions: Tensor) -> Tensor:
    """`table[positions]`, or row by row for a table of two axes; -1 stays -1."""
    present = positions.clamp_min(0)
    return (table.take(present) if table.ndim == 1 else table.gather(1, present)).masked_fill_(positions < 0, -1)
