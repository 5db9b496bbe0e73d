"""The ops that compute kernel values, in plain torch. They are what the Triton ones are checked against."""

from collections.abc import Iterator

import torch
from torch import Tensor

from torchsvm_ops.formula import Formula

_TILE_SIDE = 1024


def tensor_core_passes(device: torch.device) -> tuple[int, ...]:
    return ()


def can_compute_rows(points: Tensor, is_rbf: bool) -> bool:
    """These twins gain nothing over a kernel's own tiles."""
    return False


def half_product(left: Tensor, right: Tensor) -> Tensor:
    """Products of float16 numbers are exact in float32, so this rounds as the tensor cores do but for the sums."""
    return left.float() @ right.float().T


def compute_rows(
    out: Tensor, slots: Tensor, samples: Tensor, columns: Tensor, points: Tensor, norms: Tensor, formula: Formula
) -> None:
    for problem, down, across, values in _tiles(samples, columns, points, norms, formula):
        out[slots[problem, down, None], across] = values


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
    for problem, down, across, values in _tiles(samples, columns, points, norms, formula):
        out[problem, places[problem, across]] += weights[problem, down] @ values.double()


def _tiles(
    samples: Tensor, columns: Tensor, points: Tensor, norms: Tensor, formula: Formula
) -> Iterator[tuple[int, Tensor, Tensor, Tensor]]:
    """A problem, some positions in its samples and in its columns, and the kernel's values there."""
    for problem in range(len(samples)):
        for down in (samples[problem] >= 0).nonzero()[:, 0].split(_TILE_SIDE):
            for across in (columns[problem] >= 0).nonzero()[:, 0].split(_TILE_SIDE):
                left = samples[problem, down]
                right = columns[problem, across]
                dots = _dots(points[left].float(), points[right].float()).mul_(formula.dot_scale)
                if formula.is_rbf:
                    squared_distances = (norms[left, None] + norms[right]).sub_(dots, alpha=2).clamp_min_(0)
                    values = squared_distances.mul_(-formula.gamma).exp_()
                else:
                    values = dots.mul_(formula.gamma).add_(formula.coef0).pow_(formula.degree)
                yield problem, down, across, values


def _dots(left: Tensor, right: Tensor) -> Tensor:
    """(left, right), for points (samples, parts, columns). The product of two low parts is too small to count."""
    dots = left[:, 0] @ right[:, 0].T
    if left.shape[1] == 2:
        dots += torch.addmm(left[:, 0] @ right[:, 1].T, left[:, 1], right[:, 0].T)
    return dots
