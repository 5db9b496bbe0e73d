"""Greedy coordinate descent on a quadratic with an L1 term, in one program, with every weight held in registers."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from torchsvm_ops.variants import descent_width


def greedy_descent(
    hessian: Tensor, weights: Tensor, gradient: Tensor, l1: Tensor, tol: Tensor, max_steps: int
) -> Tensor:
    options = build_options(descent_width(len(weights)))
    steps = weights.new_empty(1, dtype=torch.int64)
    with torch.cuda.device_of(hessian):
        greedy_descent_program[(1,)](steps, hessian, weights, gradient, l1, tol, max_steps, len(weights), **options)
    return steps


def build_options(width: int) -> dict[str, int]:
    return {"WIDTH": width, "num_warps": max(width // 256, 1), "maxnreg": 255}


@triton.jit(do_not_specialize=["max_steps", "size"])
def greedy_descent_program(
    steps_out: tl.tensor,
    hessian: tl.tensor,
    weights: tl.tensor,
    gradients: tl.tensor,
    l1s: tl.tensor,
    tols: tl.tensor,
    max_steps: tl.tensor,
    size: tl.tensor,
    WIDTH: tl.constexpr,
) -> None:
    t = tl.arange(0, WIDTH)
    live = t < size
    weight = tl.load(weights + t, live, 0.0)
    gradient = tl.load(gradients + t, live, 0.0)
    l1 = tl.load(l1s + t, live, 0.0)
    diagonal = tl.load(hessian + t * (size + 1), live, 1.0)
    inverse_diagonal = 1 / diagonal
    tol = tl.load(tols)

    steps = 0
    settled = 0
    while (steps < max_steps) & (settled == 0):
        violation = tl.abs(gradient + tl.where(weight > 0, l1, -l1))
        violation = tl.where(weight == 0, tl.abs(gradient) - l1, violation)
        priority = tl.where(violation > tol, violation * violation * inverse_diagonal, 0.0)
        top_priority, chosen = tl.max(priority, 0, return_indices=True)
        if top_priority > 0:
            unshrunk = weight * diagonal - gradient
            new_weight = (unshrunk - tl.minimum(tl.maximum(unshrunk, -l1), l1)) * inverse_diagonal
            row = tl.load(hessian + chosen * size + t, live, 0.0)
            move = tl.sum(tl.where(t == chosen, new_weight - weight, 0.0), 0)
            weight = tl.where(t == chosen, new_weight, weight)
            gradient += move * row
            steps += 1
        else:
            settled = 1
    tl.store(weights + t, weight, live)
    tl.store(steps_out, steps)
