"""The exact effect of every substitution on a fitted model's score."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from torchsvm.features import Samples
from torchsvm.kernels.strings.alphabet import Alphabet
from torchsvm.runtime import CPU, own_settings, spans
from torchsvm.sequences.attribution import PerBase, by_sequence
from torchsvm.sequences.model import chosen_machine, raw_scores

_LETTERS_AT_ONCE = 1 << 23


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
    originals = raw_scores(model, sequences, machine)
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
    return by_sequence(changes, text.starts)


def _mutants(strings: list[str], alphabet: str, rows: NDArray, positions: NDArray, letters: NDArray) -> Iterator[str]:
    """For each i, the string `rows[i]` with the alphabet's letter `letters[i]` at `positions[i]`."""
    for row, position, letter in zip(rows.tolist(), positions.tolist(), letters.tolist(), strict=True):
        yield strings[row][:position] + alphabet[letter] + strings[row][position + 1 :]
