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
    """Words, each with a weight: what `word_weights` gives, and `delta_svm` takes. It is a named tuple.

    Parameters
    ----------
    words : ndarray of str, of shape (n_words,)
        The words, all of one length.
    weights : ndarray of shape (n_words,)
        Each word's weight.

    Examples
    --------
    >>> import numpy as np
    >>> from torchsvm import WordWeights
    >>> table = WordWeights(np.array(["AAA", "ACG", "TCA"]), np.array([-0.5, 2.0, 1.0]))
    >>> table.top(2).words.tolist()
    ['ACG', 'TCA']
    """

    words: NDArray[np.str_]
    weights: NDArray[np.float64]

    def top(self, count: int = 20) -> "WordWeights":
        """The words with the highest weights.

        Parameters
        ----------
        count : int, default=20
            How many words to keep.

        Returns
        -------
        best : WordWeights
            Those words and their weights, highest first. Ties keep their order.
        """
        best = np.argsort(-self.weights, kind="stable")[:count]
        return WordWeights(self.words[best], self.weights[best])


def word_weights(model: Any, *, machine: int | None = None) -> WordWeights:
    """Score every word as a sequence on its own, which gives deltaSVM's weights.

    Parameters
    ----------
    model : estimator
        A fitted model whose kernel is one `GappedKmer`, `Spectrum` or `Mismatch`, normalised or not. A table of all
        its words must have at most 2**26 entries, which is DNA up to 13 letters and protein up to 6.
    machine : int, default=None
        Which binary machine of a multiclass model to use, from 0. None is for a model that has only one.

    Returns
    -------
    table : WordWeights
        The words in alphabetical order, and their scores before any calibration. Where the kernel reads both strands, a
        word is listed unless its reverse complement comes first.

    Examples
    --------
    >>> from torchsvm import SVC, word_weights
    >>> from torchsvm.kernels import GappedKmer
    >>> sequences = ["ATGACTCATT", "CTGACTCAGG", "ACCCCGGGGT", "TTCCCGGGAA"]
    >>> model = SVC(kernel=GappedKmer(l=6, k=4, d=2)).fit(sequences, [1, 1, 0, 0])
    >>> table = word_weights(model)
    >>> len(table.words)
    2080
    >>> sorted(table.top(2).words.tolist())
    ['GACTCA', 'GAGTCA']
    """
    parts = SequenceModel.of(model, machine)
    alphabet, length, _, both_strands = parts.comparison
    codes = np.arange(parts.plain_table().size)
    if both_strands:
        codes = codes[codes <= _reverse_complements(codes, length)]
    words = alphabet.spell(codes, length)
    return WordWeights(words, _scores(model, words, parts.machine))


def delta_svm(model: Any, reference: Any, alternative: Any, *, machine: int | None = None) -> NDArray[np.float64]:
    """Score variants as deltaSVM does: the sum of the weights of the alternative's words, minus the reference's.

    Words with an unknown letter count for nothing.

    Parameters
    ----------
    model : estimator or WordWeights
        A fitted model whose kernel is one `GappedKmer`, `Spectrum` or `Mismatch`, normalised or not, or the weights of
        DNA words. Among those a word stands also for its reverse complement, unless that is listed, and any other word
        has weight 0. Words may have up to 13 letters of DNA, or 6 of protein.
    reference : array-like of str, of shape (n_variants,)
        The sequence around each variant. For words of l letters, give 2l - 1 bases centred on a substitution.
    alternative : array-like of str, of shape (n_variants,)
        The same sequences with the other allele.
    machine : int, default=None
        Which binary machine of a multiclass model to use, from 0. None is for a model that has only one.

    Returns
    -------
    scores : ndarray of shape (n_variants,)
        A positive score means that the model scores the alternative's words higher.

    Examples
    --------
    >>> import numpy as np
    >>> from torchsvm import WordWeights, delta_svm
    >>> table = WordWeights(np.array(["ACT", "AGG"]), np.array([2.0, 0.5]))
    >>> delta_svm(table, reference=["GACTC"], alternative=["GAATC"])
    array([-2.])
    """
    alleles = [Samples.of(sequences, numeric=False) for sequences in (reference, alternative)]
    if len(alleles[0]) != len(alleles[1]):
        raise ValueError(f"There are {len(alleles[0])} reference sequences, but {len(alleles[1])} alternative ones.")
    if isinstance(model, WordWeights):
        alphabet = Alphabet(DNA)
        table, weights = _as_table(model)
    else:
        parts = SequenceModel.of(model, machine)
        fitted = parts.comparison.alphabet
        alphabet = Alphabet(fitted.letters, "skip", fitted.case_sensitive)
        table = parts.plain_table()
        weights = np.zeros(table.size)

    with own_settings(CPU):
        words = [Words.of(samples.text, alphabet, table.length, torch.float64, CPU) for samples in alleles]
        entries = [table.entries(allele) for allele in words]
        if not isinstance(model, WordWeights):  # Only the words that occur are scored.
            needed = torch.cat([codes[counts > 0] for codes, counts in entries]).unique().numpy()
            if len(needed):
                weights[needed] = _scores(model, alphabet.spell(needed, table.length), parts.machine)
        sums = torch.empty(2, len(alleles[0]), dtype=torch.float64, device=CPU)
        for out, allele, (codes, counts) in zip(sums, words, entries, strict=True):
            ops.sum_words(out, allele.starts, codes, counts, torch.from_numpy(weights))
        reference_sums, alternative_sums = sums
        return (alternative_sums - reference_sums).numpy()


def mutagenesis(model: Any, sequences: Any, *, alphabet: str | None = None, machine: int | None = None) -> PerBase:
    """The exact change in score from each substitution, found by scoring every mutant (in silico mutagenesis).

    The change is in the score before any calibration. The letter that is already at a position gets 0.

    Parameters
    ----------
    model : estimator
        A fitted model with any kernel on strings.
    sequences : array-like of str, of shape (n_sequences,)
        The sequences to explain. Their lengths may differ.
    alphabet : str, default=None
        "dna", "protein" or the letters to try. None is whichever fits the sequences.
    machine : int, default=None
        Which binary machine of a multiclass model to use, from 0. None is for a model that has only one.

    Returns
    -------
    changes : float32 ndarray of shape (n_sequences, length, n_letters), or list of ndarray of shape (length, n_letters)
        It is a list if the lengths differ. DNA's letters are in the order A, C, G, T.

    Examples
    --------
    >>> from torchsvm import SVC, mutagenesis
    >>> from torchsvm.kernels import GappedKmer
    >>> sequences = ["ATGACTCATT", "CTGACTCAGG", "ACCCCGGGGT", "TTCCCGGGAA"]
    >>> model = SVC(kernel=GappedKmer(l=6, k=4, d=2)).fit(sequences, [1, 1, 0, 0])
    >>> changes = mutagenesis(model, ["GGTGACTCAGG"])
    >>> before, after = model.decision_function(["GGTGACTCAGG", "GGTGTCTCAGG"])
    >>> bool(abs(changes[0, 4, 3] - (after - before)) < 1e-4)
    True
    """
    check_is_fitted(model)
    machine = chosen_machine(len(model._expansion.biases), machine)
    text = Samples.of(sequences, numeric=False).text
    if alphabet is None:
        with own_settings(CPU):
            known = Alphabet.recognised(text, case_sensitive=False)
    else:
        known = Alphabet.named(str(alphabet), case_sensitive=False)
    originals = _scores(model, sequences, machine)
    present, _ = known.encode(text)  # The letters of all the sequences, end to end.
    changes = np.zeros((len(present), len(known.letters)), np.float32)
    letters_per_place = len(known) * max(text.lengths.max(), 1)  # In all the mutants of one place.
    for batch in spans(len(present), _LETTERS_AT_ONCE // letters_per_place):
        places_in_batch, letters = np.nonzero(present[batch, None] != np.arange(len(known.letters)))
        places = batch.start + places_in_batch
        rows = np.searchsorted(text.starts, places, side="right") - 1
        positions = places - text.starts[rows]
        mutants = list(_mutants(text.strings, known.letters, rows, positions, letters))
        changes[places, letters] = _scores(model, mutants, machine) - originals[rows]
    return by_sequence(changes, text.starts)


def _mutants(strings: list[str], alphabet: str, rows: NDArray, positions: NDArray, letters: NDArray) -> Iterator[str]:
    """For each i, the string `rows[i]` with the alphabet's letter `letters[i]` at `positions[i]`."""
    for row, position, letter in zip(rows.tolist(), positions.tolist(), letters.tolist(), strict=True):
        yield strings[row][:position] + alphabet[letter] + strings[row][position + 1 :]


def _scores(model: Any, sequences: Any, machine: int) -> NDArray[np.float64]:
    return to_numpy(model._scores(sequences, lambda scores: scores[:, machine]))


def _as_table(listed: WordWeights) -> tuple[Table, NDArray[np.float64]]:
    """The table of all DNA words of this length, and the weight (words,) at each of its places."""
    text = Samples.of(listed.words, numeric=False).text
    table = Table(4, int(text.lengths[0]))
    letters, _ = Alphabet(DNA).encode(text)
    if np.any(text.lengths != table.length) or letters.max() > 3 or table.size > LARGEST_TABLE:
        raise ValueError("The weights' words must be of A, C, G and T, and all of one length, up to 13.")
    place_values = 4 ** np.arange(table.length)[::-1]
    codes = letters.reshape(-1, table.length) @ place_values
    weights = np.zeros(table.size)
    weights[_reverse_complements(codes, table.length)] = listed.weights
    weights[codes] = listed.weights  # Second, so that a listed word keeps its own weight.
    return table, weights


def _reverse_complements(codes: NDArray[np.int64], length: int) -> NDArray[np.int64]:
    """A word's code has two bits a base, and inverting those bits gives the complementary base."""
    reversed_codes = np.zeros_like(codes)
    for digit in range(length):
        complement = (~codes >> (2 * digit)) & 3
        complement <<= 2 * (length - 1 - digit)
        reversed_codes += complement
    return reversed_codes
