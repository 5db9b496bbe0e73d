"""SMO in a few large rounds.

A round takes a working set, solves it most of the way on its own block of K, and only then updates the whole
gradient, with the rows of the variables that moved. Where those rows do not fit, it focuses on the samples that are
still in play, which is what LIBSVM calls shrinking.
"""

from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchsvm.gram import Gram, Submatrices
from torchsvm.gram.stored import StoredBlocks, StoredSubmatrices
from torchsvm.runtime import spans
from torchsvm.solvers import opening, pieces, working_set
from torchsvm.solvers.pieces import SHARE_OF_TOL
from torchsvm.solvers.problem import Point, Problem, Solution
from torchsvm.solvers.stopping import Control, Stopping
from torchsvm_ops import workers

_SOLVED_WHOLE = 512  # A problem this small is its own working set.
_SHARE_OF_GAP_LEFT = 0.02  # Going further wastes steps on a working set that is about to change.
_SHARE_LEFT_OF_A_CHEAP_ROUND = 0.1
_WORTH_A_FOCUS = 0.45  # Focusing pays once no more than this share of the samples is in play.
_MARGIN = 30  # In tolerances. A variable this near to violating optimality is in play.
_FEW_STEPS = 0.1  # As a share of the variables admitted. A round that takes fewer was given a poor working set.
_BLOCK_ENTRIES_ON_A_CPU = 1 << 22
_STORED_ENTRIES_ON_A_CPU = 1 << 24
_UPDATES_A_CALL = 2e8  # Gradient entries. It bounds the time before Ctrl-C is heard.


def solve(gram: Gram, problem: Problem, control: Control) -> Solution:
    """Solve a batch of problems that share one Gram.

    A problem is done when no pair of variables violates optimality by more than the tolerance. One that stalls, or
    runs out of steps, keeps its last feasible point and says so in its status.
    """
    matrices = problem.matrices(gram)
    gradient = problem.gradient_at_start(matrices)
    if problem.index.shape[1] <= _SOLVED_WHOLE or not opening.suits(matrices):
        return _in_rounds(gram, problem, control, problem.start.clone(), gradient)
    steps_left = control.max_steps - control.steps_so_far
    coef, steps = opening.improve(matrices, problem, gradient, SHARE_OF_TOL * control.tol, steps_left)
    matrices.add_product(gradient, problem.variables, coef - problem.start)
    return _in_rounds(gram, problem, replace(control, steps_so_far=control.steps_so_far + steps), coef, gradient)


def _in_rounds(gram: Gram, problem: Problem, control: Control, coef: Tensor, gradient: Tensor) -> Solution:
    """Run rounds until all problems stop. It updates `coef`, and `gradient` at the samples that are in focus."""
    n_problems, n_variables = problem.index.shape
    matrices = problem.matrices(gram)
    stopping = Stopping(control, gram.rounding)
    capacity = pieces.largest_working_set(gram.device, gram.budget.blocks)
    # Where no block is gathered and no row computed, the steps are most of a round's cost.
    is_cheap = isinstance(matrices, StoredSubmatrices) and matrices.is_read_in_place(n_problems)
    admit = working_set.best_admission(n_variables, gram.entry_cost, is_read_in_place=is_cheap)
    share_of_gap_left = _SHARE_LEFT_OF_A_CHEAP_ROUND if is_cheap else _SHARE_OF_GAP_LEFT
    is_crowded = False
    is_stuck = np.zeros(n_problems, bool)
    while True:
        point = Point(problem, coef, gradient)
        may_go_on = stopping.check(point)
        running = stopping.running
        if not may_go_on or len(running) == 0:
            return Solution(point, stopping.steps, stopping.status)

        problems = torch.from_numpy(running).to(gram.device)
        is_crowded = is_crowded or gram.is_crowded
        if is_crowded:
            in_play = working_set.samples_in_play(point, problems, _MARGIN * control.tol, len(gram))
            if in_play.sum() <= _WORTH_A_FOCUS * gram.in_focus.sum():
                so_far = replace(control, steps_so_far=stopping.steps)
                stopping.steps = _focused(gram, point, so_far, problems, in_play)
                matrices = problem.matrices(gram)
                continue
        round_tol = SHARE_OF_TOL * stopping.target[running]
        if n_variables <= min(_SOLVED_WHOLE, capacity):
            variables = problem.variables[problems]
        else:
            variables = working_set.choose(point, problems, admit=admit, capacity=capacity, is_stuck=is_stuck[running])
            round_tol = np.maximum(round_tol, share_of_gap_left * stopping.gap[running])

        size = variables.shape[1]
        moved = variables.new_full((n_problems, size), -1)
        change = coef.new_zeros(n_problems, size)
        for part in spans(len(running), _blocks_at_once(gram, matrices, size)):
            allowed = _steps_a_call(gram.device, part.stop - part.start, size, control.patience)
            limits = np.minimum(control.max_steps - stopping.steps[running[part]], allowed)
            batch = problems[part]
            batch_variables, batch_change, steps = _improve(
                matrices, point, batch, variables[part], round_tol[part], limits
            )
            moved[batch] = batch_variables
            change[batch] = batch_change
            stopping.steps[running[part]] += steps
            is_stuck[running[part]] |= steps < _FEW_STEPS * admit
        matrices.add_product(gradient, moved, change, _is_free(problem, coef, moved))


def _is_free(problem: Problem, coef: Tensor, variables: Tensor) -> Tensor:
    """(problems, q): whether each of these variables lies strictly between its bounds."""
    places = variables.clamp_min(0)
    values = coef.gather(1, places)
    return (problem.lower.gather(1, places) < values) & (values < problem.upper.gather(1, places))


def _focused(gram: Gram, point: Point, control: Control, problems: Tensor, in_play: Tensor) -> NDArray[np.int64]:
    """Solve for the samples in play alone, and only then update the rest of the gradient. Returns the steps."""
    problem = point.problem
    before = point.coef.clone()
    in_focus = gram.in_focus
    is_running = torch.zeros_like(point.is_free).index_fill_(0, problems, True)
    may_move = is_running & in_play[problem.index]
    gram.focus(in_play)
    steps = _in_rounds(gram, problem.held_outside(may_move, before), control, point.coef, point.gradient).steps
    gram.focus(in_focus & ~in_play)
    none_come_again = torch.zeros_like(may_move)
    gram.submatrices(problem.index).add_product(point.gradient, problem.variables, point.coef - before, none_come_again)
    gram.focus(in_focus)
    return steps


def _improve(
    matrices: Submatrices,
    point: Point,
    problems: Tensor,
    variables: Tensor,
    tol: NDArray[np.float64],
    max_steps: NDArray[np.int64],
) -> tuple[Tensor, Tensor, NDArray[np.int64]]:
    """Run SMO on these working sets, writing to `point.coef`. Returns the variables, their changes and the steps."""
    problem = point.problem
    blocks: Tensor | StoredBlocks
    if isinstance(matrices, StoredSubmatrices) and matrices.is_read_in_place(len(problems)):
        blocks = matrices.stored_blocks(problems, variables)
    else:
        variables, blocks = matrices.blocks(problems, variables)
    is_live = variables >= 0
    # Padding repeats a working set's first variable.
    places = problems[:, None] * point.coef.shape[1] + torch.where(is_live, variables, variables[:, :1])
    before = point.coef.take(places)
    gradient = point.gradient.take(places)
    lower = problem.lower.take(places)
    upper = problem.upper.take(places)
    group = problem.group.take(places)
    # Only differences within a group count, and float32 resolves them best near zero.
    gradient -= point.min_up_gradient[problems].nan_to_num(posinf=0.0).gather(1, group)
    subproblem = Problem(variables, gradient, lower, upper, before, group, problem.n_groups, None)
    after = before.clone()
    placed_tol = torch.from_numpy(tol).to(after.device)
    placed_max_steps = torch.from_numpy(max_steps).to(after.device)
    steps = pieces.solve(blocks, subproblem, after, gradient, placed_tol, placed_max_steps)
    point.coef.view(-1)[places] = torch.where(is_live, after, after[:, :1])
    return variables, after - before, steps.cpu().numpy()


def _steps_a_call(device: torch.device, n_problems: int, size: int, patience: int) -> int:
    """The most steps that a problem may take in one call of the op.

    On a GPU the problems run side by side, and a step takes about the same time whatever its size.
    """
    if device.type == "cpu":
        updates_a_step = n_problems * max(size, 128)
    else:
        updates_a_step = 2048
    return max(min(int(_UPDATES_A_CALL / updates_a_step), patience // 2), size)


def _blocks_at_once(gram: Gram, matrices: Submatrices, size: int) -> int:
    """A GPU wants all that fit. A CPU wants only enough to fill its threads, so that they are still in cache.

    Blocks that are read in place take turns in the same room, so there can be more of them.
    """
    n_fitting = gram.budget.blocks // pieces.entries_needed(gram.device, size)
    if gram.device.type != "cpu":
        return n_fitting
    entries = _STORED_ENTRIES_ON_A_CPU if isinstance(matrices, StoredSubmatrices) else _BLOCK_ENTRIES_ON_A_CPU
    return min(n_fitting, max(2 * workers.n_threads(), entries // size**2))
