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

_MOST_ROWS = 400
_REMEMBERED_OBJECTIVES = 20  # A step may raise the objective, as long as it beats the worst of these.


def solve(gram: Gram, problem: Problem, control: Control) -> Solution:
    """Solve a batch of problems that share one Gram, one after another. It stops as `smo.solve` does.

    A problem on the same samples as the last starts with the metric that that one learned.
    """
    coef = problem.start.clone()
    gradient = problem.linear.clone()
    steps = control.steps_so_far.copy()
    status = np.full(len(coef), Status.RUNNING)
    diagonal = gram.sizes().double()
    metric = None
    for p in range(len(coef)):
        one = problem.only(p)
        stopping = Stopping(control.only(p), gram.rounding)
        has_same_hessian = p > 0 and problem.ridge is None and torch.equal(problem.index[p - 1], problem.index[p])
        descent = _Descent(gram, one, diagonal, metric if has_same_hessian else None)
        goes_on = descent.run(stopping)
        metric = descent.metric
        coef[p], gradient[p], steps[p], status[p] = descent.coef, descent.gradient, *stopping.steps, *stopping.status
        if not goes_on:
            break
    return Solution(Point(problem, _on_bounds(problem, coef), gradient), steps, status)


def _on_bounds(problem: Problem, coef: Tensor) -> Tensor:
    """A variable that only rounding keeps off its bound would count as free, and could then set the bias alone."""
    rounding = 1e-14 * coef.abs().sum(1, keepdim=True)
    coef = torch.where(coef - problem.lower <= rounding, problem.lower, coef)
    return torch.where(problem.upper - coef <= rounding, problem.upper, coef)


class _Descent:
    """One problem on its way down."""

    def __init__(self, gram: Gram, problem: Problem, diagonal: Tensor, metric: Metric | None) -> None:
        self.problem = problem
        self.matrices = problem.matrices(gram)
        self.coef = problem.start[0].clone()
        self.gradient = self._exact_gradient()
        self.membership = problem.in_groups((problem.lower < problem.upper).double(), 0.0)[0]
        self.with_held_out = problem.in_groups((problem.index >= 0).double(), 0.0)[0]
        self.sums = self.membership @ self.coef
        self.level = torch.zeros_like(self.sums)
        self.objectives = deque([0.0], maxlen=_REMEMBERED_OBJECTIVES)
        most_rows = min(_MOST_ROWS, max(gram.budget.rows // (4 * len(self.coef)), 30))
        own_diagonal = diagonal[problem.index[0]] + (0 if problem.ridge is None else problem.ridge[0])
        self.metric = metric or Metric(self._spreads(own_diagonal), most_rows)

    def run(self, stopping: Stopping) -> bool:
        """Descend until `stopping` says to stop. False if it wants the whole solve ended."""
        is_exact = True
        while stopping.check(point := Point(self.problem, self.coef[None], self.gradient[None])):
            if len(stopping.running):
                self._step(point.within(point.gap)[0].nonzero()[:, 0])  # The others sit this step out.
                stopping.steps += 1
                is_exact = False
            elif is_exact:
                return True
            else:  # Long steps leave their rounding in the running gradient, so the verdict waits for a fresh one.
                self.gradient = self._exact_gradient()
                is_exact = True
                stopping.reopen()
        return False

    def _step(self, variables: Tensor) -> None:
        coef, lower, upper = (values[variables] for values in (self.coef, *self.problem.lower, *self.problem.upper))
        membership = self.membership[:, variables]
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
        varying = product - (self.membership @ product / self.membership.sum(1).clamp_min(1)) @ self.with_held_out
        slope, curvature = torch.stack([(self.gradient - self.level @ self.membership) @ step, varying @ step]).tolist()
        length = 1.0
        if curvature > 0 and self.objectives[-1] + slope + curvature / 2 > max(self.objectives) + 1e-4 * slope:
            length = min(max(-slope / curvature, 0), 1)
            target = coef.lerp(target, length).clamp(lower, upper)
        self.coef[variables] = target
        self.gradient += length * product
        self.objectives.append(self.objectives[-1] + length * slope + length**2 * curvature / 2)
        self.metric.learn(step, varying)

    def _times(self, variables: Tensor, weights: Tensor) -> Tensor:
        product = torch.zeros_like(self.problem.linear)
        self.matrices.add_product(product, variables[None], weights[None])
        return product[0]

    def _exact_gradient(self) -> Tensor:
        return replace(self.problem, start=self.coef[None]).gradient_at_start(self.matrices)[0]

    def _spreads(self, diagonal: Tensor) -> Tensor:
        """Each sample's squared distance to the origin or to the mean of some of them, whichever is less."""
        size = int((self.problem.index >= 0).sum())
        some = torch.arange(0, size, max(size // 256, 1), device=diagonal.device)
        with_mean = self._times(some, diagonal.new_full(some.shape, 1 / len(some)))
        spreads = torch.minimum(diagonal.abs(), (diagonal - 2 * with_mean + with_mean[some].mean()).abs())
        if spreads.any():
            return spreads.clamp_min(1e-3 * spreads.mean())
        return torch.ones_like(spreads)
