"""The weights of sequences' words under many models at once.

A word's weight is its score as a sequence on its own, less the model's bias. Models that compare words alike share one
table with a row for each word, so a word is encoded and looked up once for all of them.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.features import Text
from torchsvm.kernels.strings.tables import Table
from torchsvm.kernels.strings.words import Words
from torchsvm.runtime import CPU, own_settings, require_memory
from torchsvm.sequences.model import SequenceModel, raw_scores


class WordLookup:
    """It runs on the host, since the work is to fetch rows of a table."""

    def __init__(self, models: Iterable[SequenceModel]) -> None:
        columns_by_kind: dict[object, list[int]] = {}
        self.models = list(models)
        for column, model in enumerate(self.models):
            kind: object = column
            if model.has_word_table:
                kind = (model.comparison, model.is_normalised, model.model._expansion.dtype)
            columns_by_kind.setdefault(kind, []).append(column)
        with own_settings(CPU):
            self._groups = [
                (columns, _Group([self.models[column] for column in columns])) for columns in columns_by_kind.values()
            ]

    def changes(self, references: Text, alternatives: Text) -> NDArray[np.float64]:
        """(pairs, models): the sum of the weights of the alternative's words, minus that of the reference's."""
        changes = np.empty((len(references.strings), len(self.models)))
        with own_settings(CPU):
            for columns, group in self._groups:
                changes[:, columns] = (group.sums(alternatives) - group.sums(references)).numpy()
        return changes

    def at_each_letter(self, text: Text) -> NDArray[np.float64]:
        """(letters,): the first model's weight for the word that starts at each letter, or 0 where none does."""
        _, group = self._groups[0]
        with own_settings(CPU):
            _, rows, factors, weights = group.terms(text)
            return (weights[rows, 0] * factors).double().numpy()


class _Group:
    """Models that share a table, or one model that has none, and so scores the words that it is asked for."""

    def __init__(self, models: list[SequenceModel]) -> None:
        self.first = models[0]
        self.alphabet = replace(self.first.comparison.alphabet, others="skip")
        self.weights: Tensor | None = None
        self.layout: Table
        if self.first.has_word_table:
            assert self.first.sums.table
            self.layout = self.first.sums.table
            self.weights = _side_by_side(models, self.layout.size)
        else:
            self.layout = self.first.plain_table()

    def sums(self, text: Text) -> Tensor:
        """(sequences, models)."""
        starts, rows, factors, weights = self.terms(text)
        is_word = factors > 0
        word_starts = torch.cat([starts[:1], is_word.cumsum(0)])[starts]
        return ops.sparse_product(word_starts, rows[is_word], factors[is_word], weights).double()

    def terms(self, text: Text) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The sequences' starts, a row and a factor for each letter, and the table (rows, models) that those are of."""
        words = Words.of(text, self.alphabet, self.layout.length, torch.float64, CPU)
        places, is_word = self.layout.entries(words)
        factors = is_word.double()
        if self.weights is None:
            distinct, rows = (places * is_word).unique(return_inverse=True)
            spelt = self.alphabet.spell(distinct.numpy(), self.layout.length)
            scores = raw_scores(self.first.model, spelt, self.first.machine) - self.first.bias
            return words.starts, rows, factors, torch.from_numpy(scores)[:, None]
        if self.first.is_normalised:
            factors *= self.layout.self_similarities(places).rsqrt()
        return words.starts, places, factors, self.weights


def _side_by_side(models: list[SequenceModel], n_words: int) -> Tensor:
    """(words, models): the models' tables."""
    if len(models) == 1:
        return models[0].word_table()[:, None]
    dtype = models[0].model._expansion.dtype
    size = 2 * n_words * len(models) * dtype.itemsize  # Each model also keeps its own.
    require_memory(size, CPU, f"Holding the words of {len(models):,} models", "Score fewer models at a time.")
    return torch.stack([model.word_table() for model in models], 1)
