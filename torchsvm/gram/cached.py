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
from torchsvm.kernels.tiles import fill_symmetric, gathered, tiles
from torchsvm.runtime import thresholds
from torchsvm_ops import workers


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
        """`strata` (samples,) numbers each sample's stratum. Products leave out all but these `columns`."""
        super().__init__(kernel, samples, budget, points)
        self.strata = strata
        self._n_strata = int(strata.max()) + 1
        if self._n_strata == 1:
            self.fused = FusedKernel.of(kernel, self.points)
        else:
            self.fused = None
        self._columns = torch.arange(len(samples), device=strata.device)[columns]
        room = budget.rows
        if self.fused:  # The fused ops make no tiles.
            room += budget.for_tiles
        one_row = len(self._columns)
        self._pool = self.new_empty(min(max(room, one_row), one_row * len(samples)))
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

    def rounded_values(self, rows: Tensor) -> Tensor:
        if self.fused is None:
            return super().rounded_values(rows)
        values = self.new_empty(1, len(rows), len(rows))
        self.fused.fill(values, rows[None], rows[None])
        return values[0]

    def _lay_out(self, columns: Tensor) -> None:
        """Divide the pool among empty caches for these columns, one a stratum, each with room for equally many rows."""
        capacity = min(len(self._pool) // max(len(columns), 1), len(self))
        strata = self.strata[columns]
        sizes = strata.bincount(minlength=self._n_strata).tolist()
        rooms = self._pool[: capacity * len(columns)].split([capacity * size for size in sizes])
        self.caches: list[RowCache] = []
        members_by_stratum = columns[strata.argsort(stable=True)].split(sizes)
        for members, room in zip(members_by_stratum, rooms, strict=True):
            room = room.view(capacity, len(members))
            if self.fused:
                self.caches.append(FusedRowCache(self, members, room, self.fused))
            else:
                self.caches.append(RowCache(self, members, room))


# A working set's variable has its row in the caches, or is cold, which means that it has not, or is padding.
_HELD = 0
_COLD = 1
_PADDING = 2


class _CacheUse(NamedTuple):
    """A cache, the problems that have variables in its stratum, and each of their variables' column in it."""

    cache: RowCache
    problems: Tensor
    columns: Tensor


class CachedSubmatrices(Submatrices):
    def __init__(self, gram: CachedGram, index: Tensor) -> None:
        self.gram = gram
        self.index = index
        # Which strata each problem has variables in. The first column takes the padding.
        touches = torch.zeros(len(index), len(gram.caches) + 1, dtype=torch.bool, device=index.device)
        touches.scatter_(1, look_up(gram.strata, index) + 1, True)
        self.uses = []
        for stratum, cache in enumerate(gram.caches):
            if not len(cache.members):
                continue
            problems = touches[:, stratum + 1].nonzero()[:, 0]
            if len(problems):
                self.uses.append(_CacheUse(cache, problems, look_up(cache.column, index[problems])))

    def add_product(self, out: Tensor, variables: Tensor, weights: Tensor, is_free: Tensor | None = None) -> None:
        samples = look_up(self.index, variables)
        if is_free is None:
            lasting = samples
        else:
            lasting = samples.masked_fill(~is_free, -1)

        def add(use: _CacheUse) -> None:
            cache, problems, columns = use
            cache.add_product(out, problems, samples[problems], weights[problems], columns, lasting[problems])

        workers.share_if_many(add, self.uses)

    def blocks(self, problems: Tensor, variables: Tensor) -> tuple[Tensor, Tensor]:
        # Most newcomers to a working set do not move, so only their block is computed, and not their rows.
        samples = look_up(self.index[problems], variables)
        users = self._users(problems)
        is_cold = torch.zeros_like(samples, dtype=torch.bool)
        for cache, targets in users:
            is_cold[targets] |= look_up(cache.slot, samples[targets]) < 0
        # Padding counts as cold too, so this sum is _HELD, _COLD or _PADDING.
        state, order = (is_cold.long() + (samples < 0)).sort(stable=True)
        variables = variables.gather(1, order)
        samples = samples.gather(1, order)

        blocks = self.gram.scratch.blocks(*variables.shape)
        held = samples.masked_fill(state > _HELD, -1)
        for cache, targets in users:
            slots = look_up(cache.slot, held[targets])
            ops.gather_blocks(blocks, targets, cache.rows, slots, look_up(cache.column, samples[targets]))
        self._fill_cold_rows(blocks, samples, state)
        return variables, blocks

    def _fill_cold_rows(self, blocks: Tensor, samples: Tensor, state: Tensor) -> None:
        """Compute the blocks' rows that no cache holds. `samples` and `state` are (problems, q), sorted by state."""
        gram = self.gram
        if gram.fused:
            gram.fused.fill(blocks, samples.masked_fill(state != _COLD, -1), samples)
            return
        counts = torch.stack([(state < _COLD).sum(1), (state < _PADDING).sum(1)], 1).tolist()
        if not blocks.is_cpu and self._fill_from_one_matrix(blocks, samples, state, counts):
            return

        def fill_block(p: int) -> None:
            n_held, size = counts[p]
            cold = slice(n_held, size)
            blocks[p, cold, :n_held] = blocks[p, :n_held, cold].T
            points = gathered(gram.points, samples[p, cold])
            fill_symmetric(blocks[p], gram.kernel.tile, points, gram.budget.tile, corner=n_held)

        workers.share_if_many(fill_block, [p for p, (n_held, size) in enumerate(counts) if n_held < size])

    def _fill_from_one_matrix(self, blocks: Tensor, samples: Tensor, state: Tensor, counts: list[list[int]]) -> bool:
        """Fill the cold rows from one matrix, of all cold samples against all the working sets' samples.

        It does nothing, and returns false, unless that beats a launch for each problem.
        """
        gram = self.gram
        cold = samples[state == _COLD].unique()
        all_samples = samples[state < _PADDING].unique()
        n_cold = [size - n_held for n_held, size in counts if n_held < size]
        one_by_one = sum(count**2 / 2 * gram.entry_cost + thresholds.WORK_OF_A_SMALL_TILE for count in n_cold)
        if len(n_cold) < 2 or len(cold) * len(all_samples) * gram.entry_cost > one_by_one:
            return False
        slots = torch.searchsorted(cold, samples).masked_fill_(state != _COLD, -1)
        columns = torch.searchsorted(all_samples, samples).masked_fill_(state == _PADDING, -1)
        targets = torch.arange(len(blocks), device=blocks.device)
        left = gram.points.take(cold)
        right = gram.points.take(all_samples)
        for down, across, values in tiles(gram.kernel.tile, left, right, gram.budget.tile):
            ops.gather_blocks(blocks, targets, values.contiguous(), _within(slots, down), _within(columns, across))
        return True

    def _users(self, problems: Tensor) -> list[tuple[RowCache, Tensor]]:
        """The caches that these problems draw on, each with the positions in `problems` of those that do."""
        users = [(use.cache, torch.isin(problems, use.problems).nonzero()[:, 0]) for use in self.uses]
        return [(cache, targets) for cache, targets in users if len(targets)]


def _within(positions: Tensor, span: slice) -> Tensor:
    """The positions counted from the start of the span, and negative outside it."""
    return (positions - span.start).masked_fill_(positions >= span.stop, -1)
