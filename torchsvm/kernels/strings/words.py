"""Sequences as a string kernel computes on them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchsvm.features import Rows, Text, take_spans
from torchsvm.kernels.strings.alphabet import Alphabet


@dataclass(eq=False)
class Words:
    """Sequences end to end: sequence x is `letters[starts[x]:starts[x + 1]]`.

    `weights` has the weight of the word that starts at each letter.
    """

    letters: Tensor
    weights: Tensor  # uint8. It is 0 where a word would run off the end, or hold a character that is skipped.
    starts: Tensor
    n_letters: int
    dtype: torch.dtype
    self_similarities: Tensor | None = None  # The kernel's diagonal, once it is known.
    entries: tuple[Tensor, Tensor] | None = None  # The cached result of `Table.entries`.

    @classmethod
    def of(
        cls,
        text: Text,
        alphabet: Alphabet,
        length: int,
        dtype: torch.dtype,
        device: torch.device,
        profile: Callable[[int], NDArray] = np.ones,
    ) -> Self:
        """Encode the text for words of this `length`. `profile(n)` gives the weights of a sequence's n words."""
        codes, n_letters = alphabet.encode(text)
        # Sequences of one length have the same weights. Joining them as bytes needs no Python loop over the sequences.
        weights_by_length = {}
        for sequence_length in np.unique(text.lengths).tolist():
            n_words = max(sequence_length - length + 1, 0)
            word_weights = profile(n_words).astype(np.uint8).tobytes()
            weights_by_length[sequence_length] = word_weights.ljust(sequence_length, b"\0")
        joined = bytearray().join(map(weights_by_length.__getitem__, text.lengths.tolist()))
        letters = torch.from_numpy(codes).to(device)
        weights = torch.from_numpy(np.frombuffer(joined, np.uint8)).to(device)
        if codes.max(initial=0) >= n_letters:
            letters, weights = within(letters, weights, n_letters, length)
        return cls(letters, weights, torch.from_numpy(text.starts).to(device), n_letters, dtype)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def tensors(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.letters, self.weights, self.starts

    def take(self, rows: Rows) -> Self:
        starts, (letters, weights) = take_spans(self.starts, rows, self.letters, self.weights)
        self_similarities = None if self.self_similarities is None else self.self_similarities[rows]
        return type(self)(letters, weights, starts, self.n_letters, self.dtype, self_similarities)

    def with_other_strand(self, length: int) -> Self:
        """Each sequence followed by its reverse complement, whose words keep their weights."""
        letters = torch.cat([self.letters, 3 - self.letters.flip(0)])
        weights = torch.cat([self.weights, self.weights.flip(0).roll(1 - length)])
        starts = torch.cat([self.starts[:-1], len(letters) - self.starts.flip(0)])
        # Flipping all the letters also reversed the order of the sequences, so x's other strand is x-th from the end.
        forward = torch.arange(len(self), device=starts.device)
        order = torch.stack([forward, 2 * len(self) - 1 - forward], 1).view(-1)
        _, (letters, weights) = take_spans(starts, order, letters, weights)
        return type(self)(letters, weights, 2 * self.starts, self.n_letters, self.dtype)


def within(letters: Tensor, weights: Tensor, n_letters: int, length: int) -> tuple[Tensor, Tensor]:
    """Restrict the letters to the first `n_letters`: any other becomes 0, and the words that held it get weight 0."""
    is_known = (letters <= n_letters - 1).to(torch.uint8)
    weights = weights * is_known
    for offset in range(1, length):
        weights[:-offset] *= is_known[offset:]
    return letters * is_known, weights
