"""Computes tiles of kernel values in registers, and stores them or adds them to a gradient from there."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from torchsvm_ops.formula import Formula

_RUN_TIME_SIZES = ["n_samples", "n_columns", "row_length", "is_rbf", "degree"]


def compute_rows(
    out: Tensor, slots: Tensor, samples: Tensor, columns: Tensor, points: Tensor, norms: Tensor, formula: Formula
) -> None:
    options = build_options(points.dtype, points.shape[1])
    n_problems, n_samples = samples.shape
    n_columns = columns.shape[1]
    n_tiles = triton.cdiv(n_samples, options["SAMPLES"]) * triton.cdiv(n_columns, options["COLUMNS"])
    with torch.cuda.device_of(out):
        compute_rows_program[(n_problems * n_tiles,)](
            *(out, slots, samples, columns, n_samples, n_columns, out.shape[1]),
            *_operands(points, norms, formula),
            **options,
        )


def add_computed_rows(
    out: Tensor,
    places: Tensor,
    samples: Tensor,
    weights: Tensor,
    columns: Tensor,
    points: Tensor,
    norms: Tensor,
    formula: Formula,
) -> None:
    options = build_options(points.dtype, points.shape[1])
    n_problems, n_samples = samples.shape
    n_columns = columns.shape[1]
    with torch.cuda.device_of(out):
        add_computed_rows_program[(n_problems * triton.cdiv(n_columns, options["COLUMNS"]),)](
            *(out, places, samples, weights, columns, n_samples, n_columns, out.shape[1]),
            *_operands(points, norms, formula),
            **options,
        )


def build_options(dtype: torch.dtype, n_parts: int) -> dict[str, int]:
    """Float32 operands pass through registers, and two parts take two sums: both leave room for a smaller tile."""
    is_half = dtype == torch.float16
    return {
        "N_PARTS": n_parts,
        "SAMPLES": 64,
        "COLUMNS": 128 if is_half and n_parts == 1 else 64,
        "DEPTH": 32 if is_half else 16,
        "num_warps": 8,
        "maxnreg": 255,
    }


def _operands(points: Tensor, norms: Tensor, formula: Formula) -> tuple:
    """The arguments from `points` to `dot_scale`, which both programs take."""
    numbers = (float(formula.gamma), float(formula.coef0), int(formula.degree), float(formula.dot_scale))
    return points, norms, points.shape[2], int(formula.is_rbf), *numbers


@triton.jit(do_not_specialize=_RUN_TIME_SIZES)
def compute_rows_program(
    out: tl.tensor,
    slots: tl.tensor,
    samples: tl.tensor,
    columns: tl.tensor,
    n_samples: tl.tensor,
    n_columns: tl.tensor,
    row_length: tl.tensor,
    points: tl.tensor,
    norms: tl.tensor,
    width: tl.tensor,
    is_rbf: tl.tensor,
    gamma: tl.tensor,
    coef0: tl.tensor,
    degree: tl.tensor,
    dot_scale: tl.tensor,
    N_PARTS: tl.constexpr,
    SAMPLES: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    # Neighbouring programs share their columns, so the long side is read from memory once.
    tiles_down = tl.cdiv(n_samples, SAMPLES)
    tiles_across = tl.cdiv(n_columns, COLUMNS)
    program = tl.program_id(0)
    problem = (program // (tiles_down * tiles_across)).to(tl.int64)
    i = program % tiles_down * SAMPLES + tl.arange(0, SAMPLES)
    j = program // tiles_down % tiles_across * COLUMNS + tl.arange(0, COLUMNS)
    sample = tl.load(samples + problem * n_samples + i, i < n_samples, -1)
    column = tl.load(columns + problem * n_columns + j, j < n_columns, -1)
    if (tl.max(sample, 0) >= 0) & (tl.max(column, 0) >= 0):
        dots = _dots(sample, column, points, width, N_PARTS, SAMPLES, COLUMNS, DEPTH) * dot_scale
        values = _kernel_values(dots, sample, column, norms, is_rbf, gamma, coef0, degree)
        slot = tl.load(slots + problem * n_samples + i, sample >= 0, 0)
        tl.store(out + slot[:, None] * row_length + j[None, :], values, (sample >= 0)[:, None] & (column >= 0)[None, :])


@triton.jit(do_not_specialize=_RUN_TIME_SIZES)
def add_computed_rows_program(
    out: tl.tensor,
    places: tl.tensor,
    samples: tl.tensor,
    weights: tl.tensor,
    columns: tl.tensor,
    n_samples: tl.tensor,
    n_columns: tl.tensor,
    row_length: tl.tensor,
    points: tl.tensor,
    norms: tl.tensor,
    width: tl.tensor,
    is_rbf: tl.tensor,
    gamma: tl.tensor,
    coef0: tl.tensor,
    degree: tl.tensor,
    dot_scale: tl.tensor,
    N_PARTS: tl.constexpr,
    SAMPLES: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    # A program owns its entries of `out`, so there are no atomic sums, and the order of the terms is fixed.
    tiles_across = tl.cdiv(n_columns, COLUMNS)
    problem = (tl.program_id(0) // tiles_across).to(tl.int64)
    j = tl.program_id(0) % tiles_across * COLUMNS + tl.arange(0, COLUMNS)
    column = tl.load(columns + problem * n_columns + j, j < n_columns, -1)
    has_columns = tl.max(column, 0) >= 0

    totals = tl.zeros([COLUMNS], tl.float64)
    start = 0
    while has_columns & (start < n_samples):
        i = start + tl.arange(0, SAMPLES)
        sample = tl.load(samples + problem * n_samples + i, i < n_samples, -1)
        if tl.max(sample, 0) >= 0:
            dots = _dots(column, sample, points, width, N_PARTS, COLUMNS, SAMPLES, DEPTH) * dot_scale
            values = _kernel_values(dots, column, sample, norms, is_rbf, gamma, coef0, degree)
            weight = tl.load(weights + problem * n_samples + i, sample >= 0, 0.0)
            totals += tl.sum(values.to(tl.float64) * weight[None, :], 1)
        start += SAMPLES
    target = out + problem * row_length + tl.load(places + problem * n_columns + j, column >= 0, 0)
    tl.store(target, tl.load(target, column >= 0, 0.0) + totals, column >= 0)


@triton.jit
def _dots(
    left: tl.tensor,
    right: tl.tensor,
    points: tl.tensor,
    width: tl.tensor,
    N_PARTS: tl.constexpr,
    N_LEFT: tl.constexpr,
    N_RIGHT: tl.constexpr,
    DEPTH: tl.constexpr,
) -> tl.tensor:
    """(left, right). Padding reads the first sample, and whoever calls leaves those entries out."""
    depth = tl.arange(0, DEPTH)
    left_at = points + tl.maximum(left, 0)[:, None] * (N_PARTS * width) + depth[None, :]
    right_at = points + tl.maximum(right, 0)[None, :] * (N_PARTS * width) + depth[:, None]
    dots = tl.zeros([N_LEFT, N_RIGHT], tl.float32)
    corrections = tl.zeros([N_LEFT, N_RIGHT], tl.float32)  # Summed apart, or the large sum would round them away.
    for first in range(0, width, DEPTH):  # Unlike a `while` loop, this one loads ahead.
        is_inside = depth < width - first
        left_high = tl.load(left_at + first, is_inside[None, :], 0.0)
        right_high = tl.load(right_at + first, is_inside[:, None], 0.0)
        dots = tl.dot(left_high, right_high, dots, input_precision="ieee")
        if N_PARTS == 2:
            left_low = tl.load(left_at + width + first, is_inside[None, :], 0.0)
            right_low = tl.load(right_at + width + first, is_inside[:, None], 0.0)
            corrections = tl.dot(left_high, right_low, corrections)
            corrections = tl.dot(left_low, right_high, corrections)
    if N_PARTS == 2:
        dots += corrections
    return dots


@triton.jit
def _kernel_values(
    dots: tl.tensor,
    left: tl.tensor,
    right: tl.tensor,
    norms: tl.tensor,
    is_rbf: tl.tensor,
    gamma: tl.tensor,
    coef0: tl.tensor,
    degree: tl.tensor,
) -> tl.tensor:
    if is_rbf != 0:
        left_norms = tl.load(norms + tl.maximum(left, 0))
        right_norms = tl.load(norms + tl.maximum(right, 0))
        squared_distances = tl.maximum(left_norms[:, None] + right_norms[None, :] - 2 * dots, 0.0)
        values = tl.exp(-gamma * squared_distances)
    else:
        base = gamma * dots + coef0
        values = tl.full(dots.shape, 1.0, tl.float32)
        power = 0
        while power < degree:
            values *= base
            power += 1
    return values
