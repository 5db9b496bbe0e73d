"""Second-order SMO, one program a problem, with every variable held in registers."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from torchsvm_ops.variants import SMO_WIDTHS, smo_width

LARGEST_BLOCK = SMO_WIDTHS[-1]


def smo(
    blocks: Tensor,
    sizes: Tensor,
    coef: Tensor,
    gradient: Tensor,
    lower: Tensor,
    upper: Tensor,
    group: Tensor,
    n_groups: int,
    tol: Tensor,
    max_steps: Tensor,
) -> Tensor:
    steps = torch.empty_like(sizes)
    stride = blocks.shape[1]
    with torch.cuda.device_of(blocks):
        smo_program[(len(blocks),)](
            *(steps, blocks, sizes, coef, gradient, lower, upper, group, tol, max_steps, n_groups, stride),
            **build_options(blocks.dtype, smo_width(stride)),
        )
    return steps


def build_options(dtype: torch.dtype, width: int) -> dict[str, float]:
    # Without `maxnreg` the assembler may spill to fit more programs on a multiprocessor.
    return {"EPS": torch.finfo(dtype).eps, "WIDTH": width, "num_warps": min(width // 128, 8), "maxnreg": 255}


@triton.jit(do_not_specialize=["n_groups", "stride"])
def smo_program(
    steps_out: tl.tensor,
    blocks: tl.tensor,
    sizes: tl.tensor,
    coefs: tl.tensor,
    gradients: tl.tensor,
    lowers: tl.tensor,
    uppers: tl.tensor,
    groups: tl.tensor,
    tols: tl.tensor,
    step_limits: tl.tensor,
    n_groups: tl.tensor,
    stride: tl.tensor,
    EPS: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    problem = tl.program_id(0).to(tl.int64)
    block = blocks + problem * stride * stride
    t = tl.arange(0, WIDTH)
    live = t < tl.load(sizes + problem)
    offsets = problem * stride + t
    # Padding has no room on either side, so it is never chosen.
    coef = tl.load(coefs + offsets, live, 0.0)
    lower = tl.load(lowers + offsets, live, 0.0)
    upper = tl.load(uppers + offsets, live, 0.0)
    group = tl.load(groups + offsets, live, 0).to(tl.int32)
    diagonal = tl.load(block + t * (stride + 1), live, 0.0)
    gradient = tl.load(gradients + offsets, live, 0.0).to(diagonal.dtype)
    tol = tl.load(tols + problem)
    max_steps = tl.load(step_limits + problem).to(tl.int32)
    least_curvature = 1e-30 * tl.max(tl.abs(diagonal), 0) + 1e-37

    # A step raises variable i and lowers j by the same amount. The groups take turns, until all in a row are optimal.
    steps = 0
    settled = 0
    current = 0
    while (steps < max_steps) & (settled < n_groups):
        up_gradients = tl.where((group == current) & (coef < upper), gradient, float("inf"))
        lowest, i = tl.min(up_gradients, 0, return_indices=True)
        excess = tl.where((group == current) & (coef > lower), gradient - lowest, 0.0)
        if tl.max(excess, 0) > tol:
            row_i = tl.load(block + i * stride + t, live, 0.0)
            diagonal_i = tl.load(block + i * (stride + 1))
            floor = EPS * (tl.abs(diagonal) + tl.abs(diagonal_i)) + least_curvature
            ideal_move = excess / tl.maximum(diagonal + diagonal_i - 2 * row_i, floor)
            j = tl.argmax(tl.where(excess > 0, excess * ideal_move, -1.0), 0)
            row_j = tl.load(block + j * stride + t, live, 0.0)

            room = tl.where(t == i, upper - coef, tl.where(t == j, coef - lower, float("inf")))
            move = tl.min(tl.where(t == j, tl.minimum(room, ideal_move.to(tl.float64)), room), 0)
            coef = tl.where(t == i, tl.where(move == room, upper, coef + move), coef)
            coef = tl.where(t == j, tl.where(move == room, lower, coef - move), coef)
            gradient += move.to(gradient.dtype) * (row_i - row_j)
            steps += 1
            settled = 0
        else:
            settled += 1
        current = (current + 1) % n_groups
    tl.store(coefs + offsets, coef, live)
    tl.store(steps_out + problem, steps)
