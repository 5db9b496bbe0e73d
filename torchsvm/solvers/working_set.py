"""Chooses the variables that a round of SMO works on."""

import math

import torch
from torch import Tensor

from torchsvm.solvers.problem import Point


def best_admission(n_variables: int, entry_cost: float) -> int:
    """How many variables at a bound to admit to a working set in each round.

    It balances the cost of their block, which grows with the square of their number, against a round's overhead.
    """
    overhead = min(1 + 150 / entry_cost, 2)
    balanced = 4 * math.sqrt(n_variables * overhead)
    return int(min(max(balanced, 128), 2048))


def choose(point: Point, problems: Tensor, *, admit: int, capacity: int) -> Tensor:
    """For each of `problems`, its free variables and the `admit` at a bound that violate optimality most.

    Past `capacity` the free variables furthest from optimal are taken, so that all of them rotate through.
    The result is (problems, q), ascending, and padded with -1.
    """
    problem = point.problem
    n_variables = point.coef.shape[1]
    gradient = point.gradient[problems]
    group = problem.group[problems]
    can_rise = point.can_rise[problems]
    can_fall = point.can_fall[problems]
    is_free = point.is_free[problems]
    gap = point.gap[problems, None]
    # The worst violation that each variable is part of. If too few are positive, the nearest to it are taken.
    rising = point.max_down_gradient[problems].gather(1, group) - gradient
    falling = gradient - point.min_up_gradient[problems].gather(1, group)
    jitter = (1e-9 * gap) * _scattered(n_variables, gradient.device)

    n_free = int(is_free.sum(1).max())
    admit = min(admit, max(capacity - n_free, capacity // 4))
    n_free = min(n_free, capacity - admit)
    parts = [
        _largest(rising + jitter, can_rise & ~can_fall, admit // 2),
        _largest(falling + jitter, can_fall & ~can_rise, admit // 2),
        _largest(torch.maximum(rising, falling), is_free, n_free),
    ]
    chosen = torch.cat(parts, 1).sort().values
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


def _largest(priority: Tensor, is_candidate: Tensor, count: int) -> Tensor:
    """The positions of the best candidates, and one past the last position where there are too few."""
    best = torch.where(is_candidate, priority, -torch.inf).topk(min(count, priority.shape[1]), sorted=False)
    return best.indices.masked_fill(best.values == -torch.inf, priority.shape[1])


def _scattered(length: int, device: torch.device) -> Tensor:
    """Fixed, evenly spread numbers in [0, 1). They break ties, which would else favour the top of a sorted file."""
    return (torch.arange(length, dtype=torch.float64, device=device) * 0.6180339887498949).frac()
