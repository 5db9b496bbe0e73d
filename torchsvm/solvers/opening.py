"""The opening of SMO on a Gram that is stored on the host. It takes all the variables at once, with no working set.

Early on, nearly every step moves variables that have not moved before. A working set would gather each of their rows,
use it about once, and read it again to update the gradient. Working sets pay later, when the same few variables keep
moving, so they take over after a few steps for each variable.
"""

from typing import TypeGuard

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.gram import Submatrices
from torchsvm.gram.stored import StoredSubmatrices
from torchsvm.runtime import CPU, spans
from torchsvm.solvers.problem import Problem
from torchsvm_ops.cpu.lanes import most_lanes

_STEPS_A_VARIABLE = 2
_LEAST_SHARE_OF_ROWS = 0.5  # With fewer, it is quicker to gather a row's entries than to pass over all of it.
_MOST_GATHERED = 4096  # Variables. Beyond this, their gathered rows do not stay in cache.
_UPDATES_A_CALL = 1 << 30  # Gradient entries, at most. It bounds the time before Ctrl-C is heard.


def suits(matrices: Submatrices) -> TypeGuard[StoredSubmatrices]:
    if not (isinstance(matrices, StoredSubmatrices) and matrices.rows.is_cpu):
        return False
    n_problems, n_variables = matrices.index.shape
    has_room = min(n_problems, most_lanes()) * n_variables**2 <= matrices.gram.budget.blocks
    can_gather = n_variables <= _MOST_GATHERED and has_room and matrices.is_read_in_place(n_problems)
    return can_gather or _takes_most_rows(matrices)


def improve(
    matrices: StoredSubmatrices, problem: Problem, gradient: Tensor, tol: float, max_steps: NDArray[np.int64]
) -> tuple[Tensor, NDArray[np.int64]]:
    """The coefficients after the opening, and its steps. `gradient` is that at the start, and is left as it is."""
    n_problems, n_variables = gradient.shape
    run = _on_whole_rows if _takes_most_rows(matrices) else _on_gathered_rows
    coef = problem.start.clone()
    tols = coef.new_full((n_problems,), tol)
    limits = torch.from_numpy(np.minimum(max_steps, _STEPS_A_VARIABLE * n_variables))
    steps = torch.zeros_like(limits)
    at_once = max(_UPDATES_A_CALL // (_STEPS_A_VARIABLE * n_variables**2), most_lanes())
    for part in spans(n_problems, at_once):
        terms = [values[part] for values in (coef, gradient, problem.lower, problem.upper, problem.group)]
        steps[part] = run(matrices, part, terms, problem.n_groups, tols[part], limits[part])
    return coef, steps.numpy()


def _takes_most_rows(matrices: StoredSubmatrices) -> bool:
    """Whether the problems' variables are most of the stored rows, each at most once."""
    index = matrices.index
    n_problems, n_variables = index.shape
    n_rows = len(matrices.rows)
    if not _LEAST_SHARE_OF_ROWS * n_rows <= n_variables <= n_rows <= ops.largest_block(CPU):
        return False
    uses = index.new_zeros(n_problems, 1 + n_rows).scatter_add_(1, index + 1, torch.ones_like(index))
    return bool(uses[:, 1:].max() <= 1)


def _on_gathered_rows(matrices: StoredSubmatrices, part: slice, terms: list[Tensor], *settings: int | Tensor) -> Tensor:
    """Run SMO on some of the problems. `terms` and `settings` are the op's arguments, from the coefficients on."""
    samples = matrices.index[part]
    return ops.smo_on_rows(*matrices.blocks_among(samples), (samples >= 0).sum(1), *terms, *settings)


def _on_whole_rows(matrices: StoredSubmatrices, part: slice, terms: list[Tensor], *settings: int | Tensor) -> Tensor:
    """The same, with the variables put in the rows' order. A row outside a problem has bounds of 0, and never moves."""
    n_rows = len(matrices.rows)
    places = matrices.index[part] + 1  # Place 0 takes the padding.
    padded = [values.new_zeros(len(places), 1 + n_rows).scatter_(1, places, values) for values in terms]
    by_row = [values[:, 1:].contiguous() for values in padded]
    steps = ops.smo_on_matrix(matrices.rows, places.new_full((len(places),), n_rows), *by_row, *settings)
    padded[0][:, 1:] = by_row[0]
    torch.gather(padded[0], 1, places, out=terms[0])
    return steps
