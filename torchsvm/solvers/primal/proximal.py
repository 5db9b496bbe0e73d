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
    penalty_value = penalty(start)
    local = loss.at(scores)
    worst = math.inf
    share_left = _SHARE_OF_VIOLATION_LEFT
    while True:
        gradient = space.backpropagate(local.gradient) + l2 * vector
        objective = local.value.sum() + penalty_value
        if not goal.wants_step(objective, violation(vector, gradient, l1).max(), at_zero=at_zero):
            return vector, scores
        slope = torch.cat([gradient[:-1] - columns.means * gradient[-1], gradient[-1:]])  # With the columns centred.
        violations = violation(vector, slope, l1)
        chosen = _working_set(vector, violations, most_weights)
        chosen[-1] = space.penalty.has_intercept
        last_worst = worst
        worst = float(violations.max())
        # The model is solved more tightly after a poor step, as when the columns are correlated or differ in scale.
        if worst > 0.7 * last_worst:
            share_left = max(share_left / 3, 1e-4)
        row, output = chosen.nonzero().T
        working = WorkingWeights(
            slot=columns.slots(row),
            output=output,
            start=vector[row, output],
            slope=slope[row, output],
            l1=l1[row, 0],
            l2=l2[row, 0],
        )
        weights, shift = LassoModel(columns.values, local, working).solve(share_left * worst)
        target = vector.index_put((row, output), weights)
        target[-1] -= (columns.means * (target - vector)[:-1]).sum(0)  # The intercept undoes the centring.

        # Backtrack until Armijo's condition holds.
        predicted_change = float((gradient * (target - vector) + l1 * (target.abs() - vector.abs())).sum())
        for halvings in range(_HALVINGS):
            length = 0.5**halvings
            trial = vector.lerp(target, length)
            trial_scores = torch.add(scores, shift, alpha=length)
            trial_local = loss.at(trial_scores)
            trial_penalty = penalty(trial)
            acceptable = float(objective) * (1 + 1e-14) + 0.01 * length * predicted_change
            if trial_local.value.sum() + trial_penalty <= acceptable:
                vector = trial
                scores = trial_scores
                local = trial_local
                penalty_value = trial_penalty
                break


def _working_set(vector: Tensor, violations: Tensor, most_weights: int) -> Tensor:
    """A mask of the non-zero weights, and of as many again of the zero ones that violate optimality most.

    If those are more than `most_weights`, only the worst violators among them are kept.
    """
    is_used = vector != 0
    count = max(int(is_used.sum()), _LEAST_ADMITTED * vector.shape[1])
    chosen = is_used | _largest(violations * ~is_used, count)
    if chosen.sum() <= most_weights:
        return chosen
    return _largest(violations * chosen, most_weights)


def _largest(values: Tensor, count: int) -> Tensor:
    """A mask of the `count` largest values, leaving out any that are not positive."""
    best = values.flatten().topk(min(count, values.numel()), sorted=False)
    is_chosen = values.new_zeros(values.numel(), dtype=torch.bool)
    is_chosen[best.indices] = best.values > 0
    return is_chosen.view(values.shape)
