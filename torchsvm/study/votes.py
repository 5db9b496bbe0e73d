"""What the support sequences' words say for each letter at each position of a sequence.

A word v votes for its own letter at each offset, with a strength that depends on how many of its *other* letters
differ from the sequence's window. Every one of gkmexplain's modes is made of such votes.
"""

from collections.abc import Callable, Sequence
from itertools import combinations, product

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from torchsvm.kernels.strings.hamming import ball
from torchsvm.kernels.strings.tables import Table
from torchsvm.kernels.strings.words import Words
from torchsvm.kernels.tiles import fastest_tile
from torchsvm.runtime import spans

Strengths = Sequence[float]  # By the number of other letters that differ.
Poll = Callable[[Tensor, Words], Tensor]  # From the support's table and some sequences, to (letters, alphabet).


def poll(table: Table, same: Strengths, other: Strengths | None, n_windows: int) -> Poll:
    """The quicker way to count the votes at `n_windows` from each support table.

    `same` is for the letter that is there, and `other` for the rest, whose votes may be anything if it is None.
    """
    radius = max(len(same) - 1, len(other or ()))
    if n_windows * ball(radius, table.length, table.n_letters) < 2 * table.length * table.size:
        return ByNeighbours(table, same, other or (), radius)
    return ByTables(table, [same] if other in (None, same) else [same, other or (0.0,)])


class ByNeighbours:
    """Visits each window's neighbours. A neighbour is a shift of some letters around the alphabet."""

    def __init__(self, table: Table, same: Strengths, other: Strengths, radius: int) -> None:
        self.table, length, blocks = table, table.length, []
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
        size, length, device = self.table.n_letters, self.table.length, support.device
        self.shifts, self.strengths = self.shifts.to(device), self.strengths.to(device)
        turns = torch.arange(size, device=device)
        place_values = size ** torch.arange(length - 1, -1, -1, device=device)[:, None]
        votes, starts = support.new_zeros(len(words.letters), size), words.weights.nonzero()[:, 0]
        for some in spans(len(starts), fastest_tile(device) // len(self.shifts)):
            positions = starts[some, None] + torch.arange(length, device=device)
            letters = (words.letters[positions][..., None] + turns) % size  # (windows, offsets, shifts)
            neighbours = ((letters * place_values).flatten(1).double() @ self.shifts.T).long()
            by_shift = support.take(neighbours) @ self.strengths * words.weights[starts[some], None]
            votes.view(-1).index_add_(0, (positions[..., None] * size + letters).view(-1), by_shift.view(-1))
        return votes


class ByTables:
    """For each offset, a table of the votes at every word. A window then takes one look-up an offset."""

    def __init__(self, table: Table, kinds: list[Strengths]) -> None:
        self.table, self.kinds = table, kinds
        self._support: Tensor | None = None

    def __call__(self, support: Tensor, words: Words) -> Tensor:
        if support is not self._support:
            self._support, self._tables = (
                support,
                [self._spread(support, offset) for offset in range(self.table.length)],
            )
        size, length = self.table.n_letters, self.table.length
        codes, weights = self.table.entries(words)
        n_windows, letters = max(len(codes) - length + 1, 0), words.letters.to(codes.dtype)
        votes = support.new_zeros(len(codes), len(self.kinds) * size)
        rest, weights = codes[:n_windows] % size ** (length - 1), weights[:n_windows, None].float()
        steps = letters[:-1] - letters[1:]
        for offset, table in enumerate(self._tables):  # `rest` is the word without its letter at this offset.
            votes[offset : offset + n_windows].addcmul_(table.index_select(0, rest), weights)
            if offset + 1 < length:
                rest.add_(steps[offset : offset + n_windows], alpha=size ** (length - 2 - offset))
        if len(self.kinds) == 1:
            return votes
        return torch.where(one_hot(letters.long(), size).bool(), votes[:, :size], votes[:, size:])

    def _spread(self, support: Tensor, offset: int) -> Tensor:
        """(the other letters, kinds and the letter at `offset`)"""
        size, length = self.table.n_letters, self.table.length
        by_letter = support.view(size**offset, size, -1).transpose(0, 1)
        spread = [
            Table(size, length - 1, strengths).spread(by_letter.clone(memory_format=torch.contiguous_format).flatten(1))
            for strengths in self.kinds
        ]
        return torch.stack([row for tables in spread for row in tables], 1)
