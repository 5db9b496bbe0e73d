"""Kernels that count words, over any alphabet."""

from dataclasses import replace
from typing import Self

import torch
from torch import Tensor

from torchsvm.features import Samples
from torchsvm.kernels.parameters import require
from torchsvm.kernels.strings.alphabet import Alphabet
from torchsvm.kernels.strings.base import Comparison, WordKernel
from torchsvm.kernels.strings.hamming import shared_neighbours
from torchsvm.kernels.strings.tables import Table, Vocabulary
from torchsvm.kernels.strings.unknown import report_unknown
from torchsvm.kernels.strings.words import Words
from torchsvm.runtime import saved_as

_TABLE_BEATS_VOCABULARY = 1 << 24


@saved_as("Spectrum")
class Spectrum(WordKernel):
    """The number of pairs of equal words of length `k`, one from each string.

    Every character is a letter, unless `alphabet` is "dna", "protein" or a string of letters: words that hold any
    other are then skipped. `method` is "auto", "table" or "convolution", which give the same values.
    """

    k: int = 3
    alphabet: str | None = None
    case_sensitive: bool = False
    method: str = "auto"

    @property
    def learns_from_samples(self) -> bool:
        return False  # A letter that it has not seen counts as any other does.

    def compare(self, samples: Samples) -> Comparison:
        require(self, "k", whole=True, least=1)
        if self.alphabet is None:
            alphabet = Alphabet.seen(samples.text, "new", case_sensitive=self.case_sensitive)
        else:
            alphabet = Alphabet.named(self.alphabet, case_sensitive=self.case_sensitive)
        return Comparison(alphabet, int(self.k), (1.0,))

    def check(self, samples: Samples) -> None:
        if self.alphabet is not None:
            report_unknown(self, samples.text, self.comparison.alphabet)

    def table_for(self, samples: Samples) -> Table | None:
        table = Table(len(self.comparison.alphabet), self.comparison.length)
        if table.size <= _TABLE_BEATS_VOCABULARY:
            return table
        if table.size >= 2**63:
            return None
        return Vocabulary.of(table, self.embed(samples, torch.float64))

    def tile_by_table(self, left: Words, right: Words) -> Tensor:
        return self.counts(left).dots(self.counts(right))

    def is_quicker_alone(self, n_words: int) -> bool:
        return self.method != "convolution"

    def own_sum(self, sequence: Words) -> Tensor:
        """By sorting, since the table may lack some of a new sequence's words."""
        windows = sequence.letters.unfold(0, min(self.k, len(sequence.letters)), 1)
        own = Table(sequence.n_letters, self.comparison.length)
        if own.size < 2**63:
            codes = own.entries(sequence)[0]
        else:
            codes = windows
        is_word = sequence.weights[: len(codes)] > 0
        return codes[is_word].unique(return_counts=True, dim=0 if codes.ndim > 1 else None)[1].square().sum()


@saved_as("Mismatch")
class Mismatch(WordKernel):
    """Each word of length `k` counts for every word within `m` mismatches of it; the kernel is the counts' dot product.

    `alphabet` is "dna", "protein" or a string of letters. By default it is whichever of the first two fits the
    training samples, or else the characters in them. Words that hold any other are skipped. `method` is as in
    `Spectrum`.
    """

    k: int = 5
    m: int = 1
    alphabet: str | None = None
    case_sensitive: bool = False
    method: str = "auto"

    @property
    def learns_from_samples(self) -> bool:
        return self.alphabet is None

    def settled(self, samples: Samples) -> Self | None:
        if self.alphabet is not None:
            return self
        letters = self.compare(samples).alphabet.letters
        if len(set(letters.upper())) > 1:
            return replace(self, alphabet=letters)
        return None

    def compare(self, samples: Samples) -> Comparison:
        require(self, "m", whole=True, least=0)
        require(self, "k", whole=True, least=max(self.m, 1))
        if self.alphabet is None:
            alphabet = Alphabet.recognised(samples.text, case_sensitive=self.case_sensitive)
        else:
            alphabet = Alphabet.named(self.alphabet, case_sensitive=self.case_sensitive)
        return Comparison(alphabet, int(self.k), shared_neighbours(int(self.m), int(self.k), len(alphabet)))

    def check(self, samples: Samples) -> None:
        report_unknown(self, samples.text, self.comparison.alphabet)
