"""What words and variants do to a fitted model's score."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

import torchsvm_ops as ops
from torchsvm.features import Samples, Text
from torchsvm.kernels.strings.alphabet import DNA, Alphabet, reverse_complements
from torchsvm.kernels.strings.tables import LARGEST_TABLE, Table
from torchsvm.kernels.strings.words import Words
from torchsvm.runtime import CPU, own_settings
from torchsvm.sequences.lookup import WordLookup
from torchsvm.sequences.model import SequenceModel, raw_scores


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
        codes = codes[codes <= reverse_complements(codes, length)]
    words = alphabet.spell(codes, length)
    return WordWeights(words, raw_scores(model, words, parts.machine))


class VariantScores(np.ndarray):
    """An array of scores that says, in `positive_class` and when it is printed, what a positive one favours."""

    positive_class: Any = None

    def __array_finalize__(self, source: Any) -> None:
        self.positive_class = getattr(source, "positive_class", None)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """Arithmetic may turn the sign, so its results are plain."""
        if return_scalar:
            return array[()]
        return np.asarray(array)

    def __repr__(self) -> str:
        return repr(np.asarray(self)) + self._remark

    def __str__(self) -> str:
        return str(np.asarray(self)) + self._remark

    @property
    def _remark(self) -> str:
        if self.positive_class is None:
            return ""
        return f" (a positive score favours {self.positive_class!r})"


def delta_svm(model: Any, reference: Any, alternative: Any, *, machine: int | None = None) -> VariantScores:
    """Score variants as deltaSVM does: the sum of the weights of the alternative's words, minus the reference's.

    The model's bias is taken off each weight, so that an insertion or a deletion does not score merely for changing
    the number of words. Words with an unknown letter count for nothing.

    Parameters
    ----------
    model : estimator or WordWeights
        A fitted model whose kernel is one `GappedKmer`, `Spectrum` or `Mismatch`, normalised or not, or the weights of
        DNA words. Among those a word stands also for its reverse complement, unless that is listed, and any other word
        has weight 0. Weights do not record the bias, so if all words have one, their mean stands in for it. Words may
        have up to 13 letters of DNA, or 6 of protein.
    reference : array-like of str, of shape (n_variants,)
        The sequence around each variant. For words of l letters, it needs l - 1 bases on either side of the allele.
        Where the chromosome ends before that, fill up with N.
    alternative : array-like of str, of shape (n_variants,)
        The same sequences with the other allele.
    machine : int, default=None
        Which binary machine of a multiclass model to use, from 0. None is for a model that has only one.

    Returns
    -------
    scores : ndarray of shape (n_variants,)
        A positive score means that the model scores the alternative's words higher. For a model of two classes,
        `scores.positive_class` is the one that this favours, and printing the scores names it.

    Examples
    --------
    >>> from torchsvm import SVC, delta_svm
    >>> from torchsvm.kernels import GappedKmer
    >>> sequences = ["ATGACTCATT", "CTGACTCAGG", "ACCCCGGGGT", "TTCCCGGGAA"]
    >>> model = SVC(kernel=GappedKmer(l=6, k=4, d=2)).fit(sequences, ["bound", "bound", "unbound", "unbound"])
    >>> scores = delta_svm(model, reference=["GGTGACTCAGG"], alternative=["GGTGAATCAGG"])
    >>> bool(scores[0] > 0), scores.positive_class
    (True, 'unbound')
    """
    references, alternatives = (Samples.of(sequences, numeric=False).text for sequences in (reference, alternative))
    n_references = len(references.strings)
    n_alternatives = len(alternatives.strings)
    if n_references != n_alternatives:
        raise ValueError(f"There are {n_references} reference sequences, but {n_alternatives} alternative ones.")
    if isinstance(model, WordWeights):
        table, weights = _as_table(model)
        _check_flanks(references, alternatives, table.length)
        changes = _sums(table, weights, alternatives) - _sums(table, weights, references)
        return changes.view(VariantScores)
    parts = SequenceModel.of(model, machine)
    _check_flanks(references, alternatives, parts.comparison.length)
    scores = WordLookup([parts]).changes(references, alternatives)[:, 0].view(VariantScores)
    scores.positive_class = parts.positive_class
    return scores


def _check_flanks(references: Text, alternatives: Text, length: int) -> None:
    """With shorter flanks, some of the words that overlap the variant would be missing from its score."""
    flank = length - 1
    pairs = zip(references.strings, alternatives.strings, strict=True)
    short = [row for row, pair in enumerate(pairs) if not _share_flanks(pair, flank)]
    if short:
        raise ValueError(
            f"Words of {length} letters need {flank} equal bases on either side of a variant, which makes "
            f"{2 * flank + 1} for a substitution. {len(short):,} pair(s) have fewer, such as the one at "
            f"{references.name(short[0])}. Give longer sequences, filled up with N past a chromosome's end."
        )


def _share_flanks(pair: Sequence[str], flank: int) -> bool:
    reference, alternative = map(str.upper, pair)
    if min(len(reference), len(alternative)) < 2 * flank:
        return False
    return alternative.startswith(reference[:flank]) and alternative.endswith(reference[len(reference) - flank :])


def _sums(table: Table, weights: NDArray[np.float64], text: Text) -> NDArray[np.float64]:
    """The sum of the weights of each sequence's words."""
    with own_settings(CPU):
        words = Words.of(text, Alphabet(DNA), table.length, torch.float64, CPU)
        sums = torch.empty(len(words), dtype=torch.float64, device=CPU)
        ops.sum_words(sums, words.starts, *table.entries(words), torch.from_numpy(weights))
    return sums.numpy()


def _as_table(listed: WordWeights) -> tuple[Table, NDArray[np.float64]]:
    """The table of all DNA words of this length, and the weight (words,) at each of its places."""
    text = Samples.of(listed.words, numeric=False).text
    table = Table(4, int(text.lengths[0]))
    letters, _ = Alphabet(DNA).encode(text)
    if np.any(text.lengths != table.length) or letters.max() > 3 or table.size > LARGEST_TABLE:
        raise ValueError("The weights' words must be of A, C, G and T, and all of one length, up to 13.")
    place_values = 4 ** np.arange(table.length)[::-1]
    codes = letters.reshape(-1, table.length) @ place_values
    weights = np.full(table.size, np.nan)
    weights[reverse_complements(codes, table.length)] = listed.weights
    weights[codes] = listed.weights  # Second, so that a listed word keeps its own weight.
    is_unlisted = np.isnan(weights)
    if is_unlisted.any():
        return table, np.where(is_unlisted, 0, weights)
    return table, weights - weights.mean()  # A model's weights each hold its bias.
