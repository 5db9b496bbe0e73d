"""A table has a number for each word. Adding words to it, spreading it and looking words up is a product with K."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.features import to_numpy
from torchsvm.kernels.strings.hamming import eigenvalues
from torchsvm.kernels.strings.words import Words, within
from torchsvm.kernels.tiles import fastest_tile
from torchsvm.runtime import saved_as, spans

LARGEST_TABLE = 1 << 26
_LONGEST_WORD = 64


@saved_as("Table")
class Table:
    """The layout of a table, whose numbers are held in a separate tensor.

    A word's place is its letters, read as the digits of a number.
    """

    def __init__(self, n_letters: int, length: int, by_mismatches: Sequence[float] = (1.0,)) -> None:
        self.n_letters = n_letters
        self.length = length
        self.by_mismatches = tuple(by_mismatches)
        self.is_exact_match = self.by_mismatches == (1.0,)

    @property
    def size(self) -> int:
        return self.n_letters**self.length

    def _restore(self) -> None:
        """Check what a file held, because the compiled loops do not check the places that follow from it."""
        if not (0 < self.length <= _LONGEST_WORD and self.n_letters > 0 and self.size > 0):
            raise ValueError(f"the parts of {type(self).__name__} do not fit together")

    def entries(self, words: Words) -> tuple[Tensor, Tensor]:
        """The place and the weight of the word that starts at each letter, both (letters,)."""
        letters = words.letters
        weights = words.weights
        if words.n_letters > self.n_letters:
            letters, weights = within(letters, weights, self.n_letters, self.length)
        if self.n_letters**self.length < 2**31:
            dtype = torch.int32
        else:
            dtype = torch.int64
        codes = letters.new_zeros(len(letters), dtype=dtype)
        n_words = max(len(letters) - self.length + 1, 0)
        for run in spans(n_words, fastest_tile(letters.device) // 4):
            codes[run] = self._places(letters[run.start : run.stop + self.length - 1].to(dtype))
        return codes, weights

    def spread(self, tables: Tensor) -> Tensor:
        """Give each word of (tables, size), in place, the sum of all words' values times their pair's weight.

        The matrix of those weights is diagonal after the transform, which is its own inverse but for a factor.
        """
        if self.is_exact_match:
            return tables
        # The eigenvalues are looked up by the two halves of an index, which keeps `scales` far smaller than a table.
        n_high = self.length // 2
        scales = _scales(self.by_mismatches, self.n_letters, n_high, self.length - n_high)
        high_counts = _nonzero_digits(self.n_letters, n_high)
        ops.transform_words(tables, self.n_letters)
        by_halves = tables.view(len(tables), len(high_counts), -1)
        by_halves.mul_(_like(tables, scales)[_like(tables, high_counts)])
        ops.transform_words(tables, self.n_letters)
        return tables

    def self_similarities(self, places: Tensor) -> Tensor:
        """The kernel's value for the word at each of the places against itself."""
        return torch.full_like(places, self.by_mismatches[0], dtype=torch.float64)

    def substituted(self, letters: Tensor) -> Iterator[Tensor]:
        """For each offset in a word of DNA, the places (4, words) of the words with that base XORed with 0 to 3."""
        places = self._places(letters.int())
        changes = torch.arange(4, dtype=torch.int32, device=letters.device)[:, None]
        for power in reversed(range(self.length)):
            yield places ^ (changes * 4**power)

    def _places(self, letters: Tensor) -> Tensor:
        """(words,): the place of the word in each whole window of the letters."""
        return _window_sums(letters, [self.n_letters**power for power in reversed(range(self.length))])


@saved_as("FoldedTable")
class FoldedTable(Table):
    """DNA words, each standing also for its reverse complement.

    A word's place is its middle letter, its first half, and the reverse complement of its second half. The other
    strand is then the transposed matrix, with the middle letter complemented, and so only A and C are held there.
    """

    def __init__(self, length: int, by_mismatches: Sequence[float]) -> None:
        super().__init__(4, length, by_mismatches)
        self.half = length // 2
        self.n_planes = 1 + length % 2  # A word of odd length has a middle letter, with a plane for A and one for C.
        self.is_exact_match = False

    @property
    def size(self) -> int:
        return self.n_planes * 16**self.half

    def spread(self, tables: Tensor) -> Tensor:
        halves = (self.half, self.half)
        side = 4**self.half
        same_middle = _scales(self.by_mismatches, 4, *halves)
        any_middle = _scales(self.by_mismatches[self.n_planes - 1 :], 4, *halves)
        counts = _like(tables, _nonzero_digits(4, self.half))
        plane_scales = _like(tables, same_middle - any_middle)
        total_scales = _like(tables, any_middle)
        ops.transform_words(tables.view(-1, side * side), 4)
        ops.mix_strands(tables.view(len(tables), self.n_planes, side, side), counts, plane_scales, total_scales)
        ops.transform_words(tables.view(-1, side * side), 4)
        return tables

    def self_similarities(self, places: Tensor) -> Tensor:
        """A word also meets its reverse complement. They differ in any middle letter, and twice where the halves do."""
        side = 4**self.half
        mismatches = 2 * _nonzero_digits(4, self.half) + self.n_planes - 1
        by_mismatches = np.r_[self.by_mismatches, np.zeros(self.length)]
        by_difference = torch.from_numpy(by_mismatches[0] + by_mismatches[mismatches]).to(places.device)
        return by_difference[((places >> 2 * self.half) ^ places) & (side - 1)]

    def substituted(self, letters: Tensor) -> Iterator[Tensor]:
        forward, reverse = self._strands(letters.int())
        changes = torch.arange(4, dtype=torch.int32, device=letters.device)[:, None]
        for value, reverse_value in zip(self._place_values, reversed(self._place_values), strict=True):
            yield torch.minimum(forward ^ (changes * abs(value)), reverse ^ (changes * abs(reverse_value)))

    def _places(self, letters: Tensor) -> Tensor:
        """(words,): the lower of the places of a word and of its reverse complement."""
        return torch.minimum(*self._strands(letters))

    def _strands(self, letters: Tensor) -> tuple[Tensor, Tensor]:
        side = 4**self.half
        place_values = self._place_values
        forward = _window_sums(letters, place_values).add_(side - 1)
        reverse_values = [-value for value in reversed(place_values)]
        reverse = _window_sums(letters, reverse_values).add_(side - 1 + 3 * sum(place_values))
        return forward, reverse

    @property
    def _place_values(self) -> list[int]:
        """The complement of letter x is 3 - x. So a complemented letter has a negative value, and adds a constant."""
        side = 4**self.half
        powers = [4**power for power in range(self.half)]
        place_values = [side * power for power in reversed(powers)]
        if self.n_planes == 2:
            place_values.append(side * side)
        return place_values + [-power for power in powers]


@saved_as("Vocabulary")
class Vocabulary(Table):
    """Only the words of some sequences. That is all that exact matches with those sequences need."""

    def __init__(self, n_letters: int, length: int, codes: NDArray) -> None:
        super().__init__(n_letters, length)
        self.codes = codes

    @classmethod
    def of(cls, whole: Table, words: Words) -> Self:
        """The part of a table that these words use."""
        codes, weights = whole.entries(words)
        used = torch.cat([codes.new_zeros(1), codes[weights > 0]]).unique()  # With word 0, it is never empty.
        return cls(whole.n_letters, whole.length, to_numpy(used))

    @property
    def size(self) -> int:
        return len(self.codes)

    def entries(self, words: Words) -> tuple[Tensor, Tensor]:
        """A word's place is its rank among the known ones. An unknown word gets weight 0."""
        codes, weights = super().entries(words)
        known = _like(codes, self.codes)
        places = torch.searchsorted(known[:-1], codes, out_int32=True)
        return places, weights * (known[places] == codes)


def _window_sums(letters: Tensor, place_values: list[int]) -> Tensor:
    """(windows,): the dot product of each window of the letters with `place_values`."""
    total = letters.new_zeros(len(letters) - len(place_values) + 1)
    for offset, value in enumerate(place_values):
        total.add_(letters[offset : offset + len(total)], alpha=value)
    return total


def _nonzero_digits(n_letters: int, length: int) -> NDArray[np.int64]:
    """(n_letters ** length,): how many digits of each number are not 0, in base `n_letters`."""
    is_nonzero = np.minimum(np.arange(n_letters), 1)
    counts = np.zeros(1, np.int64)
    for _ in range(length):
        counts = np.add.outer(counts, is_nonzero).ravel()
    return counts


def _scales(by_mismatches: tuple[float, ...], n_letters: int, high: int, low: int) -> NDArray[np.float64]:
    """(high + 1, n_letters ** low): what multiplies an entry between two transforms.

    An entry's index has `high` leading digits and `low` trailing ones. The row is the number of leading digits that are
    not 0, and the column is the trailing digits.
    """
    values = eigenvalues(by_mismatches, high + low, n_letters) / n_letters ** (high + low)
    return values[np.arange(high + 1)[:, None] + _nonzero_digits(n_letters, low)]


def _like(tensor: Tensor, array: NDArray) -> Tensor:
    """On the tensor's device and, if it holds floats, in the tensor's precision."""
    dtype = tensor.dtype if array.dtype.kind == "f" else None
    return torch.from_numpy(array).to(tensor.device, dtype)
