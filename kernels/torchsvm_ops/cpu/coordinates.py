"""Coordinate descent on the quadratic model of a linear model's loss."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchsvm_ops.cpu.lanes import compiled


def coordinate_descent(
    columns: Tensor,
    curvature: Tensor,
    shares: Tensor,
    column: Tensor,
    output: Tensor,
    start: Tensor,
    slope: Tensor,
    l1: Tensor,
    l2: Tensor,
    *,
    tol: float,
    max_sweeps: int,
) -> tuple[Tensor, Tensor, bool]:
    """The new weights, the change in the scores (outputs, samples), and whether it ended within `max_sweeps`.

    Coordinate t is the weight of `columns[column[t]]` in `output[t]`. It begins at `start[t]`, where the smooth part
    has `slope[t]`, and has the penalties `l1[t]` and `l2[t]`. The loss's Hessian takes a sample's scores v to
    `curvature * (v - shares·v)`. It ends after a sweep in which no coordinate violates optimality by more than `tol`.
    """
    weights = start.clone()
    change = torch.zeros_like(curvature)
    tensors = (weights, change, columns, curvature, shares, column, output, start, slope, l1, l2)
    return weights, change, _descend(*(tensor.numpy() for tensor in tensors), tol, max_sweeps)


@compiled
def _descend(
    weights: NDArray,
    change: NDArray,
    columns: NDArray,
    curvature: NDArray,
    shares: NDArray,
    column: NDArray,
    output: NDArray,
    start: NDArray,
    slope: NDArray,
    l1: NDArray,
    l2: NDArray,
    tol: float,
    max_sweeps: int,
) -> bool:
    """Update `weights` and `change` in place. `mean_change` is each sample's `shares·change`, kept up to date."""
    n = columns.shape[1]
    order = np.arange(len(weights))
    hessian_diagonal = np.empty(len(weights))
    mean_change = np.zeros(n)
    for t in order:
        x = columns[column[t]]
        h = curvature[output[t]]
        share = shares[output[t]]
        loss_curvature = squared_norm = 0.0
        for i in range(n):
            loss_curvature += x[i] * x[i] * h[i] * (1 - share[i])
            squared_norm += x[i] * x[i]
        hessian_diagonal[t] = max(loss_curvature + l2[t], 1e-14 * squared_norm, 1e-300)

    is_coupled = shares.any()
    state = 1
    is_full_sweep = True
    for sweep in range(max_sweeps):
        state = _shuffle(order, state)
        worst = 0.0
        for t in order:
            if weights[t] == 0 and not is_full_sweep:
                continue
            x = columns[column[t]]
            h = curvature[output[t]]
            output_change = change[output[t]]
            gradient = slope[t] + l2[t] * (weights[t] - start[t])
            gradient += _dot_less(x, h, output_change, mean_change) if is_coupled else _dot(x, h, output_change)
            # Soft thresholding gives the exact minimiser along this coordinate.
            unshrunk = weights[t] * hessian_diagonal[t] - gradient
            new_weight = np.sign(unshrunk) * max(abs(unshrunk) - l1[t], 0.0) / hessian_diagonal[t]
            move = new_weight - weights[t]
            if move != 0:
                weights[t] = new_weight
                worst = max(worst, abs(move) * hessian_diagonal[t])
                for i in range(n):
                    output_change[i] += move * x[i]
                share = shares[output[t]]
                for i in range(n if is_coupled else 0):
                    mean_change[i] += move * x[i] * share[i]
        if worst <= tol and is_full_sweep:
            return True
        is_full_sweep = worst <= tol or sweep % 5 == 4  # Most weights at zero stay there.
    return False


@compiled
def _shuffle(order: NDArray, state: int) -> int:
    """Shuffle in place with a Lehmer generator, and return its new state.

    In a fixed order, correlated columns converge many times more slowly. Numba's own generator is shared state.
    """
    for last in range(len(order) - 1, 0, -1):
        state = state * 48271 % 2147483647
        other = state % (last + 1)
        order[last], order[other] = order[other], order[last]
    return state


@compiled
def _dot(x: NDArray, weights: NDArray, values: NDArray) -> float:
    total = 0.0
    for i in range(len(x)):
        total += x[i] * weights[i] * values[i]
    return total


@compiled
def _dot_less(x: NDArray, weights: NDArray, values: NDArray, offsets: NDArray) -> float:
    total = 0.0
    for i in range(len(x)):
        total += x[i] * weights[i] * (values[i] - offsets[i])
    return total
