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
from torchsvm.runtime.counting import earlier_occurrences
from torchsvm.runtime.ragged import entries_of, located, starts_of


class Dual(NamedTuple):
    """One problem, on the host. A single number stands for the same value at every variable."""

    sample: NDArray[np.int64]
    linear: NDArray[np.float64] | float
    lower: NDArray[np.float64] | float
    upper: NDArray[np.float64] | float
    start: NDArray[np.float64] | float = 0.0
    group: NDArray[np.int64] | int = 0
    ridge: NDArray[np.float64] | float = 0.0


class Duals(Sequence[Dual]):
    """Many duals, end to end: dual p is entries `starts[p]` to `starts[p + 1]` of each array in `joined`."""

    def __init__(self, joined: Dual, starts: NDArray[np.int64]) -> None:
        self.joined = joined
        self.starts = starts
        self.sizes = np.diff(starts)

    @classmethod
    def of(cls, duals: Sequence[Dual]) -> "Duals":
        if isinstance(duals, Duals):
            return duals
        sizes = [len(dual.sample) for dual in duals]
        fields = [_joined(values, sizes) for values in zip(*duals, strict=True)]
        return cls(Dual(*fields), starts_of(sizes))

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, key: Any) -> Any:
        entries, starts = located(self.starts, key)
        if isinstance(key, slice):
            return Duals(self._at(entries), starts)
        return self._at(entries)

    def take(self, chosen: NDArray[np.int64]) -> "Duals":
        return Duals(self._at(entries_of(self.starts, chosen)), starts_of(self.sizes[chosen]))

    def starting_at(self, start: NDArray[np.float64]) -> "Duals":
        return Duals(self.joined._replace(start=start), self.starts)

    def _at(self, entries: Any) -> Dual:
        fields: list[Any] = [values[entries] if isinstance(values, np.ndarray) else values for values in self.joined]
        return Dual(*fields)


def _joined(values: Sequence[Any], sizes: list[int]) -> Any:
    """One field of several duals, as an array or, if that is all that any of them has, as one number."""
    if all(np.isscalar(value) and value == values[0] for value in values):
        return values[0]
    return np.concatenate([np.broadcast_to(value, size) for value, size in zip(values, sizes, strict=True)])


def tube_dual(targets: NDArray[np.float64], bounds: NDArray[np.float64], epsilon: float) -> Dual:
    """The dual of epsilon-SVR. Each sample is listed twice: with a positive coefficient, and with a negative one."""
    zeros = np.zeros(len(bounds))
    return Dual(
        sample=np.tile(np.arange(len(bounds)), 2),
        linear=np.r_[epsilon - targets, -epsilon - targets],
        lower=np.r_[zeros, -bounds],
        upper=np.r_[bounds, zeros],
    )


def margin_dual(sample: NDArray[np.int64], signs: NDArray[np.float64], bounds: NDArray[np.float64]) -> Dual:
    """The dual of a soft-margin classifier. A coefficient has its sample's sign, and is no larger than its bound."""
    return Dual(sample, linear=-signs, lower=np.minimum(signs * bounds, 0), upper=np.maximum(signs * bounds, 0))


def aligned(duals: Sequence[Dual], n_samples: int) -> tuple[list[Dual], list[NDArray[np.int64]]]:
    """The duals on one common list of variables, and where each one's own variables lie in that list.

    The variables that a dual gains have no room to move. What projected gradient learns of K on one dual then holds for
    the next.
    """
    # A dual may list a sample more than once, so a variable's key is its sample and which listing of it that is.
    keys_by_dual = [dual.sample + n_samples * earlier_occurrences(dual.sample) for dual in duals]
    all_keys = np.unique(np.concatenate(keys_by_dual))
    places = [np.searchsorted(all_keys, keys) for keys in keys_by_dual]

    def spread(values: Any, place: NDArray[np.int64]) -> NDArray:
        array = np.zeros(len(all_keys), np.result_type(values))
        array[place] = values
        return array

    sample = all_keys % n_samples
    aligned_duals = []
    for dual, place in zip(duals, places, strict=True):
        other_fields = [spread(values, place) for values in dual[1:]]
        aligned_duals.append(Dual(sample, *other_fields))
    return aligned_duals, places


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
        """The duals as one batch on the device, padded to the longest."""
        duals = Duals.of(duals)
        is_variable = np.arange(duals.sizes.max()) < duals.sizes[:, None]

        def padded(field: str, padding: float) -> NDArray:
            array = np.full(is_variable.shape, padding)
            array[is_variable] = getattr(duals.joined, field)
            return array

        def placed(array: NDArray) -> Tensor:
            return torch.from_numpy(array).to(device)

        group = padded("group", 0)
        ridge = None
        if np.any(duals.joined.ridge):
            ridge = placed(padded("ridge", 0.0))
        return cls(
            index=placed(padded("sample", -1)),
            linear=placed(padded("linear", 0.0)),
            lower=placed(padded("lower", 0.0)),
            upper=placed(padded("upper", 0.0)),
            start=placed(padded("start", 0.0)),
            group=placed(group),
            n_groups=int(group.max()) + 1,
            ridge=ridge,
        )

    def part(self, problems: slice) -> Self:
        """Some of the problems, as a batch of their own."""
        rows: dict = {name: value[problems] for name, value in vars(self).items() if isinstance(value, Tensor)}
        return replace(self, **rows)

    def held_outside(self, may_move: Tensor, coef: Tensor) -> Self:
        """The same problems, with every variable outside the mask `may_move` fixed at its value in `coef`."""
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
    """A feasible point of each problem, and how far it is from optimal.

    These are the KKT conditions. At the optimum each group has a level, the multiplier of the constraint on its sum: no
    variable that can rise has a gradient below it, and none that can fall has one above. So `min_up_gradient`, the
    lowest gradient of those that can rise, is at least `max_down_gradient`, the highest of those that can fall. Both
    are (problems, groups). `gap` (problems,) is the largest violation of that.
    """

    def __init__(self, problem: Problem, coef: Tensor, gradient: Tensor) -> None:
        self.problem = problem
        self.coef = coef
        self.gradient = gradient
        self.can_rise = coef < problem.upper
        self.can_fall = coef > problem.lower
        self.is_free = self.can_rise & self.can_fall
        self.min_up_gradient = self._only_where(self.can_rise, torch.inf).amin(2)
        self.max_down_gradient = self._only_where(self.can_fall, -torch.inf).amax(2)
        self.gap = (self.max_down_gradient - self.min_up_gradient).amax(1).clamp_min(0)

    def _only_where(self, mask: Tensor, elsewhere: float) -> Tensor:
        """(problems, groups, variables): the gradient, in each variable's own group and where `mask` is true."""
        return self.problem.in_groups(torch.where(mask, self.gradient, elsewhere), elsewhere)

    def within(self, margin: Tensor) -> Tensor:
        """A mask of the variables that violate optimality, or come within `margin` of it."""
        group = self.problem.group
        may_rise = self.can_rise & (self.gradient < self.max_down_gradient.gather(1, group) + margin)
        may_fall = self.can_fall & (self.gradient > self.min_up_gradient.gather(1, group) - margin)
        return may_rise | may_fall

    def level(self) -> Tensor:
        """(problems, groups): the mean gradient of the free variables or, with none, the middle of its range."""
        n_free = self.problem.in_groups(self.is_free.double(), 0.0).sum(2)
        total = self.problem.in_groups(self.gradient * self.is_free, 0.0).sum(2)
        ends = torch.stack([self.min_up_gradient, self.max_down_gradient])
        # An end is infinite where no variable can move that way, and is then left out.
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
