"""Explanations of `GappedKmer`'s RBF types.

Under an RBF each support sequence counts by how similar it is to the one explained, so no table of words serves all.
An index of the support's words gives, for a window, just the occurrences that are within a few mismatches of it.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from torchsvm.kernels.strings.hamming import ball
from torchsvm.kernels.strings.words import Words
from torchsvm.runtime import CPU
from torchsvm.sequences.model import SequenceModel
from torchsvm.sequences.votes import Strengths
from torchsvm_ops.cpu.near_words import Neighbourhood, WordIndex, rbf_mutants, rbf_votes

_MOST_SUPPORT = 1 << 23  # An occurrence has 23 bits for its sequence's number.


class IndexedRBF:
    """It runs on the host, since the work is to chase an index."""

    def __init__(self, model: SequenceModel) -> None:
        self._model = model
        self._table = model.plain_table()
        self._index = self._indexed(*model.support(CPU))

    def votes(self, same: Strengths, other: Strengths, words: Words, scales: Tensor) -> Tensor:
        """(positions, 4): as in `votes`, with each support sequence's coefficient times the RBF's slope there."""
        length = self._table.length
        votes = torch.zeros(len(words.letters), 4, dtype=torch.float32, device=CPU)
        strengths = torch.stack([padded(same, length), padded(other, length)])
        near = self._neighbourhood(max(len(same) - 1, len(other)))
        rbf_votes(votes, (words.starts, *self._table.entries(words)), scales, strengths, near, self._index)
        return votes

    def mutant_scores(self, words: Words, scales: Tensor) -> Tensor:
        """(positions, 4): the score, without the bias, with each letter XORed with 0 to 3. `scales` normalise those."""
        scores = torch.empty_like(scales)
        near = self._neighbourhood(len(self._model.comparison.by_mismatches))
        rbf_mutants(scores, (words.starts, *self._table.entries(words)), scales, near, self._index)
        return scores

    def _neighbourhood(self, radius: int) -> Neighbourhood:
        _, length, by_mismatches, _ = self._model.comparison
        most_counted = len(by_mismatches) - 1
        masks = np.zeros(1, np.int64)
        counts = np.zeros(1, np.int64)  # Of the bases that each mask changes.
        for base in range(length):
            has_room = counts < max(radius, most_counted)
            masks = np.concatenate([masks, *(masks[has_room] | change << 2 * base for change in (1, 2, 3))])
            counts = np.concatenate([counts, np.tile(counts[has_room] + 1, 3)])
        in_order = torch.from_numpy(masks[np.argsort(counts, kind="stable")])
        gamma = self._model.gamma
        assert gamma is not None
        return Neighbourhood(in_order, ball(most_counted, length, 4), padded(by_mismatches, length), float(gamma))

    def _indexed(self, support: Words, scales: Tensor, coefficients: Tensor) -> WordIndex:
        if len(support) > _MOST_SUPPORT:
            raise ValueError(f"An RBF is explained for up to {_MOST_SUPPORT:,} support vectors, not {len(support):,}.")
        codes, weights = (tensor.numpy() for tensor in self._table.entries(support))
        owners = np.repeat(np.arange(len(support)), support.starts.diff().numpy())
        # One plain sort of these numbers is several times as fast as sorting positions by their codes.
        packed = np.sort((codes.astype(np.int64) << 32 | owners << 8 | weights)[weights > 0])
        sorted_codes = packed >> 32
        firsts = np.flatnonzero(np.diff(sorted_codes, prepend=-1, append=-2))
        is_present = np.zeros(max(self._table.size, 64), bool)
        is_present[sorted_codes] = True
        present = np.packbits(is_present, bitorder="little").view("<u8")
        counts = np.bitwise_count(present)
        ranks = np.cumsum(counts, dtype=np.int32) - counts
        arrays = (present.astype(np.int64), ranks, firsts, packed.astype(np.int32))
        return WordIndex._make([*map(torch.from_numpy, arrays), scales, coefficients])


def padded(by_mismatches: Sequence[float], length: int) -> Tensor:
    """(length + 2,): filled up with 0, so that the ops need no check of the number of mismatches."""
    return torch.from_numpy(np.r_[by_mismatches, np.zeros(length + 2)][: length + 2])
