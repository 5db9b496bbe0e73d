"""Projected gradient in a learned metric. It sees K only through products, one a step.

It suits a Gram whose product is linear in the number of samples, and a nearly low-rank one on which SMO stalls.
"""

from collections import deque
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from torchsvm.gram import Gram
from torchsvm.solvers.metric import Box, Metric
from torchsvm.solvers.problem import Point, Problem, Solution, Status
from torchsvm.solvers.stopping import Control, Stopping

_MOST_ROWS = 400  # Of the metric's factor.
_REMEMBERED_OBJECTIVES = 20  # A step may raise the objective, as long as it beats the worst of these.


def solve(gram: Gram, problem: Problem, control: Control) -> Solution:
    """Solve a batch of problems that share one Gram, one after another. `Stopping` decides when each is done.

    A problem on the same samples as the last starts with the metric that that one learned.
    """
    coef = problem.start.clone()
    gradient = problem.linear.clone()
    steps = control.steps_so_far.copy()
    status = np.full(len(coef), Status.RUNNING)
    diagonal = gram.sizes().double()
    metric = None
    for p in range(len(coef)):
        single = problem.part(slice(p, p + 1))
        stopping = Stopping(control.only(p), gram.rounding)
        has_same_hessian = p > 0 and problem.ridge is None and torch.equal(problem.index[p - 1], problem.index[p])
        if not has_same_hessian:
            metric = None
        descent = _Descent(gram, single, diagonal, metric)
        goes_on = descent.run(stopping)
        metric = descent.metric
        coef[p] = descent.coef
        gradient[p] = descent.gradient
        steps[p] = stopping.steps[0]
        status[p] = stopping.status[0]
        if not goes_on:
            break
    return Solution(Point(problem, _on_bounds(problem, coef), gradient), steps, status)


def _on_bounds(problem: Problem, coef: Tensor) -> Tensor:
    """Snap to a bound what only rounding keeps off it. It would count as free, and could then set the bias alone."""
    rounding = 1e-14 * coef.abs().sum(1, keepdim=True)
    coef = torch.where(coef - problem.lower <= rounding, problem.lower, coef)
    return torch.where(problem.upper - coef <= rounding, problem.upper, coef)


class _Descent:
    """The state of one problem's descent."""

    def __init__(self, gram: Gram, problem: Problem, diagonal: Tensor, metric: Metric | None) -> None:
        self.problem = problem
        self.matrices = problem.matrices(gram)
        self.coef = problem.start[0].clone()
        self.gradient = self._exact_gradient()
        # Both are (groups, variables). The second also has the variables with no room to move, such as held-out ones.
        self.membership = problem.in_groups((problem.lower < problem.upper).double(), 0.0)[0]
        self.with_held_out = problem.in_groups((problem.index >= 0).double(), 0.0)[0]
        self.sums = self.membership @ self.coef
        self.level = torch.zeros_like(self.sums)
        self.objectives = deque([0.0], maxlen=_REMEMBERED_OBJECTIVES)
        most_rows = min(_MOST_ROWS, max(gram.budget.rows // (4 * len(self.coef)), 30))
        if metric is None:
            hessian_diagonal = diagonal[problem.index[0]]
            if problem.ridge is not None:
                hessian_diagonal = hessian_diagonal + problem.ridge[0]
            metric = Metric(self._spreads(hessian_diagonal), most_rows)
        self.metric = metric

    def run(self, stopping: Stopping) -> bool:
        """Descend until `stopping` says to stop. False if it wants the whole solve ended."""
        is_exact = True
        while True:
            point = Point(self.problem, self.coef[None], self.gradient[None])
            if not stopping.check(point):
                return False
            if len(stopping.running):
                active = point.within(point.gap)[0].nonzero()[:, 0]  # The others stay where they are for this step.
                self._step(active)
                stopping.steps += 1
                is_exact = False
            elif is_exact:
                return True
            else:  # Long steps leave their rounding in the running gradient, so the verdict waits for a fresh one.
                self.gradient = self._exact_gradient()
                is_exact = True
                stopping.reopen()

    def _step(self, variables: Tensor) -> None:
        """Move these variables to the model's minimiser, or part of the way, and let the model learn from that."""
        coef = self.coef[variables]
        lower = self.problem.lower[0][variables]
        upper = self.problem.upper[0][variables]
        membership = self.membership[:, variables]
        # The step also makes up for any drift in the groups' sums.
        deficit = self.sums - self.membership @ self.coef
        deficit.masked_fill_(deficit.abs() <= 1e-13 * self.coef.abs().sum(), 0)
        box = Box(variables, lower - coef, upper - coef, membership, deficit)
        found = self.metric.best_step(self.gradient[variables] - self.level @ membership, box)
        if found is None:
            self.metric.rescale(self.metric.scale * 10)
            return
        trial, level_change = found
        self.level += level_change
        target = torch.where(trial <= box.low, lower, torch.where(trial >= box.high, upper, coef + trial))
        step = torch.zeros_like(self.coef).index_copy_(0, variables, target - coef)
        if not step.any():
            self.metric.rescale(self.metric.scale / 10)
            return

        product = self._times(variables, target - coef)
        # A step keeps each group's sum, so only what varies within a group bears on it.
        group_means = self.membership @ product / self.membership.sum(1).clamp_min(1)
        varying = product - group_means @ self.with_held_out
        reduced_gradient = self.gradient - self.level @ self.membership
        slope, curvature = torch.stack([reduced_gradient @ step, varying @ step]).tolist()
        # A non-monotone Armijo test. A full step that fails it is cut to the minimum along its direction.
        objective_after = self.objectives[-1] + slope + curvature / 2
        length = 1.0
        if curvature > 0 and objective_after > max(self.objectives) + 1e-4 * slope:
            length = min(max(-slope / curvature, 0), 1)
            target = coef.lerp(target, length).clamp(lower, upper)
        self.coef[variables] = target
        self.gradient += length * product
        self.objectives.append(self.objectives[-1] + length * slope + length**2 * curvature / 2)
        self.metric.learn(step, varying)

    def _times(self, variables: Tensor, weights: Tensor) -> Tensor:
        """(all variables,): the Hessian's columns `variables`, times `weights`."""
        product = torch.zeros_like(self.problem.linear)
        self.matrices.add_product(product, variables[None], weights[None])
        return product[0]

    def _exact_gradient(self) -> Tensor:
        return replace(self.problem, start=self.coef[None]).gradient_at_start(self.matrices)[0]

    def _spreads(self, diagonal: Tensor) -> Tensor:
        """Each sample's squared distance to the origin or to the mean of some of them, whichever is less."""
        size = int((self.problem.index >= 0).sum())
        sampled = torch.arange(0, size, max(size // 256, 1), device=diagonal.device)
        dots_with_mean = self._times(sampled, diagonal.new_full(sampled.shape, 1 / len(sampled)))
        to_mean = diagonal - 2 * dots_with_mean + dots_with_mean[sampled].mean()
        spreads = torch.minimum(diagonal.abs(), to_mean.abs())
        if spreads.any():
            return spreads.clamp_min(1e-3 * spreads.mean())
        return torch.ones_like(spreads)
