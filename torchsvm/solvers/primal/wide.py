"""Linear models with an L2 penalty, on more columns than samples.

The best weights are then a combination X'A of the samples, so the fit needs only their dot products. A loss that is
piecewise linear or quadratic gives A as the solution of an SVM's dual, and any other by Newton's method.
"""

import numpy as np
import torch
from numpy.typing import NDArray

from torchsvm.features import Samples, to_numpy
from torchsvm.gram import Gram, whole_gram
from torchsvm.gram.precision import Precision, precisions
from torchsvm.kernels import Linear
from torchsvm.runtime import thresholds
from torchsvm.solvers.driver import solve_duals
from torchsvm.solvers.primal.goal import Goal, Penalty
from torchsvm.solvers.primal.losses import Loss
from torchsvm.solvers.primal.minimising import Weights
from torchsvm.solvers.primal.span import fit_in_span
from torchsvm.solvers.problem import Dual, Status

_LARGEST_ROUNDING = 1e-3  # A bound on it in a score, which is far from reached.
_ROUGH_TOL = 1e-2


def fit_wide(samples: Samples, loss: Loss, penalty: Penalty, goal: Goal) -> Weights | None:
    """Fit through the samples' dot products. None where the columns are the quicker way after all."""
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
    """For many fits: the samples rotated into about as many columns as there are rows, or None if that rounds too much.

    Dot products stay as they are, and so do the scores at any such model's optimum.
    """
    samples = samples.with_origin()  # So that the data can be centred for precision, and then put back.
    dots = whole_gram(Linear().centred(samples), samples, None)
    if dots is None:
        return None
    values, vectors = torch.linalg.eigh(dots)
    if float(values[-1]) * np.finfo(float).eps * largest_C > _LARGEST_ROUNDING:
        return None
    rotated = vectors * values.clamp_min(0).sqrt()
    return to_numpy((rotated[:-1] - rotated[-1]).contiguous())


def _by_duals(samples: Samples, loss: Loss, penalty: Penalty, goal: Goal) -> Weights:
    """Solve one SVM dual for each output. A step of `goal` stands for as many of SMO as there are samples.

    A float32 Gram often rounds the gradient by more than these models' `tol`. So a rough solution is corrected by a
    second solve, from its exact gradient. The correction is small, and so is its rounding.
    """
    n = len(samples)
    extended = samples.with_origin()
    kernel = Linear().centred(extended)
    targets, costs = torch.broadcast_tensors(loss.targets, loss.weights / penalty.l2)
    duals = []
    for output_targets, output_costs in zip(to_numpy(targets).T, to_numpy(costs).T, strict=True):
        duals.append(_with_origin(loss.dual(output_targets, output_costs), n, penalty))
    tols = [goal.tol]
    if goal.tol < _ROUGH_TOL and precisions(kernel, extended, goal.tol, factored=False)[0] is not Precision.FLOAT64:
        tols.insert(0, _ROUGH_TOL)

    held: list[Gram] = []
    coef = torch.zeros(n + 1, len(duals), dtype=torch.float64, device=samples.device)
    n_steps = 0
    for stage, tol in enumerate(tols):
        result = solve_duals(
            kernel,
            extended,
            duals,
            tol=tol,
            max_steps=goal.max_steps * n - n_steps,
            report=lambda done, gap, stage=stage: goal.report((stage + done) / len(tols), gap),  # type: ignore[misc]
            support_share=0.3,
            held=held,
        )
        n_steps += int(result.steps.max())
        coef += torch.from_numpy(result.by_sample(duals, n + 1).toarray().T).to(samples.device)
        weights = extended.features.transposed_times(coef)
        if tol > goal.tol:
            scores = to_numpy(extended.features.times(weights)).T
            duals = list(map(_correction, duals, result.coefs, scores))
    goal.steps = -(-n_steps // n)
    goal.violation = float(result.gap.max())
    goal.is_met = bool(np.all(result.status == Status.CONVERGED))
    return Weights(weights, -(penalty.intercept_scaling**2) * coef[-1])


def _correction(dual: Dual, coef: NDArray[np.float64], scores: NDArray[np.float64]) -> Dual:
    """The dual of what is still to be added to `coef`. `scores` is Kb at every sample."""
    gradient = scores[dual.sample] + dual.ridge * coef + dual.linear
    return dual._replace(linear=gradient, lower=dual.lower - coef, upper=dual.upper - coef)


def _with_origin(dual: Dual, origin: int, penalty: Penalty) -> Dual:
    """Adds a sample at the origin, free to take either sign.

    With a ridge of `intercept_scaling` squared it shrinks the bias towards zero, just as the penalty does.
    """
    bound = 2 * np.sum(np.subtract(dual.upper, dual.lower))  # Wider than the other coefficients' sum can get.
    ridge = np.broadcast_to(dual.ridge, len(dual.sample))
    return Dual(
        sample=np.r_[dual.sample, origin],
        linear=np.r_[dual.linear, 0],
        lower=np.r_[dual.lower, -bound],
        upper=np.r_[dual.upper, bound],
        ridge=np.r_[ridge, penalty.intercept_scaling**2],
    )
