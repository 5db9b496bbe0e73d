"""Fits scores K A + b, whose weights lie in the span of the samples."""

import numpy as np
import torch
from torch import Tensor

from torchsvm.features import Samples
from torchsvm.gram import Demand, Gram, Precision, bind, climb, has_cheaper_products
from torchsvm.kernels import Kernel
from torchsvm.runtime import thresholds
from torchsvm.solvers.primal.goal import Goal, Penalty
from torchsvm.solvers.primal.losses import Loss
from torchsvm.solvers.primal.minimising import Weights, minimise
from torchsvm.solvers.primal.spaces import SampleSpan


def fit_kernel(
    kernel: Kernel, samples: Samples, loss: Loss, penalty: Penalty, goal: Goal, cache_size: float | None
) -> Weights:
    """Fit with an adapted kernel, penalising A'KA.

    With an indefinite K that has no minimum, and the solve gets stuck. Then the penalty is A'|K|A, where |K| has the
    absolute values of K's eigenvalues: the same as fitting with |K|, and multiplying A by K's sign matrix.
    """
    found = fit_in_span(kernel, samples, loss, penalty, goal, cache_size)
    if goal.is_met or goal.steps >= goal.max_steps:
        return found
    gram = bind(kernel, samples, Precision.FLOAT64, Demand(np.array([len(samples)])), cache_size, factored=False)
    times_signs = gram.make_definite()
    if times_signs is None:
        return found
    vector = minimise(SampleSpan(gram, penalty), loss, goal)
    return Weights(times_signs(vector[: len(samples)]), vector[-1])


def fit_in_span(
    kernel: Kernel, samples: Samples, loss: Loss, penalty: Penalty, goal: Goal, cache_size: float | None
) -> Weights:
    """Minimise over A. It goes on in the next precision if one rounds the scores too much, or leaves it stuck."""
    n = len(samples)
    found: Weights | None = None

    def solve(gram: Gram) -> bool:
        nonlocal found
        start: Tensor | None = None
        if found is not None:
            start = torch.cat([found.weights, gram.times(found.weights), found.intercept[None]])
        with gram.sharing():
            vector = minimise(SampleSpan(gram, penalty), loss, goal, start)
        found = Weights(vector[:n], vector[-1], gram.dtype)
        # An objective within tol of the optimum leaves the scores uncertain by about its square root.
        score_error = gram.rounding * float(torch.linalg.vector_norm(found.weights, dim=0).max())
        return goal.is_met and score_error <= 0.1 * goal.tol**0.5

    n_products = thresholds.PRODUCTS_TO_SET_UP + thresholds.PRODUCTS_AN_OUTPUT * loss.targets.shape[1]
    climb(
        kernel,
        samples,
        Demand(np.array([n])),
        solve,
        tol=goal.tol,
        cache_size=cache_size,
        factored=has_cheaper_products(kernel, samples, n_products),
        lowest=Precision.THREE_PASSES,  # One pass would put the gradient further off than `tol`.
    )
    assert found is not None
    return found
