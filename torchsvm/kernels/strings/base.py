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

# Costs, in multiply-adds at the speed of a matrix product.
_PAIR_COST = 0.5  # Comparing two words.
_NEAR_PAIR_COST = 500  # Weighing a pair that has few enough mismatches to count.
_TABLE_ENTRY_COST = 200  # Spreading one entry of a table.
_WORD_COST = 100  # Adding a word to a table, or looking it up.
_EXTRA_TABLE_COST = 4  # The same in one more table that lies beside the first.

_LONG_SEQUENCE = 2000  # Letters. Past it, k(x, x) may be quicker without a convolution.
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

    # Without annotations these are no parameters. A subclass declares `method` last, and `adapted` sets the others.
    method = "auto"
    comparison = Comparison(Alphabet(""), 0, ())
    table = None  # type: Table | None

    @abstractmethod
    def compare(self, samples: Samples) -> Comparison:
        """Check the parameters, and say what they mean for these training samples."""

    def profile(self, n_words: int) -> NDArray:
        """(n_words,): the weight, from 1 to 255, of each word of a sequence that has so many."""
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
        """The layout of a table of all words, or None if that would be too large."""
        alphabet, length, by_mismatches, both_strands = self.comparison
        table: Table
        if both_strands:
            table = FoldedTable(length, by_mismatches)
        else:
            table = Table(len(alphabet), length, by_mismatches)
        if table.size > LARGEST_TABLE:
            return None
        return table

    def costs(self, samples: Samples) -> Costs:
        n = len(samples)
        n_words = float(samples.text.starts[-1])
        by_convolution, by_table = self._tile_costs(n_words, n_words, n)
        entry = min(by_convolution, by_table) / n**2
        if self.table is None:
            return Costs(entry)
        return Costs(entry, product=2 * _WORD_COST * n_words + self._table_cost, n_weights=self.table.size)

    def embed(self, samples: Samples, dtype: torch.dtype) -> Words:
        comparison = self.comparison
        return Words.of(samples.text, comparison.alphabet, comparison.length, dtype, samples.device, self.profile)

    def tile(self, left: Words, right: Words) -> Tensor:
        if len(left) < len(right):  # A table is made for each sequence on the right, so those should be the fewer.
            return self.tile(right, left).T.contiguous()
        by_convolution, by_table = self._tile_costs(len(left.letters), len(right.letters), len(right))
        if by_table < by_convolution:
            return self.tile_by_table(left, right)
        return self._convolved(left, right, len(left), len(right)).to(left.dtype)

    def tile_by_table(self, left: Words, right: Words) -> Tensor:
        """(left, right): spread a table of each right sequence's words, and look the left ones' words up in it."""
        assert self.table
        counts = self.counts(left)
        parts = []
        tables_at_once = 4 * fastest_tile(left.starts.device) // self.table.size
        for batch in spans(len(right), tables_at_once):
            batch_counts = self.counts(right.take(batch))
            parts.append(counts.times(self.table.spread(batch_counts.to_dense()).T))
        return torch.cat(parts, 1)

    def diagonal(self, points: Words) -> Tensor:
        if points.self_similarities is None:
            points.self_similarities = self._computed_diagonal(points)
        return points.self_similarities

    def _computed_diagonal(self, points: Words) -> Tensor:
        """Long sequences are taken one by one where that is quicker, and those between them are convolved in runs."""
        lengths = points.starts.diff().cpu().numpy()
        long = np.flatnonzero(lengths > _LONG_SEQUENCE).tolist()
        alone = [row for row in long if self.is_quicker_alone(int(lengths[row]))]
        diagonal = points.starts.new_empty(len(points), dtype=points.dtype)
        for row in alone:
            diagonal[row : row + 1] = self.self_similarity(points.take(slice(row, row + 1)))
        for before, after in zip([-1, *alone], [*alone, len(points)], strict=True):
            for run in _runs_of_letters(lengths, before + 1, after):
                sequences = points.take(run)
                diagonal[run] = self._convolved(sequences, sequences, len(sequences))
        return diagonal

    def is_quicker_alone(self, n_words: int) -> bool:
        """Whether `self_similarity` beats a convolution, whose time grows with the square of the length."""
        by_convolution, by_table = self._tile_costs(n_words, n_words, 1)
        return by_table < by_convolution

    def self_similarity(self, sequence: Words) -> Tensor:
        """k(x, x) for one sequence, through the table."""
        one = sequence.starts.new_ones(1, 1, dtype=torch.float64)
        return self.scores(sequence, self.weights(sequence, one))[0]

    def weights(self, points: Words, coefficients: Tensor) -> Tensor:
        """(sums, table size): each word's score, for each column of `coefficients` (sequences, sums)."""
        assert self.table
        tables = empty(coefficients.shape[1], self.table.size, dtype=points.dtype, device=coefficients.device).zero_()
        for table, values in zip(tables, coefficients.T, strict=True):
            ops.add_words(table, points.starts, *self._entries(points), values.contiguous())
        return self.table.spread(tables)

    def scores(self, points: Words, weights: Tensor) -> Tensor:
        scores = weights.new_empty(len(weights), len(points), dtype=torch.float64)
        for table_scores, table in zip(scores, weights, strict=True):
            ops.sum_words(table_scores, points.starts, *self._entries(points), table)
        return scores.T

    def counts(self, points: Words) -> SparseFeatures:
        """(sequences, table size): the weighted count of each word in each sequence."""
        assert self.table
        codes, weights = self._entries(points)
        return SparseFeatures(points.starts, codes.long(), weights.to(points.dtype), self.table.size)

    def _entries(self, points: Words) -> tuple[Tensor, Tensor]:
        assert self.table
        points.entries = points.entries or self.table.entries(points)
        return points.entries

    def _convolved(self, left: Words, right: Words, *shape: int) -> Tensor:
        """Compare every word with every word. `shape` is (left, right) for a tile, or (left,) to pair them in order."""
        _, length, by_mismatches, both_strands = self.comparison
        sums = left.starts.new_zeros(shape, dtype=torch.float64)
        weights = torch.tensor(by_mismatches, dtype=left.dtype, device=sums.device)
        if both_strands:
            right = right.with_other_strand(length)
        ops.match_words(sums, length, max(left.n_letters, right.n_letters), weights, *left.tensors, *right.tensors)
        return sums

    @property
    def _table_cost(self) -> float:
        """The multiply-adds of clearing and spreading one table."""
        assert self.table
        if self.table.is_exact_match:  # There is nothing to spread.
            return self.table.size * _EXTRA_TABLE_COST
        return self.table.size * _TABLE_ENTRY_COST

    def _tile_costs(self, left_words: float, right_words: float, n_right: int) -> tuple[float, float]:
        """The multiply-adds of a tile by convolution, and by table. A way that is ruled out costs infinity."""
        alphabet, length, by_mismatches, both_strands = self.comparison
        near_share = ball(len(by_mismatches) - 1, length, len(alphabet)) / len(alphabet) ** length
        n_strands = 2 if both_strands else 1
        by_convolution = left_words * right_words * n_strands * (_PAIR_COST + near_share * _NEAR_PAIR_COST)
        if self.table is None:
            return by_convolution, math.inf
        # A look-up is cheaper in a table that fits in the processor's cache.
        look_up_cost = _EXTRA_TABLE_COST + _WORD_COST * min(self.table.size / (1 << 20), 1)
        per_sequence = left_words * look_up_cost
        if not self.table.is_exact_match:
            per_sequence += self._table_cost
        if self.method == "table":
            by_convolution = math.inf
        return by_convolution, n_right * per_sequence


def _runs_of_letters(lengths: NDArray[np.int64], first: int, last: int) -> Iterator[slice]:
    """Cuts the sequences from `first` to `last` into runs of at most `_LETTERS_AT_ONCE`, or of one sequence."""
    ends = np.cumsum(lengths[first:last])
    done = 0
    while done < len(ends):
        letters_done = ends[done] - lengths[first + done]
        stop = max(int(np.searchsorted(ends, letters_done + _LETTERS_AT_ONCE, side="right")), done + 1)
        yield slice(first + done, first + stop)
        done = stop
