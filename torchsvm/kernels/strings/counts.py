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

_TABLE_BEATS_VOCABULARY = 1 << 24  # Words. Past it, only those that occur in the training samples are tabulated.


@saved_as("Spectrum")
class Spectrum(WordKernel):
    """The spectrum kernel on strings: the number of pairs of equal words of length `k`, one from each string.

    Samples are strings of any and of mixed length. One shorter than `k` has no words.

    Parameters
    ----------
    k : int, default=3
        The length of a word, at least 1.
    alphabet : str, default=None
        "dna", "protein" or a string of letters. Words that hold any other character are then skipped. With None, every
        character is a letter.
    case_sensitive : bool, default=False
        Whether upper and lower case are different letters.
    method : {"auto", "table", "convolution"}, default="auto"
        Whether to go through a table of words, or to compare the words pair by pair. The values are the same, and
        "auto" takes the cheaper way.

    Examples
    --------
    >>> from torchsvm.kernels import Spectrum
    >>> Spectrum(k=2)(["GATTACA", "ATTA"])
    array([[6., 3.],
           [3., 3.]])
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
        if table.size >= 2**63:  # The words cannot be numbered in int64.
            return None
        return Vocabulary.of(table, self.embed(samples, torch.float64))

    def tile_by_table(self, left: Words, right: Words) -> Tensor:
        return self.counts(left).dots(self.counts(right))

    def is_quicker_alone(self, n_words: int) -> bool:
        return self.method != "convolution"

    def self_similarity(self, sequence: Words) -> Tensor:
        """The sum of the words' squared counts. It sorts them, since the table may lack a new sequence's words."""
        all_words = Table(sequence.n_letters, self.comparison.length)
        if all_words.size < 2**63:
            words, _ = all_words.entries(sequence)
            axis = None
        else:  # They cannot be numbered, so each is a row of letters.
            words = sequence.letters.unfold(0, min(self.k, len(sequence.letters)), 1)
            axis = 0
        is_word = sequence.weights[: len(words)] > 0
        _, counts = words[is_word].unique(return_counts=True, dim=axis)
        return counts.square().sum()


@saved_as("Mismatch")
class Mismatch(WordKernel):
    """The mismatch kernel on strings, which lets words differ in a few letters.

    Each word of length `k` counts for every word within `m` mismatches of it, and the kernel is the dot product of
    those counts. Samples are strings of any and of mixed length. One shorter than `k` has no words.

    Parameters
    ----------
    k : int, default=5
        The length of a word, at least 1 and at least `m`.
    m : int, default=1
        The most letters in which a word may differ from one that it counts for.
    alphabet : str, default=None
        "dna", "protein" or a string of letters. None is whichever of the first two fits the training samples, or else
        the characters in them. Words that hold any other character are skipped.
    case_sensitive : bool, default=False
        Whether upper and lower case are different letters.
    method : {"auto", "table", "convolution"}, default="auto"
        Whether to go through a table of words, or to compare the words pair by pair. The values are the same, and
        "auto" takes the cheaper way.

    Examples
    --------
    Ten words are within one mismatch of ACG, and four of them are also within one of ACT.

    >>> from torchsvm.kernels import Mismatch
    >>> Mismatch(k=3, m=1, alphabet="dna")(["ACG", "ACT"]).round(2)
    array([[10.,  4.],
           [ 4., 10.]])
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
        if len(set(letters.upper())) > 1:  # The parameter takes no fewer than two.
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
