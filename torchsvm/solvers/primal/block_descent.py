"""Coordinate descent for a GPU, where one coordinate's pass over the samples would leave the card idle.

The weights are taken a block at a time. Matrix products give a block's Hessian and its gradient, and one op then
moves its weights with no further look at the samples.
"""

from typing import NamedTuple

import torch
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.runtime import spans
from torchsvm.solvers.primal.losses import Local

_MOST_SWEEPS = 100
_STEPS_A_WEIGHT = 20  # In one visit to a block.
_ENTRIES_AT_ONCE = 1 << 25


class WorkingWeights(NamedTuple):
    """Each tensor has an entry for each weight of a working set."""

    slot: Tensor  # Its row of the dense columns.
    output: Tensor
    start: Tensor
    slope: Tensor  # The gradient of the smooth part, at the start.
    l1: Tensor
    l2: Tensor

    def take(self, places: Tensor) -> "WorkingWeights":
        return WorkingWeights(*(values[places] for values in self))


def loss_hessian(columns: Tensor, local: Local, working: WorkingWeights) -> Tensor:
    """(weights, weights): the loss's Hessian with respect to these weights. `columns` is (slots, samples)."""
    is_same_output = working.output[:, None] == working.output
    hessian = columns.new_zeros(is_same_output.shape)
    for samples in spans(columns.shape[1], _ENTRIES_AT_ONCE // len(hessian)):
        values = columns[working.slot, samples]
        weighted = values * local.curvature[samples].T[working.output]
        hessian.addcmul_(weighted @ values.T, is_same_output)
        if local.shares is not None:
            hessian.addmm_(weighted, values.mul_(local.shares[samples].T[working.output]).T, alpha=-1)
    return hessian


def descend(columns: Tensor, local: Local, working: WorkingWeights, tol: float) -> tuple[Tensor, Tensor, bool]:
    """The new weights, the change in the scores (outputs, samples), and whether no violation is left above `tol`."""
    by_output = working.output.argsort(stable=True)  # Weights of one output interact most, so they share a block.
    runs = spans(len(by_output), ops.LARGEST_DESCENT)
    blocks = [_Block(columns, local, working, by_output[run]) for run in runs]
    weights = working.start.clone()
    shift = columns.new_zeros(local.curvature.T.shape)
    block_tol = columns.new_full((1,), tol / 2)  # The other blocks' moves will undo some of it.
    for _ in range(_MOST_SWEEPS):
        violations = [block.improve(weights, shift, block_tol) for block in blocks]
        if torch.stack(violations).max() <= tol:
            return weights, shift, True
    return weights, shift, False


def violation(weights: Tensor, gradient: Tensor, l1: Tensor) -> Tensor:
    """Each weight's violation of optimality: the size of the smallest subgradient, given the smooth part's gradient."""
    return (gradient + l1 * weights.sign()).abs_().sub_(l1 * (weights == 0)).relu_()


class _Block:
    """Some weights of the working set, at `places` in it, and their Hessian."""

    def __init__(self, columns: Tensor, local: Local, working: WorkingWeights, places: Tensor) -> None:
        self.columns = columns
        self.local = local
        self.places = places
        self.working = working.take(places)
        self.used_slots, self.rows = self.working.slot.unique(return_inverse=True)
        self.hessian = loss_hessian(columns, local, self.working)
        floor = 1e-14 * torch.linalg.vector_norm(columns, dim=1).square()[self.working.slot] + 1e-300
        self.hessian.diagonal().add_(self.working.l2).clamp_(min=floor)

    def improve(self, weights: Tensor, shift: Tensor, tol: Tensor) -> Tensor:
        """Descend on this block, updating `weights` and the scores' `shift` (outputs, samples) in place.

        Returns the largest violation of optimality that the block had before.
        """
        working = self.working
        columns = self.columns[self.used_slots]
        before = weights[self.places]
        gradient = (columns @ self.local.hessian_times(shift.T))[self.rows, working.output]
        gradient += working.slope + working.l2 * (before - working.start)
        after = before.clone()
        max_steps = _STEPS_A_WEIGHT * max(len(after), 100)
        ops.greedy_descent(self.hessian, after, gradient, working.l1, tol, max_steps)
        weights[self.places] = after
        moves = columns.new_zeros(len(shift), len(columns))
        moves[working.output, self.rows] = after - before
        shift.addmm_(moves, columns)
        return violation(before, gradient, working.l1).max()
