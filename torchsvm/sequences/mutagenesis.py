"""The exact effect of every substitution on a fitted model's score."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.features import Samples
from torchsvm.kernels.strings.alphabet import DNA, Alphabet, reverse_complements
from torchsvm.kernels.strings.words import Words
from torchsvm.runtime import CPU, own_settings, spans
from torchsvm.sequences.attribution import PerBase, by_sequence
from torchsvm.sequences.model import SequenceModel, chosen_machine, raw_scores
from torchsvm.sequences.rbf import IndexedRBF, padded
from torchsvm_ops.cpu.mutants import mutant_diagonals

_LETTERS_AT_ONCE = 1 << 23  # In all the mutants that are rescored.
_POSITIONS_AT_ONCE = 1 << 16
_UNKNOWN_BASE = re.compile("[^ACGTacgt]")


def mutagenesis(model: Any, sequences: Any, *, alphabet: str | None = None, machine: int | None = None) -> PerBase:
    """The exact change in score from each substitution (in silico mutagenesis).

    The change is in the score before any calibration. The letter that is already at a position gets 0. For one
    `GappedKmer`, `Spectrum` or `Mismatch` on A, C, G and T, only what a substitution changes is computed. Otherwise
    every mutant is scored, which takes far longer.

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
    samples = Samples.of(sequences, numeric=False)
    text = samples.text
    with own_settings(CPU):
        if alphabet is None:
            known = Alphabet.recognised(text, case_sensitive=False)
        else:
            known = Alphabet.named(str(alphabet), case_sensitive=False)
        parts = _if_of_dna_words(model, machine, known)
        if parts is None:
            return by_sequence(_by_rescoring(model, machine, samples, known), text.starts)
        model.kernel_.check(samples)
        # Replacing an unknown letter brings new words into being, which only rescoring handles.
        is_plain = np.array([not _UNKNOWN_BASE.search(bases) for bases in text.strings])
        is_plain &= text.lengths >= parts.comparison.length
        changes = np.empty((text.starts[-1], len(DNA)), np.float32)
        in_plain = np.repeat(is_plain, text.lengths)
        if is_plain.any():
            changes[in_plain] = _by_changed_words(parts, samples.take(np.flatnonzero(is_plain)))
        if not is_plain.all():
            changes[~in_plain] = _by_rescoring(model, machine, samples.take(np.flatnonzero(~is_plain)), known)
    return by_sequence(changes, text.starts)


def _if_of_dna_words(model: Any, machine: int, known: Alphabet) -> SequenceModel | None:
    """The model's parts, if `_by_changed_words` takes it."""
    try:
        parts = SequenceModel.of(model, machine)
        parts.plain_table()
    except ValueError:
        return None
    fitted = parts.comparison.alphabet
    is_of_dna = known.letters == fitted.letters == DNA and not fitted.case_sensitive
    if is_of_dna and (parts.has_word_table or parts.gamma is not None):
        return parts
    return None


def _by_changed_words(model: SequenceModel, samples: Samples) -> NDArray[np.float32]:
    """(letters, 4). A substitution changes only the l words that hold it, and through them the sequence's norm.

    Until the end, column c is for the letter XORed with c, and so column 0 for the sequence itself.
    """
    score: Callable[[Words, Tensor], Tensor] = partial(_linear_scores, model)
    if model.gamma is not None:
        score = IndexedRBF(model).mutant_scores
    starts = samples.text.starts
    changes = np.empty((starts[-1], len(DNA)), np.float32)
    for rows in spans(len(samples), _POSITIONS_AT_ONCE * len(samples) // int(starts[-1])):
        words = model.sums.embed(samples.take(rows), torch.float64)
        scores = score(words, _mutant_scales(model, words))
        columns = words.letters[:, None] ^ torch.arange(len(DNA), device=CPU)
        changes[starts[rows.start] : starts[rows.stop]] = (scores - scores[:, :1]).gather(1, columns).numpy()
    return changes


def _mutant_scales(model: SequenceModel, words: Words) -> Tensor:
    """(letters, 4): what normalising multiplies each mutant by."""
    diagonals = torch.zeros(len(words.letters), len(DNA), dtype=torch.float64, device=CPU)
    if not model.is_normalised:
        return diagonals + 1
    _, length, by_mismatches, both_strands = model.comparison
    codes, _ = model.plain_table().entries(words)
    strands = [codes.numpy()]
    if both_strands:
        strands.append(reverse_complements(codes.numpy(), length))
    both = torch.from_numpy(np.stack(strands))
    mutant_diagonals(diagonals, words.starts, both, words.weights, padded(by_mismatches, length))
    return diagonals.rsqrt_()


def _linear_scores(model: SequenceModel, words: Words, scales: Tensor) -> Tensor:
    """(letters, 4): each mutant's score without the bias, where that is a sum over its words."""
    layout = model.sums.table
    assert layout
    table = model.word_table()
    n_words = len(words.letters) - layout.length + 1
    weights = words.weights[:n_words].double()
    sums = scales.new_zeros(len(DNA), len(words.letters))
    for offset, places in enumerate(layout.substituted(words.letters)):
        values = table.index_select(0, places.view(-1)).view_as(places)
        sums[:, offset : offset + n_words].addcmul_(values.double(), weights)
    totals = scales.new_empty(len(words))
    ops.sum_words(totals, words.starts, *layout.entries(words), table)
    # Row 0 is the sum of the words that hold each letter, which its mutants lose.
    return (sums - sums[0] + totals.repeat_interleave(words.starts.diff())).T * scales


def _by_rescoring(model: Any, machine: int, samples: Samples, known: Alphabet) -> NDArray[np.float32]:
    """(letters, alphabet), for any model."""
    text = samples.text
    originals = raw_scores(model, samples.data, machine)
    present, _ = known.encode(text)  # The letters of all the sequences, end to end.
    changes = np.zeros((len(present), len(known.letters)), np.float32)
    letters_per_place = len(known) * max(text.lengths.max(), 1)  # In all the mutants of one place.
    for batch in spans(len(present), _LETTERS_AT_ONCE // letters_per_place):
        places_in_batch, letters = np.nonzero(present[batch, None] != np.arange(len(known.letters)))
        places = batch.start + places_in_batch
        rows = np.searchsorted(text.starts, places, side="right") - 1
        positions = places - text.starts[rows]
        mutants = list(_mutants(text.strings, known.letters, rows, positions, letters))
        changes[places, letters] = raw_scores(model, mutants, machine) - originals[rows]
    return changes


def _mutants(strings: list[str], alphabet: str, rows: NDArray, positions: NDArray, letters: NDArray) -> Iterator[str]:
    """For each i, the string `rows[i]` with the alphabet's letter `letters[i]` at `positions[i]`."""
    for row, position, letter in zip(rows.tolist(), positions.tolist(), letters.tolist(), strict=True):
        yield strings[row][:position] + alphabet[letter] + strings[row][position + 1 :]
