"""Measures how far kernel values that were computed in less than float64 lie from the true ones."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchsvm.features import Samples
from torchsvm.kernels import Kernel
from torchsvm.kernels.contract import root_mean_square
from torchsvm.kernels.points import Points
from torchsvm.runtime import spans
from torchsvm.runtime.products import product

N_COMPARED = 64
# A gap is the difference of the two most extreme of thousands of gradients. Each can be four deviations off.
DEVIATIONS_IN_A_GAP = 8
_SHARE_OF_SUPPORT = 0.25  # Of the samples, those that are taken to have a term in a gradient.
_LEAST_RATIO = 1 / 8  # In case the sample happens to round to nothing, as whole numbers do.
_ENTRIES_AT_ONCE = 1 << 24


def spread_over(n_samples: int, count: int) -> NDArray[np.int64]:
    """Up to `count` ascending positions, drawn with a fixed seed. Even steps could miss a class that alternates."""
    return np.sort(np.random.default_rng(0).choice(n_samples, min(count, n_samples), replace=False))


def rounding_ratio(
    kernel: Kernel, samples: Samples, points: Points, rounded_values: Callable[[Tensor], Tensor], count: int
) -> float:
    """What the kernel's own estimate of its rounding has to be multiplied by, to bound the error in a gap.

    `rounded_values(rows)` is the kernel matrix of those samples as the solver will see it. The estimate allows for the
    sizes of all the samples, and the ratio for how this device really sums.
    """
    chosen = spread_over(len(samples), count)
    rows = torch.from_numpy(chosen).to(samples.device)
    exact_points = kernel.embed(samples.take(chosen).alone(), torch.float64)
    errors = rounded_values(rows).double() - kernel.tile(exact_points, exact_points)
    # The diagonal rounds most, but it is one term in a gradient, among many more than are compared here.
    share_compared = min(len(chosen) / (_SHARE_OF_SUPPORT * len(samples)), 1)
    errors.diagonal().mul_(share_compared**0.5)
    error = DEVIATIONS_IN_A_GAP * root_mean_square(errors)
    estimate = kernel.rounding(points.take(rows))
    if error == 0:
        return _LEAST_RATIO
    if estimate > 0:
        return max(error / estimate, _LEAST_RATIO)
    return np.inf


def exact_products(kernel: Kernel, samples: Samples, rows: NDArray[np.int64], index: Tensor, coef: Tensor) -> Tensor:
    """(problems, rows): Kb at these samples, in float64. `index` and `coef` are (problems, variables)."""
    chosen = kernel.embed(samples.take(rows), torch.float64)
    runs = spans(len(samples), int(_ENTRIES_AT_ONCE / samples.entry_cost))
    values = torch.cat([kernel.tile(kernel.embed(samples.take(run), torch.float64), chosen) for run in runs])
    products = []
    for problems in spans(len(index), _ENTRIES_AT_ONCE // len(samples)):
        by_sample = coef.new_zeros(problems.stop - problems.start, len(samples))
        by_sample.scatter_add_(1, index[problems].clamp_min(0), coef[problems])
        products.append(product(by_sample, values))
    return torch.cat(products)
