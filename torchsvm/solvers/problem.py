"""The one problem that every SVM comes down to, and what it means to have solved it.

minimise    b'(K + diag(ridge))b / 2 + linear'b
subject to  lower <= b <= upper, and each group of b keeps the sum that it has in `start`.

K is the Gram matrix of the samples `index`, and b is called `coef`: LIBSVM's y * alpha.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchsvm.gram import Gram, Submatrices, WithRidge


class Dual(NamedTuple):
    """One problem, on the host. A single number stands for the same value at every variable."""

    sample: NDArray[np.int64]
    linear: NDArray[np.float64] | float
    lower: NDArray[np.float64] | float
    upper: NDArray[np.float64] | float
    start: NDArray[np.float64] | float = 0.0
    group: NDArray[np.int64] | int = 0
    ridge: NDArray[np.float64] | float = 0.0


def tube_dual(targets: NDArray[np.float64], bounds: NDArray[np.float64], epsilon: float) -> Dual:
    """Regression's. Each sample is listed twice: once to pull the fit up, and once to pull it down."""
    zeros = np.zeros(len(bounds))
    return Dual(
        sample=np.tile(np.arange(len(bounds)), 2),
        linear=np.r_[epsilon - targets, -epsilon - targets],
        lower=np.r_[zeros, -bounds],
        upper=np.r_[bounds, zeros],
    )


def margin_dual(sample: NDArray[np.int64], signs: NDArray[np.float64], bounds: NDArray[np.float64]) -> Dual:
    """Classification's. A coefficient has its sample's sign, and is no larger than its bound."""
    return Dual(sample, linear=-signs, lower=np.minimum(signs * bounds, 0), upper=np.maximum(signs * bounds, 0))


def aligned(duals: Sequence[Dual], n_samples: int) -> tuple[list[Dual], list[NDArray[np.int64]]]:
    """The duals on one common list of variables, and where their own lie in it. The added ones have no room to move.

    What projected gradient learns of K on one then holds for the next.
    """
    places = []
    for dual in duals:
        order = np.argsort(dual.sample, kind="stable")
        in_order = dual.sample[order]
        earlier_listings = np.empty_like(order)
        earlier_listings[order] = np.arange(len(order)) - np.searchsorted(in_order, in_order)
        places.append(dual.sample + n_samples * earlier_listings)
    everything = np.unique(np.concatenate(places))
    places = [np.searchsorted(everything, own) for own in places]

    def spread(values: Any, own: NDArray[np.int64]) -> NDArray:
        array = np.zeros(len(everything), np.result_type(values))
        array[own] = values
        return array

    sample = everything % n_samples
    return [
        Dual(sample, *(spread(field, own) for field in dual[1:])) for dual, own in zip(duals, places, strict=True)
    ], places


@dataclass(frozen=True)
class Problem:
    """A batch of problems over one Gram, as tensors (problems, variables). Padding has index -1 and no room to move."""

    index: Tensor
    linear: Tensor
    lower: Tensor
    upper: Tensor
    start: Tensor
    group: Tensor
    n_groups: int
    ridge: Tensor | None  # None where it is all zero, as it mostly is.

    @classmethod
    def stack(cls, duals: Sequence[Dual], device: torch.device) -> Self:
        shape = (len(duals), max(len(dual.sample) for dual in duals))

        def padded(field: str, padding: float) -> NDArray:
            array = np.full(shape, padding)
            for p, dual in enumerate(duals):
                array[p, : len(dual.sample)] = getattr(dual, field)
            return array

        group = padded("group", 0)
        has_ridge = any(np.any(dual.ridge) for dual in duals)
        arrays = (padded("sample", -1), *(padded(field, 0.0) for field in ("linear", "lower", "upper", "start")), group)
        index, linear, lower, upper, start, groups = (torch.from_numpy(array).to(device) for array in arrays)
        if has_ridge:
            ridge = torch.from_numpy(padded("ridge", 0.0)).to(device)
        else:
            ridge = None
        return cls(index, linear, lower, upper, start, groups, int(group.max()) + 1, ridge)

    def only(self, p: int) -> Self:
        rows: dict = {name: value[p : p + 1] for name, value in vars(self).items() if isinstance(value, Tensor)}
        return replace(self, **rows)

    def held_outside(self, may_move: Tensor, coef: Tensor) -> Self:
        """The same, but that the other variables have no room to leave `coef`."""
        return replace(self, lower=self.lower.where(may_move, coef), upper=self.upper.where(may_move, coef))

    def matrices(self, gram: Gram) -> Submatrices:
        """Each problem's Hessian."""
        matrices = gram.submatrices(self.index)
        if self.ridge is None:
            return matrices
        return WithRidge(matrices, self.ridge)

    @property
    def variables(self) -> Tensor:
        """Every position, and -1 at the padding."""
        return torch.arange(self.index.shape[1], device=self.index.device).masked_fill(self.index < 0, -1)

    def gradient_at_start(self, matrices: Submatrices) -> Tensor:
        gradient = self.linear.clone()
        if self.start.any():
            matrices.add_product(gradient, self.variables, self.start)
        return gradient

    def in_groups(self, values: Tensor, elsewhere: float) -> Tensor:
        """(problems, groups, variables): each value in its own group, and `elsewhere` in the others."""
        if self.n_groups == 1:
            return values[:, None]
        groups = torch.arange(self.n_groups, device=values.device)
        return torch.where(self.group[:, None] == groups[:, None], values[:, None], elsewhere)


class Point:
    """A feasible point and how far it is from optimal.

    At the optimum each group has a level: no variable that can rise has a gradient below it, and none that can fall
    has one above. The gap is by how much the worst pair misses that.
    """

    def __init__(self, problem: Problem, coef: Tensor, gradient: Tensor) -> None:
        self.problem = problem
        self.coef = coef
        self.gradient = gradient
        self.can_rise = coef < problem.upper
        self.can_fall = coef > problem.lower
        self.is_free = self.can_rise & self.can_fall
        self.lowest_riser = problem.in_groups(torch.where(self.can_rise, gradient, torch.inf), torch.inf).amin(2)
        self.highest_faller = problem.in_groups(torch.where(self.can_fall, gradient, -torch.inf), -torch.inf).amax(2)
        self.gap = (self.highest_faller - self.lowest_riser).amax(1).clamp_min(0)

    def within(self, margin: Tensor) -> Tensor:
        """A mask of the variables that violate optimality, or come within `margin` of it."""
        group = self.problem.group
        may_rise = self.can_rise & (self.gradient < self.highest_faller.gather(1, group) + margin)
        return may_rise | (self.can_fall & (self.gradient > self.lowest_riser.gather(1, group) - margin))

    def level(self) -> Tensor:
        """(problems, groups): the mean gradient of the free variables or, with none, the middle of its range."""
        n_free = self.problem.in_groups(self.is_free.double(), 0.0).sum(2)
        total = self.problem.in_groups(self.gradient * self.is_free, 0.0).sum(2)
        ends = torch.stack([self.lowest_riser, self.highest_faller])
        middle = ends.masked_fill(ends.isinf(), torch.nan).nanmean(0).nan_to_num(0.0)
        return torch.where(n_free > 0, total / n_free, middle)

    def squared_norm(self) -> Tensor:
        """b'Kb, which is |w|²."""
        return (self.coef * (self.gradient - self.problem.linear)).sum(1)


class Status(IntEnum):
    RUNNING = 0
    CONVERGED = 1
    OUT_OF_STEPS = 2  # It reached the caller's limit.
    STALLED = 3  # The gap stopped shrinking.
    IMPRECISE = 4  # The kernel values round too coarsely to tell whether the gap is below the tolerance.


@dataclass(frozen=True)
class Solution:
    point: Point
    steps: NDArray[np.int64]  # (problems,)
    status: NDArray[np.int64]  # (problems,) of Status
