"""Newton's method with conjugate gradients, for a smooth loss and an L2 penalty or none."""

import torch
from torch import Tensor

from torchsvm.solvers.primal.goal import Goal
from torchsvm.solvers.primal.losses import Local, Loss
from torchsvm.solvers.primal.spaces import Space

_MOST_PRODUCTS = 300  # For one direction.
# The least and the greatest share of the residual that conjugate gradients may leave.
_TIGHTEST_SOLVE = 0.01
_LOOSEST_SOLVE = 0.3
_SEARCH_STEPS = 30
_FLAT_ENOUGH = 0.1  # The share of the first slope at which a line search ends.


def minimise(space: Space, loss: Loss, start: Tensor, goal: Goal) -> tuple[Tensor, Tensor]:
    """The best vector found, and its scores. `goal` says afterwards whether it converged."""
    vector = balanced(loss, start)
    if vector.any():
        scores = space.scores(vector)
    else:
        scores = torch.zeros_like(loss.targets)
    local = loss.at(scores)
    at_zero = loss.value(torch.zeros_like(scores)).abs()
    first_norm = None
    while True:
        ridge = space.ridge(vector)
        gradient = space.backpropagate(local.gradient) + ridge
        objective = local.value + loss.by_problem(space.inner(vector, ridge)) / 2
        if not goal.wants_step(objective, space.largest_entry(gradient), at_zero=at_zero):
            return vector, scores
        norm = loss.by_problem(space.inner(gradient, gradient)).abs().sqrt()
        if first_norm is None:
            first_norm = norm
        # An inexact Newton method: the direction is solved for more accurately as the gradient shrinks.
        accuracy = (norm / first_norm).nan_to_num(1.0).pow(0.25).clamp(_TIGHTEST_SOLVE, _LOOSEST_SOLVE)
        step = direction(space, loss, local, gradient, accuracy)
        shift = space.scores(step)
        ridge_slope = loss.by_problem(space.inner(step, ridge))
        ridge_curvature = loss.by_problem(space.inner(step, space.ridge(step)))
        length, local = _line_search(loss, local, scores, shift, ridge_slope, ridge_curvature)
        vector = vector + length * step
        scores = scores + length * shift


def balanced(loss: Loss, vector: Tensor) -> Tensor:
    """Where only differences between outputs count, the smallest equivalent vector sums to zero over them."""
    if loss.is_coupled:
        return vector - vector.mean(1, keepdim=True)
    return vector


def direction(space: Space, loss: Loss, local: Local, gradient: Tensor, accuracy: Tensor) -> Tensor:
    """Solve Hessian @ direction = -gradient by conjugate gradients, each problem to its own relative `accuracy`."""
    precondition = space.preconditioner(local.diagonal)
    in_float32 = space.allows_float32
    curved, local = space.where_curved(local)
    if in_float32:
        local = local._replace(curvature=local.curvature.float())
        if local.shares is not None:
            local = local._replace(shares=local.shares.float())

    def hessian_times(vector: Tensor) -> Tensor:
        by_score = local.hessian_times(curved.scores(vector, in_float32=in_float32))
        return curved.backpropagate(by_score).add_(space.ridge(vector))

    solution = torch.zeros_like(gradient)
    residual = -balanced(loss, gradient)
    search = balanced(loss, precondition(residual))
    squared_residual = loss.by_problem(space.inner(residual, search))
    threshold = accuracy**2 * squared_residual
    is_running = squared_residual > 0
    for _ in range(_MOST_PRODUCTS):
        product = hessian_times(search)
        curvature = loss.by_problem(space.inner(search, product))
        is_running &= curvature > 0
        length = torch.where(is_running, squared_residual / curvature, 0.0)
        solution.addcmul_(search, length)
        residual.addcmul_(product, -length)
        preconditioned = balanced(loss, precondition(residual))
        last_squared_residual = squared_residual
        squared_residual = loss.by_problem(space.inner(residual, preconditioned))
        is_running &= squared_residual > threshold
        if not is_running.any():
            return solution
        beta = torch.where(is_running, squared_residual / last_squared_residual, 0.0)
        search = preconditioned.addcmul_(search, beta)
    space.allows_float32 = False  # A system this hard may be beyond float32.
    return solution


def _line_search(
    loss: Loss, local: Local, scores: Tensor, shift: Tensor, ridge_slope: Tensor, ridge_curvature: Tensor
) -> tuple[Tensor, Local]:
    """Each problem's step length along `shift`, the scores' change for a full step, and the loss there.

    It looks for a zero of the slope, since near the optimum rounding hides any change in the value. It takes Newton
    steps, and bisects where one would leave the bracket.
    """

    def slope_at(length: Tensor | float, local: Local) -> Tensor:
        return loss.by_problem((local.gradient * shift).sum(0)) + ridge_slope + length * ridge_curvature

    first_slope = slope_at(0.0, local)
    length = (first_slope < 0).double()  # A full step, or none where the direction does not descend.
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
        curvature = loss.by_problem((local.hessian_times(shift) * shift).sum(0)) + ridge_curvature
        guess = length - slope / curvature
        limit = torch.minimum(longest, 4 * length)
        guess = torch.where((shortest < guess) & (guess < limit), guess, (shortest + limit) / 2)
        length = torch.where(is_done, length, guess)
    return length, local
