"""The sum over pairs of words, by a table or by convolution."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from copy import copy
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.features import Samples, SparseFeatures
from torchsvm.kernels.base import Kernel
from torchsvm.kernels.costs import Costs
from torchsvm.kernels.strings.alphabet import Alphabet
from torchsvm.kernels.strings.hamming import ball
from torchsvm.kernels.strings.tables import LARGEST_TABLE, FoldedTable, Table
from torchsvm.kernels.strings.words import Words
from torchsvm.kernels.tiles import fastest_tile
from torchsvm.runtime import empty, saved_as, spans

# In multiply-adds at the speed of a matrix product: comparing two words, weighing a near pair, spreading one entry of
# a table, adding or looking up a word, and doing so for one more table that lies beside the first.
_A_PAIR = 0.5
_A_NEAR_PAIR = 500
_AN_ENTRY = 200
_A_WORD = 100
_A_WORD_AGAIN = 4
_A_LONG_SEQUENCE = 2000
_LETTERS_AT_ONCE = 1 << 20  # Adding the other strand takes 48 bytes a letter.


@saved_as("Comparison")
class Comparison(NamedTuple):
    """How words are compared."""

    alphabet: Alphabet
    length: int
    by_mismatches: tuple[float, ...]  # What a pair counts for. Pairs that differ more count for nothing.
    both_strands: bool = False


class WordKernel(Kernel):
    """k(x, z) = the sum, over every word of x and every word of z, of `by_mismatches[letters that differ]`."""

    _saved_state = ("comparison", "table")

    # No fields: a subclass declares `method` last among its own, and `adapted` sets the others.
    method = "auto"
    comparison = Comparison(Alphabet(""), 0, ())
    table = None  # type: Table | None

    @abstractmethod
    def compare(self, samples: Samples) -> Comparison:
        """Check the parameters, and say what they mean for these training samples."""

    def profile(self, n_words: int) -> NDArray:
        """The weights, from 1 to 255, of the words of a sequence that has so many."""
        return np.ones(n_words)

    @property
    def reads_numbers(self) -> bool:
        return False

    @property
    def reads_text(self) -> bool:
        return True

    def adapted(self, samples: Samples) -> Self:
        if self.method not in ("auto", "table", "convolution"):
            raise ValueError(f"method={self.method!r} must be 'auto', 'table' or 'convolution'.")
        kernel = copy(self)
        kernel.comparison = kernel.compare(samples)
        if self.method == "convolution":
            kernel.table = None
        else:
            kernel.table = kernel.table_for(samples)
        if self.method == "table" and kernel.table is None:
            alphabet, length, *_ = kernel.comparison
            raise ValueError(f"A table of all {len(alphabet)}**{length} words is too large. Use method='auto'.")
        return kernel

    def table_for(self, samples: Samples) -> Table | None:
        alphabet, length, by_mismatches, both_strands = self.comparison
        table: Table
        if both_strands:
            table = FoldedTable(length, by_mismatches)
        else:
            table = Table(len(alphabet), length, by_mismatches)
        return table if table.size <= LARGEST_TABLE else None

    def costs(self, samples: Samples) -> Costs:
        n = len(samples)
        n_words = float(samples.text.starts[-1])
        by_convolution, by_table = self._tile_costs(n_words, n_words, n)
        entry = min(by_convolution, by_table) / n**2
        if self.table is None:
            return Costs(entry)
        return Costs(entry, 2 * _A_WORD * n_words + self._table_cost, self.table.size)

    def embed(self, samples: Samples, dtype: torch.dtype) -> Words:
        return Words.of(samples.text, *self.comparison[:2], dtype, samples.device, self.profile)

    def tile(self, left: Words, right: Words) -> Tensor:
        if len(left) < len(right):  # Tables are made for the few.
            return self.tile(right, left).T.contiguous()
        by_convolution, by_table = self._tile_costs(len(left.letters), len(right.letters), len(right))
        if by_table < by_convolution:
            return self.tile_by_table(left, right)
        return self._convolved(left, right, len(left), len(right)).to(left.dtype)

    def tile_by_table(self, left: Words, right: Words) -> Tensor:
        assert self.table
        counts = self.counts(left)
        parts = []
        for few in spans(len(right), 4 * fastest_tile(left.starts.device) // self.table.size):
            parts.append(counts.times(self.table.spread(self.counts(right.take(few)).to_dense()).T))
        return torch.cat(parts, 1)

    def diagonal(self, points: Words) -> Tensor:
        if points.own_sums is None:
            sizes = points.starts.diff().cpu().numpy()
            long = np.flatnonzero(sizes > _A_LONG_SEQUENCE).tolist()
            long = [x for x in long if self.is_quicker_alone(int(sizes[x]))]
            sums = points.starts.new_empty(len(points), dtype=points.dtype)
            for x in long:
                sums[x : x + 1] = self.own_sum(points.take(slice(x, x + 1)))
            for first, last in zip([-1, *long], [*long, len(points)], strict=True):
                for run in _runs_of_letters(sizes, first + 1, last):
                    some = points.take(run)
                    sums[run] = self._convolved(some, some, len(some))
            points.own_sums = sums
        return points.own_sums

    def is_quicker_alone(self, n_words: int) -> bool:
        """Whether `own_sum` beats a convolution, whose time grows with the square of the length."""
        by_convolution, by_table = self._tile_costs(n_words, n_words, 1)
        return by_table < by_convolution

    def own_sum(self, sequence: Words) -> Tensor:
        return self.scores(sequence, self.weights(sequence, sequence.starts.new_ones(1, 1, dtype=torch.float64)))[0]

    def weights(self, points: Words, coefficients: Tensor) -> Tensor:
        assert self.table
        tables = empty(coefficients.shape[1], self.table.size, dtype=points.dtype, device=coefficients.device).zero_()
        for table, values in zip(tables, coefficients.T, strict=True):
            ops.add_words(table, points.starts, *self._entries(points), values.contiguous())
        return self.table.spread(tables)

    def scores(self, points: Words, weights: Tensor) -> Tensor:
        scores = weights.new_empty(len(weights), len(points), dtype=torch.float64)
        for own, table in zip(scores, weights, strict=True):
            ops.sum_words(own, points.starts, *self._entries(points), table)
        return scores.T

    def counts(self, points: Words) -> SparseFeatures:
        """(sequences, the table's places)"""
        assert self.table
        codes, weights = self._entries(points)
        return SparseFeatures(points.starts, codes.long(), weights.to(points.dtype), self.table.size)

    def _entries(self, points: Words) -> tuple[Tensor, Tensor]:
        assert self.table
        points.entries = points.entries or self.table.entries(points)
        return points.entries

    def _convolved(self, left: Words, right: Words, *shape: int) -> Tensor:
        _, length, by_mismatches, both_strands = self.comparison
        sums = left.starts.new_zeros(shape, dtype=torch.float64)
        weights = torch.tensor(by_mismatches, dtype=left.dtype, device=sums.device)
        if both_strands:
            right = right.with_other_strand(length)
        else:
            right = right
        ops.match_words(sums, length, max(left.n_letters, right.n_letters), weights, *left.tensors, *right.tensors)
        return sums

    @property
    def _table_cost(self) -> float:
        assert self.table
        return self.table.size * (_A_WORD_AGAIN if self.table.is_exact_match else _AN_ENTRY)

    def _tile_costs(self, left_words: float, right_words: float, n_right: int) -> tuple[float, float]:
        """By convolution, and by table."""
        alphabet, length, by_mismatches, both_strands = self.comparison
        near_share = ball(len(by_mismatches) - 1, length, len(alphabet)) / len(alphabet) ** length
        by_convolution = left_words * right_words * (1 + both_strands) * (_A_PAIR + near_share * _A_NEAR_PAIR)
        if self.table is None:
            return by_convolution, math.inf
        a_word = _A_WORD_AGAIN + _A_WORD * min(self.table.size / (1 << 20), 1)
        by_table = n_right * (left_words * a_word + (0 if self.table.is_exact_match else self._table_cost))
        return math.inf if self.method == "table" else by_convolution, by_table


def _runs_of_letters(sizes: NDArray[np.int64], first: int, last: int) -> Iterator[slice]:
    """Cuts the sequences from `first` to `last` into runs of at most `_LETTERS_AT_ONCE`, or of one sequence."""
    ends = np.cumsum(sizes[first:last])
    done = 0
    while done < len(ends):
        letters_done = ends[done] - sizes[first + done]
        stop = max(int(np.searchsorted(ends, letters_done + _LETTERS_AT_ONCE, side="right")), done + 1)
        yield slice(first + done, first + stop)
        done = stop
