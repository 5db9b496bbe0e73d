"""Second-order SMO (Fan, Chen and Lin, 2005) in two vectorised passes a step."""

from typing import Any

import numpy as np
import torch
from numba import prange
from numpy.typing import NDArray
from torch import Tensor

from torchsvm_ops.cpu.lanes import compiled, inlined, launch, threaded

LARGEST_BLOCK = 1 << 13
_POSITION_BITS = LARGEST_BLOCK - 1
_LEAST_WORK_A_VARIABLE = 128


def smo(
    blocks: Tensor,
    sizes: Tensor,
    coef: Tensor,
    gradient: Tensor,
    lower: Tensor,
    upper: Tensor,
    group: Tensor,
    n_groups: int,
    tol: Tensor,
    max_steps: Tensor,
) -> Tensor:
    no_places = sizes.new_empty(len(sizes), 0)
    return smo_on_rows(
        blocks, blocks[0], no_places, no_places, sizes, coef, gradient, lower, upper, group, n_groups, tol, max_steps
    )


def smo_on_rows(
    room: Tensor,
    rows: Tensor,
    slots: Tensor,
    columns: Tensor,
    sizes: Tensor,
    coef: Tensor,
    gradient: Tensor,
    *rest: Any,
) -> Tensor:
    """With no `slots`, `room` holds every problem's block already, or else one block that they all share."""
    steps = torch.zeros_like(sizes)
    work = coef.numel() * max(coef.shape[1], _LEAST_WORK_A_VARIABLE) if len(coef) > 1 else 0
    gradient = gradient.to(room.dtype, copy=True)
    launch(_lane, _all_lanes, work, steps, room, rows, slots, columns, sizes, coef, gradient, *rest)
    return steps


@threaded
def _all_lanes(n_lanes: int, arguments: tuple) -> None:
    for lane in prange(n_lanes):
        _lane(np.int64(lane), n_lanes, *arguments)


@compiled
def _lane(
    lane: int,
    n_lanes: int,
    steps: NDArray,
    room: NDArray,
    rows: NDArray,
    slots: NDArray,
    columns: NDArray,
    sizes: NDArray,
    coef: NDArray,
    gradient: NDArray,
    lower: NDArray,
    upper: NDArray,
    group: NDArray,
    n_groups: int,
    tol: NDArray,
    max_steps: NDArray,
) -> None:
    is_gathered = slots.shape[1] == 0
    places = np.empty(coef.shape[1] + 1, np.int64)
    diagonal = np.empty(coef.shape[1], room.dtype)
    for p in range(lane, len(coef), n_lanes):
        held = room[p % len(room)] if is_gathered else room[lane]
        places[-1] = 0
        for t in range(sizes[p]):
            if is_gathered:
                places[t] = t
                diagonal[t] = held[t, t]
            else:
                places[t] = -1
                diagonal[t] = rows[slots[p, t], columns[p, t]]
        block = (held, places, rows, slots[p], columns[p, : sizes[p]])
        live_gradient = gradient[p, : sizes[p]]
        steps[p] = _solve(
            block, diagonal, coef[p], live_gradient, lower[p], upper[p], group[p], n_groups, tol[p], max_steps[p]
        )


@compiled
def _gather_row(block: tuple, i: int) -> None:
    """Bring row i of a block into `held[places[i]]`. That waits until it is needed, as most variables never move.

    A row that has not been gathered has the place -1. The last of `places` counts those that have.
    """
    held, places, rows, slots, columns = block
    places[i] = places[-1]
    places[-1] += 1
    target = held[places[i]]
    source = rows[slots[i]]
    for t in range(len(columns)):
        target[t] = source[np.uint64(columns[t])]


@compiled
def _solve(
    block: tuple,
    diagonal: NDArray,
    coef: NDArray,
    gradient: NDArray,
    lower: NDArray,
    upper: NDArray,
    group: NDArray,
    n_groups: int,
    tol: float,
    max_steps: int,
) -> int:
    """Run SMO on one problem, and return the number of steps. A step raises variable i and lowers j by the same amount.

    The groups take turns. It ends once all of them in a row have no pair that violates optimality by more than `tol`.
    """
    held, places = block[:2]
    size = len(gradient)
    real = gradient.dtype.type
    precision = np.finfo(gradient.dtype)
    # Infinity is added to the gradient of a variable that may not move, so that the passes have no branch.
    no_rise = np.full((n_groups, size), np.inf, gradient.dtype)
    no_fall = np.full((n_groups, size), np.inf, gradient.dtype)
    largest = real(precision.tiny / precision.eps)
    for t in range(size):
        no_rise[group[t], t] = 0 if coef[t] < upper[t] else np.inf
        no_fall[group[t], t] = 0 if coef[t] > lower[t] else np.inf
        largest = max(largest, abs(diagonal[t]))

    ceiling = np.zeros(n_groups, gradient.dtype)  # For each group, a gradient just above all that could take part.
    steps = settled = current = 0
    i = -1
    while steps < max_steps and settled < n_groups:
        following = (current + 1) % n_groups
        if i < 0:
            i = _first_variable(gradient, no_rise[current])
        j = -1
        gap = 0.0
        if i >= 0:
            if places[i] < 0:
                _gather_row(block, i)
            j, gap = _second_variable(i, held[places[i]], diagonal, gradient, no_fall[current], largest, precision.eps)
        if j < 0 or gap <= tol:
            settled = settled + 1
            current = following
            i = -1
            continue

        if places[j] < 0:
            _gather_row(block, j)
        row_i = held[places[i]]
        least_curvature = precision.eps * (abs(diagonal[i]) + abs(diagonal[j])) + 1e-30 * largest
        curvature = max(np.float64(diagonal[i]) + diagonal[j] - 2.0 * row_i[j], least_curvature, 1e-100)
        room_i = upper[i] - coef[i]
        room_j = coef[j] - lower[j]
        move = min((gradient[j] - gradient[i]) / curvature, room_i, room_j)
        # A variable that reaches its bound is set to it exactly, or rounding could leave it free.
        coef[i] = upper[i] if move == room_i else coef[i] + move
        coef[j] = lower[j] if move == room_j else coef[j] - move
        no_rise[current, i] = 0 if coef[i] < upper[i] else np.inf
        no_fall[current, i] = 0
        no_rise[current, j] = 0
        no_fall[current, j] = 0 if coef[j] > lower[j] else np.inf

        ceiling[current] = gradient[i] + 2 * gap
        i = _update(gradient, real(move), row_i, held[places[j]], no_rise[following], ceiling[following])
        steps = steps + 1
        settled = 0
        current = following
    return steps


@inlined
def _bits(value: float) -> np.int32:
    """Positive floats order like their bits, and a maximum vectorises over integers only."""
    return np.float32(value).view(np.int32)


@inlined
def _ranked(value: float, position: int) -> np.int32:
    """The value's leading bits above its position, so that one maximum finds both, to a part in a thousand."""
    return np.int32((_bits(value) & ~_POSITION_BITS) | position)


@inlined
def _position(ranked: np.int32) -> int:
    """The position that won, or -1 if no value was positive."""
    if ranked > _POSITION_BITS:
        return int(ranked & _POSITION_BITS)
    return -1


@inlined
def _first_variable(gradient: NDArray, no_rise: NDArray) -> int:
    """Of the variables that can rise, the one with the lowest gradient, or -1."""
    lowest = np.inf
    position = -1
    for t in range(len(gradient)):
        if no_rise[t] == 0 and gradient[t] <= lowest:
            lowest = gradient[t]
            position = t
    return position


@inlined
def _second_variable(
    i: int, row: NDArray, diagonal: NDArray, gradient: NDArray, no_fall: NDArray, largest: float, eps: float
) -> tuple[int, float]:
    """The variable whose fall, as i rises, lowers the objective most; and the largest violation that i is in."""
    best = worst = np.int32(0)
    gradient_i = gradient[i]
    diagonal_i = diagonal[i]
    unit = row.dtype.type(1 / largest)
    for t in range(len(gradient)):
        excess = gradient[t] - gradient_i - no_fall[t]
        curvature = max((diagonal_i + diagonal[t] - row[t] - row[t]) * unit, eps)
        worst = np.int32(max(worst, _bits(excess)))
        best = np.int32(max(best, _ranked(excess * abs(excess) / curvature, t)))
    return _position(best), float(np.int32(worst).view(np.float32))


@inlined
def _update(gradient: NDArray, move: float, row_i: NDArray, row_j: NDArray, no_rise: NDArray, ceiling: float) -> int:
    """Apply a step to the gradient. The same pass finds the next i: the lowest gradient that can rise, or -1."""
    best = np.int32(0)
    for t in range(len(gradient)):
        updated = gradient[t] + move * (row_i[t] - row_j[t])
        gradient[t] = updated
        best = np.int32(max(best, _ranked(ceiling - updated - no_rise[t], t)))
    return _position(best)
