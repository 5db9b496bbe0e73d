"""What a solver may ask of a kernel matrix, however that is held."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property

import torch
from torch import Tensor

from torchsvm.features import Samples
from torchsvm.gram.budget import Budget
from torchsvm.gram.precision import Precision
from torchsvm.gram.rounding import N_COMPARED, rounding_ratio
from torchsvm.kernels import Kernel
from torchsvm.kernels.points import Points
from torchsvm.kernels.tiles import suits_workers, use_tiles
from torchsvm.runtime import empty
from torchsvm.runtime.products import product
from torchsvm_ops import workers

_SIDE_OF_A_LARGE_TILE = 2048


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
        self.matrices = matrices
        self.ridge = ridge

    def add_product(self, out: Tensor, variables: Tensor, weights: Tensor, is_free: Tensor | None = None) -> None:
        self.matrices.add_product(out, variables, weights, is_free)
        places = variables.clamp_min(0)
        out.scatter_add_(1, places, weights * self.ridge.gather(1, places))

    def blocks(self, problems: Tensor, variables: Tensor) -> tuple[Tensor, Tensor]:
        variables, blocks = self.matrices.blocks(problems, variables)
        blocks.diagonal(dim1=1, dim2=2).add_(self.ridge[problems].gather(1, variables.clamp_min(0)))
        return variables, blocks


class Scratch:
    """Room for the working sets' blocks. It is used again every round, because fresh pages are slow to fault in."""

    def __init__(self, limit: int, dtype: torch.dtype, device: torch.device) -> None:
        self.limit = limit
        self._room = empty(0, dtype=dtype, device=device)

    def shaped(self, *shape: int) -> Tensor:
        """An uninitialised tensor on the same memory as the last one, which it overwrites."""
        entries = math.prod(shape)
        if len(self._room) < entries:
            dtype = self._room.dtype
            device = self._room.device
            del self._room  # Freed before the larger one is taken.
            self._room = empty(max(entries, min(4 * entries, self.limit)), dtype=dtype, device=device)
        return self._room[:entries].view(shape)

    def blocks(self, count: int, size: int) -> Tensor:
        return self.shaped(count, size, size)


class Gram(ABC):
    """The kernel matrix K of the training samples."""

    def __init__(self, kernel: Kernel, samples: Samples, budget: Budget, points: Points | None = None) -> None:
        if points is None:
            self.points = kernel.embed(samples, budget.dtype)
        else:
            self.points = points
        with workers.sharing(suits_workers(self.points)):
            self._begin(kernel, samples, budget, kernel.rounding(self.points))
        self.precision = Precision.of(self.points, budget.dtype)

    def _begin(self, kernel: Kernel, samples: Samples, budget: Budget, expected_rounding: float) -> None:
        """The part of setting up that needs no points, for a subclass that holds none."""
        self.kernel = kernel
        self.samples = samples
        self.budget = budget
        self.dtype = budget.dtype
        self.device = samples.device
        self.precision = Precision.of(None, budget.dtype)
        self.expected_rounding = expected_rounding  # The kernel's own estimate, for an entry.
        if self.dtype == torch.float64 and not math.isfinite(expected_rounding):
            raise ValueError(
                "The dual coefficients or intercepts are not finite, because the kernel's values overflow. "
                "Scale X down, or lower gamma or degree."
            )
        self.entry_cost = kernel.costs(samples).entry  # Multiply-adds, for an entry that is not held.
        self.in_focus = torch.ones(len(samples), dtype=torch.bool, device=self.device)  # See `focus`.
        self.scratch = Scratch(budget.blocks, self.dtype, self.device)

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def suits_workers(self) -> bool:
        """Whether all that it computes comes in tasks, which workers can share."""
        return suits_workers(getattr(self, "points", None))

    def sharing(self) -> AbstractContextManager[None]:
        """The context to solve in. Where it suits them, workers take over from torch's threads until the end."""
        return workers.sharing(self.suits_workers)

    @cached_property
    def rounding(self) -> float:
        """Coefficients b leave the optimality gap uncertain by up to `rounding * |b|`.

        In float64 it is the kernel's own estimate. In a lower precision it is measured on a few samples.
        """
        is_measurable = self.dtype != torch.float64 and not self.kernel.rounds_only_its_values
        if not (is_measurable and math.isfinite(self.expected_rounding)):
            return self.expected_rounding
        count = min(N_COMPARED, math.isqrt(self.budget.tile))
        with self.sharing():  # A product's route depends on it, and each route rounds in its own way.
            ratio = rounding_ratio(self.kernel, self.samples, self.points, self.rounded_values, count)
        return self.expected_rounding * ratio

    def rounded_values(self, rows: Tensor) -> Tensor:
        """The kernel matrix of a few samples, rounded as the solver's values are."""
        if self.device.type == "cpu":
            points = self.points.take(rows)
            return self.kernel.tile(points, points)
        # cuBLAS splits the sums of a small product, which rounds less. So they are cut from a tile of some size.
        side = max(min(math.isqrt(self.budget.tile), _SIDE_OF_A_LARGE_TILE, len(self)), len(rows))
        n_repeats = math.ceil(side / len(rows))
        points = self.points.take(rows.repeat(n_repeats)[:side])
        return self.kernel.tile(points, points)[: len(rows), : len(rows)]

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
        total = torch.zeros_like(vectors)
        vectors = vectors.to(self.dtype)

        def add(rows: slice, columns: slice, values: Tensor) -> None:
            total[rows] += product(values, vectors[columns])

        use_tiles(add, self.kernel.tile, self.points, self.points, self.budget.tile, apart="rows")
        return total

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
        """Replace K by |K|, which has the absolute values of its eigenvalues.

        Returns the function that multiplies by K's sign matrix, or None if K is definite already, or is not held.
        """
        return None

    def new_empty(self, *shape: int) -> Tensor:
        return empty(*shape, dtype=self.dtype, device=self.device)


def look_up(table: Tensor, positions: Tensor) -> Tensor:
    """`table[positions]`, or row by row for a table of two axes; -1 stays -1."""
    present = positions.clamp_min(0)
    if table.ndim == 1:
        found = table.take(present)
    else:
        found = table.gather(1, present)
    return found.masked_fill_(positions < 0, -1)
