"""Greedy coordinate descent on a quadratic with an L1 term: the twin of the op that a GPU runs."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchsvm_ops.cpu.lanes import compiled


def greedy_descent(
    hessian: Tensor, weights: Tensor, gradient: Tensor, l1: Tensor, tol: Tensor, max_steps: int
) -> Tensor:
    steps = _descend(hessian.numpy(), weights.numpy(), gradient.numpy().copy(), l1.numpy(), float(tol), max_steps)
    return torch.tensor([steps], device=weights.device)


@compiled
def _descend(hessian: NDArray, weights: NDArray, gradient: NDArray, l1: NDArray, tol: float, max_steps: int) -> int:
    diagonal = hessian.ravel()[:: len(weights) + 1].copy()
    for step in range(max_steps):
        top_priority = 0.0
        chosen = -1
        for t in range(len(weights)):
            if weights[t] == 0:
                violation = abs(gradient[t]) - l1[t]
            else:
                violation = abs(gradient[t] + np.sign(weights[t]) * l1[t])
            if violation > tol and violation * violation / diagonal[t] > top_priority:
                top_priority = violation * violation / diagonal[t]
                chosen = t
        if chosen < 0:
            return step
        # Soft thresholding gives the exact minimiser along this coordinate.
        unshrunk = weights[chosen] * diagonal[chosen] - gradient[chosen]
        new_weight = np.sign(unshrunk) * max(abs(unshrunk) - l1[chosen], 0.0) / diagonal[chosen]
        move = new_weight - weights[chosen]
        weights[chosen] = new_weight
        for t in range(len(weights)):
            gradient[t] += move * hessian[chosen, t]
    return max_steps
