"""Picks the space and the method for a primal problem."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchsvm.features import Samples
from torchsvm.gram import Demand, bind, precisions
from torchsvm.kernels import Kernel, Linear
from torchsvm.solvers.primal import newton, proximal
from torchsvm.solvers.primal.goal import Goal, Penalty
from torchsvm.solvers.primal.losses import Kinked, Loss
from torchsvm.solvers.primal.spaces import ColumnSpace, SampleSpan, Space

_MOST_SAMPLES_FOR_SPAN = 10_000  # Past it, forming the Gram takes longer than a whole solve in the columns.


class Fitted(NamedTuple):
    weights: Tensor  # (columns, outputs) or, with a kernel, (samples, outputs).
    intercept: Tensor
    scores: Tensor  # Of the training samples.
    dtype: torch.dtype = torch.float64  # Of the kernel values.


def fit_linear(samples: Samples, loss: Loss, penalty: Penalty, goal: Goal, start: Tensor | None = None) -> Fitted:
    """Fit scores X W + b. `start` is W with b as a last row."""
    features, n = samples.features, len(samples)
    is_wide = n < min(features.values.numel() / n, _MOST_SAMPLES_FOR_SPAN)
    if is_wide and penalty.l1 == 0 < penalty.l2 and start is None:
        # The weights lie in the span of the samples, where a product costs n² and not n times the columns.
        kernel = Linear().centred_on(samples) if penalty.intercept_scaling == np.inf else Linear()
        coefficients, intercept, scores, _ = fit_kernel(kernel, samples, loss, penalty, goal, None)
        weights = features.transposed_times(coefficients)
        if kernel.centre is not None:
            centre = kernel.centre.to(weights.device, weights.dtype)
            weights -= centre[:, None] * coefficients.sum(0)
            intercept = intercept - centre @ weights
        return Fitted(weights, intercept, scores)

    space = ColumnSpace(features, penalty, allows_rough=penalty.l1 == 0)
    start = _zeros(space, loss) if start is None else start
    vector, scores = proximal.minimise(space, loss, start, goal) if penalty.l1 else _minimise(space, loss, start, goal)
    return Fitted(vector[:-1], vector[-1], scores)


def fit_kernel(
    kernel: Kernel, samples: Samples, loss: Loss, penalty: Penalty, goal: Goal, cache_size: float | None
) -> Fitted:
    """Fit scores K A + b with an adapted kernel, penalising A'KA. It goes on in float64 if float32 blurs the scores."""
    n, vector = len(samples), None
    for dtype in precisions(samples, goal.tol):
        gram = bind(kernel, samples, dtype, Demand(np.array([n])), cache_size, factored=False)
        if not np.isfinite(gram.rounding):
            continue
        space = SampleSpan(gram, penalty)
        if vector is None:
            vector = _zeros(space, loss)
        else:
            vector[n:-1] = gram.times(vector[:n])
        vector, scores = _minimise(space, loss, vector, goal)
        if gram.rounding * float(torch.linalg.vector_norm(vector[:n], dim=0).max()) <= goal.tol:
            break
        del gram, space  # Before the next one takes the same budget.
    assert vector is not None
    return Fitted(vector[:n], vector[-1], scores, dtype)


def _zeros(space: Space, loss: Loss) -> Tensor:
    return loss.targets.new_zeros(space.n_rows, loss.targets.shape[1])


def _minimise(space: Space, loss: Loss, vector: Tensor, goal: Goal) -> tuple[Tensor, Tensor]:
    while True:
        goal.restart()
        vector, scores = newton.minimise(space, loss, vector, goal)
        if not (isinstance(loss, Kinked) and goal.is_met and loss.tighten(scores) > goal.tol):
            return vector, scores
