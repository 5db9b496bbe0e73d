"""Solves a positive definite system that is known only through its products."""

from collections.abc import Callable

import torch
from torch import Tensor

_RESIDUAL_LEFT = 1e-13
_MOST_STEPS = 20_000


def conjugate_gradients(times: Callable[[Tensor], Tensor], right: Tensor, scales: Tensor) -> tuple[Tensor, bool]:
    """The solution for each column of `right`, to the precision of float64, and whether all of them got there.

    Dividing a residual by `scales`, such as the matrix's diagonal, is the preconditioner.
    """
    solution = torch.zeros_like(right)
    residual = right.clone()
    search = right / scales
    size = (residual * search).sum(0)
    enough = _RESIDUAL_LEFT**2 * size
    for _ in range(_MOST_STEPS):
        is_going = size > enough
        if not is_going.any():
            return solution, True
        product = times(search)
        length = torch.where(is_going, size / (search * product).sum(0), 0.0)
        solution.addcmul_(search, length)
        scaled = residual.addcmul_(product, -length) / scales
        last_size = size
        size = (residual * scaled).sum(0)
        search = scaled.addcmul_(search, torch.where(is_going, size / last_size, 0.0))
    return solution, False
