"""Linear SVMs on long sparse rows, by coordinate descent on their duals. It suits a CPU.

A round takes two passes. The first reads each row once, scores it for all outputs, and finds the variables that are
near a margin. The second sweeps over those alone, and they are few: a cell is near the margins of one or two types.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.features import Features, SparseFeatures, to_numpy
from torchsvm.runtime import CPU, thresholds
from torchsvm.solvers.primal.goal import Goal, Penalty
from torchsvm.solvers.primal.losses import Kinked, Loss
from torchsvm.solvers.problem import Problem

_FIRST_SHARE = 0.05  # Of the samples. A rough fit to these rules out most of the others' variables.
_PROGRESS_A_ROUND = 50  # By this factor a round's sweeps lower the violation, before the other variables are checked.
_LEAST_PROGRESS = 4  # A round that falls short of this is slow.
_MOST_SLOW_ROUNDS = 2  # After so many, Newton's method is the quicker.
_GROWTH_A_ROUND = 3  # New variables for each that is in use. Once the worst are fitted, most others need no fitting.
_VISITS_A_SAMPLE = 4  # The most in one round.
_ROUNDS_TO_GROW = 3  # After so many, every variable can be in use.
_ROUNDS_TO_JUDGE = 3  # From then on, so many must narrow the duality gap tenfold, or it gives up too.
_LEAST_MEAN_SHARE = 0.03
_FEWEST_NEAR_SAMPLES = 100


def suits(features: Features, loss: Loss, penalty: Penalty) -> bool:
    """Whether to try this method first. Short rows have few columns to part them, and it crawls on those."""
    has_box_dual = loss.has_dual and penalty.l1 == 0 and penalty.l2 > 0 and math.isfinite(penalty.intercept_scaling)
    return has_box_dual and features.can_skip_rows and features.n_entries >= thresholds.LEAST_ENTRIES_TO_SKIP_ROWS


def minimise(features: Features, loss: Loss, penalty: Penalty, goal: Goal) -> Tensor | None:
    """The weights, with the intercept as a last row. It gives up on a hard problem, and `goal` is then not met.

    Returns None if it found nothing better than no weights at all.
    """
    assert isinstance(features, SparseFeatures)
    descent = _Descent(features, loss, penalty)
    scores = torch.zeros_like(loss.targets)
    gaps: list[float] = []
    at_zero = None
    n_slow_rounds = 0
    while True:
        vector = descent.vector()
        last_scores = scores
        if gaps:
            scores = features.times(vector[:-1]).add_(vector[-1])
        state = descent.state(vector, scores)
        if at_zero is None:
            at_zero = state.objective
        gaps.append(float(state.gap.sum()))

        violation = float(state.violation.max()) * goal.total_weight
        if violation <= goal.tol * goal.total_weight and not isinstance(loss, Kinked):
            violation = max(violation, _largest_gradient(features, loss, penalty, vector, scores))
        if not goal.wants_step(state.objective, violation, at_zero=at_zero, gain_left=state.gap):
            return vector
        is_stalled = len(gaps) > _ROUNDS_TO_GROW + _ROUNDS_TO_JUDGE and gaps[-1] > gaps[-1 - _ROUNDS_TO_JUDGE] / 10
        if is_stalled or n_slow_rounds == _MOST_SLOW_ROUNDS:
            return vector if state.objective.sum() < at_zero.sum() else None

        if len(gaps) == 1:
            is_chosen = descent.drawn_variables()
        else:
            # The next round is expected to move the scores by no more than the last one did.
            movement = (scores - last_scores).square_().mean(0).sqrt()
            is_chosen = descent.promising_variables(state, torch.minimum(movement, state.violation))
        is_done = (state.violation <= goal.tol) & (state.gap <= goal.tol * state.objective)
        if not is_done.all():  # If all are, it is the gradient that is still too large.
            is_chosen &= ~is_done[:, None]
        is_close = state.violation <= goal.tol
        floor = torch.where(is_close, 0.0, goal.tol / 2)
        reached = descent.sweep(is_chosen, torch.maximum(state.violation / _PROGRESS_A_ROUND, floor))
        n_slow_rounds += bool((reached > (state.violation / _LEAST_PROGRESS).clamp_min(goal.tol)).any())


class _State(NamedTuple):
    """How near some weights are to the optimum. All but `pull` are (problems,)."""

    objective: Tensor
    gap: Tensor  # To the dual's objective, and so the most that any step could gain.
    violation: Tensor  # Of the dual's optimality conditions, in units of a score.
    pull: Tensor  # (problems, variables): the violation or, if negative, how firmly a bound holds the variable.


class _Descent:
    """The duals of all outputs, their coefficients, and the weights X'coef that go with them.

    Counts are positive, so all rows point much the same way, and a step on one sample moves every other's score. A
    proximal term therefore damps the weight along the rows' mean: a step moves it by only a share of its due. The rest,
    the `lag`, is made up over the next sweeps, and is 0 at the optimum. That saves two sweeps in three.
    """

    def __init__(self, features: SparseFeatures, loss: Loss, penalty: Penalty) -> None:
        self.features = features
        self.penalty = penalty
        targets, costs = torch.broadcast_tensors(loss.targets, loss.weights / penalty.l2)
        self.problem = Problem.stack(list(map(loss.dual, to_numpy(targets).T, to_numpy(costs).T)), CPU)
        self.ridge = torch.zeros_like(self.problem.linear) if self.problem.ridge is None else self.problem.ridge
        self.coef = torch.zeros_like(self.problem.linear)
        self.weights = self.coef.new_zeros(len(self.coef), features.shape[1])
        self.extra_weights = self.coef.new_zeros(len(self.coef), 2)  # The intercept, and the lag.

        # The intercept is the weight of a constant column, times that constant.
        squared_constant = penalty.intercept_scaling**2
        means = features.column_moments()[0]
        length = math.sqrt(float(means @ means) + squared_constant) or 1.0
        self.mean_direction = torch.cat([means, means.new_tensor([squared_constant])]) / length
        along_mean = features.times(self.mean_direction[:-1, None])[:, 0] + self.mean_direction[-1]
        self.extras = torch.stack([torch.ones_like(along_mean), along_mean], 1)
        self.largest_along_mean = float(along_mean.abs().max())

        # The lag shrinks quickly only while the loss is far more curved along the mean than the proximal term is.
        curvature_along_mean = _FEWEST_NEAR_SAMPLES * float(costs.mean()) * length**2
        lag_share = 1 - min(max(1 / curvature_along_mean, _LEAST_MEAN_SHARE), 1)
        self.rates = means.new_tensor([squared_constant, -lag_share])
        self.decays = means.new_tensor([1, lag_share])
        self.curvatures = (features.squared_norms + self.extras.square() @ self.rates).clamp_min(1e-300)

    def vector(self) -> Tensor:
        """(columns + 1, outputs): the weights, and the intercept."""
        intercept, lag = self.extra_weights.T
        return torch.cat([self.weights.T, intercept[None]]).addr_(self.mean_direction, lag)

    def state(self, vector: Tensor, scores: Tensor) -> _State:
        problem = self.problem
        lag = self.extra_weights[:, 1]
        slope = scores.T.gather(1, problem.index).add_(problem.linear)

        def worth(coef: Tensor) -> Tensor:
            """(problems,). At the best coefficients for these scores, it is the loss over the L2 penalty."""
            return -(torch.addcmul(slope, self.ridge, coef, value=0.5).mul_(coef)).sum(1)

        best = (slope / self.ridge).neg_().nan_to_num_(0).clamp_(problem.lower, problem.upper)
        loss = self.penalty.l2 * worth(best)
        penalty = self.penalty.l2 * vector[:-1].square().sum(0) + self.penalty.on_intercept[1] * vector[-1].square()
        gap = loss + self.penalty.l2 * (lag.square() / 2 - worth(self.coef))

        gradient = slope.addcmul_(self.ridge, self.coef)
        downward = gradient.masked_fill(self.coef <= problem.lower, -math.inf)
        upward = gradient.neg_().masked_fill_(self.coef >= problem.upper, -math.inf)
        pull = torch.maximum(downward, upward, out=downward)
        violation = torch.maximum(pull.amax(1), lag.abs() * self.largest_along_mean)
        return _State(loss + penalty / 2, gap, violation, pull)

    def drawn_variables(self) -> Tensor:
        """(problems, variables): those of a random share of the samples."""
        draws = torch.from_numpy(np.random.default_rng(0).random(len(self.features)))
        return (draws < _FIRST_SHARE)[self.problem.index]

    def promising_variables(self, state: _State, reach: Tensor) -> Tensor:
        """(problems, variables): those within `reach` of violating optimality. Of the unused, only the worst few."""
        is_near = state.pull > -reach[:, None]
        is_unused = self.coef == 0
        most_new = _GROWTH_A_ROUND * (~is_unused).sum(1) + _FEWEST_NEAR_SAMPLES
        is_new = is_near & is_unused
        for output in (is_new.sum(1) > most_new).nonzero()[:, 0]:
            pulls = state.pull[output]
            least_pull = pulls[is_new[output]].topk(int(most_new[output]), sorted=False).values.min()
            is_near[output] &= (pulls >= least_pull) | ~is_unused[output]
        return is_near

    def sweep(self, is_chosen: Tensor, tol: Tensor) -> Tensor:
        """(problems,): the violation that is left among the chosen variables."""
        features = self.features
        problem = self.problem
        rows = (features.starts, features.columns, features.values, self.extras, self.rates, self.decays)
        duals = (problem.index, problem.linear, problem.lower, problem.upper, self.ridge)
        solution = (self.coef, self.weights, self.extra_weights)
        most_visits = _VISITS_A_SAMPLE * len(features)
        return ops.dual_sweeps(is_chosen, tol, most_visits, *rows, self.curvatures, *duals, *solution)


def _largest_gradient(features: Features, loss: Loss, penalty: Penalty, vector: Tensor, scores: Tensor) -> float:
    """The largest entry of the primal objective's gradient, by which every method is judged on a smooth loss."""
    by_score = loss.at(scores).gradient
    gradient = torch.cat([features.transposed_times(by_score), penalty.intercept_gradient(by_score)])
    return float((gradient + penalty.ridge(vector)).abs().max())
