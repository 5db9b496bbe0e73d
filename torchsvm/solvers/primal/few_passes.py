"""Linear models on data that is streamed or spread over processes, where a pass over all the rows is what costs.

A step is one pass, which gives the exact objective and gradient, and holds scores for only a piece at a time. The
direction comes from L-BFGS, which starts from the Hessian of a sample of the rows that is kept in memory. So the sample
decides how many passes it takes, but has no say in the optimum.
"""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchsvm.features import Features, to_numpy
from torchsvm.features.pieces import Pieces
from torchsvm.runtime import thresholds
from torchsvm.runtime.team import task
from torchsvm.solvers.primal import newton
from torchsvm.solvers.primal.goal import Goal, Penalty
from torchsvm.solvers.primal.losses import Kinked, Loss
from torchsvm.solvers.primal.plan import LossPlan
from torchsvm.solvers.primal.spaces import ColumnSpace

_LARGEST_SAMPLE = 1 / 3  # Of the rows.
_FEWEST_ROWS = 100
_PAIRS_KEPT = 10
_ACCURACY = 0.2  # The share of the residual that conjugate gradients may leave.
_ROUNDING = 1e-12  # A rise of the objective by this share is no rise.
_PASSES_TO_JUDGE = 10  # So many must halve the gradient, or the sample says too little of the Hessian.
_BYTES_A_SCORE = 80  # In the sample, beside which an entry of the data takes 8.


class _Point(NamedTuple):
    vector: Tensor
    objective: Tensor  # (problems,)
    gradient: Tensor


def suits(features: Features, plan: LossPlan, penalty: Penalty) -> bool:
    """It needs a smooth objective, and a ridge to make up for the directions that the sample lacks."""
    is_smooth = penalty.l1 == 0 and not issubclass(plan.kind, Kinked)
    return isinstance(features, Pieces) and len(features) >= _FEWEST_ROWS and is_smooth and penalty.l2 > 0


def draw_sample(features: Features, plan: LossPlan) -> tuple[Features, LossPlan]:
    """Random rows, in memory, and their loss. Rows with large weights and those of rare classes are the likelier."""
    entries_a_row = features.n_entries / len(features) + _BYTES_A_SCORE / 8 * plan.n_outputs
    n_wanted = min(thresholds.ENTRIES_FOR_A_HESSIAN / entries_a_row, _LARGEST_SAMPLE * len(features))
    weights = to_numpy(plan.weights)
    shares = weights / weights.sum()
    if plan.n_classes:
        labels = to_numpy(plan.y)
        shares = (shares + 1 / (plan.n_classes * np.bincount(labels)[labels])) / 2
    chances = np.minimum(n_wanted * shares, 1)
    drawn = np.flatnonzero(np.random.default_rng(0).random(len(chances)) < chances)
    rows = torch.from_numpy(drawn).to(features.device)
    sample = features.take(rows).in_one_piece()
    return sample, plan.of_sample(rows, torch.from_numpy(chances[drawn]).to(features.device))


def minimise(
    features: Features, plan: LossPlan, sample: ColumnSpace, sample_loss: Loss, start: Tensor, goal: Goal
) -> Tensor:
    """The best vector found. It gives up where it is slow, and `goal` is then not met."""
    assert isinstance(features, Pieces)
    by_problem = sample_loss.by_problem
    at_zero = sample_loss.value(torch.zeros_like(sample_loss.targets)).abs()
    evaluated = partial(_evaluated, features, plan, sample.penalty, by_problem)
    point = evaluated(newton.balanced(sample_loss, start))
    pairs: deque[tuple[Tensor, Tensor]] = deque(maxlen=_PAIRS_KEPT)
    length = torch.ones_like(point.objective)
    least_violations = [np.inf]
    gain = torch.full_like(length, torch.inf)  # The last step's, which stands for what is left to gain.
    while goal.wants_step(point.objective, point.gradient.abs().max(), at_zero=at_zero, gain_left=gain):
        least_violations.append(min(goal.violation, least_violations[-1]))
        if len(least_violations) > _PASSES_TO_JUDGE and least_violations[-1] > least_violations[-_PASSES_TO_JUDGE] / 2:
            break
        local = sample_loss.at(sample.scores(point.vector))
        accuracy = torch.full_like(length, _ACCURACY)
        descend = partial(newton.direction, sample, sample_loss, local, accuracy=accuracy)
        trial = evaluated(point.vector + length * _direction(point.gradient, pairs, descend, by_problem))

        # A step that went too far is not taken, but it too has measured the curvature.
        pairs.append((trial.vector - point.vector, trial.gradient - point.gradient))
        is_better = trial.objective <= point.objective + _ROUNDING * point.objective.abs()
        gain = (point.objective - trial.objective).abs()
        point = _Point(*(torch.where(is_better, new, old) for new, old in zip(trial, point, strict=True)))
        length = torch.where(is_better, (2 * length).clamp_max(1), length / 4)
    return point.vector


def _direction(
    gradient: Tensor,
    pairs: deque[tuple[Tensor, Tensor]],
    descend: Callable[[Tensor], Tensor],
    by_problem: Callable[[Tensor], Tensor],
) -> Tensor:
    """L-BFGS's two loops, on pairs of a step and the gradient's change. `descend` applies minus an inverse Hessian."""

    def dot(first: Tensor, second: Tensor) -> Tensor:
        return by_problem((first * second).sum(0))

    corrections = []
    for step, change in reversed(pairs):
        curvature = dot(step, change)
        inverse_curvature = torch.where(curvature > 0, 1 / curvature, 0.0)
        share = inverse_curvature * dot(step, gradient)
        gradient = gradient - share * change
        corrections.append((step, change, inverse_curvature, share))
    direction = descend(gradient)
    for step, change, inverse_curvature, share in reversed(corrections):
        direction -= (share + inverse_curvature * dot(change, direction)) * step
    return direction


def _evaluated(
    features: Pieces, plan: LossPlan, penalty: Penalty, by_problem: Callable[[Tensor], Tensor], vector: Tensor
) -> _Point:
    sums = features.summed(_loss_and_gradient, vector, *plan)
    gradient = sums[:-1]
    gradient[-1:] = penalty.intercept_gradient(gradient[-1:])
    ridge = penalty.ridge(vector)
    objective = by_problem(sums[-1] + (vector * ridge).sum(0) / 2)
    return _Point(vector, objective, gradient + ridge)


@task
def _loss_and_gradient(piece: Features, rows: slice, vector: Tensor, *plan: Any) -> Tensor:
    """(columns + 2, outputs): the gradient for the weights and for the intercept, and last the loss."""
    local = LossPlan(*plan).on(rows).at(piece.times(vector[:-1]).add_(vector[-1]))
    n_outputs = vector.shape[1]
    value = local.value.expand(n_outputs) * len(local.value) / n_outputs  # Coupled outputs share theirs.
    return torch.cat([piece.transposed_times(local.gradient), local.gradient.sum(0, keepdim=True), value[None]])
