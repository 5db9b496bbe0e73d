"""Picks the space and the method for a primal problem."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchsvm.features import Samples
from torchsvm.gram import Demand, Precision, bind, has_cheaper_products, precisions, shrinking
from torchsvm.kernels import Kernel, Linear
from torchsvm.runtime import require_memory
from torchsvm.solvers.primal import newton, proximal
from torchsvm.solvers.primal.goal import Goal, Penalty
from torchsvm.solvers.primal.losses import Kinked, Loss
from torchsvm.solvers.primal.spaces import ColumnSpace, SampleSpan, Space

_COST_OF_A_SPARSE_ENTRY = 8  # In entries of a dense matrix.
_BYTES_A_NUMBER = 80  # For each score and each weight: a solve holds ten or more vectors of them.
_PRODUCTS_TO_SET_UP, _PRODUCTS_AN_OUTPUT = 200, 50
_MOST_SAMPLES_FOR_SPAN = 10_000  # Past it, forming the Gram takes longer than a whole solve in the columns.


class Fitted(NamedTuple):
    weights: Tensor  # (columns, outputs) or, with a kernel, (samples, outputs).
    intercept: Tensor
    dtype: torch.dtype = torch.float64  # Of the kernel values.


def fit_linear(samples: Samples, loss: Loss, penalty: Penalty, goal: Goal, start: Tensor | None = None) -> Fitted:
    """Fit scores X W + b. `start` is W with b as a last row."""
    features, n = samples.features, len(samples)
    size = _BYTES_A_NUMBER * (n + samples.width) * loss.targets.shape[1]
    require_memory(size, samples.device, f"A linear fit to {n:,} x {samples.width:,}", "Use fewer samples or columns.")
    if n < samples.width:
        loss = loss.eased(_natural_sharpness(samples, loss, penalty))
    is_wide = n < min(samples.width, _COST_OF_A_SPARSE_ENTRY * features.n_entries / n, _MOST_SAMPLES_FOR_SPAN)
    if is_wide and penalty.l1 == 0 < penalty.l2 and start is None:
        # The weights lie in the span of the samples, where a product costs n² and not n times the columns.
        kernel = Linear().centred_on(samples) if penalty.intercept_scaling == np.inf else Linear()
        coefficients, intercept, _ = shrinking(
            partial(_fit_in_span, kernel, samples, loss, penalty, goal), None, samples.device
        )
        weights = features.transposed_times(coefficients)
        if kernel.centre is not None:
            centre = kernel.centre.to(weights.device, weights.dtype)
            weights -= centre[:, None] * coefficients.sum(0)
            intercept = intercept - centre @ weights
        if goal.is_met or goal.steps >= goal.max_steps:
            return Fitted(weights, intercept)
        start = torch.cat([weights, intercept[None]])  # The Gram squares the condition number, and that was too much.

    space = ColumnSpace(features, penalty, allows_rough=penalty.l1 == 0)
    start = _zeros(space, loss) if start is None else start
    vector = _minimise(space, loss, start, goal)
    return Fitted(vector[:-1], vector[-1])


def fit_kernel(
    kernel: Kernel, samples: Samples, loss: Loss, penalty: Penalty, goal: Goal, cache_size: float | None
) -> Fitted:
    """Fit scores K A + b with an adapted kernel, penalising A'KA.

    With an indefinite K that has no minimum, and the solve gets stuck. Then the penalty is A'|K|A, where |K| has the
    absolute values of K's eigenvalues: the same as fitting with |K|, and turning back the signs in A.
    """
    fitted = shrinking(partial(_fit_in_span, kernel, samples, loss, penalty, goal), cache_size, samples.device)
    if goal.is_met or goal.steps >= goal.max_steps:
        return fitted
    gram = bind(kernel, samples, Precision.FLOAT64, Demand(np.array([len(samples)])), cache_size, factored=False)
    if (signs := gram.make_definite()) is None:
        return fitted
    space = SampleSpan(gram, penalty)
    vector = _minimise(space, loss, _zeros(space, loss), goal)
    return Fitted(signs(vector[: len(samples)]), vector[-1])


def _fit_in_span(
    kernel: Kernel, samples: Samples, loss: Loss, penalty: Penalty, goal: Goal, cache_size: float | None
) -> Fitted:
    """It goes on in the next precision if one blurs the scores, or leaves the solve stuck."""
    n, vector = len(samples), None
    factored = has_cheaper_products(kernel, samples, _PRODUCTS_TO_SET_UP + _PRODUCTS_AN_OUTPUT * loss.targets.shape[1])
    reached = Precision.ONE_PASS  # That one is left out: it would put the gradient further off than `tol`.
    for precision in precisions(kernel, samples, goal.tol, factored=factored):
        if precision <= reached:
            continue
        gram = bind(kernel, samples, precision, Demand(np.array([n])), cache_size, factored=factored)
        reached = gram.precision
        if not np.isfinite(gram.rounding):
            del gram
            continue
        space = SampleSpan(gram, penalty)
        if vector is None:
            vector = _zeros(space, loss)
        else:
            vector[n:-1] = gram.times(vector[:n])
        vector = _minimise(space, loss, vector, goal)
        # An objective within tol of the optimum leaves the scores uncertain by about its square root.
        noise = gram.rounding * float(torch.linalg.vector_norm(vector[:n], dim=0).max())
        if goal.is_met and noise <= 0.1 * goal.tol**0.5:
            break
        del gram, space  # Before the next one takes the same budget.
    assert vector is not None
    return Fitted(vector[:n], vector[-1], reached.dtype)


def _natural_sharpness(samples: Samples, loss: Loss, penalty: Penalty) -> float:
    """A few times the pull that moves a sample's score by 1.

    Wide data is separable, so most samples end on the kink. If that is far sharper, Newton's method zigzags across it.
    """
    squared_norm = float(samples.features.squared_norms.double().mean()) + 1e-300
    return 30 * (penalty.l2 / squared_norm + penalty.l1 / squared_norm**0.5) / float(loss.weights.mean())


def _zeros(space: Space, loss: Loss) -> Tensor:
    return loss.targets.new_zeros(space.n_rows, loss.targets.shape[1])


def _minimise(space: Space, loss: Loss, vector: Tensor, goal: Goal) -> Tensor:
    method: Callable = proximal.minimise if space.penalty.l1 else newton.minimise
    while True:
        goal.restart()
        vector, scores = method(space, loss, vector, goal)
        if not (isinstance(loss, Kinked) and goal.is_met and loss.tighten(scores) > goal.tol):
            return vector
