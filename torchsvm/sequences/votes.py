"""What the support sequences' words say for each letter at each position of a sequence.

A word v votes for its own letter at each offset, with a strength that depends on how many of its *other* letters
differ from the sequence's window. Every one of gkmexplain's modes is made of such votes.
"""

from collections.abc import Callable, Sequence
from itertools import combinations, product

import numpy as np
import torch
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.kernels.strings.hamming import ball
from torchsvm.kernels.strings.tables import Table
from torchsvm.kernels.strings.words import Words
from torchsvm.kernels.tiles import fastest_tile
from torchsvm.runtime import empty, free_bytes, spans

Strengths = Sequence[float]  # By the number of other letters that differ.
Poll = Callable[[Tensor, Words], Tensor]  # From the support's table and some sequences, to (letters, alphabet).


def poll(table: Table, same: Strengths, other: Strengths | None, n_windows: int, device: torch.device) -> Poll:
    """The quicker way, within memory, to count the votes at `n_windows` from each support table.

    `same` is for the letter that is there, and `other` for the rest, whose votes may be anything if it is None.
    """
    radius = max(len(same) - 1, len(other or ()))
    n_entries = table.size * table.length * table.n_letters
    if n_windows * ball(radius, table.length, table.n_letters) < n_entries / 2 or 8 * n_entries > free_bytes(device):
        return ByNeighbours(table, same, other or (), radius)
    return ByTable(table, same, other)


class ByNeighbours:
    """Visits each window's neighbours. A neighbour is a shift of some letters around the alphabet."""

    def __init__(self, table: Table, same: Strengths, other: Strengths, radius: int) -> None:
        self.table = table
        length = table.length
        blocks = []
        for m in range(min(radius, length) + 1):
            amounts = np.array(list(product(range(1, table.n_letters), repeat=m)), np.int64)
            for offsets in combinations(range(length), m):
                blocks.append(np.zeros((len(amounts), length), np.int64))
                blocks[-1][:, offsets] = amounts
        shifts = np.concatenate(blocks)
        others_differ = np.count_nonzero(shifts, axis=1)[:, None] - (shifts > 0)
        by_same, by_other = (np.r_[strengths, np.zeros(length + 1)][others_differ] for strengths in (same, other))
        chosen = np.eye(table.n_letters)[shifts]
        self.shifts = torch.from_numpy(chosen).flatten(1)
        self.strengths = (
            torch.from_numpy(chosen * np.where(shifts > 0, by_other, by_same)[..., None]).flatten(1).float()
        )

    def __call__(self, support: Tensor, words: Words) -> Tensor:
        size = self.table.n_letters
        length = self.table.length
        device = support.device
        self.shifts, self.strengths = self.shifts.to(device), self.strengths.to(device)
        turns = torch.arange(size, device=device)
        place_values = size ** torch.arange(length - 1, -1, -1, device=device)[:, None]
        votes = support.new_zeros(len(words.letters), size)
        starts = words.weights.nonzero()[:, 0]
        for some in spans(len(starts), fastest_tile(device) // len(self.shifts)):
            positions = starts[some, None] + torch.arange(length, device=device)
            letters = (words.letters[positions][..., None] + turns) % size  # (windows, offsets, shifts)
            neighbours = ((letters * place_values).flatten(1).double() @ self.shifts.T).long()
            by_shift = support.take(neighbours) @ self.strengths * words.weights[starts[some], None]
            votes.view(-1).index_add_(0, (positions[..., None] * size + letters).view(-1), by_shift.view(-1))
        return votes


class ByTable:
    """A table of the votes at every offset of every word. A window then takes one look-up."""

    def __init__(self, table: Table, same: Strengths, other: Strengths | None) -> None:
        self.table = table
        self.same = same
        self.other = None if other == same else other
        self._support: Tensor | None = None

    def __call__(self, support: Tensor, words: Words) -> Tensor:
        if support is not self._support:
            self._support, self._votes = support, self._tabulated(support)
        votes = support.new_zeros(len(words.letters), self.table.n_letters)
        ops.add_votes(votes, self._votes, *self.table.entries(words))
        return votes

    def _tabulated(self, support: Tensor) -> Tensor:
        """(words, offsets, letters)"""
        size = self.table.n_letters
        length = self.table.length
        device = support.device
        votes = empty(len(support), length, size, dtype=support.dtype, device=device)
        rows = empty(len(support) // size, size, dtype=support.dtype, device=device)
        every_row = torch.arange(len(rows), device=device)
        for offset in range(length):
            by_letter = support.view(size**offset, size, -1).transpose(0, 1)
            same = self._spread(by_letter, self.same)
            if self.other is None:
                other = same
            else:
                other = self._spread(by_letter, self.other)
            ops.store_rows(rows, every_row, 0, other)
            for letter, own in enumerate(votes.view(size**offset, size, -1, length, size)[..., offset, :].unbind(1)):
                rows[:, letter] = same[letter]
                own.copy_(rows.view_as(own))
                rows[:, letter] = other[letter]
        return votes

    def _spread(self, by_letter: Tensor, strengths: Strengths) -> Tensor:
        """(the letter at one offset, the other letters)"""
        tables = empty(*by_letter.shape, dtype=by_letter.dtype, device=by_letter.device).copy_(by_letter)
        return Table(self.table.n_letters, self.table.length - 1, strengths).spread(tables.flatten(1))
