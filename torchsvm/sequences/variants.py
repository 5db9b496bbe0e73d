"""What words and substitutions do to a fitted model's score."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

import torchsvm_ops as ops
from torchsvm.features import Samples, to_numpy
from torchsvm.kernels.strings.alphabet import DNA, Alphabet
from torchsvm.kernels.strings.tables import LARGEST_TABLE, Table
from torchsvm.kernels.strings.words import Words
from torchsvm.runtime import CPU, own_settings, spans
from torchsvm.sequences.attribution import PerBase, by_sequence
from torchsvm.sequences.model import SequenceModel, chosen_machine

_LETTERS_AT_ONCE = 1 << 23


class WordWeights(NamedTuple):
    words: NDArray[np.str_]
    weights: NDArray[np.float64]

    def top(self, count: int = 20) -> "WordWeights":
        """The words of the highest weight, highest first."""
        best = np.argsort(-self.weights, kind="stable")[:count]
        return WordWeights(self.words[best], self.weights[best])


def word_weights(model: Any, *, machine: int | None = None) -> WordWeights:
    """Every word, in alphabetical order, with its score as a sequence on its own: deltaSVM's weights.

    Where the kernel reads both strands, a word is listed unless its reverse complement comes first.
    """
    parts = SequenceModel.of(model, machine)
    (alphabet, length, _, both_strands) = parts.comparison
    codes = np.arange(parts.plain_table().size)
    if both_strands:
        codes = codes[codes <= _reverse_complements(codes, length)]
    words = alphabet.spell(codes, length)
    return WordWeights(words, _scores(model, words, parts.machine))


def delta_svm(model: Any, reference: Any, alternative: Any, *, machine: int | None = None) -> NDArray[np.float64]:
    """For each pair of sequences, the weights of the alternative's words less those of the reference's.

    `model` is a fitted model, or DNA `WordWeights`, in which a word stands also for its reverse complement unless that
    is listed. Words with an unknown letter count for nothing. Give 2l - 1 bases centred on a substitution.
    """
    alleles = [Samples.of(sequences, numeric=False) for sequences in (reference, alternative)]
    if len(alleles[0]) != len(alleles[1]):
        raise ValueError(f"There are {len(alleles[0])} reference sequences, but {len(alleles[1])} alternative ones.")
    if isinstance(model, WordWeights):
        alphabet = Alphabet(DNA)
        (table, weights) = _as_table(model)
    else:
        parts = SequenceModel.of(model, machine)
        alphabet = Alphabet(parts.comparison.alphabet.letters, "skip", parts.comparison.alphabet.case_sensitive)
        table = parts.plain_table()
        weights = np.zeros(table.size)

    with own_settings(CPU):
        words = [Words.of(samples.text, alphabet, table.length, torch.float64, CPU) for samples in alleles]
        entries = [table.entries(own) for own in words]
        if not isinstance(model, WordWeights):
            needed = torch.cat([codes[counts > 0] for codes, counts in entries]).unique().numpy()
            if len(needed):
                weights[needed] = _scores(model, alphabet.spell(needed, table.length), parts.machine)
            else:
                weights[needed] = 0
        sums = torch.empty(2, len(alleles[0]), dtype=torch.float64, device=CPU)
        for out, own, (codes, counts) in zip(sums, words, entries, strict=True):
            ops.sum_words(out, own.starts, codes, counts, torch.from_numpy(weights))
        return (sums[1] - sums[0]).numpy()


def mutagenesis(model: Any, sequences: Any, *, alphabet: str | None = None, machine: int | None = None) -> PerBase:
    """The true change in score from each substitution, shaped as `importance_scores` is. It takes any string kernel.

    `alphabet` is "dna", "protein" or the letters to try; by default it is whichever fits the sequences.
    """
    check_is_fitted(model)
    machine = chosen_machine(len(model._expansion.biases), machine)
    text = Samples.of(sequences, numeric=False).text
    with own_settings(CPU):
        if alphabet is None:
            known = Alphabet.recognised(text, case_sensitive=False)
        else:
            known = None
    known = known or Alphabet.named(str(alphabet), case_sensitive=False)
    originals = _scores(model, sequences, machine)
    present = known.encode(text)[0]
    changes = np.zeros((len(present), len(known.letters)), np.float32)
    for run in spans(len(present), _LETTERS_AT_ONCE // (len(known) * max(text.lengths.max(), 1))):
        places, letters = np.nonzero(present[run, None] != np.arange(len(known.letters)))
        owners = np.searchsorted(text.starts, run.start + places, side="right") - 1
        positions = run.start + places - text.starts[owners]
        mutants = list(_mutants(text.strings, known.letters, owners, positions, letters))
        changes[run.start + places, letters] = _scores(model, mutants, machine) - originals[owners]
    return by_sequence(changes, text.starts)


def _mutants(strings: list[str], alphabet: str, *substitutions: NDArray[np.int64]) -> Iterator[str]:
    for owner, position, letter in zip(*(array.tolist() for array in substitutions), strict=True):
        yield strings[owner][:position] + alphabet[letter] + strings[owner][position + 1 :]


def _scores(model: Any, sequences: Any, machine: int) -> NDArray[np.float64]:
    return to_numpy(model._scores(sequences, lambda scores: scores[:, machine]))


def _as_table(listed: WordWeights) -> tuple[Table, NDArray[np.float64]]:
    text = Samples.of(listed.words, numeric=False).text
    table = Table(4, int(text.lengths[0]))
    (letters, _) = Alphabet(DNA).encode(text)
    if np.any(text.lengths != table.length) or letters.max() > 3 or table.size > LARGEST_TABLE:
        raise ValueError("The weights' words must be of A, C, G and T, and all of one length, up to 13.")
    codes = letters.reshape(-1, table.length) @ 4 ** np.arange(table.length)[::-1]
    weights = np.zeros(table.size)
    weights[_reverse_complements(codes, table.length)] = listed.weights
    weights[codes] = listed.weights
    return table, weights


def _reverse_complements(codes: NDArray[np.int64], length: int) -> NDArray[np.int64]:
    return sum(((~codes >> 2 * digit) & 3) << 2 * (length - 1 - digit) for digit in range(length))  # type: ignore[return-value]
