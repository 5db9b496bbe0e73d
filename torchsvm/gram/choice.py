"""Chooses how to hold a Gram matrix, by what each way would cost."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from torchsvm.features import Samples
from torchsvm.gram.base import Gram
from torchsvm.gram.budget import Budget
from torchsvm.gram.cached import CachedGram
from torchsvm.gram.factored import FactoredGram
from torchsvm.gram.stored import StoredGram
from torchsvm.kernels import Kernel, Linear

_ROWS_IN_ANY_PROBLEM = 400  # What a cache's thin products and trial blocks cost, in rows.
# In multiply-adds at the speed of a matrix product: what SMO adds to an entry, and what one step of projected
# gradient costs for an entry of the data, for a variable, and whatever the size.
_AN_ENTRY, _A_PASS, _A_VARIABLE, _A_STEP = 300, 30, 30_000, 3e8
_STEPS = 300
_TALL, _LEAST_TALL = 40, 1500  # Samples a column, and in all, past which SMO crawls on so low a rank.
_LEAST_WORK_FOR_FLOAT32 = 1e9  # Below it float64 costs only milliseconds more.
_TIGHTEST_TOL_FOR_FLOAT32 = 2e-5


@dataclass(frozen=True)
class Demand:
    """What will be asked of a Gram."""

    problem_sizes: NDArray[np.int64]
    support_share: float = 1.0  # Of the samples, those whose rows are expected to be needed.
    strata: NDArray[np.int64] | None = None  # Numbers, from 0, sets of samples that enter problems together.

    def entries(self, n: int) -> tuple[float, float]:
        """The kernel values computed if the whole matrix is stored, and if rows are cached."""
        sizes = np.minimum(self.problem_sizes, n)
        overhead = float(sizes @ np.minimum(_ROWS_IN_ANY_PROBLEM, sizes))
        rows = self.support_share * min(float(sizes @ sizes), 2 * n * n)  # Problems that overlap share theirs.
        return n * n / 2, min(overhead + rows, n * n)


def precisions(samples: Samples, tol: float) -> tuple[torch.dtype, ...]:
    """The precisions of kernel values to try, in order."""
    is_large = samples.cost_against(len(samples)) >= _LEAST_WORK_FOR_FLOAT32
    return (torch.float32, torch.float64) if is_large and tol >= _TIGHTEST_TOL_FOR_FLOAT32 else (torch.float64,)


def is_cheaper_factored(kernel: Kernel, samples: Samples, demand: Demand) -> bool:
    """Whether products through the data beat forming kernel values."""
    if not isinstance(kernel, Linear):
        return False
    if demand.problem_sizes.max() >= max(_TALL * samples.width, _LEAST_TALL):
        return True
    by_products = _STEPS * np.sum(samples.cost_against(_A_PASS) + _A_VARIABLE * demand.problem_sizes + _A_STEP)
    return by_products < min(demand.entries(len(samples))) * (samples.entry_cost + _AN_ENTRY)


def bind(
    kernel: Kernel, samples: Samples, dtype: torch.dtype, demand: Demand, cache_size: float | None, *, factored: bool
) -> Gram:
    """The Gram of an adapted kernel that meets the demand soonest, within `cache_size` megabytes."""
    n, device = len(samples), samples.device
    budget = Budget.of(cache_size, dtype, device, matrix_size=n * n)
    if factored:
        return FactoredGram(kernel, samples, budget)
    if_stored, if_cached = demand.entries(n)
    if n * n <= budget.rows and (device.type != "cpu" or if_stored <= if_cached):
        return StoredGram(kernel, samples, budget)
    strata = np.zeros(n, np.int64) if demand.strata is None else demand.strata
    return CachedGram(kernel, samples, budget, torch.from_numpy(strata).to(device))
