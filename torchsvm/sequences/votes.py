"""What the support sequences' words contribute to each letter at each position of a sequence.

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
Poll = Callable[[Tensor, Words], Tensor]  # From the support's table (words,) and sequences, to (positions, letters).


def poll(table: Table, same: Strengths, other: Strengths | None, n_windows: int, device: torch.device) -> Poll:
    """The quicker way, within memory, to count the votes at `n_windows` from each support table.

    `same` is for the letter that is there, and `other` for the rest, whose votes may be anything if it is None.
    """
    radius = max(len(same) - 1, len(other or ()))
    n_entries = table.size * table.length * table.n_letters
    n_neighbours = n_windows * ball(radius, table.length, table.n_letters)
    if n_neighbours < n_entries / 2 or 8 * n_entries > free_bytes(device):
        return ByNeighbours(table, same, other or (), radius)
    return ByTable(table, same, other)


class ByNeighbours:
    """Looks up every word within `radius` mismatches of each window.

    A neighbour is given by how far each letter is shifted, cyclically, along the alphabet. One list of shifts then
    serves every window.
    """

    def __init__(self, table: Table, same: Strengths, other: Strengths, radius: int) -> None:
        self.table = table
        length = table.length
        blocks = []
        for n_changed in range(min(radius, length) + 1):
            amounts = np.array(list(product(range(1, table.n_letters), repeat=n_changed)), np.int64)
            for offsets in combinations(range(length), n_changed):
                block = np.zeros((len(amounts), length), np.int64)
                block[:, offsets] = amounts
                blocks.append(block)
        shifts = np.concatenate(blocks)  # (neighbours, offsets)
        is_changed = shifts > 0
        changes_elsewhere = np.count_nonzero(shifts, axis=1)[:, None] - is_changed
        padding = np.zeros(length + 1)  # A word with too many mismatches has no vote.
        if_same = np.r_[same, padding][changes_elsewhere]
        if_other = np.r_[other, padding][changes_elsewhere]
        strengths = np.where(is_changed, if_other, if_same)
        one_hot = np.eye(table.n_letters)[shifts]
        # Both are (neighbours, offsets * shifts).
        self.shifts = torch.from_numpy(one_hot).flatten(1)
        self.strengths = torch.from_numpy(one_hot * strengths[..., None]).flatten(1).float()

    def __call__(self, support: Tensor, words: Words) -> Tensor:
        n_letters = self.table.n_letters
        length = self.table.length
        device = support.device
        self.shifts = self.shifts.to(device)
        self.strengths = self.strengths.to(device)
        amounts = torch.arange(n_letters, device=device)
        place_values = n_letters ** torch.arange(length - 1, -1, -1, device=device)[:, None]
        votes = support.new_zeros(len(words.letters), n_letters)
        window_starts = words.weights.nonzero()[:, 0]
        for batch in spans(len(window_starts), fastest_tile(device) // len(self.shifts)):
            starts = window_starts[batch]
            positions = starts[:, None] + torch.arange(length, device=device)
            letters = (words.letters[positions][..., None] + amounts) % n_letters  # (windows, offsets, shifts)
            # A product with the one-hot shifts picks one letter at each offset, and adds up the neighbour's code.
            neighbours = ((letters * place_values).flatten(1).double() @ self.shifts.T).long()
            by_shift = (support.take(neighbours) @ self.strengths) * words.weights[starts, None]
            targets = positions[..., None] * n_letters + letters
            votes.view(-1).index_add_(0, targets.view(-1), by_shift.view(-1))
        return votes


class ByTable:
    """A table of the votes at every offset of every word. A window then takes one look-up."""

    def __init__(self, table: Table, same: Strengths, other: Strengths | None) -> None:
        self.table = table
        self.same = same
        self.other = None if other == same else other  # With None, one spreading serves both.
        self._support: Tensor | None = None

    def __call__(self, support: Tensor, words: Words) -> Tensor:
        if support is not self._support:
            self._votes = self._tabulated(support)
            self._support = support
        votes = support.new_zeros(len(words.letters), self.table.n_letters)
        ops.add_votes(votes, self._votes, *self.table.entries(words))
        return votes

    def _tabulated(self, support: Tensor) -> Tensor:
        """(words, offsets, letters): the votes that a window gets, for each word that it could be."""
        n_letters = self.table.n_letters
        length = self.table.length
        device = support.device
        votes = empty(len(support), length, n_letters, dtype=support.dtype, device=device)
        # For one offset: (the word's other letters, the letter voted for).
        rows = empty(len(support) // n_letters, n_letters, dtype=support.dtype, device=device)
        every_row = torch.arange(len(rows), device=device)
        for offset in range(length):
            # A word's code splits into the letters before this offset, the letter at it, and those after it.
            split_shape = (n_letters**offset, n_letters, -1)
            by_letter = support.view(split_shape).transpose(0, 1)
            same = self._spread(by_letter, self.same)
            if self.other is None:
                other = same
            else:
                other = self._spread(by_letter, self.other)
            ops.store_rows(rows, every_row, 0, other)
            at_offset = votes.view(*split_shape, length, n_letters)[..., offset, :]
            for letter, destination in enumerate(at_offset.unbind(1)):  # The words that have this letter there.
                rows[:, letter] = same[letter]
                destination.copy_(rows.view_as(destination))
                rows[:, letter] = other[letter]
        return votes

    def _spread(self, by_letter: Tensor, strengths: Strengths) -> Tensor:
        """(the letter at one offset, the other letters): each entry's sum over its neighbours, times `strengths`."""
        tables = empty(*by_letter.shape, dtype=by_letter.dtype, device=by_letter.device).copy_(by_letter)
        return Table(self.table.n_letters, self.table.length - 1, strengths).spread(tables.flatten(1))
