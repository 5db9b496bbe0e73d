"""A model of K that is learned from products with it, and the projected step that is exact for that model."""

from typing import NamedTuple

import torch
from torch import Tensor

from torchsvm.runtime import empty

_LEAST_SCALE = 1e-12
_NEWTON_STEPS = 50
_SEARCH_STEPS = 40


class Box(NamedTuple):
    """The feasible steps of some `variables`: from `low` to `high`, with `membership @ step` equal to `deficit`."""

    variables: Tensor
    low: Tensor
    high: Tensor
    membership: Tensor  # (groups, variables) of 0 and 1.
    deficit: Tensor


class Metric:
    """`scale * diag(diagonal) + factor' factor`. The factor gains a row from each step, as in a rank-one update."""

    def __init__(self, diagonal: Tensor, most_rows: int) -> None:
        self.diagonal = diagonal
        self.scale = 1.0
        self._room = empty(most_rows, len(diagonal), dtype=diagonal.dtype, device=diagonal.device)
        self.factor = self._room[:0]

    def learn(self, step: Tensor, product: Tensor) -> None:
        """Make the model agree with `product`, which is K times `step`."""
        if len(self.factor) == len(self._room):
            self._forget(step != 0)
        along = self.factor @ step
        modelled_product = along @ self.factor
        residual = product - modelled_product
        terms = torch.stack([step @ product, step @ residual, along @ along, step @ (self.diagonal * step)])
        curvature, unexplained, modelled, length = terms.tolist()
        if unexplained > 1e-8 * abs(curvature):
            self.factor = self._room[: len(self.factor) + 1]
            self.factor[-1] = residual / unexplained**0.5
        elif unexplained < 0 < modelled:  # The model overshoots K along this step, so it shrinks there.
            self.factor.addr_(along, modelled_product, alpha=((max(curvature, 0) / modelled) ** 0.5 - 1) / modelled)
        self.rescale(max(abs(unexplained) / length, self.scale / 10))

    def rescale(self, scale: float) -> None:
        self.scale = max(scale, _LEAST_SCALE)

    def _forget(self, is_moving: Tensor) -> None:
        """Drop the tenth of the directions that matter least to the variables that still move."""
        scaled = self.factor / self.diagonal.sqrt()
        moving = scaled[:, is_moving]
        directions = torch.linalg.eigh(moving @ moving.T + 1e-9 * scaled @ scaled.T).eigenvectors
        kept = directions[:, len(directions) // 10 :].T @ self.factor
        self.factor = self._room[: len(kept)].copy_(kept)

    def best_step(self, gradient: Tensor, box: Box) -> tuple[Tensor, Tensor] | None:
        """The minimiser in the box of `gradient·step + step' model step / 2` before clipping, and each group's level.

        It is found by Newton's method on the dual, which has an unknown only for each row of the factor and each
        group. None if that does not settle.
        """
        stiffness = self.scale * self.diagonal[box.variables]
        n_rows = len(self.factor)
        rows = torch.cat([_columns(self.factor, box.variables), box.membership])
        is_factor = (torch.arange(len(rows), device=rows.device) < n_rows).to(rows.dtype)
        wanted = torch.cat([box.deficit.new_zeros(n_rows), box.deficit])
        multipliers = torch.zeros_like(wanted)
        trial = -gradient / stiffness
        for _ in range(_NEWTON_STEPS):
            step = trial.clamp(box.low, box.high)
            side = _side(trial, box)
            residual = rows @ step - is_factor * multipliers - wanted
            free = (side == 1).nonzero()[:, 0]
            weighted = _columns(rows, free) / stiffness[free].sqrt()
            jacobian = weighted @ weighted.T + is_factor.diag()
            # A group with no free variable has a flat dual: it gets a little curvature until it balances.
            is_flat = jacobian.diagonal() == 0
            jacobian += (is_flat * (1e-3 / stiffness.mean())).diag()
            residual.masked_fill_(is_flat & (residual.abs() <= 1e-13 * step.abs().sum()), 0)
            change = torch.linalg.solve_ex(jacobian, residual).result
            force = change @ rows
            shift = force / stiffness
            slope = float(residual @ change)
            if not slope < torch.inf:
                return None
            # With the same variables clipped before and after it, a full Newton step is exact.
            if slope <= 0 or ((_side(trial - shift, box) == side).all() & ~(is_flat & (residual != 0)).any()):
                return trial - shift, -(multipliers + change)[n_rows:]
            length = _line_search(trial, shift, force, box, slope, float(is_factor * change @ change))
            trial = trial - length * shift
            multipliers = multipliers + length * change
        return None


def _columns(matrix: Tensor, columns: Tensor) -> Tensor:
    """Unlike `index_select` along this axis, `gather` uses every thread."""
    if len(columns) == matrix.shape[1]:
        return matrix
    return matrix.gather(1, columns.expand(len(matrix), -1))


def _side(trial: Tensor, box: Box) -> Tensor:
    """0 below the box, 1 inside and 2 above."""
    return (trial > box.low).char() + (trial >= box.high)


def _line_search(trial: Tensor, shift: Tensor, force: Tensor, box: Box, first_slope: float, bend: float) -> float:
    """Nearly where the dual's slope reaches zero. The slope is piecewise linear in the length, and falls."""
    start = trial.clamp(box.low, box.high)
    shortest = 0.0
    longest = 1.0
    length = 1.0
    for _ in range(_SEARCH_STEPS):
        moved = torch.add(trial, shift, alpha=-length)
        clipped = moved.clamp(box.low, box.high)
        gain, fall = torch.stack([force @ (clipped - start), force @ (shift * (clipped == moved))]).tolist()
        slope = first_slope + gain - length * bend
        if slope >= -1e-6 * first_slope and (length == 1 or slope <= 0.1 * first_slope):
            break
        shortest, longest = (length, longest) if slope > 0 else (shortest, length)
        length += slope / (bend + fall) if abs(slope) < bend + fall else torch.inf
        if not shortest < length < longest:
            length = (shortest + longest) / 2
    return length
