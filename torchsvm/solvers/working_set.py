"""Chooses the variables that a round of SMO works on."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.solvers.problem import Point

_SHARE_DRAWN = 0.8  # Of the variables admitted to a problem that is stuck.
_RESHUFFLE = 1e6  # The gap's later digits change from round to round, and so the draw does.


def best_admission(n_variables: int, entry_cost: float, *, is_read_in_place: bool) -> int:
    """How many variables at a bound to admit to a working set in each round.

    It balances the cost of their block, which grows with the square of their number, against a round's overhead.
    A block that `is_read_in_place` costs only the rows that move, and so can be larger.
    """
    overhead = min(1 + 150 / entry_cost, 2)
    balanced = 4 * math.sqrt(n_variables * overhead)
    admitted = int(min(max(balanced, 128), 2048))
    if is_read_in_place:
        return 2 * admitted
    return admitted


def choose(point: Point, problems: Tensor, *, admit: int, capacity: int, is_stuck: NDArray[np.bool_]) -> Tensor:
    """For each of `problems`, its free variables and the `admit` at a bound that violate optimality most.

    Past `capacity` the free variables furthest from optimal are taken, so that all of them rotate through. A problem
    that `is_stuck` also draws some by lot, since its worst violators may be near copies, which one step settles.
    The result is (problems, q), ascending, and padded with -1.
    """
    n_variables = point.coef.shape[1]
    gradient = point.gradient[problems]
    group = point.problem.group[problems]
    can_rise = point.can_rise[problems]
    can_fall = point.can_fall[problems]
    # The worst violation that each variable is part of. If too few are positive, the nearest to it are taken.
    rising = point.max_down_gradient[problems].gather(1, group).sub_(gradient)
    falling = gradient.sub_(point.min_up_gradient[problems].gather(1, group))
    rising.masked_fill_(~can_rise, -torch.inf)
    falling.masked_fill_(~can_fall, -torch.inf)
    gap = point.gap[problems, None]
    scattered = _scattered(n_variables, gradient.device)
    if is_stuck.any():
        n_drawn = torch.from_numpy(is_stuck * (_SHARE_DRAWN * admit / 2)).to(gradient.device)[:, None]
        lots = (scattered + gap * _RESHUFFLE).frac_()
        _promote_some(rising, gap, lots, n_drawn)
        _promote_some(falling, gap, lots, n_drawn)
    priority = torch.maximum(rising, falling).addcmul_(gap, scattered, value=1e-9)

    n_free = int(point.is_free[problems].sum(1).max())
    admit = min(admit, max(capacity - n_free, capacity // 4))
    n_free = min(n_free, capacity - admit)
    kinds = can_rise.byte().add_(can_fall.byte(), alpha=2)  # Fixed, able to rise only, to fall only, and free.
    chosen = ops.largest_of_kinds(priority, kinds, (0, admit // 2, admit // 2, n_free))
    size = int((chosen < n_variables).sum(1).max())
    return chosen[:, :size].masked_fill(chosen[:, :size] == n_variables, -1)


def worst_violators(point: Point, count: int) -> Tensor:
    """(problems, count), ascending: the worst violators that can rise, and as many that can fall.

    Where there are too few of those, others make up the number.
    """
    group = point.problem.group
    rising = torch.where(point.can_rise, point.max_down_gradient.gather(1, group) - point.gradient, -torch.inf)
    falling = torch.where(point.can_fall, point.gradient - point.min_up_gradient.gather(1, group), -torch.inf)
    risers = rising.topk(count // 2, sorted=False).indices
    falling.scatter_(1, risers, torch.inf)  # So that they are taken, and none of them twice.
    return falling.topk(count, sorted=False).indices.sort().values


def samples_in_play(point: Point, problems: Tensor, margin: float, n_samples: int) -> Tensor:
    """A mask of the samples with a variable, in one of `problems`, that is free or near to violating optimality."""
    is_in_play = point.within(point.gap.new_tensor(margin))[problems]
    samples = point.problem.index[problems].masked_fill(~is_in_play, -1)
    mask = is_in_play.new_zeros(n_samples + 1)  # Its first entry takes the -1s.
    mask.index_fill_(0, samples.flatten() + 1, True)
    return mask[1:]


def _promote_some(violations: Tensor, gap: Tensor, lots: Tensor, n_drawn: Tensor) -> None:
    """Raise about `n_drawn` of the violations above the others, from those that lie past the middle of the gap.

    The worst stays first, or a round could find no step to take, and pass for stalled.
    """
    worst = violations.argmax(1, keepdim=True)
    is_candidate = violations > gap / 2
    is_drawn = is_candidate & (lots * is_candidate.sum(1, keepdim=True) < n_drawn)
    violations.addcmul_(is_drawn, gap).scatter_(1, worst, 3 * gap)


def _scattered(length: int, device: torch.device) -> Tensor:
    """Fixed, evenly spread numbers in [0, 1). They break ties, which would else favour the top of a sorted file."""
    return (torch.arange(length, dtype=torch.float64, device=device) * 0.6180339887498949).frac()
