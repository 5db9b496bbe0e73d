"""A Gram matrix of which each process of a team holds a share: some of its columns, or some samples' features."""

from typing import Any

import torch
from torch import Tensor

from torchsvm.features import Samples, to_numpy
from torchsvm.features.sharded import everyones
from torchsvm.gram.base import Gram, Submatrices
from torchsvm.gram.budget import Budget
from torchsvm.gram.cached import CachedGram
from torchsvm.gram.factored import FactoredGram, FactoredSubmatrices
from torchsvm.kernels import Kernel
from torchsvm.kernels.points import Points
from torchsvm.runtime.team import Team, task


class ShardedGram(Gram):
    """The leader embeds only its working sets, and computes their blocks itself."""

    def __init__(
        self, kernel: Kernel, samples: Samples, budget: Budget, cache_size: float | None, strata: Tensor | None
    ) -> None:
        """With no `strata` each process holds a `FactoredGram` of its samples, and otherwise caches its columns."""
        assert samples.team
        self.team = samples.team
        self.samples = samples.alone()
        self.is_factored = strata is None
        arguments = (self.team.itself, kernel, everyones(samples), budget.dtype, cache_size, strata)
        self.shares = self.team.make(_Share, *arguments)
        expected_rounding, rounding = self.team.stacked(_Share.roundings, self.shares).amax(0).tolist()
        self._begin(kernel, self.samples, budget, expected_rounding)
        self.rounding = rounding

    def sizes(self) -> Tensor:
        return self.team.stacked(_Share.sizes, self.shares)

    @property
    def is_crowded(self) -> bool:
        return bool(self.team.summed(_Share.is_crowded, self.shares))

    @property
    def is_cached(self) -> bool:
        return not self.is_factored

    def focus(self, is_wanted: Tensor) -> None:
        super().focus(is_wanted)
        self.team.make(_Share.focus, self.shares, is_wanted)

    def points_of(self, rows: Tensor) -> Points:
        return self.kernel.embed(self.samples.take(to_numpy(rows)), self.dtype)

    def times(self, vectors: Tensor) -> Tensor:
        if not self.is_factored:
            return self.team.stacked(_Share.times, self.shares, vectors)
        weights = self.team.summed(_Share.weights, self.shares, vectors)
        return self.team.stacked(_Share.scores, self.shares, weights)

    def submatrices(self, index: Tensor) -> Submatrices:
        if self.is_factored:
            return FactoredSubmatrices(self, index)
        return _ByColumns(self, index)


class _ByColumns(FactoredSubmatrices):
    """Each process gives the entries of a product that lie in its own columns, and the leader adds them up."""

    def __init__(self, gram: ShardedGram, index: Tensor) -> None:
        super().__init__(gram, index)
        self.team = gram.team
        self.shares = gram.team.make(_Share.submatrices, gram.shares, index)

    def add_product(self, out: Tensor, variables: Tensor, weights: Tensor, is_free: Tensor | None = None) -> None:
        out += self.team.summed(_product, self.shares, tuple(out.shape), variables, weights, is_free)


@task
class _Share:
    """What one process holds."""

    def __init__(
        self,
        team: Team,
        kernel: Kernel,
        samples: Samples,
        dtype: torch.dtype,
        cache_size: float | None,
        strata: Tensor | None,
    ) -> None:
        budget = Budget.of(cache_size, dtype, samples.device, matrix_size=len(samples) ** 2)
        self.rows = team.share(len(samples))
        self.kernel = kernel
        if strata is None:
            self.gram: Gram = FactoredGram(kernel, samples.take(self.rows), budget)
            self.points = self.gram.points
        else:
            self.gram = CachedGram(kernel, samples, budget, strata, self.rows)
            self.points = self.gram.points.take(self.rows)

    @task
    def roundings(self) -> Tensor:
        return torch.tensor([[self.gram.expected_rounding, self.gram.rounding]], dtype=torch.float64, device="cpu")

    @task
    def sizes(self) -> Tensor:
        return self.kernel.sizes(self.points)

    @task
    def is_crowded(self) -> Tensor:
        return torch.tensor(int(self.gram.is_crowded), device="cpu")

    @task
    def focus(self, is_wanted: Tensor) -> None:
        self.gram.focus(is_wanted)

    @task
    def weights(self, vectors: Tensor) -> Any:
        return self.kernel.weights(self.points, vectors[self.rows])

    @task
    def scores(self, weights: Any) -> Tensor:
        return self.kernel.scores(self.points, weights)

    @task
    def submatrices(self, index: Tensor) -> Submatrices:
        return self.gram.submatrices(index)

    @task
    def times(self, vectors: Tensor) -> Tensor:
        """Its own rows of the product, from the row cache."""
        # Each vector is posed as a problem on all the samples.
        index = torch.arange(len(vectors), device=vectors.device).repeat(vectors.shape[1], 1)
        products = _product(self.submatrices(index), index.shape, index, vectors.T.contiguous())
        return products.T[self.rows]


@task
def _product(
    matrices: Submatrices, shape: tuple[int, ...], variables: Tensor, weights: Tensor, is_free: Tensor | None = None
) -> Tensor:
    out = weights.new_zeros(shape)
    matrices.add_product(out, variables, weights, is_free)
    return out
