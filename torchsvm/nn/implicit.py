"""The solutions of many small SVMs, as differentiable functions of their kernel matrices and of C.

The solver finds which coefficients b are free, which means strictly between their bounds. Given that, the optimality
conditions are linear: the other coefficients are 0 or ±C, all sum to zero, and the residual, sign - Kb, equals the bias
at every free one. By the implicit function theorem, the solution's derivative comes from one more solve of that
linear system. So autograd records nothing of the solver.

Tensors are (tasks, classes, samples) unless it says otherwise, and float64.
"""

import warnings
from typing import Any

import torch
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.runtime import own_settings
from torchsvm.solvers import separate

_TOL = 1e-8  # Tight, because the gradient is only right if the solver has found the right free coefficients.
_GAP_WORTH_A_WARNING = 1e-3  # `SVC`'s default tolerance.
_RIDGE = 1e-8  # Relative to the samples' variance in feature space. Duplicates make the conditions singular without it.
_ROUNDING = 1e-13  # Relative. Anything smaller is taken for a rounding error.


def fitted(matrices: Tensor, signs: Tensor, C: Tensor) -> tuple[Tensor, Tensor]:
    """The coefficients, and the biases (tasks, classes), of soft-margin classifiers.

    `matrices` is (tasks, samples, samples), and `C` is (tasks or 1, 1, 1). A sign is 0 for a sample that takes no part.
    """
    bounds = C * signs
    with own_settings(matrices.device):
        optimum = _Optimum(matrices.detach().contiguous(), signs, bounds.detach())
    coefficients, biases = _AtOptimum.apply(optimum, matrices, bounds)
    has_free = optimum.is_free.any(-1)
    if has_free.all():
        return coefficients, biases
    return coefficients, torch.where(has_free, biases, optimum.middle_biases(signs - coefficients @ matrices))


class _Optimum:
    """The problems' solutions, and which of their coefficients are free. All of it is constant to autograd."""

    def __init__(self, matrices: Tensor, signs: Tensor, bounds: Tensor) -> None:
        self.matrices = matrices
        self.ridges = _ridges(matrices)
        solution, _ = separate(matrices, bounds, tol=_TOL)
        lower = bounds.clamp_max(0)
        upper = bounds.clamp_min(0)
        sizes = solution.abs()
        rounding = _ROUNDING * sizes.amax(-1, keepdim=True)
        self.can_rise = solution < upper - rounding
        self.can_fall = solution > lower + rounding
        self.is_free = self.can_rise & self.can_fall
        self.is_at_c = ~self.is_free & (2 * sizes > upper - lower)

        solution = torch.where(self.is_at_c, bounds, solution)
        residuals = signs - solution @ matrices
        self._warn_if_stalled(residuals)
        # A Newton step takes the solution to rounding error, so the scores do not jump with the solver's last step.
        step, self.biases = self.solve(residuals, -solution.sum(-1))
        stepped = solution + step
        is_infeasible = (self.is_free & (stepped != stepped.clamp(lower, upper))).any(-1, keepdim=True)
        self.coefficients = torch.where(is_infeasible, solution, stepped)

    def solve(self, right: Tensor, totals: Tensor) -> tuple[Tensor, Tensor]:
        """Solve the linear system of the optimality conditions for another right side. See `ops.solve_bordered`."""
        return ops.solve_bordered(self.matrices, self.is_free, right.contiguous(), totals.contiguous(), self.ridges)

    def middle_biases(self, residuals: Tensor) -> Tensor:
        """The middle of the range of optimal biases, which `SVC` too takes where no coefficient is free."""
        lowest, highest = self._bias_limits(residuals)
        lowest = torch.where(lowest.isinf(), highest, lowest)
        highest = torch.where(highest.isinf(), lowest, highest)
        return (lowest + highest) / 2

    def _bias_limits(self, residuals: Tensor) -> tuple[Tensor, Tensor]:
        """The lowest and the highest bias that are optimal. One is infinite if the task has only one side."""
        lowest = torch.where(self.can_rise, residuals, -torch.inf).amax(-1)
        highest = torch.where(self.can_fall, residuals, torch.inf).amin(-1)
        return lowest, highest

    def _warn_if_stalled(self, residuals: Tensor) -> None:
        lowest, highest = self._bias_limits(residuals)
        gap = float((lowest - highest).max())
        if gap > _GAP_WORTH_A_WARNING:
            message = f"The solver stalled with an optimality gap of {gap:.3g}. Scale the features, or lower C."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)


class _AtOptimum(torch.autograd.Function):
    """An optimum's coefficients and biases, as functions of the kernel matrices and the bounds."""

    @staticmethod
    def forward(context: Any, optimum: _Optimum, matrices: Tensor, bounds: Tensor) -> tuple[Tensor, Tensor]:
        coefficients = optimum.coefficients.clone()  # If `optimum` held an output, the two would never be freed.
        context.optimum = optimum
        context.save_for_backward(matrices, coefficients)
        return coefficients, optimum.biases.clone()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor, Tensor | None]:
        matrices, coefficients = context.saved_tensors
        adjoints, adjoint_levels = _Solved.apply(context.optimum, matrices, *gradients)
        bounds_gradient = None
        if context.needs_input_grad[2]:
            # A coefficient at C counts by itself, and by what the free ones do to make up for it.
            made_up = adjoints @ matrices + adjoint_levels[..., None]
            bounds_gradient = (gradients[0] - made_up) * context.optimum.is_at_c
        return None, -adjoints.mT @ coefficients, bounds_gradient


class _Solved(torch.autograd.Function):
    """`_Optimum.solve`, made differentiable so that there are second derivatives. The system is its own transpose."""

    @staticmethod
    def forward(
        context: Any, optimum: _Optimum, matrices: Tensor, right: Tensor, totals: Tensor
    ) -> tuple[Tensor, Tensor]:
        with own_settings(matrices.device):
            solution, levels = optimum.solve(right, totals)
        context.optimum = optimum
        context.save_for_backward(matrices, solution)
        return solution, levels

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor, Tensor, Tensor]:
        matrices, solution = context.saved_tensors
        adjoints, adjoint_levels = _Solved.apply(context.optimum, matrices, *gradients)
        return None, -adjoints.mT @ solution, adjoints, adjoint_levels


def _ridges(matrices: Tensor) -> Tensor:
    """(tasks,): what is added to the diagonal of each task's linear systems."""
    sizes = matrices.diagonal(dim1=1, dim2=2).mean(1)
    variances = sizes - matrices.mean((1, 2))
    ridges = _RIDGE * variances.abs() + _ROUNDING * sizes.abs()
    return ridges.masked_fill(ridges == 0, 1)
