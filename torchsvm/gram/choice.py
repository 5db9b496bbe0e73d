"""Chooses how to hold a Gram matrix, by what each way would cost."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchsvm.features import Samples
from torchsvm.gram.base import Gram
from torchsvm.gram.budget import Budget
from torchsvm.gram.cached import CachedGram
from torchsvm.gram.factored import FactoredGram
from torchsvm.gram.precision import Precision, embedded
from torchsvm.gram.profiled import ProfiledGram, SharedDots
from torchsvm.gram.sharded import ShardedGram
from torchsvm.gram.stored import StoredGram
from torchsvm.kernels import Kernel
from torchsvm.kernels.vectors import ProfileKernel
from torchsvm.runtime import thresholds


@dataclass(frozen=True)
class Demand:
    """What will be asked of a Gram."""

    problem_sizes: NDArray[np.int64]
    support_share: float = 1.0  # Of the samples, those whose rows are expected to be needed.
    strata: NDArray[np.int64] | None = None  # Each sample's stratum: a set that enters problems together.
    dots: SharedDots | None = None  # The samples' dot products, if other kernels will want them too.

    def entries(self, kernel: Kernel, n: int) -> tuple[float, float]:
        """The kernel values computed if the whole matrix is stored, and if rows are cached."""
        sizes = np.minimum(self.problem_sizes, n)
        overhead = float(sizes @ np.minimum(thresholds.ROWS_IN_ANY_PROBLEM, sizes))
        share = self.support_share
        if kernel.reads_text:  # Strings are nearly orthogonal, so almost all become support vectors.
            share = 1.0
        rows = share * min(float(sizes @ sizes), 2 * n * n)  # Problems that overlap share theirs.
        return n * n / 2, min(overhead + rows, n * n)

    def strata_at_once(self, gram: Gram) -> int:
        """How many strata of average size have rows that fit or, on a GPU, are at least worth their launches."""
        if self.strata is None:
            return 1
        room: float = gram.budget.rows
        if gram.device.type != "cpu":
            room = max(room, thresholds.WORK_OF_A_BATCH / gram.entry_cost)
        strata_per_sample = (self.strata.max() + 1) / len(self.strata)
        n_samples_that_fit = (room / max(self.support_share, 0.01)) ** 0.5
        return int(strata_per_sample * n_samples_that_fit)


def can_be_factored(kernel: Kernel, samples: Samples) -> bool:
    """Whether a solver that asks for products only should have them through the feature space."""
    product = kernel.costs(samples).product
    return product < np.inf and (kernel.reads_text or samples.entry_cost < len(samples))


def is_cheaper_factored(kernel: Kernel, samples: Samples, demand: Demand) -> bool:
    """Whether products through the feature space beat forming kernel values."""
    least_tall = max(thresholds.TALL_FOR_SMO * samples.width, thresholds.LEAST_TALL_FOR_SMO)
    if kernel.is_linear and demand.problem_sizes.max() >= least_tall:
        return True
    costs = kernel.costs(samples)
    if kernel.reads_text:
        steps = thresholds.GRADIENT_STEPS_ON_TEXT
    else:
        steps = thresholds.GRADIENT_STEPS
    step_work = (
        costs.product + thresholds.GRADIENT_WORK_A_VARIABLE * demand.problem_sizes + thresholds.GRADIENT_WORK_A_STEP
    )
    by_products = steps * np.sum(step_work)
    by_values = min(demand.entries(kernel, len(samples))) * (costs.entry + thresholds.SMO_WORK_AN_ENTRY)
    return by_products < by_values


def has_cheaper_products(kernel: Kernel, samples: Samples, n_products: int) -> bool:
    """Whether so many products with K take less through the feature space than by forming K first."""
    costs = kernel.costs(samples)
    return n_products * costs.product < len(samples) ** 2 * (costs.entry / 2 + n_products)


def bind(
    kernel: Kernel, samples: Samples, precision: Precision, demand: Demand, cache_size: float | None, *, factored: bool
) -> Gram:
    """The Gram of an adapted kernel that meets the demand soonest, within `cache_size` megabytes.

    A tensor-core precision applies only to dense vectors. With other points the Gram is float32.
    """
    n = len(samples)
    device = samples.device
    budget = Budget.of(cache_size, precision.dtype, device, matrix_size=n * n)
    # On disk a stratum's rows lie all over the file, and on a GPU each stratum would add its own launches.
    if demand.strata is not None and not samples.is_on_disk and device.type == "cpu":
        strata = torch.from_numpy(demand.strata)
    else:
        strata = torch.from_numpy(np.zeros(n, np.int64))
    if samples.team and factored:
        return ShardedGram(kernel, samples, budget, cache_size, strata=None)
    if samples.team:
        return ShardedGram(kernel, samples, budget, cache_size, strata.to(device))
    if demand.dots and not factored and kernel.is_profile_of_dots and 2 * n * n <= budget.rows:
        assert isinstance(kernel, ProfileKernel)
        dots = demand.dots.of(kernel, samples, precision, budget, demand.strata)
        return ProfiledGram(kernel, samples, budget, dots)

    points = embedded(kernel, samples, precision)
    if device.type != "cpu":  # The points may have taken a good part of what was free.
        budget = Budget.of(cache_size, precision.dtype, device, matrix_size=n * n)
    if factored:
        return FactoredGram(kernel, samples, budget, points)
    if_stored, if_cached = demand.entries(kernel, n)
    if n * n <= budget.rows and (device.type != "cpu" or if_stored <= if_cached):
        return StoredGram(kernel, samples, budget, points)
    return CachedGram(kernel, samples, budget, strata.to(device), points=points)


def whole_gram(
    kernel: Kernel, samples: Samples, cache_size: float | None, dots: SharedDots | None = None, n_copies: int = 1
) -> Tensor | None:
    """The whole kernel matrix in float64, if so many copies of it fit."""
    demand = Demand(np.array([len(samples)]), dots=dots)
    gram = bind(kernel, samples, Precision.FLOAT64, demand, cache_size, factored=False)
    if isinstance(gram, StoredGram) and n_copies * len(samples) ** 2 <= gram.budget.rows:
        return gram.matrix
    return None
