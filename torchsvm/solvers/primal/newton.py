"""Newton's method with conjugate gradients, for a smooth loss and an L2 penalty or none."""

import torch
from torch import Tensor

from torchsvm.solvers.primal.goal import Goal
from torchsvm.solvers.primal.losses import Local, Loss
from torchsvm.solvers.primal.spaces import Space

_MOST_PRODUCTS = 300  # For one direction.
_TIGHTEST_SOLVE, _LOOSEST_SOLVE = 0.01, 0.3  # The share of the residual that conjugate gradients may leave.
_SEARCH_STEPS = 30
_FLAT_ENOUGH = 0.1  # The share of the first slope at which a line search ends.


def minimise(space: Space, loss: Loss, start: Tensor, goal: Goal) -> tuple[Tensor, Tensor]:
    """The best vector found, and its scores. `goal` says afterwards whether it converged."""
    vector = _balanced(loss, start)
    if vector.any():
        scores = space.scores(vector)
    else:
        scores = torch.zeros_like(loss.targets)
    local = loss.at(scores)
    at_zero = loss.value(torch.zeros_like(scores)).abs()
    first_size = None
    while True:
        ridge = space.ridge(vector)
        gradient = space.pull_back(local.gradient) + ridge
        objective = local.value + loss.by_problem(space.inner(vector, ridge)) / 2
        if not goal.wants_step(objective, space.largest_entry(gradient), at_zero=at_zero):
            return vector, scores
        size = loss.by_problem(space.inner(gradient, gradient)).abs().sqrt()
        first_size = size if first_size is None else first_size
        accuracy = (size / first_size).nan_to_num(1.0).pow(0.25).clamp(_TIGHTEST_SOLVE, _LOOSEST_SOLVE)
        direction = _direction(space, loss, local, gradient, accuracy)
        shift = space.scores(direction)
        ridge_terms = (loss.by_problem(space.inner(direction, other)) for other in (ridge, space.ridge(direction)))
        length, local = _line_search(loss, local, scores, shift, *ridge_terms)
        vector = vector + length * direction
        scores = scores + length * shift


def _balanced(loss: Loss, vector: Tensor) -> Tensor:
    """Where only differences between outputs count, the smallest equivalent vector sums to zero over them."""
    if loss.is_coupled:
        return vector - vector.mean(1, keepdim=True)
    return vector


def _direction(space: Space, loss: Loss, local: Local, gradient: Tensor, accuracy: Tensor) -> Tensor:
    """Solve Hessian @ direction = -gradient, each problem to its own `accuracy`."""
    precondition = space.preconditioner(local.diagonal)
    rough = space.allows_rough
    curved, local = space.where_curved(local)
    if rough:
        local = local._replace(
            curvature=local.curvature.float(), shares=local.shares if local.shares is None else local.shares.float()
        )
    direction = torch.zeros_like(gradient)
    residual = -_balanced(loss, gradient)
    search = _balanced(loss, precondition(residual))
    size = loss.by_problem(space.inner(residual, search))
    enough = accuracy**2 * size
    is_going = size > 0
    for _ in range(_MOST_PRODUCTS):
        product = curved.pull_back(local.bend(curved.scores(search, rough=rough))).add_(space.ridge(search))
        bend = loss.by_problem(space.inner(search, product))
        is_going &= bend > 0
        length = torch.where(is_going, size / bend, 0.0)
        direction.addcmul_(search, length)
        residual.addcmul_(product, -length)
        scaled = _balanced(loss, precondition(residual))
        size, last_size = loss.by_problem(space.inner(residual, scaled)), size
        is_going &= size > enough
        if not is_going.any():
            return direction
        search = scaled.addcmul_(search, torch.where(is_going, size / last_size, 0.0))
    space.allows_rough = False  # A system this hard may be beyond float32.
    return direction


def _line_search(
    loss: Loss, local: Local, scores: Tensor, shift: Tensor, ridge_slope: Tensor, ridge_bend: Tensor
) -> tuple[Tensor, Local]:
    """Each problem's step length, and the loss there. It goes by slopes, which outlast values near the optimum."""

    def slope_at(length: Tensor | float, local: Local) -> Tensor:
        return loss.by_problem((local.gradient * shift).sum(0)) + ridge_slope + length * ridge_bend

    first_slope = slope_at(0.0, local)
    length = (first_slope < 0).double()
    shortest = torch.zeros_like(length)
    longest = torch.full_like(length, torch.inf)
    for attempt in range(1, _SEARCH_STEPS + 1):
        local = loss.at(scores + length * shift)
        slope = slope_at(length, local)
        is_done = (length == 0) | (slope.abs() <= -_FLAT_ENOUGH * first_slope) | (shortest > 0.99 * longest)
        if attempt == _SEARCH_STEPS or is_done.all():
            break
        shortest = torch.where(slope < 0, length, shortest)
        longest = torch.where(slope < 0, longest, length)
        guess = length - slope / (loss.by_problem((local.bend(shift) * shift).sum(0)) + ridge_bend)
        limit = torch.minimum(longest, 4 * length)
        guess = torch.where((shortest < guess) & (guess < limit), guess, (shortest + limit) / 2)
        length = torch.where(is_done, length, guess)
    return length, local
