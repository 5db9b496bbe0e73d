"""A model's strongest words, aligned and merged into weight matrices.

A site is a place in the sequences whose word outweighs those that overlap it. The strongest site's word is a first
matrix. Sites are aligned to it on both strands, those that fit make a new matrix, and that is repeated. The sites that
are left start the next motif.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d
from scipy.special import xlogy

from torchsvm.features import Samples, Text
from torchsvm.kernels.strings.alphabet import DNA, Alphabet
from torchsvm.sequences.lookup import WordLookup
from torchsvm.sequences.model import SequenceModel

_UNKNOWN = len(DNA)
_COMPLEMENTS = np.array([3, 2, 1, 0, _UNKNOWN], np.uint8)
_MOST_SITES = 2000
_MARGIN = 6  # Bases on either side of a word that its motif may take in.
_SEED_SHARE = 0.7  # Of each column of the first matrix, for the word's own letter.
_REFINEMENTS = 6
_SHARE_OF_BEST_FIT = 0.55  # A site belongs to a motif if its log-odds are this share of the consensus's.
_LEAST_BITS = 0.25  # Columns with less information take no part in aligning.
_LEAST_BITS_AT_AN_END = 0.45
_LEAST_SITES = 5
_LEAST_SHARE_OF_SITES = 0.03
_EXTRA_SEEDS = 5  # More motifs are grown than are asked for, since the strongest word need not start the best.
_CODES = {"AG": "R", "CT": "Y", "CG": "S", "AT": "W", "GT": "K", "AC": "M"}  # IUPAC's, for either of two bases.


class Motif(NamedTuple):
    """A weight matrix, as `motifs` gives it. It is a named tuple.

    Parameters
    ----------
    matrix : ndarray of shape (width, 4)
        The shares of A, C, G and T at each position. Each row adds up to 1.
    n_sites : int
        The number of sites that it was counted from.
    weight : float
        The sum of the model's weights for those sites' words.

    Examples
    --------
    >>> import numpy as np
    >>> from torchsvm import Motif
    >>> Motif(np.array([[0, 1, 0, 0], [0.5, 0, 0.5, 0], [0.3, 0.2, 0.2, 0.3]]), n_sites=10, weight=4.2).consensus
    'CRN'
    """

    matrix: NDArray[np.float64]
    n_sites: int
    weight: float

    @property
    def consensus(self) -> str:
        """A base where it has 60% of a column, IUPAC's code where two have 80%, and otherwise N."""
        letters = []
        for shares in self.matrix:
            first, second = np.argsort(-shares, kind="stable")[:2]
            if shares[first] >= 0.6:
                letters.append(DNA[first])
            elif shares[first] + shares[second] >= 0.8:
                letters.append(_CODES["".join(sorted(DNA[first] + DNA[second]))])
            else:
                letters.append("N")
        return "".join(letters)

    @property
    def heights(self) -> NDArray[np.float64]:
        """(width, 4): the letters' heights in a logo, in bits, for `plot_logo`."""
        return self.matrix * _bits(self.matrix)[:, None]


def motifs(model: Any, sequences: Any, *, count: int = 3, machine: int | None = None) -> list[Motif]:
    """Find the motifs that a model has learnt: its strongest words in some sequences, aligned and merged.

    They describe the model, and are no test of significance: a model whose AUC is near 0.5 has motifs too.

    Parameters
    ----------
    model : estimator
        A fitted model of DNA whose kernel is one `GappedKmer`, `Spectrum` or `Mismatch`. The motifs are those that
        raise its score, which for a classifier means those of `classes_[1]`.
    sequences : array-like of str, of shape (n_sequences,), or DataFrame
        Where to look for sites, usually the peaks. A table's column `sequence` is taken.
    count : int, default=3
        The most motifs to give.
    machine : int, default=None
        Which binary machine of a multiclass model to use, from 0. None is for a model that has only one.

    Returns
    -------
    motifs : list of Motif
        The one whose sites have the greatest total weight comes first. Each has at least five sites.

    Examples
    --------
    >>> import numpy as np
    >>> from torchsvm import SVC, motifs
    >>> from torchsvm.kernels import GappedKmer
    >>> random = ["".join(bases) for bases in np.random.default_rng(0).choice(list("ACGT"), (200, 40))]
    >>> peaks = [bases[:16] + "GTCACGTGAC" + bases[26:] for bases in random[:100]]
    >>> model = SVC(kernel=GappedKmer(l=8, k=6, d=2)).fit(peaks + random[100:], [1] * 100 + [0] * 100)
    >>> motifs(model, peaks)[0].consensus
    'GTCACGTGAC'
    """
    if not isinstance(count, int | np.integer) or count < 1:
        raise ValueError(f"count={count!r} must be a whole number, at least 1.")
    parts = SequenceModel.of(model, machine)
    parts.check_is_of_dna()
    if "sequence" in getattr(sequences, "columns", ()):
        sequences = sequences["sequence"]
    length = parts.comparison.length
    placements, weights = _sites(parts, Samples.of(sequences, numeric=False).text)
    least_sites = max(_LEAST_SITES, _LEAST_SHARE_OF_SITES * len(weights))
    found = []
    for _ in range(count + _EXTRA_SEEDS):
        if len(weights) < least_sites:
            break
        matrix, is_member = _grown(placements, length)
        informative = np.flatnonzero(_bits(matrix) >= _LEAST_BITS_AT_AN_END)
        if is_member.sum() >= least_sites and len(informative):
            trimmed = matrix[informative[0] : informative[-1] + 1]
            found.append(Motif(trimmed, int(is_member.sum()), float(weights[is_member].sum())))
        is_member[0] = True  # The seed is spent, even if the motif has moved away from it.
        placements = placements[~is_member]
        weights = weights[~is_member]
    return sorted(found, key=lambda motif: -motif.weight)[:count]


def _sites(model: SequenceModel, text: Text) -> tuple[NDArray[np.uint8], NDArray[np.float64]]:
    """The strongest sites first, no more than there are sequences: their placements, and their words' weights.

    The placements (sites, placements, word and margins) are the ways to lay a site against a motif, by shift and
    strand. The first has the word in the middle.
    """
    length = model.comparison.length
    weights = WordLookup([model]).at_each_letter(text)
    is_site = (weights > 0) & (weights == maximum_filter1d(weights, 2 * length - 1))
    places = np.flatnonzero(is_site)
    places = places[np.diff(places, prepend=-length) >= length]  # A repeat has many equal words, and is one site.
    places = places[np.argsort(-weights[places], kind="stable")][: min(len(text.strings), _MOST_SITES)]

    furthest_shift = length // 2
    reach = _MARGIN + furthest_shift
    around = places[:, None] + np.arange(-reach, length + reach)
    rows = np.searchsorted(text.starts, places, side="right")[:, None] - 1
    is_inside = (text.starts[rows] <= around) & (around < text.starts[rows + 1])
    letters, _ = Alphabet(DNA).encode(text)
    contexts = np.where(is_inside, letters.take(around, mode="clip"), _UNKNOWN).astype(np.uint8)
    strands = [contexts]
    if model.comparison.both_strands:
        strands.append(_COMPLEMENTS[contexts[:, ::-1]])
    placements = np.concatenate([sliding_window_view(strand, length + 2 * _MARGIN, 1) for strand in strands], 1)
    return np.roll(placements, -furthest_shift, 1), weights[places]


def _grown(placements: NDArray[np.uint8], length: int) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """The matrix that grows from the first site's word, and which sites belong to it."""
    n_sites, _, width = placements.shape
    matrix = np.full((width, len(DNA)), 0.25)
    word = np.arange(_MARGIN, _MARGIN + length)
    matrix[word] = (1 - _SEED_SHARE) / 3
    matrix[word, placements[0, 0, word]] = _SEED_SHARE
    is_member = np.zeros(n_sites, bool)
    for _ in range(_REFINEMENTS):
        log_odds = np.c_[np.log2(4 * matrix), np.zeros(width)]  # An unknown base counts neither way.
        columns = np.flatnonzero(_bits(matrix) >= _LEAST_BITS)
        fits = np.zeros(placements.shape[:2])
        for column in columns:
            fits += log_odds[column].take(placements[:, :, column])
        fitting = fits.max(1) > _SHARE_OF_BEST_FIT * log_odds[columns].max(1).sum()
        if np.array_equal(fitting, is_member):
            break
        is_member = fitting
        aligned = placements[is_member, fits[is_member].argmax(1)]
        counts = np.sum(aligned[:, :, None] == np.arange(len(DNA)), 0) + 0.5  # Half a count keeps the odds finite.
        matrix = counts / counts.sum(1, keepdims=True)
    return matrix, is_member


def _bits(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each column's information content."""
    return 2 + xlogy(matrix, matrix).sum(1) / np.log(2)
