"""Picks the method for a linear model, by its loss, its device, and how its data is shaped and held."""

import torch
from torch import Tensor

from torchsvm.features import Features, Samples
from torchsvm.runtime import require_memory
from torchsvm.solvers.primal import dual_descent, few_passes
from torchsvm.solvers.primal.goal import Goal, Penalty
from torchsvm.solvers.primal.losses import Loss
from torchsvm.solvers.primal.minimising import Weights, minimise
from torchsvm.solvers.primal.plan import LossPlan
from torchsvm.solvers.primal.spaces import ColumnSpace
from torchsvm.solvers.primal.wide import fit_wide

_BYTES_A_NUMBER = 80  # For each score and each weight: a solve holds ten or more vectors of them.
_ROUGH_TOL = 1e-2  # For a sample's fit, which only gives a start.
_ROUGH_STEPS = 20


def fit_linear(samples: Samples, plan: LossPlan, penalty: Penalty, goal: Goal, start: Tensor | None = None) -> Weights:
    """Fit scores X W + b. `start` is W with b as a last row.

    The first two methods are the quickest where they suit, but give up on hard problems. The others then go on.
    """
    features = samples.features
    is_wide = len(samples) < samples.width
    is_by_samples = is_wide and penalty.l1 == 0 and penalty.l2 > 0 and start is None

    if not is_wide and few_passes.suits(features, plan, penalty):
        start = _in_few_passes(features, plan, penalty, goal, start)
        if goal.is_over:
            return Weights.of(start)

    if not (is_by_samples and plan.kind.has_dual):
        n_bytes = _BYTES_A_NUMBER * (len(samples) + samples.width) * plan.n_outputs
        job = f"A linear fit to {len(samples):,} x {samples.width:,}"
        require_memory(n_bytes, samples.device, job, "Use fewer samples or columns.")
    loss = plan.on()

    if start is None and dual_descent.suits(features, loss, penalty):
        start = dual_descent.minimise(features, loss, penalty, goal)
        if start is not None and goal.is_over:
            return Weights.of(start)

    if is_wide and not (is_by_samples and loss.has_dual):
        loss = loss.eased(_natural_sharpness(features, loss, penalty))
    found = None
    if is_by_samples:
        found = fit_wide(samples, loss, penalty, goal)
    if found is not None:
        if goal.is_over or loss.has_dual:
            return found
        # The Gram squares the condition number, and that was too much.
        start = torch.cat([found.weights, found.intercept[None]])
    space = ColumnSpace(features, penalty, allows_float32=penalty.l1 == 0)
    return Weights.of(minimise(space, loss, goal, start))


def _in_few_passes(features: Features, plan: LossPlan, penalty: Penalty, goal: Goal, start: Tensor | None) -> Tensor:
    """Start from a rough fit to a sample of the rows, which then lends its Hessian."""
    sample, sample_plan = few_passes.draw_sample(features, plan)
    loss = sample_plan.on()
    space = ColumnSpace(sample, penalty)
    if start is None:
        rough_goal = Goal(_ROUGH_TOL, _ROUGH_STEPS, goal.total_weight)
        if dual_descent.suits(sample, loss, penalty):
            start = dual_descent.minimise(sample, loss, penalty, rough_goal)
        if start is None or not rough_goal.is_over:
            start = minimise(space, loss, rough_goal, start)
    return few_passes.minimise(features, plan, space, loss, start, goal)


def _natural_sharpness(features: Features, loss: Loss, penalty: Penalty) -> float:
    """The sharpness for a smoothed hinge to start with: a few times the multiplier that moves a sample's score by 1.

    Wide data is separable, so most samples end on the kink. If that is far sharper, Newton's method zigzags across it.
    """
    squared_norm = float(features.squared_norms.double().mean()) + 1e-300
    return 30 * (penalty.l2 / squared_norm + penalty.l1 / squared_norm**0.5) / float(loss.weights.mean())
