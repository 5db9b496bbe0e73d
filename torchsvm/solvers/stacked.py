"""Thousands of tiny two-class problems, stated as tensors. Listing them would take longer than solving them."""

import torch
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.features import Samples
from torchsvm.gram.stored import StoredBlocks
from torchsvm.kernels.supplied import Precomputed
from torchsvm.runtime import spans
from torchsvm.solvers import pieces
from torchsvm.solvers.driver import solve_duals
from torchsvm.solvers.problem import Dual, Point, Problem
from torchsvm_ops.cpu.lanes import most_lanes

_ENTRIES_AT_ONCE = 1 << 25  # Of the problems' matrices. It bounds the memory of those that are gathered.
_MOST_STEPS = 100_000  # A problem that needs more is left to `solve_duals`.


def separate(matrices: Tensor, bounds: Tensor, *, tol: float) -> tuple[Tensor, Tensor]:
    """The coefficients (matrices, problems, samples) and the biases of soft-margin classifiers, all in float64.

    `matrices` is (matrices, samples, samples), and contiguous. `bounds`, shaped as the coefficients, is C times a
    sample's sign, and 0 where it takes no part.
    """
    shape = bounds.shape
    _, problems_per_matrix, n = shape
    bounds = bounds.reshape(-1, n)
    # Each problem's variables are the samples that take part in it, padded with others to a common length.
    is_absent = bounds == 0
    most_members = max(n - int(is_absent.sum(1).min()), 1)
    members = is_absent.byte().argsort(dim=1, stable=True)[:, :most_members]
    problem = _classification(members, bounds.gather(1, members))
    first_rows = torch.arange(len(bounds), device=bounds.device) // problems_per_matrix * n
    coef = _by_smo(matrices.flatten(0, 1), first_rows, problem, pieces.SHARE_OF_TOL * tol)

    by_sample = torch.zeros_like(bounds).scatter_(1, members, coef)
    products = (by_sample.view(shape) @ matrices).view_as(bounds)
    point = Point(problem, coef, products.gather(1, members).add_(problem.linear))
    biases = -point.level()[:, 0]

    for p in (~(point.gap <= tol)).nonzero()[:, 0].tolist():  # These get every remedy that a fit has.
        fields = (members, problem.linear, problem.lower, problem.upper, coef)
        dual = Dual(*(values[p].cpu().numpy() for values in fields))
        samples = Samples.of(matrices[p // problems_per_matrix], numeric=True)
        result = solve_duals(Precomputed(), samples, [dual], tol=tol)
        by_sample[p, members[p]] = torch.from_numpy(result.coefs[0]).to(bounds.device)
        biases[p : p + 1] = float(result.biases[0])
    return by_sample.view(shape), biases.view(shape[:2])


def _classification(samples: Tensor, bounds: Tensor) -> Problem:
    """The duals of soft-margin classifiers. A bound is C times the sample's sign, or 0 for padding."""
    return Problem(
        index=samples.masked_fill(bounds == 0, -1),
        linear=-bounds.sign(),
        lower=bounds.clamp_max(0),
        upper=bounds.clamp_min(0),
        start=torch.zeros_like(bounds),
        group=torch.zeros_like(bounds, dtype=torch.int64),
        n_groups=1,
        ridge=None,
    )


def _by_smo(rows: Tensor, first_rows: Tensor, problem: Problem, tol: float) -> Tensor:
    """The coefficients after SMO on all of each problem's variables. Problem p's matrix starts at `first_rows[p]`."""
    n_problems, size = problem.index.shape
    slots = torch.where(problem.index < 0, -1, problem.index + first_rows[:, None])
    coef = problem.start.clone()
    at_once = max(_ENTRIES_AT_ONCE // size**2, most_lanes())
    for part in spans(n_problems, at_once):
        batch = problem.part(part)
        tols = coef.new_full((len(batch.index),), tol)
        max_steps = torch.full_like(first_rows[part], _MOST_STEPS)
        blocks = _blocks(rows, slots[part], batch.index)
        pieces.solve(blocks, batch, coef[part], batch.linear.clone(), tols, max_steps)
    return coef


def _blocks(rows: Tensor, slots: Tensor, columns: Tensor) -> Tensor | StoredBlocks:
    """Each problem's matrix, `rows[slots[p]][:, columns[p]]`. A CPU gathers only the rows that it turns out to need."""
    n_problems, size = slots.shape
    if rows.is_cpu and size <= ops.largest_block(rows.device):
        return StoredBlocks(rows.new_empty(min(n_problems, most_lanes()), size, size), rows, slots, columns)
    blocks = rows.new_empty(n_problems, size, size)
    ops.gather_blocks(blocks, torch.arange(n_problems, device=rows.device), rows, slots, columns)
    return blocks
