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
    """The model `scale * diag(diagonal) + factor' factor`, where `factor` is (rows, variables).

    The factor gains a row from each step, as in a symmetric rank-one quasi-Newton update.
    """

    def __init__(self, diagonal: Tensor, most_rows: int) -> None:
        self.diagonal = diagonal
        self.scale = 1.0
        self._room = empty(most_rows, len(diagonal), dtype=diagonal.dtype, device=diagonal.device)
        self.factor = self._room[:0]

    def learn(self, step: Tensor, product: Tensor) -> None:
        """Make the model agree with `product`, which is K times `step`."""
        if len(self.factor) == len(self._room):
            self._forget(step != 0)
        factor_step = self.factor @ step
        modelled_product = factor_step @ self.factor
        residual = product - modelled_product
        terms = torch.stack([step @ product, step @ residual, factor_step @ factor_step, step @ (self.diagonal * step)])
        # K's curvature along the step, and the parts of it that the factor misses and has.
        curvature, unexplained, modelled, squared_length = terms.tolist()
        if unexplained > 1e-8 * abs(curvature):
            self.factor = self._room[: len(self.factor) + 1]
            self.factor[-1] = residual / unexplained**0.5
        elif unexplained < 0 < modelled:  # The model overshoots K along this step, so it shrinks there.
            ratio = (max(curvature, 0) / modelled) ** 0.5
            self.factor.addr_(factor_step, modelled_product, alpha=(ratio - 1) / modelled)
        self.rescale(max(abs(unexplained) / squared_length, self.scale / 10))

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
        """Minimise `gradient·step + step' model step / 2` in the box.

        Returns the step before it is clipped to the bounds (variables,), and each group's level (groups,). It uses
        Newton's method on the dual, which has a multiplier only for each row of the factor and each group. None if that
        does not converge.
        """
        diagonal = self.scale * self.diagonal[box.variables]
        n_rows = len(self.factor)
        rows = torch.cat([_columns(self.factor, box.variables), box.membership])
        is_factor = (torch.arange(len(rows), device=rows.device) < n_rows).to(rows.dtype)
        targets = torch.cat([box.deficit.new_zeros(n_rows), box.deficit])
        multipliers = torch.zeros_like(targets)
        trial = -gradient / diagonal
        for _ in range(_NEWTON_STEPS):
            step = trial.clamp(box.low, box.high)
            side = _side(trial, box)
            residual = rows @ step - is_factor * multipliers - targets
            free = (side == 1).nonzero()[:, 0]
            weighted = _columns(rows, free) / diagonal[free].sqrt()
            jacobian = weighted @ weighted.T + is_factor.diag()
            # A group with no free variable has a flat dual: it gets a little curvature until it balances.
            is_flat = jacobian.diagonal() == 0
            jacobian += (is_flat * (1e-3 / diagonal.mean())).diag()
            residual.masked_fill_(is_flat & (residual.abs() <= 1e-13 * step.abs().sum()), 0)
            change = torch.linalg.solve_ex(jacobian, residual).result
            gradient_change = change @ rows
            shift = gradient_change / diagonal
            slope = float(residual @ change)
            if not slope < torch.inf:
                return None
            if slope <= 0 or _is_exact(trial - shift, box, side, is_flat & (residual != 0)):
                return trial - shift, -(multipliers + change)[n_rows:]
            length = _line_search(trial, shift, gradient_change, box, slope, float(is_factor * change @ change))
            trial = trial - length * shift
            multipliers = multipliers + length * change
        return None


def _columns(matrix: Tensor, columns: Tensor) -> Tensor:
    """`matrix[:, columns]`, for ascending columns. Unlike `index_select` on this axis, `gather` uses every thread."""
    if len(columns) == matrix.shape[1]:
        return matrix
    return matrix.gather(1, columns.expand(len(matrix), -1))


def _side(trial: Tensor, box: Box) -> Tensor:
    """0 below the box, 1 inside and 2 above."""
    return (trial > box.low).char() + (trial >= box.high)


def _is_exact(trial: Tensor, box: Box, side_before: Tensor, is_unbalanced: Tensor) -> bool:
    """Whether a full Newton step is exact: it clips the same variables as before, and no flat group is unbalanced."""
    return bool((_side(trial, box) == side_before).all() & ~is_unbalanced.any())


def _line_search(
    trial: Tensor, shift: Tensor, gradient_change: Tensor, box: Box, first_slope: float, curvature: float
) -> float:
    """The step length, up to 1, at which the dual's slope nearly reaches zero.

    The slope is piecewise linear in the length, and falls. The search takes Newton steps, and bisects where one would
    leave the bracket.
    """
    start = trial.clamp(box.low, box.high)
    shortest = 0.0
    longest = 1.0
    length = 1.0
    for _ in range(_SEARCH_STEPS):
        moved = torch.add(trial, shift, alpha=-length)
        clipped = moved.clamp(box.low, box.high)
        terms = [gradient_change @ (clipped - start), gradient_change @ (shift * (clipped == moved))]
        slope_change, free_curvature = torch.stack(terms).tolist()
        slope = first_slope + slope_change - length * curvature
        if slope >= -1e-6 * first_slope and (length == 1 or slope <= 0.1 * first_slope):
            break
        if slope > 0:
            shortest = length
        else:
            longest = length
        total_curvature = curvature + free_curvature
        if abs(slope) < total_curvature:
            length += slope / total_curvature
        else:  # Newton's step would be longer than the whole bracket.
            length = torch.inf
        if not shortest < length < longest:
            length = (shortest + longest) / 2
    return length
