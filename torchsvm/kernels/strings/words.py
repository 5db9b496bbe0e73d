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
    """Sequence x is `letters[starts[x]:starts[x + 1]]`. `weights` has that of the word that starts at each letter."""

    letters: Tensor
    weights: Tensor  # uint8. It is 0 where a word would run off the end, or hold a character that is skipped.
    starts: Tensor
    n_letters: int
    dtype: torch.dtype
    own_sums: Tensor | None = None  # The kernel's diagonal, once it is known.
    entries: tuple[Tensor, Tensor] | None = None  # The words' places in the kernel's table and their weights, likewise.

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
        """`profile(n)` weighs the words of a sequence that has n."""
        codes, n_letters = alphabet.encode(text)
        by_length = {
            size: profile(max(size - length + 1, 0)).astype(np.uint8).tobytes().ljust(size, b"\0")
            for size in np.unique(text.lengths).tolist()
        }
        joined = bytearray().join(map(by_length.__getitem__, text.lengths.tolist()))
        letters, weights = (torch.from_numpy(array).to(device) for array in (codes, np.frombuffer(joined, np.uint8)))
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
        own_sums = None if self.own_sums is None else self.own_sums[rows]
        return type(self)(letters, weights, starts, self.n_letters, self.dtype, own_sums)

    def with_other_strand(self, length: int) -> Self:
        """Each sequence followed by its reverse complement, whose words keep their weights."""
        letters = torch.cat([self.letters, 3 - self.letters.flip(0)])
        weights = torch.cat([self.weights, self.weights.flip(0).roll(1 - length)])
        starts = torch.cat([self.starts[:-1], len(letters) - self.starts.flip(0)])
        forward = torch.arange(len(self), device=starts.device)
        order = torch.stack([forward, 2 * len(self) - 1 - forward], 1).view(-1)
        _, (letters, weights) = take_spans(starts, order, letters, weights)
        return type(self)(letters, weights, 2 * self.starts, self.n_letters, self.dtype)


def within(letters: Tensor, weights: Tensor, n_letters: int, length: int) -> tuple[Tensor, Tensor]:
    """The same, but that letters from `n_letters` on are 0, and the words that held one have no weight."""
    is_known = (letters <= n_letters - 1).to(torch.uint8)
    weights = weights * is_known
    for offset in range(1, length):
        weights[:-offset] *= is_known[offset:]
    return letters * is_known, weights
