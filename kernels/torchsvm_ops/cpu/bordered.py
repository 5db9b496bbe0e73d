"""Many small linear systems, each among a few of a matrix's variables, and with a constraint on their sum."""

import numpy as np
import torch
from numba import prange
from numpy.typing import NDArray
from torch import Tensor

from torchsvm_ops.cpu.lanes import compiled, inlined, launch, threaded
from torchsvm_ops.portable import BORDERED_PASSES


def solve_bordered(
    matrices: Tensor, is_free: Tensor, right: Tensor, totals: Tensor, ridges: Tensor
) -> tuple[Tensor, Tensor]:
    solution = torch.zeros_like(right)
    levels = torch.zeros_like(totals)
    work = right.numel() * right.shape[2] ** 2 // 6
    launch(_lane, _all_lanes, work, solution, levels, matrices, is_free, right, totals, ridges)
    return solution, levels


@threaded
def _all_lanes(n_lanes: int, arguments: tuple) -> None:
    for lane in prange(n_lanes):
        _lane(np.int64(lane), n_lanes, *arguments)


@compiled
def _lane(
    lane: int,
    n_lanes: int,
    solution: NDArray,
    levels: NDArray,
    matrices: NDArray,
    is_free: NDArray,
    right: NDArray,
    totals: NDArray,
    ridges: NDArray,
) -> None:
    n_matrices, systems_a_matrix, n = right.shape
    block = np.empty((n, n))
    factors = np.empty((n, n))
    for number in range(lane, n_matrices * systems_a_matrix, n_lanes):
        g, s = divmod(number, systems_a_matrix)
        free = np.flatnonzero(is_free[g, s])
        size = len(free)
        if size == 0:
            continue
        for i in range(size):
            for j in range(size):
                block[i, j] = matrices[g, np.uint64(free[i]), np.uint64(free[j])]
        _centre(factors, block, size, ridges[g])
        _factorise(factors, size)

        wanted = right[g, s][free]
        x = np.full(size, totals[g, s] / size)
        residuals = np.empty(size)
        for _ in range(BORDERED_PASSES):
            _subtract_product(residuals, wanted, block, x)
            _subtract_mean(residuals)
            _substitute(factors, residuals)
            _subtract_mean(residuals)
            for i in range(size):
                x[i] += residuals[i]
        _subtract_product(residuals, wanted, block, x)
        levels[g, s] = residuals.mean()
        for i in range(size):
            solution[g, s, free[i]] = x[i]


@inlined
def _centre(out: NDArray, block: NDArray, size: int, ridge: float) -> None:
    """The lower triangle of the block with its rows and columns centred, plus the ridge."""
    means = np.zeros(size)
    for i in range(size):
        for j in range(size):
            means[j] += block[i, j] / size
    overall_mean = means.mean()
    for i in range(size):
        for j in range(i + 1):
            out[i, j] = block[i, j] - means[i] - means[j] + overall_mean
        out[i, i] += ridge


@inlined
def _factorise(factors: NDArray, size: int) -> None:
    """L D L' in place, with 1 / D on the diagonal. Unlike Cholesky's method, it allows an indefinite kernel."""
    scaled = np.empty(size)  # A row of L D.
    for i in range(size):
        for j in range(i + 1):
            entry = factors[i, j]
            for k in range(j):
                entry -= scaled[k] * factors[j, k]
            scaled[j] = entry
            factors[i, j] = entry * factors[j, j] if j < i else 1 / entry


@inlined
def _substitute(factors: NDArray, x: NDArray) -> None:
    """Solve the factorised system, in place."""
    for i in range(len(x)):
        entry = x[i]
        for k in range(i):
            entry -= factors[i, k] * x[k]
        x[i] = entry
    for i in range(len(x)):
        x[i] *= factors[i, i]
    for i in range(len(x) - 1, 0, -1):
        entry = x[i]
        for k in range(i):
            x[k] -= factors[i, k] * entry


@inlined
def _subtract_product(out: NDArray, wanted: NDArray, block: NDArray, x: NDArray) -> None:
    """out = wanted - block @ x."""
    for i in range(len(x)):
        entry = wanted[i]
        for j in range(len(x)):
            entry -= block[i, j] * x[j]
        out[i] = entry


@inlined
def _subtract_mean(values: NDArray) -> None:
    mean = values.mean()
    for i in range(len(values)):
        values[i] -= mean
