"""The ladder of precisions that kernel values are computed in."""

from enum import IntEnum
from typing import Any

import torch

import torchsvm_ops as ops
from torchsvm.features import Samples
from torchsvm.features.dense import DenseFeatures
from torchsvm.features.half import HalfFeatures
from torchsvm.kernels import Kernel
from torchsvm.kernels.points import Points, PointsPair
from torchsvm.runtime import thresholds


class Precision(IntEnum):
    """From the quickest to the most exact. The first two take dot products in float16, on a GPU's tensor cores."""

    ONE_PASS = 1
    THREE_PASSES = 3
    FLOAT32 = 32
    FLOAT64 = 64

    @property
    def dtype(self) -> torch.dtype:
        """The dtype of the kernel values."""
        if self is Precision.FLOAT64:
            return torch.float64
        return torch.float32

    @property
    def is_on_tensor_cores(self) -> bool:
        return self < Precision.FLOAT32

    @classmethod
    def of(cls, points: Any, dtype: torch.dtype) -> "Precision":
        """What kernel values of these points are computed in."""
        if isinstance(points, PointsPair):
            return min(cls.of(points.first, dtype), cls.of(points.second, dtype))
        if isinstance(points, HalfFeatures):
            return cls(points.n_passes)
        if dtype == torch.float64:
            return cls.FLOAT64
        return cls.FLOAT32


def precisions(kernel: Kernel, samples: Samples, tol: float, *, factored: bool) -> list[Precision]:
    """The precisions to try, in order."""
    if factored and not kernel.reads_text:  # Such products are float64 anyway, so float32 data would gain nothing.
        return [Precision.FLOAT64]
    work = len(samples) ** 2 * kernel.costs(samples).entry
    if work < thresholds.LEAST_WORK_FOR_FLOAT32 or tol < thresholds.TIGHTEST_TOL_FOR_FLOAT32:
        return [Precision.FLOAT64]
    passes: tuple[int, ...] = ()
    if work >= thresholds.LEAST_WORK_FOR_TENSOR_CORES and not (factored or samples.team):
        passes = ops.tensor_core_passes(samples.device)
    return [*map(Precision, passes), Precision.FLOAT32, Precision.FLOAT64]


def embedded(kernel: Kernel, samples: Samples, precision: Precision) -> Points:
    """The samples as the kernel's points. Only dense vectors go to the tensor cores, and all else stays in float32."""
    points = kernel.embed(samples, precision.dtype)
    if precision.is_on_tensor_cores:
        return _in_halves(points, int(precision))
    return points


def _in_halves(points: Any, n_passes: int) -> Any:
    """The points with any dense float32 features among them turned into float16 parts."""
    if isinstance(points, PointsPair):
        return PointsPair(_in_halves(points.first, n_passes), _in_halves(points.second, n_passes))
    if isinstance(points, DenseFeatures) and points.dtype == torch.float32:
        return HalfFeatures.of(points, n_passes)
    return points
