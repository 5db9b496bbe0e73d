"""A Gram matrix whose rows are computed when a variable first moves. Best when few samples become support vectors."""

from typing import NamedTuple

import torch
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.features import Samples
from torchsvm.gram.base import Gram, Submatrices, look_up
from torchsvm.gram.budget import Budget
from torchsvm.gram.row_cache import RowCache
from torchsvm.kernels import Kernel
from torchsvm.kernels.tiles import fill_symmetric


class CachedGram(Gram):
    """Rows are held stratum by stratum, where a stratum is samples that enter problems together, such as a class.

    A class pair then pays only for its own two classes' columns, and shares them with every other pair.
    """

    def __init__(
        self, kernel: Kernel, samples: Samples, budget: Budget, strata: Tensor, columns: slice = slice(None)
    ) -> None:
        """Products leave out all but these `columns`."""
        super().__init__(kernel, samples, budget)
        self.strata, self._own = strata, torch.arange(len(samples), device=strata.device)[columns]
        self._pool = self.new_empty(min(max(budget.rows, len(self._own)), len(self._own) * len(samples)))
        self._lay_out(self._own)

    @property
    def is_crowded(self) -> bool:
        return any(cache.is_crowded for cache in self.caches)

    @property
    def is_cached(self) -> bool:
        return True

    def focus(self, is_wanted: Tensor) -> None:
        super().focus(is_wanted)
        self._lay_out(self._own[is_wanted[self._own]])

    def submatrices(self, index: Tensor) -> Submatrices:
        return CachedSubmatrices(self, index)

    def _lay_out(self, columns: Tensor) -> None:
        capacity, strata = min(len(self._pool) // max(len(columns), 1), len(self)), self.strata[columns]
        sizes = strata.bincount(minlength=int(self.strata.max()) + 1).tolist()
        rooms = self._pool[: capacity * len(columns)].split([capacity * size for size in sizes])
        parts = zip(columns[strata.argsort(stable=True)].split(sizes), rooms, strict=True)
        self.caches: list[RowCache] = [RowCache(self, own, room.view(capacity, len(own))) for own, room in parts]


class _Share(NamedTuple):
    """A cache, the problems that have variables in its stratum, and each of their variables' column in it."""

    cache: RowCache
    problems: Tensor
    columns: Tensor


class CachedSubmatrices(Submatrices):
    def __init__(self, gram: CachedGram, index: Tensor) -> None:
        self.gram, self.index = gram, index
        touches = torch.zeros(len(index), len(gram.caches) + 1, dtype=torch.bool, device=index.device)
        touches.scatter_(1, look_up(gram.strata, index) + 1, True)
        self.shares = []
        for stratum, cache in enumerate(gram.caches):
            if len(cache.members) and len(problems := touches[:, stratum + 1].nonzero()[:, 0]):
                self.shares.append(_Share(cache, problems, look_up(cache.column, index[problems])))

    def add_product(self, out: Tensor, variables: Tensor, weights: Tensor, is_free: Tensor | None = None) -> None:
        samples = look_up(self.index, variables)
        for cache, problems, columns in self.shares:
            lasting = (samples if is_free is None else samples.masked_fill(~is_free, -1))[problems]
            cache.add_product(out, problems, samples[problems], weights[problems], columns, lasting)

    def blocks(self, problems: Tensor, variables: Tensor) -> tuple[Tensor, Tensor]:
        # Most newcomers to a working set do not move, so only their block is computed, and not their rows.
        samples = look_up(self.index[problems], variables)
        users = self._users(problems)
        is_cold = torch.zeros_like(samples, dtype=torch.bool)
        for cache, targets in users:
            is_cold[targets] |= look_up(cache.slot, samples[targets]) < 0
        rank, order = (is_cold.long() + (samples < 0)).sort(stable=True)  # Held, then cold, then padding.
        variables, samples = variables.gather(1, order), samples.gather(1, order)

        blocks = self.gram.scratch_blocks(*variables.shape)
        held = samples.masked_fill(rank > 0, -1)
        for cache, targets in users:
            slots, columns = look_up(cache.slot, held[targets]), look_up(cache.column, samples[targets])
            ops.gather_blocks(blocks, targets, cache.rows, slots, columns)
        for p, (n_held, size) in enumerate(torch.stack([(rank < 1).sum(1), (rank < 2).sum(1)], 1).tolist()):
            if n_held < size:
                block, cold = blocks[p], slice(n_held, size)
                block[cold, :n_held] = block[:n_held, cold].T
                points = self.gram.points.take(samples[p, cold])
                fill_symmetric(block[cold, cold], self.gram.kernel.tile, points, self.gram.budget.tile)
        return variables, blocks

    def _users(self, problems: Tensor) -> list[tuple[RowCache, Tensor]]:
        """The caches that these problems draw on, each with the positions in `problems` of those that do."""
        users = [(share.cache, torch.isin(problems, share.problems).nonzero()[:, 0]) for share in self.shares]
        return [(cache, targets) for cache, targets in users if len(targets)]
