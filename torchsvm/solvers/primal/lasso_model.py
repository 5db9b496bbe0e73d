"""The subproblem of proximal Newton: a quadratic model of the loss, plus the penalty, over a working set."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.runtime import empty, free_bytes
from torchsvm.solvers.primal import block_descent
from torchsvm.solvers.primal.block_descent import WorkingWeights, loss_hessian
from torchsvm.solvers.primal.losses import Local
from torchsvm.solvers.primal.spaces import ColumnSpace

_SMALL_MATRIX = 1 << 24  # Entries that may be made dense without asking what memory is free.
_ENTRIES_A_CALL = 1e9  # It bounds the time before Ctrl-C is heard.
_MOST_SWEEPS = 500
_MOST_PIVOTED = 400


class Columns:
    """Dense copies of the columns that working sets have used, as rows of `values`. The first is the intercept's."""

    def __init__(self, space: ColumnSpace) -> None:
        self.features = space.features
        n = len(space.features)
        device = space.means.device
        # A free intercept makes up for centring the columns, which coordinate descent needs in order to be quick.
        if space.penalty.intercept_scaling == math.inf:
            self.means = space.means
        else:
            self.means = torch.zeros_like(space.means)
        if n * space.n_rows < _SMALL_MATRIX:
            room = space.n_rows
        else:
            room = free_bytes(device) // (4 * 8 * n)
        self.capacity = max(min(room, space.n_rows), 2)
        self._room = empty(self.capacity, n, dtype=torch.float64, device=device)
        self.values = self._room[:1].fill_(1)
        self._slot = torch.full((space.n_rows,), -1, device=device)
        self._slot[-1] = 0

    def slots(self, rows: Tensor) -> Tensor:
        """Where these rows of a vector have their columns, after copying those that are new."""
        new = rows[self._slot[rows] < 0].unique()
        if len(self.values) + len(new) > self.capacity:
            # There is no room, so all but the intercept's column are dropped.
            self._slot[:-1] = -1
            self.values = self._room[:1]
            return self.slots(rows)
        if len(new):
            first = len(self.values)
            self.values = self._room[: len(self.values) + len(new)]
            torch.sub(self.features.dense_columns(new), self.means[new], out=self.values[first:])
            self._slot[new] = torch.arange(first, len(self.values), device=new.device)
        return self._slot[rows]


@dataclass
class LassoModel:
    """The loss to second order, as a function of the working set's weights, plus their penalty."""

    columns: Tensor  # (slots, samples)
    local: Local
    working: WorkingWeights

    def solve(self, tol: float) -> tuple[Tensor, Tensor]:
        """Weights that violate the model's optimality by about `tol`, and the change that they make to the scores."""
        working = self.working
        if self.columns.is_cpu:
            weights, shift, is_solved = self._swept(tol)
        else:
            weights, shift, is_solved = block_descent.descend(self.columns, self.local, working, tol)
        if is_solved:
            return weights, shift.T
        used = ((weights != 0) | (working.l1 == 0)).nonzero()[:, 0]
        if 0 < len(used) <= _MOST_PIVOTED:
            change = self._pivoted(working.take(used), weights[used], shift.T) - weights[used]
            weights[used] += change
            shift.index_add_(0, working.output[used], self.columns[working.slot[used]] * change[:, None])
        return weights, shift.T

    def _swept(self, tol: float) -> tuple[Tensor, Tensor, bool]:
        """Coordinate descent on a CPU. Gives weights, the scores' change (outputs, samples), and if it converged."""
        curvature = self.local.curvature
        if self.local.shares is None:
            shares = torch.zeros_like(curvature)
        else:
            shares = self.local.shares
        entries_a_sweep = 1 + len(self.working.slot) * len(shares)
        sweeps = min(max(int(_ENTRIES_A_CALL / entries_a_sweep), 2), _MOST_SWEEPS)
        return ops.coordinate_descent(self.columns, curvature.T, shares.T, *self.working, tol=tol, max_sweeps=sweeps)

    def _pivoted(self, used: WorkingWeights, weights: Tensor, shift: Tensor) -> Tensor:
        """Active-set Newton steps on the non-zero weights, for a model too ill-conditioned for coordinate descent.

        Each step stops where the first weight reaches zero, and that weight is then held there.
        """
        hessian = loss_hessian(self.columns, self.local, used) + used.l2.diag()
        hessian += (1e-11 * hessian.diagonal() + 1e-200).diag()  # With more weights than samples it is singular.
        gradient = used.slope + used.l1 * weights.sign() + used.l2 * (weights - used.start)
        gradient += (self.columns[used.slot] * self.local.hessian_times(shift).T[used.output]).sum(1)
        is_active = torch.ones_like(weights, dtype=torch.bool)
        for _ in range(len(weights)):
            reduced = torch.where(is_active[:, None] & is_active, hessian, (~is_active).double().diag())
            step = torch.linalg.solve_ex(reduced, -gradient * is_active).result
            if not gradient @ step < 0:
                break
            heads_for_zero = (used.l1 > 0) & (weights * step < 0)
            length, first = torch.where(heads_for_zero, -weights / step, torch.inf).min(0)
            if length >= 1:
                return weights + step
            weights = weights + length * step
            gradient = gradient + length * (hessian @ step)
            weights[first] = 0
            is_active[first] = False
        return weights
