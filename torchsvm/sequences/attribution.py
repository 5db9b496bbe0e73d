"""Per-base explanations of a fitted model on strings, as gkmexplain defines them.

They explain a machine's raw score, before any calibration. `votes` does the counting that all of them rest on.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.kernels.strings.words import Words, within
from torchsvm.kernels.tiles import fastest_tile
from torchsvm.runtime import CPU, empty, own_settings, spans
from torchsvm.sequences.model import SequenceModel
from torchsvm.sequences.rbf import IndexedRBF
from torchsvm.sequences.votes import Strengths, poll

PerBase = NDArray[np.float32] | list[NDArray[np.float32]]


def importance_scores(model: Any, sequences: Any, *, machine: int | None = None) -> PerBase:
    """Each base's contribution to its sequence's score: gkmexplain's mode 0.

    A letter that is not at a position gets 0 there. A sequence's contributions and the model's intercept add up to its
    score, before any calibration. The result has the shape that TF-MoDISco takes.

    Parameters
    ----------
    model : estimator
        A fitted model whose kernel is one `GappedKmer`, `Spectrum` or `Mismatch`, normalised or not. A table of all
        its words must have at most 2**26 entries, which is DNA up to 13 letters and protein up to 6.
    sequences : array-like of str, of shape (n_sequences,)
        The sequences to explain. Their lengths may differ.
    machine : int, default=None
        Which binary machine of a multiclass model to use, from 0. None is for a model that has only one.

    Returns
    -------
    scores : float32 ndarray of shape (n_sequences, length, n_letters), or list of ndarray of shape (length, n_letters)
        It is a list if the lengths differ. DNA's letters are in the order A, C, G, T.

    Examples
    --------
    >>> from torchsvm import SVC, importance_scores
    >>> from torchsvm.kernels import GappedKmer
    >>> sequences = ["ATGACTCATT", "CTGACTCAGG", "ACCCCGGGGT", "TTCCCGGGAA"]
    >>> model = SVC(kernel=GappedKmer(l=6, k=4, d=2)).fit(sequences, [1, 1, 0, 0])
    >>> scores = importance_scores(model, ["GGTGACTCAGG"])
    >>> scores.shape
    (1, 11, 4)
    >>> total = scores.sum() + model.intercept_[0]
    >>> bool(abs(total - model.decision_function(["GGTGACTCAGG"])[0]) < 1e-4)
    True
    """
    return _explain(SequenceModel.of(model, machine), sequences, "importance", extra_mismatch=False)


def hypothetical_scores(
    model: Any, sequences: Any, *, extra_mismatch: bool = False, machine: int | None = None
) -> PerBase:
    """The importance that each letter would have at each position: gkmexplain's modes 1 and 2.

    For the letter that is there, it is what `importance_scores` gives. The result has the shape that TF-MoDISco takes.

    Parameters
    ----------
    model : estimator
        A fitted model whose kernel is one `GappedKmer`, `Spectrum` or `Mismatch`, normalised or not. A table of all
        its words must have at most 2**26 entries, which is DNA up to 13 letters and protein up to 6.
    sequences : array-like of str, of shape (n_sequences,)
        The sequences to explain. Their lengths may differ.
    extra_mismatch : bool, default=False
        Whether to count also the words that only the new letter would bring within d mismatches. True is mode 2.
    machine : int, default=None
        Which binary machine of a multiclass model to use, from 0. None is for a model that has only one.

    Returns
    -------
    scores : float32 ndarray of shape (n_sequences, length, n_letters), or list of ndarray of shape (length, n_letters)
        It is a list if the lengths differ. DNA's letters are in the order A, C, G, T.

    Examples
    --------
    The positives have TGACTCA, so C would be the best letter in the middle of TGAATCA.

    >>> from torchsvm import SVC, hypothetical_scores
    >>> from torchsvm.kernels import GappedKmer
    >>> sequences = ["ATGACTCATT", "CTGACTCAGG", "ACCCCGGGGT", "TTCCCGGGAA"]
    >>> model = SVC(kernel=GappedKmer(l=6, k=4, d=2)).fit(sequences, [1, 1, 0, 0])
    >>> scores = hypothetical_scores(model, ["GGTGAATCAGG"])
    >>> "ACGT"[scores[0, 5].argmax()]
    'C'
    """
    return _explain(SequenceModel.of(model, machine), sequences, "hypothetical", extra_mismatch)


def mutation_effects(model: Any, sequences: Any, *, extra_mismatch: bool = True, machine: int | None = None) -> PerBase:
    """An estimate of what each substitution would add to the score: gkmexplain's modes 3 and 4.

    The sequence's norm and any RBF's slope are held as they are. `mutagenesis` gives the exact change, at more cost.
    The letter that is already at a position gets 0.

    Parameters
    ----------
    model : estimator
        A fitted model whose kernel is one `GappedKmer`, `Spectrum` or `Mismatch`, normalised or not. A table of all
        its words must have at most 2**26 entries, which is DNA up to 13 letters and protein up to 6.
    sequences : array-like of str, of shape (n_sequences,)
        The sequences to explain. Their lengths may differ.
    extra_mismatch : bool, default=True
        Whether to count also the words that only the new letter would bring within d mismatches. False is mode 3.
    machine : int, default=None
        Which binary machine of a multiclass model to use, from 0. None is for a model that has only one.

    Returns
    -------
    effects : float32 ndarray of shape (n_sequences, length, n_letters), or list of ndarray of shape (length, n_letters)
        It is a list if the lengths differ. DNA's letters are in the order A, C, G, T.

    Examples
    --------
    The positives have TGACTCA, so changing its first A to any other letter lowers the score.

    >>> from torchsvm import SVC, mutation_effects
    >>> from torchsvm.kernels import GappedKmer
    >>> sequences = ["ATGACTCATT", "CTGACTCAGG", "ACCCCGGGGT", "TTCCCGGGAA"]
    >>> model = SVC(kernel=GappedKmer(l=6, k=4, d=2)).fit(sequences, [1, 1, 0, 0])
    >>> effects = mutation_effects(model, ["GGTGACTCAGG"])
    >>> (effects[0, 4] < 0).tolist()
    [False, True, True, True]
    """
    return _explain(SequenceModel.of(model, machine), sequences, "mutation", extra_mismatch)


def by_sequence(values: NDArray[np.float32], starts: NDArray[np.int64]) -> PerBase:
    """Split (positions, letters) at the sequences' `starts`: into one array if their lengths are equal, else a list."""
    lengths = np.diff(starts)
    if np.all(lengths == lengths[0]):
        return values.reshape(len(lengths), lengths[0], values.shape[1])
    return np.split(values, starts[1:-1])


def _explain(model: SequenceModel, sequences: Any, kind: str, extra_mismatch: bool) -> PerBase:
    """`kind` is "importance", "hypothetical" or "mutation"."""
    table = model.plain_table()
    length = model.comparison.length
    same, other = _vote_strengths(model.comparison.by_mismatches, length, kind, extra_mismatch)
    with own_settings(CPU):
        samples = model.read(sequences)
    starts = samples.text.starts
    result = empty(starts[-1], table.n_letters, dtype=torch.float32, device=CPU)
    mean_length = max(int(starts[-1]) // len(samples), 1)
    with own_settings(samples.device):
        count_votes = _vote_counter(model, same, other, int(starts[-1]), samples.device)
        for rows in spans(len(samples), fastest_tile(samples.device) // (2 * mean_length)):
            words, scales = model.embed(samples.take(rows))
            letters, word_weights = within(words.letters, words.weights, table.n_letters, length)
            votes = count_votes(Words(letters, word_weights, words.starts, table.n_letters, words.dtype), scales)
            present = letters.long()[:, None]
            if kind == "importance":  # Only the letter that is there keeps its votes.
                votes = torch.zeros_like(votes).scatter_(1, present, votes.gather(1, present))
            elif kind == "mutation":
                votes = votes - votes.gather(1, present)
            scale_by_position = scales.float().repeat_interleave(words.starts.diff(), output_size=len(votes))
            votes.mul_(scale_by_position[:, None])
            result[starts[rows.start] : starts[rows.stop]].copy_(votes)
    return by_sequence(result.numpy(), starts)


def _vote_strengths(
    by_mismatches: tuple[float, ...], length: int, kind: str, extra_mismatch: bool
) -> tuple[Strengths, Strengths | None]:
    """What a word's vote is worth if m of its other letters differ: for the letter that is there, and for the rest."""
    if kind == "mutation":  # Matching at one more offset takes the pair from m + 1 mismatches to m.
        padded = [*by_mismatches, 0][: length + 1]
        same = tuple((-np.diff(padded)).tolist())
    else:  # The pair's weight is shared equally between the letters that match.
        same = tuple(weight / (length - m) for m, weight in enumerate(by_mismatches[:length]))
    if kind == "importance":
        return same, None
    if extra_mismatch:
        return same, same
    # A word that votes for another letter differs at that offset too, which uses up one of its mismatches.
    return same, same[: len(by_mismatches) - 1]


def _vote_counter(
    model: SequenceModel, same: Strengths, other: Strengths | None, n_windows: int, device: torch.device
) -> Callable[[Words, Tensor], Tensor]:
    """A function from sequences' words and their normalising scales to their votes (positions, letters)."""
    if model.gamma is not None:
        return partial(IndexedRBF(model).votes, same, other or ())
    table = model.plain_table()
    support, support_scales, coefficients = model.support(device)
    # Each word's sum of the coefficients of the support sequences that hold it.
    sums = empty(table.size, dtype=torch.float32, device=device).zero_()
    ops.add_words(sums, support.starts, *table.entries(support), coefficients * support_scales)
    count_votes = poll(table, same, other, n_windows, device)
    return lambda words, _: count_votes(sums, words)
