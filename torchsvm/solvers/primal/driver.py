"""Picks the space for a linear model: its columns or, on wide data, its samples."""

import torch
from torch import Tensor

from torchsvm.features import Samples
from torchsvm.runtime import require_memory
from torchsvm.solvers.primal.goal import Goal, Penalty
from torchsvm.solvers.primal.losses import Loss
from torchsvm.solvers.primal.minimising import Weights, minimise
from torchsvm.solvers.primal.spaces import ColumnSpace
from torchsvm.solvers.primal.wide import fit_wide

_BYTES_A_NUMBER = 80  # For each score and each weight: a solve holds ten or more vectors of them.


def fit_linear(samples: Samples, loss: Loss, penalty: Penalty, goal: Goal, start: Tensor | None = None) -> Weights:
    """Fit scores X W + b. `start` is W with b as a last row."""
    n = len(samples)
    is_wide = n < samples.width
    is_pure_l2 = penalty.l1 == 0 and penalty.l2 > 0
    is_by_samples = is_wide and is_pure_l2 and start is None
    if not (is_by_samples and loss.has_dual):
        n_bytes = _BYTES_A_NUMBER * (n + samples.width) * loss.targets.shape[1]
        job = f"A linear fit to {n:,} x {samples.width:,}"
        require_memory(n_bytes, samples.device, job, "Use fewer samples or columns.")
        if is_wide:
            loss = loss.eased(_natural_sharpness(samples, loss, penalty))

    found = None
    if is_by_samples:
        found = fit_wide(samples, loss, penalty, goal)
    if found is not None:
        if goal.is_met or goal.steps >= goal.max_steps or loss.has_dual:
            return found
        # The Gram squares the condition number, and that was too much.
        start = torch.cat([found.weights, found.intercept[None]])
    space = ColumnSpace(samples.features, penalty, allows_float32=penalty.l1 == 0)
    vector = minimise(space, loss, goal, start)
    return Weights(vector[:-1], vector[-1])


def _natural_sharpness(samples: Samples, loss: Loss, penalty: Penalty) -> float:
    """The sharpness for a smoothed hinge to start with: a few times the multiplier that moves a sample's score by 1.

    Wide data is separable, so most samples end on the kink. If that is far sharper, Newton's method zigzags across it.
    """
    squared_norm = float(samples.features.squared_norms.double().mean()) + 1e-300
    return 30 * (penalty.l2 / squared_norm + penalty.l1 / squared_norm**0.5) / float(loss.weights.mean())
