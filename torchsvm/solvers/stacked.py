"""Thousands of tiny two-class problems, stated as tensors. Listing them would take longer than solving them."""

import numpy as np
import torch
from torch import Tensor

from torchsvm.features import Samples
from torchsvm.gram import StackedGram
from torchsvm.kernels.supplied import Precomputed
from torchsvm.solvers import smo
from torchsvm.solvers.driver import NO_LIMIT, solve_duals
from torchsvm.solvers.problem import Dual, Problem, Status
from torchsvm.solvers.stopping import Control

_PATIENCE = 100_000


def separate(matrices: Tensor, bounds: Tensor, *, tol: float) -> tuple[Tensor, Tensor]:
    """The coefficients (matrices, problems, samples) and the biases of soft-margin classifiers, all in float64.

    `matrices` is (matrices, samples, samples). `bounds`, shaped as the coefficients, is C times a sample's sign, and 0
    where it takes no part.
    """
    shape = bounds.shape
    n_matrices, problems_per_matrix, n = shape
    device = bounds.device
    bounds = bounds.reshape(-1, n)
    # Each problem's variables are the samples that take part in it, padded with others to a common length.
    most_members = max(int((bounds != 0).sum(1).max()), 1)
    members = (bounds == 0).to(torch.uint8).argsort(dim=1, stable=True)[:, :most_members]
    member_bounds = bounds.gather(1, members)
    matrix_of_problem = torch.arange(n_matrices, device=device).repeat_interleave(
        problems_per_matrix, output_size=len(bounds)
    )
    first_rows = matrix_of_problem * n
    zeros = torch.zeros_like(member_bounds)
    problem = Problem(
        index=(members + first_rows[:, None]).masked_fill_(member_bounds == 0, -1),
        linear=-member_bounds.sign(),
        lower=member_bounds.clamp_max(0),
        upper=member_bounds.clamp_min(0),
        start=zeros,
        group=zeros.long(),
        n_groups=1,
        ridge=None,
    )
    control = Control(tol, NO_LIMIT, _PATIENCE, np.zeros(len(bounds), np.int64), watch=lambda stopping: True)
    solution = smo.solve(StackedGram(matrices), problem, control)
    coef = solution.point.coef
    biases = -solution.point.level()[:, 0]

    for p in np.flatnonzero(solution.status != Status.CONVERGED).tolist():  # These get every remedy that a fit has.
        fields = (members, problem.linear, problem.lower, problem.upper, coef)
        dual = Dual(*(values[p].cpu().numpy() for values in fields))
        samples = Samples.of(matrices[p // problems_per_matrix], numeric=True)
        result = solve_duals(Precomputed(), samples, [dual], tol=tol)
        coef[p] = torch.from_numpy(result.coefs[0]).to(device)
        biases[p : p + 1] = float(result.biases[0])
    by_sample = torch.zeros_like(bounds).scatter_(1, members, coef)
    return by_sample.view(shape), biases.view(shape[:2])
