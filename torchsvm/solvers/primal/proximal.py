"""Proximal Newton on a working set, for a smooth loss and a penalty with an L1 part."""

import math

import torch
from torch import Tensor

from torchsvm.solvers.primal.block_descent import WorkingWeights, violation
from torchsvm.solvers.primal.goal import Goal
from torchsvm.solvers.primal.lasso_model import Columns, LassoModel
from torchsvm.solvers.primal.losses import Loss
from torchsvm.solvers.primal.spaces import ColumnSpace

_LEAST_ADMITTED = 100  # For each output.
_SHARE_OF_VIOLATION_LEFT = 0.1
_HALVINGS = 40


def minimise(space: ColumnSpace, loss: Loss, start: Tensor, goal: Goal) -> tuple[Tensor, Tensor]:
    """The best vector found, and its scores. `goal` says afterwards whether it converged."""
    l1 = start.new_full((len(start), 1), space.penalty.l1)
    l2 = start.new_full((len(start), 1), space.penalty.l2)
    l1[-1], l2[-1] = space.penalty.on_intercept
    columns = Columns(space)
    if columns.capacity == len(start):
        most_weights = start.numel()
    else:
        most_weights = columns.capacity - 1

    def penalty(vector: Tensor) -> Tensor:
        return (l1 * vector.abs() + l2 / 2 * vector.square()).sum()

    vector = start
    scores = space.scores(start)
    at_zero = loss.value(torch.zeros_like(scores)).sum()
    cost = penalty(start)
    local = loss.at(scores)
    worst = math.inf
    share_left = _SHARE_OF_VIOLATION_LEFT
    while True:
        gradient = space.pull_back(local.gradient) + l2 * vector
        objective = local.value.sum() + cost
        if not goal.wants_step(objective, violation(vector, gradient, l1).max(), at_zero=at_zero):
            return vector, scores
        slope = torch.cat([gradient[:-1] - columns.means * gradient[-1], gradient[-1:]])  # With the columns centred.
        violations = violation(vector, slope, l1)
        chosen = _working_set(vector, violations, most_weights)
        chosen[-1] = space.penalty.has_intercept
        # Tighter after a step that did not pay, as when the columns are correlated or differ in scale.
        worst, last_worst = float(violations.max()), worst
        if worst > 0.7 * last_worst:
            share_left = max(share_left / 3, 1e-4)
        else:
            share_left = share_left
        row, output = chosen.nonzero().T
        terms = (vector[row, output], slope[row, output], l1[row, 0], l2[row, 0])
        working = WorkingWeights(columns.slots(row), output, *terms)
        weights, shift = LassoModel(columns.values, local, working).solve(share_left * worst)
        target = vector.index_put((row, output), weights)
        target[-1] -= (columns.means * (target - vector)[:-1]).sum(0)

        promised = float((gradient * (target - vector) + l1 * (target.abs() - vector.abs())).sum())
        for length in (0.5**halvings for halvings in range(_HALVINGS)):
            trial = vector.lerp(target, length)
            trial_scores = torch.add(scores, shift, alpha=length)
            trial_local = loss.at(trial_scores)
            trial_cost = penalty(trial)
            if trial_local.value.sum() + trial_cost <= float(objective) * (1 + 1e-14) + 0.01 * length * promised:
                vector = trial
                scores = trial_scores
                local = trial_local
                cost = trial_cost
                break


def _working_set(vector: Tensor, violations: Tensor, most_weights: int) -> Tensor:
    """A mask of the weights in use and as many again of those that most want to be. Past the limit, the worst."""
    is_used = vector != 0
    count = max(int(is_used.sum()), _LEAST_ADMITTED * vector.shape[1])
    chosen = is_used | _largest(violations * ~is_used, count)
    if chosen.sum() <= most_weights:
        return chosen
    return _largest(violations * chosen, most_weights)


def _largest(values: Tensor, count: int) -> Tensor:
    best = values.flatten().topk(min(count, values.numel()), sorted=False)
    is_chosen = values.new_zeros(values.numel(), dtype=torch.bool)
    is_chosen[best.indices] = best.values > 0
    return is_chosen.view(values.shape)
