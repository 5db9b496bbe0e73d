"""The solutions of many small SVMs, as differentiable functions of their kernel matrices and of C.

The solver finds which coefficients b are free, which means strictly between their bounds. Given that, the optimality
conditions are linear: the other coefficients are 0 or ±C, all sum to zero, and the residual, sign - Kb, is the same
at every free one. A Newton step on those conditions does not move a solution, but its derivative is the solution's own,
by the implicit function theorem. So autograd records such steps, and nothing of the solver.

Tensors are (tasks, classes, samples) unless it says otherwise, and float64.
"""

import warnings

import torch
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor

from torchsvm.runtime import own_settings
from torchsvm.solvers import separate

_TOL = 1e-8  # Tight, because the gradient is only right if the solver has found the right free coefficients.
_GAP_WORTH_A_WARNING = 1e-3  # `SVC`'s default tolerance.
_RIDGE = 1e-8  # Relative to the samples' variance in feature space. Duplicates make the conditions singular without it.
_ROUNDING = 1e-13  # Relative. Anything smaller is taken for a rounding error.
_NEWTON_STEPS = 2  # The second removes the ridge's error, and makes second derivatives right too.


def fitted(matrices: Tensor, signs: Tensor, C: Tensor) -> tuple[Tensor, Tensor]:
    """The coefficients, and the biases (tasks, classes), of soft-margin classifiers.

    `matrices` is (tasks, samples, samples), and `C` is (tasks or 1, 1, 1). A sign is 0 for a sample that takes no part.
    """
    bounds = C * signs
    with own_settings(matrices.device):
        solution, _ = separate(matrices.detach().contiguous(), bounds.detach(), tol=_TOL)
        active = _ActiveSet(matrices, bounds, solution)
        solution = _polished(solution, matrices, signs, bounds, active)
        final_residuals = signs - solution @ matrices

    coefficients = active.balanced(torch.where(active.is_at_c, bounds, solution))
    if torch.is_grad_enabled() and (matrices.requires_grad or C.requires_grad):
        for _ in range(_NEWTON_STEPS):
            # What the solver left of the residuals is taken off, so that the step has a derivative but no length.
            coefficients = coefficients + active.newton_step(signs - coefficients @ matrices - final_residuals)
    return coefficients, active.biases(signs - coefficients @ matrices)


class _ActiveSet:
    """Which coefficients of a solution are free, and the factorised Hessian of the dual in those."""

    def __init__(self, matrices: Tensor, bounds: Tensor, solution: Tensor) -> None:
        rounding = _ROUNDING * solution.abs().amax(-1, keepdim=True)
        self.can_rise = solution < bounds.clamp_min(0) - rounding
        self.can_fall = solution > bounds.clamp_max(0) + rounding
        self.is_free = self.can_rise & self.can_fall
        self.is_at_c = ~self.is_free & (solution.abs() > bounds.abs() / 2)
        self.free = self.is_free.double()
        self.shares = self.free / self.free.sum(-1, keepdim=True).clamp_min(1)  # They average over the free ones.

        hessians = self._hessians(matrices)
        self.factors, failures = torch.linalg.cholesky_ex(hessians)
        self.inverses = None
        if failures.any():  # An indefinite kernel, such as the sigmoid, may have no Cholesky factor.
            self.inverses = torch.linalg.pinv(hessians, hermitian=True)

    def _hessians(self, matrices: Tensor) -> Tensor:
        """(tasks, classes, samples, samples): K among the free samples, centred on their mean, plus the ridge."""
        row_means = self.shares @ matrices
        offsets = row_means - (row_means * self.shares).sum(-1, keepdim=True) / 2
        hessians = matrices[:, None] - offsets[..., None]
        hessians.sub_(offsets[..., None, :]).mul_(self.free[..., None]).mul_(self.free[..., None, :])

        sizes = matrices.diagonal(dim1=1, dim2=2).mean(1)
        variances = sizes - matrices.mean((1, 2))
        ridges = _RIDGE * variances.abs() + _ROUNDING * sizes.abs()
        ridges = ridges.masked_fill(ridges == 0, 1)
        hessians.diagonal(dim1=2, dim2=3).add_(ridges[:, None, None])
        return hessians

    def _centred(self, values: Tensor) -> Tensor:
        """The free samples' values less their mean, and 0 elsewhere."""
        return (values - (values * self.shares).sum(-1, keepdim=True)) * self.free

    def balanced(self, coefficients: Tensor) -> Tensor:
        """The coefficients with their sum brought to zero, by an equal change in each free one."""
        return coefficients - self.shares * coefficients.sum(-1, keepdim=True)

    def newton_step(self, residuals: Tensor) -> Tensor:
        """The change in the free coefficients that keeps their sum, and makes their residuals equal."""
        right = self._centred(residuals)[..., None]
        if self.inverses is None:
            step = torch.cholesky_solve(right, self.factors)
        else:
            step = self.inverses @ right
        return self._centred(step[..., 0])

    def bias_limits(self, residuals: Tensor) -> tuple[Tensor, Tensor]:
        """The lowest and the highest bias that are optimal. One is infinite if the task has only one side."""
        lowest = residuals.masked_fill(~self.can_rise, -torch.inf).amax(-1)
        highest = residuals.masked_fill(~self.can_fall, torch.inf).amin(-1)
        return lowest, highest

    def biases(self, residuals: Tensor) -> Tensor:
        """The free samples' mean residual or, with none, the middle of the optimal range, as in `SVC`."""
        lowest, highest = self.bias_limits(residuals)
        lowest = torch.where(lowest.isinf(), highest, lowest)
        highest = torch.where(highest.isinf(), lowest, highest)
        return torch.where(self.is_free.any(-1), (residuals * self.shares).sum(-1), (lowest + highest) / 2)


def _polished(solution: Tensor, matrices: Tensor, signs: Tensor, bounds: Tensor, active: _ActiveSet) -> Tensor:
    """The solution taken to rounding error by a Newton step, in each problem where that step is feasible.

    The scores are then smooth, with no jump where the solver happens to take one step more.
    """
    residuals = signs - solution @ matrices
    lowest, highest = active.bias_limits(residuals)
    gap = float((lowest - highest).max())
    if gap > _GAP_WORTH_A_WARNING:
        message = f"The solver stalled with an optimality gap of {gap:.3g}. Scale the features, or lower C."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    stepped = solution + active.newton_step(residuals)
    is_feasible = (bounds.clamp_max(0) <= stepped) & (stepped <= bounds.clamp_min(0))
    return torch.where((is_feasible | ~active.is_free).all(-1, keepdim=True), stepped, solution)
