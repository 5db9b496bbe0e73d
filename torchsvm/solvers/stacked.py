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
    (n_matrices, n_each, n) = bounds.shape
    shape = bounds.shape
    device = bounds.device
    bounds = bounds.reshape(-1, n)
    members = (bounds == 0).to(torch.uint8).argsort(dim=1, stable=True)[:, : max(int((bounds != 0).sum(1).max()), 1)]
    own = bounds.gather(1, members)
    first_rows = torch.arange(n_matrices, device=device).repeat_interleave(n_each, output_size=len(own)) * n
    index = (members + first_rows[:, None]).masked_fill_(own == 0, -1)
    zeros = torch.zeros_like(own)
    problem = Problem(index, -own.sign(), own.clamp_max(0), own.clamp_min(0), zeros, zeros.long(), 1, None)
    control = Control(tol, NO_LIMIT, _PATIENCE, np.zeros(len(own), np.int64), lambda stopping: True)
    solution = smo.solve(StackedGram(matrices), problem, control)
    coef = solution.point.coef
    biases = -solution.point.level()[:, 0]

    for p in np.flatnonzero(solution.status != Status.CONVERGED).tolist():  # These get every remedy that a fit has.
        fields = (members, problem.linear, problem.lower, problem.upper, coef)
        dual = Dual(*(values[p].cpu().numpy() for values in fields))
        result = solve_duals(Precomputed(), Samples.of(matrices[p // n_each], numeric=True), [dual], tol=tol)
        coef[p] = torch.from_numpy(result.coefs[0]).to(device)
        biases[p : p + 1] = float(result.biases[0])
    return torch.zeros_like(bounds).scatter_(1, members, coef).view(shape), biases.view(shape[:2])
