"""A Gram matrix whose rows are computed when a variable first moves. Best when few samples become support vectors."""

from typing import NamedTuple

import torch
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.features import Samples
from torchsvm.gram.base import Gram, Submatrices, look_up
from torchsvm.gram.budget import Budget
from torchsvm.gram.fused import FusedKernel
from torchsvm.gram.row_cache import FusedRowCache, RowCache
from torchsvm.kernels import Kernel
from torchsvm.kernels.points import Points
from torchsvm.kernels.tiles import fill_symmetric, tiles
from torchsvm.runtime import thresholds


class CachedGram(Gram):
    """Rows are held stratum by stratum, where a stratum is samples that enter problems together, such as a class.

    A class pair then pays only for its own two classes' columns, and shares them with every other pair. Each stratum
    has launches of its own, so a GPU is given just one.
    """

    def __init__(
        self,
        kernel: Kernel,
        samples: Samples,
        budget: Budget,
        strata: Tensor,
        columns: slice = slice(None),
        points: Points | None = None,
    ) -> None:
        """Products leave out all but these `columns`."""
        super().__init__(kernel, samples, budget, points)
        self.strata = strata
        self._n_strata = int(strata.max()) + 1
        if self._n_strata == 1:
            self.fused = FusedKernel.of(kernel, self.points)
        else:
            self.fused = None
        self._columns = torch.arange(len(samples), device=strata.device)[columns]
        room = budget.rows + budget.for_tiles if self.fused else budget.rows  # The fused ops make no tiles.
        self._pool = self.new_empty(min(max(room, len(self._columns)), len(self._columns) * len(samples)))
        self._lay_out(self._columns)

    @property
    def is_crowded(self) -> bool:
        return any(cache.is_crowded for cache in self.caches)

    @property
    def is_cached(self) -> bool:
        return True

    def focus(self, is_wanted: Tensor) -> None:
        super().focus(is_wanted)
        self._lay_out(self._columns[is_wanted[self._columns]])

    def submatrices(self, index: Tensor) -> Submatrices:
        return CachedSubmatrices(self, index)

    def rough_values(self, rows: Tensor) -> Tensor:
        if self.fused is None:
            return super().rough_values(rows)
        values = self.new_empty(1, len(rows), len(rows))
        self.fused.fill(values, rows[None], rows[None])
        return values[0]

    def _lay_out(self, columns: Tensor) -> None:
        capacity = min(len(self._pool) // max(len(columns), 1), len(self))
        strata = self.strata[columns]
        sizes = strata.bincount(minlength=self._n_strata).tolist()
        rooms = self._pool[: capacity * len(columns)].split([capacity * size for size in sizes])
        self.caches: list[RowCache] = []
        for members, room in zip(columns[strata.argsort(stable=True)].split(sizes), rooms, strict=True):
            room = room.view(capacity, len(members))
            if self.fused:
                self.caches.append(FusedRowCache(self, members, room, self.fused))
            else:
                self.caches.append(RowCache(self, members, room))


class _CacheUse(NamedTuple):
    """A cache, the problems that have variables in its stratum, and each of their variables' column in it."""

    cache: RowCache
    problems: Tensor
    columns: Tensor


class CachedSubmatrices(Submatrices):
    def __init__(self, gram: CachedGram, index: Tensor) -> None:
        self.gram = gram
        self.index = index
        touches = torch.zeros(len(index), len(gram.caches) + 1, dtype=torch.bool, device=index.device)
        touches.scatter_(1, look_up(gram.strata, index) + 1, True)
        self.uses = []
        for stratum, cache in enumerate(gram.caches):
            if len(cache.members) and len(problems := touches[:, stratum + 1].nonzero()[:, 0]):
                self.uses.append(_CacheUse(cache, problems, look_up(cache.column, index[problems])))

    def add_product(self, out: Tensor, variables: Tensor, weights: Tensor, is_free: Tensor | None = None) -> None:
        samples = look_up(self.index, variables)
        if is_free is None:
            lasting = samples
        else:
            lasting = samples.masked_fill(~is_free, -1)
        for cache, problems, columns in self.uses:
            cache.add_product(out, problems, samples[problems], weights[problems], columns, lasting[problems])

    def blocks(self, problems: Tensor, variables: Tensor) -> tuple[Tensor, Tensor]:
        # Most newcomers to a working set do not move, so only their block is computed, and not their rows.
        samples = look_up(self.index[problems], variables)
        users = self._users(problems)
        is_cold = torch.zeros_like(samples, dtype=torch.bool)
        for cache, targets in users:
            is_cold[targets] |= look_up(cache.slot, samples[targets]) < 0
        rank, order = (is_cold.long() + (samples < 0)).sort(stable=True)  # Held, then cold, then padding.
        variables = variables.gather(1, order)
        samples = samples.gather(1, order)

        blocks = self.gram.scratch.blocks(*variables.shape)
        held = samples.masked_fill(rank > 0, -1)
        for cache, targets in users:
            slots = look_up(cache.slot, held[targets])
            ops.gather_blocks(blocks, targets, cache.rows, slots, look_up(cache.column, samples[targets]))
        self._fill_cold_rows(blocks, samples, rank)
        return variables, blocks

    def _fill_cold_rows(self, blocks: Tensor, samples: Tensor, rank: Tensor) -> None:
        gram = self.gram
        if gram.fused:
            gram.fused.fill(blocks, samples.masked_fill(rank != 1, -1), samples)
            return
        counts = torch.stack([(rank < 1).sum(1), (rank < 2).sum(1)], 1).tolist()
        if not blocks.is_cpu and self._fill_from_one_matrix(blocks, samples, rank, counts):
            return
        for p, (n_held, size) in enumerate(counts):
            if n_held < size:
                cold = slice(n_held, size)
                blocks[p, cold, :n_held] = blocks[p, :n_held, cold].T
                points = gram.points.take(samples[p, cold])
                fill_symmetric(blocks[p, cold, cold], gram.kernel.tile, points, gram.budget.tile)

    def _fill_from_one_matrix(self, blocks: Tensor, samples: Tensor, rank: Tensor, counts: list[list[int]]) -> bool:
        """From the tiles of all cold samples against all the sets' samples, if that beats a launch for each problem."""
        gram = self.gram
        cold = samples[rank == 1].unique()
        everyone = samples[rank < 2].unique()
        n_cold = [size - n_held for n_held, size in counts if n_held < size]
        one_by_one = sum(count**2 / 2 * gram.entry_cost + thresholds.WORK_OF_A_SMALL_TILE for count in n_cold)
        if len(n_cold) < 2 or len(cold) * len(everyone) * gram.entry_cost > one_by_one:
            return False
        slots = torch.searchsorted(cold, samples).masked_fill_(rank != 1, -1)
        columns = torch.searchsorted(everyone, samples).masked_fill_(rank == 2, -1)
        targets = torch.arange(len(blocks), device=blocks.device)
        points = gram.points.take(cold), gram.points.take(everyone)
        for down, across, values in tiles(gram.kernel.tile, *points, gram.budget.tile):
            ops.gather_blocks(blocks, targets, values.contiguous(), _within(slots, down), _within(columns, across))
        return True

    def _users(self, problems: Tensor) -> list[tuple[RowCache, Tensor]]:
        """The caches that these problems draw on, each with the positions in `problems` of those that do."""
        users = [(use.cache, torch.isin(problems, use.problems).nonzero()[:, 0]) for use in self.uses]
        return [(cache, targets) for cache, targets in users if len(targets)]


def _within(positions: Tensor, span: slice) -> Tensor:
    """Counted from the start of the span, and negative outside it."""
    return (positions - span.start).masked_fill_(positions >= span.stop, -1)
