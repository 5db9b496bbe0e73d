"""Rows of the Gram matrix against one set of columns, kept for as long as there is room."""

from functools import cached_property

import torch
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.features.dense import DenseFeatures
from torchsvm.gram.base import Gram, look_up
from torchsvm.gram.fused import FusedKernel
from torchsvm.kernels.points import Points
from torchsvm.kernels.tiles import ALIGNMENT, UseOfTile, gathered, use_tiles
from torchsvm.runtime import spans
from torchsvm.runtime.memory import fault_in

# Where an entry takes fewer multiply-adds than this, fresh memory costs more than computing again the few idle rows
# that return. So those give up their slots even when there is room.
_CHEAP_ENTRY = 200
_IDLE_ROUNDS = 3
_MOST_REPEATS = 2  # How often problems may compute the same entry, before it pays to store it for all of them.


class RowCache:
    """`rows[slot[i]]` is K[i, members], and `slot[i]` is -1 for a sample whose row is not held."""

    def __init__(self, gram: Gram, members: Tensor, room: Tensor) -> None:
        self.kernel = gram.kernel
        self.points = gram.points
        self.tile_size = gram.budget.tile
        self.members = members
        self.rows = room
        self.slot = members.new_full((len(gram),), -1)
        self.column = members.new_full((len(gram),), -1)
        self.column[members] = torch.arange(len(members), device=members.device)
        self.is_crowded = False
        self._is_cheap = gram.entry_cost < _CHEAP_ENTRY
        self._owner = members.new_empty(len(room))  # The sample whose row each slot holds.
        self._last_used = members.new_zeros(len(room))
        self._n_filled = 0
        self._clock = 0

    def add_product(
        self, out: Tensor, targets: Tensor, samples: Tensor, weights: Tensor, columns: Tensor, lasting: Tensor
    ) -> None:
        """out[targets[p]] += weights[p] @ K[samples[p], members[columns[p]]], computing the rows that it lacks.

        The rows of the `lasting` samples, which are likely to be needed again, are kept first. The others are kept only
        in slots that have never been used, and only if they are expensive to compute.
        """
        self._clock += 1
        needed = samples[weights != 0].unique()
        slots = self.slot[needed]
        self._last_used[slots[slots >= 0]] = self._clock

        # The rows to compute, with the lasting ones first.
        missing = needed[slots < 0]
        is_transient, order = (~torch.isin(missing, lasting)).byte().sort(stable=True)
        missing = missing[order]
        n_lasting = len(missing) - int(is_transient.sum())

        n_hits = len(needed) - len(missing)
        room = len(self.rows) - n_hits
        self.is_crowded |= n_lasting > room
        if self._is_cheap:
            n_spare = 0
        else:
            n_spare = len(self.rows) - self._n_filled
        n_kept = min(max(n_lasting, n_spare), room, len(missing))
        if n_kept:
            self._store(missing[:n_kept], self._assign_slots(missing[:n_kept]))
        ops.add_rows(out, targets, self.rows, look_up(self.slot, samples), weights, columns)
        if len(missing) > n_kept:
            self._add_unkept(out, targets, samples, weights, columns, missing[n_kept:])

    def _store(self, samples: Tensor, slots: Tensor) -> None:
        """Compute these samples' rows into these slots."""

        def store(columns: slice, rows: slice, values: Tensor) -> None:
            ops.store_rows(self.rows, slots[rows], columns.start, values)

        self._use_tiles(store, samples)

    def _add_unkept(
        self, out: Tensor, targets: Tensor, samples: Tensor, weights: Tensor, columns: Tensor, unkept: Tensor
    ) -> None:
        """The part of the product that is due to the `unkept` samples, whose rows are computed for this alone."""
        # Each problem's weight for each unkept sample. A first column takes all other weights, and is dropped. The
        # last ones stay zero, for the padding that `_use_tiles` adds.
        terms = weights.new_zeros(len(weights), 1 + len(unkept) + ALIGNMENT)
        terms.scatter_add_(1, 1 + self._positions(samples, unkept), weights)
        terms = terms[:, 1:].T
        product = weights.new_zeros(len(self.members), len(weights))

        def add(some_members: slice, rows: slice, values: Tensor) -> None:
            product[some_members] += DenseFeatures(values).times(terms[rows])

        self._use_tiles(add, unkept)
        # This writes to no entry of another cache's, which a worker may be adding to.
        own_row = torch.arange(len(weights), device=weights.device)[:, None]
        ops.add_rows(out, targets, product.T.contiguous(), own_row, weights.new_ones(own_row.shape), columns)

    def _positions(self, samples: Tensor, among: Tensor) -> Tensor:
        """Where each of the samples is in `among`, or -1."""
        position = torch.full_like(self.slot, -1)
        position[among] = torch.arange(len(among), device=among.device)
        return look_up(position, samples)

    @cached_property
    def _member_points(self) -> Points:
        if len(self.members) == len(self.points):
            return self.points
        return gathered(self.points, self.members)

    def _use_tiles(self, use: UseOfTile, samples: Tensor) -> None:
        """Call `use` on tiles of K[members, samples]. The last ones may be wider than there are samples."""
        padding = 0
        if len(samples) > 4:
            padding = -len(samples) % ALIGNMENT
        points = gathered(self.points, torch.cat([samples, samples[:1].expand(padding)]))
        use_tiles(use, self.kernel.tile, self._member_points, points, self.tile_size, apart="rows")

    def _assign_slots(self, samples: Tensor) -> Tensor:
        """Give each sample a slot, and return the slots.

        Idle slots of cheap rows go first, then those never used, and then the least recently used.
        """
        last_used = self._last_used[: self._n_filled]
        if self._is_cheap:
            n_idle = int((last_used < self._clock - _IDLE_ROUNDS).sum())
        else:
            n_idle = 0
        n_fresh = min(max(len(samples) - n_idle, 0), len(self.rows) - self._n_filled)
        slots = torch.arange(self._n_filled, self._n_filled + n_fresh, device=self.slot.device)
        if n_fresh < len(samples):
            evicted = last_used.topk(len(samples) - n_fresh, largest=False, sorted=False).indices
            self.slot[self._owner[evicted]] = -1
            slots = torch.cat([slots, evicted])
        fault_in(self.rows[self._n_filled : self._n_filled + n_fresh])
        self._n_filled += n_fresh
        self.slot[samples] = slots
        self._owner[slots] = samples
        self._last_used[slots] = self._clock
        return slots


class FusedRowCache(RowCache):
    """A cache whose rows a `FusedKernel` computes.

    It is its Gram's only cache, so the targets are all the problems, in order.
    """

    def __init__(self, gram: Gram, members: Tensor, room: Tensor, fused: FusedKernel) -> None:
        super().__init__(gram, members, room)
        self.fused = fused
        self._scratch = gram.scratch

    def _store(self, samples: Tensor, slots: Tensor) -> None:
        ops.compute_rows(self.rows, slots[None], samples[None], self.members[None], *self.fused)

    def _add_unkept(
        self, out: Tensor, targets: Tensor, samples: Tensor, weights: Tensor, columns: Tensor, unkept: Tensor
    ) -> None:
        positions = self._positions(samples, unkept)
        is_term = (positions >= 0) & (weights != 0)
        n_terms = is_term.sum(1)
        n_columns = (columns >= 0).sum(1)
        sizes = torch.stack([n_terms.max(), n_columns.max(), (n_terms * n_columns).sum()])
        most_terms, most_columns, n_entries = sizes.tolist()  # One transfer from the device.
        if n_entries > _MOST_REPEATS * len(unkept) * len(self.members):
            self._add_shared(out, targets, positions, weights, columns, unkept)
            return
        terms = _true_first(is_term)[:, :most_terms]
        places = _true_first(columns >= 0)[:, :most_columns].contiguous()
        term_samples = samples.masked_fill(~is_term, -1).gather(1, terms)
        column_samples = look_up(self.members, columns.gather(1, places))
        ops.add_computed_rows(out, places, term_samples, weights.gather(1, terms), column_samples, *self.fused)

    def _add_shared(
        self, out: Tensor, targets: Tensor, positions: Tensor, weights: Tensor, columns: Tensor, unkept: Tensor
    ) -> None:
        """For problems on the same samples, such as folds: each row is computed once, and read by all."""
        for batch in spans(len(unkept), self._scratch.limit // len(self.members)):
            rows = self._scratch.shaped(1, batch.stop - batch.start, len(self.members))
            self.fused.fill(rows, unkept[None, batch], self.members[None])
            ops.add_rows(out, targets, rows[0], positions - batch.start, weights, columns)


def _true_first(mask: Tensor) -> Tensor:
    """For each row, the positions where it is true, and then the others."""
    return (~mask).byte().argsort(dim=1, stable=True)
