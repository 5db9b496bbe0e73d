"""Dual coordinate descent for linear models on sparse rows. Each output is a problem of its own, on one thread."""

import numpy as np
from numba import prange
from numpy.typing import NDArray
from torch import Tensor

from torchsvm_ops.cpu.lanes import compiled, launch, threaded
from torchsvm_ops.cpu.simd import prefetch
from torchsvm_ops.cpu.tables import add_row

_MOST_SWEEPS = 40  # A hard problem then shows itself while it still has few variables.
_LEAST_WORK_OF_A_VISIT = 16
_ENTRIES_IN_A_LINE = 16  # Of the cache.
_NEAR = 0.5  # A variable at a bound leaves the sweeps once its gradient holds it there by this share of the worst.


def dual_sweeps(is_chosen: Tensor, tol: Tensor, max_visits: int, *arguments: Tensor) -> Tensor:
    """Move the chosen variables one at a time, in random order, each to the minimum of its problem along it.

    Problem p ends when a sweep finds no violation above `tol[p]`, after `max_visits`, or after `_MOST_SWEEPS`. Returns
    the worst violation in each one's last sweep. `is_chosen` is (problems, variables), and the `arguments` are:

    - `starts`, `columns` and `values`: the samples, in compressed rows.
    - `extras` (samples, 2): two more columns, which are dense. The second's part of a score counts as a violation.
    - `rates` (2,): a step moves their weights by so many times what it would move an ordinary column's.
    - `decays` (2,): what their weights are multiplied by after each sweep.
    - `curvatures` (samples,): how far a step of 1 moves the sample's own score.
    - `sample`, `linear`, `lower`, `upper` and `ridge` (problems, variables): the duals.
    - `coef` (problems, variables), `weights` (problems, columns) and `extra_weights` (problems, 2), which it updates.
    """
    violations = tol.new_zeros(len(tol))
    work = max_visits * len(tol) * _LEAST_WORK_OF_A_VISIT
    launch(_lane, _all_lanes, work, violations, is_chosen, tol, max_visits, *arguments)
    return violations


@threaded
def _all_lanes(n_lanes: int, arguments: tuple) -> None:
    for lane in prange(n_lanes):
        _lane(np.int64(lane), n_lanes, *arguments)


@compiled
def _lane(
    lane: int,
    n_lanes: int,
    violations: NDArray,
    is_chosen: NDArray,
    tol: NDArray,
    max_visits: int,
    starts: NDArray,
    columns: NDArray,
    values: NDArray,
    extras: NDArray,
    rates: NDArray,
    decays: NDArray,
    curvatures: NDArray,
    sample: NDArray,
    linear: NDArray,
    lower: NDArray,
    upper: NDArray,
    ridge: NDArray,
    coef: NDArray,
    weights: NDArray,
    extra_weights: NDArray,
) -> None:
    line = np.zeros((1, 1))
    for p in range(lane, len(coef), n_lanes):
        active = np.flatnonzero(is_chosen[p])
        visits = 0
        last_worst = np.inf
        for _ in range(_MOST_SWEEPS):
            if not len(active) or visits >= max_visits or last_worst <= tol[p]:
                break
            _shuffle(active, visits)
            visits += len(active)
            worst = 0.0
            n_kept = 0
            for place, v in enumerate(active):
                i = sample[p, v]
                following = sample[p, active[min(place + 1, len(active) - 1)]]
                entries = slice(starts[i], starts[i + 1])
                score = _dot(weights[p], columns, values, starts[i], starts[i + 1], starts[following])
                lag = extras[i, 1] * extra_weights[p, 1]
                score += extras[i, 0] * extra_weights[p, 0] + lag
                worst = max(worst, abs(lag))
                gradient = score + linear[p, v] + ridge[p, v] * coef[p, v]
                best = coef[p, v] - gradient / (curvatures[i] + ridge[p, v])
                best = min(max(best, lower[p, v]), upper[p, v])
                step = best - coef[p, v]
                if step != 0:
                    worst = max(worst, abs(gradient))
                    coef[p, v] = best
                    line[0, 0] = step
                    add_row(weights[p], columns[entries], values[entries], line)
                    for j in range(2):
                        extra_weights[p, j] += step * rates[j] * extras[i, j]
                if step != 0 or abs(gradient) < _NEAR * min(last_worst, 1.0):
                    active[n_kept] = v
                    n_kept += 1
            active = active[:n_kept]
            last_worst = worst
            violations[p] = worst
            for j in range(2):
                extra_weights[p, j] *= decays[j]


@compiled
def _dot(weights: NDArray, columns: NDArray, values: NDArray, start: int, stop: int, next_start: int) -> float:
    """A row times the weights. It fetches the next row meanwhile, since the processor cannot guess which that is."""
    total = 0.0
    in_lines = start + (stop - start) // _ENTRIES_IN_A_LINE * _ENTRIES_IN_A_LINE
    for first in range(start, in_lines, _ENTRIES_IN_A_LINE):
        prefetch(columns, next_start + first - start)
        prefetch(values, next_start + first - start)
        of_line = 0.0
        for k in range(_ENTRIES_IN_A_LINE):
            of_line += values[np.uint64(first + k)] * weights[np.uint64(columns[np.uint64(first + k)])]
        total += of_line
    for k in range(in_lines, stop):
        total += values[k] * weights[columns[k]]
    return total


@compiled
def _shuffle(items: NDArray, seed: int) -> None:
    """Fisher and Yates's shuffle, on a linear congruential generator. Numba's own has a state that its users share."""
    state = np.uint64(seed + len(items))
    for last in range(len(items) - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = np.int64(state >> np.uint64(32)) % (last + 1)
        items[last], items[other] = items[other], items[last]
