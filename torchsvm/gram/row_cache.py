"""Rows of the Gram matrix against one set of columns, kept for as long as there is room."""

from collections.abc import Iterator
from functools import cached_property

import torch
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.features.dense import DenseFeatures
from torchsvm.gram.base import Gram, look_up
from torchsvm.kernels.points import Points
from torchsvm.kernels.tiles import ALIGNMENT, tiles

# Where an entry takes fewer multiply-adds than this, fresh memory costs more than computing again the few idle rows
# that return. So those give up their slots even when there is room.
_CHEAP_ENTRY = 200
_IDLE_ROUNDS = 3


class RowCache:
    """`rows[slot[i]]` is K[i, members], and `slot[i]` is -1 for a sample whose row is not held."""

    def __init__(self, gram: Gram, members: Tensor, room: Tensor) -> None:
        n, capacity = len(gram), len(room)
        self.kernel, self.points, self.tile_size = gram.kernel, gram.points, gram.budget.tile
        self.members, self.rows = members, room
        self.slot = members.new_full((n,), -1)
        self.column = members.new_full((n,), -1)
        self.column[members] = torch.arange(len(members), device=members.device)
        self.is_crowded = False
        self._is_cheap = gram.entry_cost < _CHEAP_ENTRY
        self._owner = members.new_empty(capacity)
        self._last_used = members.new_zeros(capacity)
        self._filled = self._clock = 0

    @cached_property
    def columns(self) -> Points:
        return self.points if len(self.members) == len(self.points) else self.points.take(self.members)

    def add_product(
        self, out: Tensor, targets: Tensor, samples: Tensor, weights: Tensor, columns: Tensor, lasting: Tensor
    ) -> None:
        """out[targets[p]] += weights[p] @ K[samples[p], members[columns[p]]], computing the rows that it lacks.

        Those of the `lasting` samples are kept first. The others are worth only room to spare, and only if dear.
        """
        self._clock += 1
        needed = samples[weights != 0].unique()
        slots = self.slot[needed]
        self._last_used[slots[slots >= 0]] = self._clock
        is_passing, order = (~torch.isin(missing := needed[slots < 0], lasting)).byte().sort(stable=True)
        missing, n_lasting = missing[order], len(missing) - int(is_passing.sum())
        room = len(self.rows) - (len(needed) - len(missing))
        self.is_crowded |= n_lasting > room
        n_kept = min(max(n_lasting, 0 if self._is_cheap else len(self.rows) - self._filled), room, len(missing))
        if n_kept:
            self._load(missing[:n_kept])
        ops.add_rows(out, targets, self.rows, look_up(self.slot, samples), weights, columns)
        if len(missing) > n_kept:
            product = self._streamed(missing[n_kept:], samples, weights)
            out.index_add_(0, targets, product.gather(1, columns.clamp_min(0)) * (columns >= 0))

    def _load(self, samples: Tensor) -> None:
        slots = self._claim(samples)
        for columns, rows, values in self._tiles(samples):
            ops.store_rows(self.rows, slots[rows], columns.start, values)

    def _streamed(self, chosen: Tensor, samples: Tensor, weights: Tensor) -> Tensor:
        """(problems, members): the part of the product that is due to the `chosen` samples, whose rows are not kept."""
        place = torch.full_like(self.slot, -1)
        place[chosen] = torch.arange(len(chosen), device=chosen.device)
        terms = weights.new_zeros(len(weights), 1 + len(chosen) + ALIGNMENT)
        terms = terms.scatter_add_(1, 1 + look_up(place, samples), weights)[:, 1:].T
        product = weights.new_zeros(len(self.columns), len(weights))
        for columns, rows, values in self._tiles(chosen):
            product[columns] += DenseFeatures(values).times(terms[rows])
        return product.T

    def _tiles(self, samples: Tensor) -> Iterator[tuple[slice, slice, Tensor]]:
        """Tiles of K[members, samples]. The last ones may be wider than there are samples."""
        padding = -len(samples) % ALIGNMENT if len(samples) > 4 else 0
        points = self.points.take(torch.cat([samples, samples[:1].expand(padding)]))
        return tiles(self.kernel.tile, self.columns, points, self.tile_size)

    def _claim(self, samples: Tensor) -> Tensor:
        """Give them slots never used and then, when there are no more, those that have gone unused the longest."""
        idle = int((self._last_used[: self._filled] < self._clock - _IDLE_ROUNDS).sum()) if self._is_cheap else 0
        fresh = min(max(len(samples) - idle, 0), len(self.rows) - self._filled)
        slots = torch.arange(self._filled, self._filled + fresh, device=self.slot.device)
        if fresh < len(samples):
            evicted = self._last_used[: self._filled].topk(len(samples) - fresh, largest=False, sorted=False).indices
            self.slot[self._owner[evicted]] = -1
            slots = torch.cat([slots, evicted])
        self._filled += fresh
        self.slot[samples], self._owner[slots], self._last_used[slots] = slots, samples, self._clock
        return slots
