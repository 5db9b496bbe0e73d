"""Proximal Newton on a working set, for a smooth loss and a penalty with an L1 part."""

import math

import torch
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.runtime import free_bytes
from torchsvm.solvers.primal.goal import Goal
from torchsvm.solvers.primal.losses import Local, Loss
from torchsvm.solvers.primal.spaces import ColumnSpace

_LEAST_ADMITTED = 100  # For each output.
_SHARE_OF_VIOLATION_LEFT = 0.1
_ENTRIES_A_CALL = 1e9  # It bounds the time before Ctrl-C is heard.
_HALVINGS = 40


def minimise(space: ColumnSpace, loss: Loss, start: Tensor, goal: Goal) -> tuple[Tensor, Tensor]:
    """The best vector found, and its scores. `goal` says afterwards whether it converged."""
    l1, l2 = start.new_full((len(start), 1), space.penalty.l1), start.new_full((len(start), 1), space.penalty.l2)
    l1[-1], l2[-1] = space.penalty.on_intercept
    most_weights = _most_weights(space, start)

    def penalty(vector: Tensor) -> Tensor:
        return (l1 * vector.abs() + l2 / 2 * vector.square()).sum()

    vector, scores = start, space.scores(start)
    at_zero = loss.value(torch.zeros_like(scores)).sum()
    while True:
        local = loss.at(scores)
        gradient = space.pull_back(local.gradient) + l2 * vector
        violation = torch.where(vector == 0, (gradient.abs() - l1).relu(), (gradient + l1 * vector.sign()).abs())
        objective = local.value.sum() + penalty(vector)
        if not goal.wants_step(objective, violation.max(), at_zero=at_zero):
            return vector, scores
        chosen = _working_set(vector, violation, most_weights)
        chosen[-1] = space.penalty.has_intercept
        target, shift = _solve_model(space, local, vector, gradient, chosen, l1, l2, float(violation.max()))

        promised = (gradient * (target - vector) + l1 * (target.abs() - vector.abs())).sum()
        for length in (0.5**halvings for halvings in range(_HALVINGS)):
            trial, trial_scores = vector.lerp(target, length), scores + length * shift
            if loss.value(trial_scores).sum() + penalty(trial) <= objective * (1 + 1e-14) + 0.01 * length * promised:
                vector, scores = trial, trial_scores
                break


def _most_weights(space: ColumnSpace, vector: Tensor) -> int:
    """How many weights a working set may hold, given that it makes their columns dense."""
    column_bytes = 3 * 8 * len(space.features)
    if column_bytes * len(vector) < 1 << 28:
        return vector.numel()
    fit = free_bytes(vector.device) // (2 * column_bytes)
    return vector.numel() if fit >= len(vector) else max(fit, 1)


def _working_set(vector: Tensor, violation: Tensor, most_weights: int) -> Tensor:
    """A mask of the weights in use and as many again of those that most want to be. Past the limit, the worst."""
    is_used = vector != 0
    count = max(int(is_used.sum()), _LEAST_ADMITTED * vector.shape[1])
    chosen = is_used | _largest(violation * ~is_used, count)
    return chosen if chosen.sum() <= most_weights else _largest(violation * chosen, most_weights)


def _largest(values: Tensor, count: int) -> Tensor:
    best = values.flatten().topk(min(count, values.numel()), sorted=False)
    return torch.zeros_like(values, dtype=torch.bool).put_(best.indices, best.values > 0)


def _solve_model(
    space: ColumnSpace,
    local: Local,
    vector: Tensor,
    gradient: Tensor,
    chosen: Tensor,
    l1: Tensor,
    l2: Tensor,
    violation: float,
) -> tuple[Tensor, Tensor]:
    """The vector that minimises the quadratic model over the chosen weights, and its change to the scores."""
    row, output = chosen.nonzero().T
    used = chosen[:-1].any(1).nonzero()[:, 0]
    # A free intercept makes up for centring the columns, which coordinate descent needs in order to be quick.
    means = space.means * (space.penalty.intercept_scaling == math.inf)
    columns = torch.cat([space.features.dense_columns(used).sub_(means[used]), vector.new_ones(1, len(space.features))])
    slope = torch.cat([gradient[:-1] - means * gradient[-1], gradient[-1:]])
    shares = torch.zeros_like(local.curvature) if local.shares is None else local.shares
    weights, shift = ops.coordinate_descent(
        *(columns, local.curvature.T, shares.T, torch.searchsorted(used, row.contiguous()), output),
        *(vector[row, output], slope[row, output], l1[row, 0], l2[row, 0]),
        tol=_SHARE_OF_VIOLATION_LEFT * violation,
        max_sweeps=min(max(int(_ENTRIES_A_CALL / (1 + len(row) * (columns.shape[1] + 100))), 2), 10_000),
    )
    target = vector.index_put((row, output), weights)
    target[-1] -= (means * (target - vector)[:-1]).sum(0)
    return target, shift.T
