"""Chooses how to hold a Gram matrix."""

import numpy as np
import torch
from numpy.typing import NDArray

from torchsvm.features import Samples
from torchsvm.gram.base import Gram
from torchsvm.gram.budget import Budget
from torchsvm.gram.cached import CachedGram
from torchsvm.gram.stored import StoredGram
from torchsvm.kernels import Kernel

# On a CPU, caching costs about as many rows as this in each problem, plus a share for the support vectors.
_ROWS_IN_ANY_PROBLEM = 400
_SHARE_OF_SUPPORT = 0.15


def bind(
    kernel: Kernel,
    samples: Samples,
    dtype: torch.dtype,
    *,
    problem_sizes: NDArray[np.int64],
    strata: NDArray[np.int64] | None = None,
    cache_size: float | None = None,
) -> Gram:
    """The Gram of an adapted kernel that solves problems of these sizes soonest, within `cache_size` megabytes.

    `strata` numbers, from 0, sets of samples that enter problems together.
    """
    n, device = len(samples), samples.device
    budget = Budget.of(cache_size, dtype, device, matrix_size=n * n)
    sizes = np.minimum(problem_sizes, n)
    cached_entries = sizes @ np.minimum(_ROWS_IN_ANY_PROBLEM + _SHARE_OF_SUPPORT * sizes, sizes)
    if n * n <= budget.rows and (device.type != "cpu" or n * n / 2 <= cached_entries):
        return StoredGram(kernel, samples, budget)
    strata = np.zeros(n, np.int64) if strata is None else strata
    return CachedGram(kernel, samples, budget, torch.from_numpy(strata).to(device))
