"""Linear models with an L2 penalty, on more columns than samples.

The best weights are then a combination X'A of the samples, so the fit needs only their dot products. A loss that is
piecewise linear or quadratic gives A as the solution of an SVM's dual, and any other by Newton's method.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from torchsvm.features import Samples, to_numpy
from torchsvm.gram import whole_gram
from torchsvm.kernels import Linear
from torchsvm.runtime import thresholds
from torchsvm.solvers.driver import solve_duals
from torchsvm.solvers.primal.goal import Goal, Penalty
from torchsvm.solvers.primal.losses import Loss
from torchsvm.solvers.primal.minimising import Weights
from torchsvm.solvers.primal.span import fit_in_span
from torchsvm.solvers.problem import Dual, Status

_LARGEST_ROUNDING = 1e-3  # A bound on it in a score, which is far from reached.


def fit_wide(samples: Samples, loss: Loss, penalty: Penalty, goal: Goal) -> Weights | None:
    """None where the columns are the quicker way after all."""
    n = len(samples)
    if loss.has_dual:
        return _by_duals(samples, loss, penalty, goal)
    dense_width = thresholds.COST_OF_A_SPARSE_ENTRY * samples.features.n_entries / n
    if n >= min(dense_width, thresholds.MOST_SAMPLES_FOR_SPAN):
        return None
    if penalty.intercept_scaling == np.inf:
        kernel = Linear().centred(samples)
    else:
        kernel = Linear()
    coefficients, intercept, _ = fit_in_span(kernel, samples, loss, penalty, goal, None)
    weights = samples.features.transposed_times(coefficients)
    if kernel.centre is not None:
        centre = kernel.centre.to(weights.device, weights.dtype)
        weights -= centre[:, None] * coefficients.sum(0)
        intercept = intercept - centre @ weights
    return Weights(weights, intercept)


def narrowed(samples: Samples, largest_C: float) -> NDArray[np.float64] | None:
    """For many fits: the samples turned so that they have only as many columns as rows, or None if that rounds much.

    Dot products stay as they are, and so do the scores at any such model's optimum.
    """
    samples = samples.with_origin()  # So that the data can be centred for precision, and then put back.
    dots = whole_gram(Linear().centred(samples), samples, None)
    if dots is None:
        return None
    values, vectors = torch.linalg.eigh(dots)
    if float(values[-1]) * np.finfo(float).eps * largest_C > _LARGEST_ROUNDING:
        return None
    turned = vectors * values.clamp_min(0).sqrt()
    return to_numpy((turned[:-1] - turned[-1]).contiguous())


def _by_duals(samples: Samples, loss: Loss, penalty: Penalty, goal: Goal) -> Weights:
    n = len(samples)
    extended = samples.with_origin()
    targets, costs = (to_numpy(terms).T for terms in torch.broadcast_tensors(loss.targets, loss.weights / penalty.l2))
    duals = [_with_origin(loss.dual(*output), n, penalty) for output in zip(targets, costs, strict=True)]
    limits: dict[str, Any] = {"tol": goal.tol, "max_steps": goal.max_steps * n, "report": goal.report}
    result = solve_duals(Linear().centred(extended), extended, duals, support_share=0.3, **limits)
    goal.steps = -(-int(result.steps.max()) // n)
    goal.violation = float(result.gap.max())
    goal.is_met = bool(np.all(result.status == Status.CONVERGED))
    coef = torch.from_numpy(result.by_sample(duals, n + 1).toarray().T).to(samples.device)
    return Weights(extended.features.transposed_times(coef), -(penalty.intercept_scaling**2) * coef[-1])


def _with_origin(dual: Dual, origin: int, penalty: Penalty) -> Dual:
    """Adds a sample at the origin, free to take either sign.

    With a ridge of `intercept_scaling` squared it pulls the bias towards zero, just as the penalty does.
    """
    reach = 2 * np.sum(np.subtract(dual.upper, dual.lower))
    ridge = np.broadcast_to(dual.ridge, len(dual.sample))
    return Dual(
        sample=np.r_[dual.sample, origin],
        linear=np.r_[dual.linear, 0],
        lower=np.r_[dual.lower, -reach],
        upper=np.r_[dual.upper, reach],
        ridge=np.r_[ridge, penalty.intercept_scaling**2],
    )
