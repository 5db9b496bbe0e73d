"""Kernel values that one op computes from the samples and puts to use, with no tile in between."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.features.dense import DenseFeatures
from torchsvm.features.half import HalfFeatures
from torchsvm.kernels import Kernel
from torchsvm.kernels.points import Points
from torchsvm.runtime import thresholds


class FusedKernel(NamedTuple):
    """The last three arguments of `ops.compute_rows` and `ops.add_computed_rows`."""

    points: Tensor
    norms: Tensor
    formula: ops.Formula

    @classmethod
    def of(cls, kernel: Kernel, points: Points) -> Self | None:
        """None unless the ops know this kernel's formula, and gain by it on these points."""
        formula = kernel.formula()
        if formula is None or not isinstance(points, DenseFeatures):
            return None
        if points.dtype != torch.float32 or points.device.type == "cpu":
            return None
        if points.shape[1] > thresholds.WIDEST_FOR_ONE_OP:
            return None
        if isinstance(points, HalfFeatures):
            parts = points.parts
            formula = formula._replace(dot_scale=points.scale**-2)
        else:
            parts = points.explicit.values.contiguous()[:, None]
        if not ops.can_compute_rows(parts, formula):
            return None
        return cls(parts, points.squared_norms.contiguous(), formula)

    def fill(self, out: Tensor, samples: Tensor, columns: Tensor) -> None:
        """out[p, i, j] = k(samples[p, i], columns[p, j]), wherever neither is negative."""
        slots = torch.arange(samples.numel(), device=out.device).view_as(samples)
        ops.compute_rows(out.flatten(0, 1), slots, samples, columns, *self)
