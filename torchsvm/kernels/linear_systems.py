"""Solves a positive definite system that is known only through its products."""

from collections.abc import Callable

import torch
from torch import Tensor

_RESIDUAL_LEFT = 1e-13  # As a share of the first residual.
_MOST_STEPS = 20_000


def conjugate_gradients(times: Callable[[Tensor], Tensor], right: Tensor, scales: Tensor) -> tuple[Tensor, bool]:
    """Solve A x = `right` (n, systems) to the precision of float64. Returns x, and whether every column converged.

    `times(vectors)` is A @ vectors. The preconditioner divides a residual by `scales`, such as A's diagonal.
    """
    solution = torch.zeros_like(right)
    residual = right.clone()
    direction = right / scales
    squared_residual = (residual * direction).sum(0)
    threshold = _RESIDUAL_LEFT**2 * squared_residual
    for _ in range(_MOST_STEPS):
        is_running = squared_residual > threshold
        if not is_running.any():
            return solution, True
        product = times(direction)
        step_length = torch.where(is_running, squared_residual / (direction * product).sum(0), 0.0)
        solution.addcmul_(direction, step_length)
        residual.addcmul_(product, -step_length)
        preconditioned = residual / scales
        last_squared_residual = squared_residual
        squared_residual = (residual * preconditioned).sum(0)
        beta = torch.where(is_running, squared_residual / last_squared_residual, 0.0)
        direction = preconditioned.addcmul_(direction, beta)
    return solution, False
