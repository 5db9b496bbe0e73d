"""SMO on working sets that are larger than the op takes, as on a GPU, where it holds every variable in registers.

A large working set means few rounds, and so few kernel values. Its block of K is stored, so taking it a piece at a
time costs no kernel value more.
"""

from math import isqrt

import torch
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.gram.stored import StoredBlocks
from torchsvm.solvers import working_set
from torchsvm.solvers.problem import Point, Problem

SHARE_OF_TOL = 0.8  # The op measures the gap only roughly, so it is asked for less than the tolerance.
_LARGEST_ON_A_GPU = 1 << 14
_SHARE_OF_GAP_LEFT = 0.5  # After solving one piece. The variables outside it would soon undo any more progress.


def largest_working_set(device: torch.device, room: int) -> int:
    """The most variables whose block, and a piece of it if one is needed, fit in so many entries."""
    piece = min(ops.largest_block(device), isqrt(room))
    if device.type == "cpu":
        return piece
    return max(piece, min(_LARGEST_ON_A_GPU, isqrt(room - piece**2)))


def entries_needed(device: torch.device, size: int) -> int:
    """The kernel values held for one working set of this size: its block, and a piece of it if one is needed."""
    piece = ops.largest_block(device)
    if size > piece:
        return size**2 + piece**2
    return size**2


def solve(
    blocks: Tensor | StoredBlocks, problem: Problem, coef: Tensor, gradient: Tensor, tol: Tensor, max_steps: Tensor
) -> Tensor:
    """Improve `coef` (problems, q) in place by SMO on `blocks` (problems, q, q), and return each problem's steps.

    Unlike `ops.smo`, it takes any q. `problem.index` is -1 at the padding, and `gradient` may be overwritten.
    """
    is_live = problem.index >= 0
    n_problems, size = coef.shape
    piece_size = ops.largest_block(coef.device)
    constraints = (problem.lower, problem.upper, problem.group, problem.n_groups)
    if isinstance(blocks, StoredBlocks):
        return ops.smo_on_rows(*blocks, is_live.sum(1), coef, gradient, *constraints, tol, max_steps)
    if size <= piece_size:
        return ops.smo(blocks, is_live.sum(1), coef, gradient, *constraints, tol, max_steps)

    problem = problem.held_outside(is_live, coef)
    rows = blocks.flatten(0, 1)
    all_problems = torch.arange(n_problems, device=coef.device)
    first_rows = all_problems[:, None] * size
    columns = problem.variables
    piece_blocks = blocks.new_empty(n_problems, piece_size, piece_size)
    steps = torch.zeros_like(max_steps)
    has_moved = torch.ones_like(max_steps, dtype=torch.bool)
    while True:
        point = Point(problem, coef, gradient)
        is_running = (point.gap > tol) & (steps < max_steps) & has_moved
        if not is_running.any():
            return steps
        piece = working_set.worst_violators(point, piece_size)
        piece_columns = columns.gather(1, piece)
        slots = (first_rows + piece).masked_fill_(piece_columns < 0, -1)
        ops.gather_blocks(piece_blocks, all_problems, rows, slots, piece_columns)

        terms = (coef, gradient, problem.lower, problem.upper, problem.group)
        before, piece_gradient, lower, upper, group = (values.gather(1, piece) for values in terms)
        after = before.clone()
        sizes = (piece_columns >= 0).sum(1)
        piece_tol = torch.maximum(SHARE_OF_TOL * tol, _SHARE_OF_GAP_LEFT * point.gap)
        steps_left = (max_steps - steps) * is_running
        piece_steps = ops.smo(
            piece_blocks, sizes, after, piece_gradient, lower, upper, group, problem.n_groups, piece_tol, steps_left
        )
        coef.scatter_(1, piece, after)
        ops.add_rows(gradient, all_problems, rows, slots, after - before, columns)
        steps += piece_steps
        has_moved = piece_steps > 0
