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
    n = columns.shape[1]
    order = np.arange(len(weights))
    stiffness = np.empty(len(weights))
    mean_change = np.zeros(n)
    for t in order:
        x = columns[column[t]]
        h = curvature[output[t]]
        share = shares[output[t]]
        bend = length = 0.0
        for i in range(n):
            bend += x[i] * x[i] * h[i] * (1 - share[i])
            length += x[i] * x[i]
        stiffness[t] = max(bend + l2[t], 1e-14 * length, 1e-300)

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
            own = change[output[t]]
            gradient = slope[t] + l2[t] * (weights[t] - start[t])
            gradient += _dot_less(x, h, own, mean_change) if is_coupled else _dot(x, h, own)
            unshrunk = weights[t] * stiffness[t] - gradient
            best = np.sign(unshrunk) * max(abs(unshrunk) - l1[t], 0.0) / stiffness[t]
            move = best - weights[t]
            if move != 0:
                weights[t] = best
                worst = max(worst, abs(move) * stiffness[t])
                for i in range(n):
                    own[i] += move * x[i]
                share = shares[output[t]]
                for i in range(n if is_coupled else 0):
                    mean_change[i] += move * x[i] * share[i]
        if worst <= tol and is_full_sweep:
            return True
        is_full_sweep = worst <= tol or sweep % 5 == 4  # Most weights at zero stay there.
    return False


@compiled
def _shuffle(order: NDArray, state: int) -> int:
    """In a fixed order, correlated columns converge many times more slowly. Numba's own generator is shared state."""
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
