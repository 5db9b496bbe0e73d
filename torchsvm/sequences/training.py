"""From one set of peaks and its background to a model, its AUC on held-out chromosomes, and its motifs."""

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold

from torchsvm.io.files import PathName
from torchsvm.io.genomes.bed import read_intervals
from torchsvm.search.running import fitted_with_held_out_scores
from torchsvm.sequences.background import FreeRegions, draw_matches
from torchsvm.sequences.candidates import GC_TOLERANCE, Candidates, Composition
from torchsvm.sequences.motifs import Motif, motifs
from torchsvm.sequences.peaks import summit_windows

_CLASSES = np.array(["background", "peak"])  # In alphabetical order, so that a positive score favours peaks.
_FEWEST_PEAKS = 10
_MANY_PEAKS = 800  # From here on, training on two thirds of them understates the AUC little, and 3 folds will do.
_GC_BINS = 40


@dataclass(frozen=True)
class Examples:
    """Peaks' windows and, row by row, their matches. Both are tables like `read_peaks`'s."""

    peaks: pd.DataFrame
    background: pd.DataFrame
    n_listed: int  # The peaks in the file, of which some may have been left out.

    @classmethod
    def read(cls, path: PathName, candidates: Candidates, excluded: list[pd.DataFrame]) -> "Examples":
        genome = candidates.genome
        width = candidates.width
        intervals = read_intervals(path)
        peaks = summit_windows(intervals, genome, width, path)
        wanted = Composition.of(peaks["sequence"].tolist(), width)
        free = FreeRegions(genome, genome.numbers(peaks["chrom"]), [peaks, intervals, *excluded])
        background = draw_matches(wanted, candidates, free)
        is_matched = wanted.is_matched_by(Composition.of(background["sequence"].tolist(), width))
        if not is_matched.all():
            warnings.warn(
                f"{np.sum(~is_matched):,} peak(s) of {path} are left out, because no free window is within "
                f"{GC_TOLERANCE:.0%} of their GC content. The model would learn that in place of motifs.",
                stacklevel=2,
            )
        if is_matched.sum() < _FEWEST_PEAKS:
            raise ValueError(f"{path} has {is_matched.sum()} usable peak(s). A model needs at least {_FEWEST_PEAKS}.")
        return cls(peaks[is_matched], background[is_matched], len(intervals))


class Figures(NamedTuple):
    """One model's columns of the summary. The shares of GC and of repeats are means over the windows."""

    roc_auc: float
    n_peaks: int
    n_left_out: int
    held_out: str  # "chromosomes", or "stretches" of one.
    n_folds: int
    gc_peaks: float
    gc_background: float
    repeats_peaks: float
    repeats_background: float
    motifs: str  # Their consensus sequences.


@dataclass(frozen=True)
class Findings:
    """What is reported of one model."""

    figures: Figures
    motifs: list[Motif]
    gc_histograms: NDArray[np.int64]  # (2, bins from 0 to 1): the peaks', and then the background's.


def train(estimator: Any, examples: Examples, n_folds: int | None) -> tuple[Any, Findings]:
    """A copy of the estimator, fitted on all the examples, and what cross-validation and its words show."""
    windows = pd.concat([examples.peaks, examples.background], ignore_index=True)
    sequences = windows["sequence"].tolist()
    n_peaks = len(examples.peaks)
    is_peak = np.repeat([1, 0], n_peaks)
    held_out, folds = _folds(windows, is_peak, n_folds or _usual_folds(n_peaks))
    model, scores = fitted_with_held_out_scores(estimator, sequences, _CLASSES[is_peak], folds)
    roc_auc = _auc_within_folds(is_peak, scores, folds)
    found = motifs(model, sequences[:n_peaks])

    composition = Composition.of(sequences, len(sequences[0]))
    gc = composition.gc.reshape(2, n_peaks)
    repeats = composition.repeats.reshape(2, n_peaks)
    figures = Figures(
        roc_auc=roc_auc,
        n_peaks=n_peaks,
        n_left_out=examples.n_listed - n_peaks,
        held_out=held_out,
        n_folds=len(folds),
        gc_peaks=gc[0].mean(),
        gc_background=gc[1].mean(),
        repeats_peaks=repeats[0].mean(),
        repeats_background=repeats[1].mean(),
        motifs=" ".join(motif.consensus for motif in found),
    )
    histograms = np.array([np.histogram(shares, _GC_BINS, (0, 1))[0] for shares in gc])
    return model, Findings(figures, found, histograms)


def _usual_folds(n_peaks: int) -> int:
    if n_peaks >= _MANY_PEAKS:
        return 3
    return 5


def _folds(windows: pd.DataFrame, is_peak: NDArray, n_folds: int) -> tuple[str, list[NDArray[np.int64]]]:
    """What is held out, in a word, and each fold's rows. If nearly all peaks share a chromosome, it is cut up."""
    chromosomes = windows["chrom"]
    n_elsewhere = is_peak.sum() - chromosomes[is_peak == 1].value_counts().max()
    if n_elsewhere >= _FEWEST_PEAKS / 2:
        splitter = GroupKFold(min(n_folds, chromosomes.nunique()))
        return "chromosomes", [rows for _, rows in splitter.split(windows, groups=chromosomes)]
    order = np.lexsort((windows["start"], chromosomes.factorize()[0]))
    peaks_so_far = np.cumsum(is_peak[order])
    n_folds = min(n_folds, int(is_peak.sum()))
    stretches = np.maximum(peaks_so_far - 1, 0) * n_folds // is_peak.sum()
    return "stretches", [np.sort(order[stretches == fold]) for fold in range(n_folds)]


def _auc_within_folds(is_peak: NDArray, scores: NDArray[np.float64], folds: list[NDArray[np.int64]]) -> float:
    """The share of pairs of a peak and a background window in one fold that are in the right order.

    Scores are not compared across folds: a fold that is rich in peaks leaves its model few, which lowers that model's
    bias, and would pull the AUC of pure noise below 0.5.
    """
    mixed = [rows for rows in folds if 0 < is_peak[rows].sum() < len(rows)]
    if not mixed:
        raise ValueError("The peaks lie too close together to hold some out along with a background.")
    aucs = [roc_auc_score(is_peak[rows], scores[rows]) for rows in mixed]
    n_pairs = [is_peak[rows].sum() * (len(rows) - is_peak[rows].sum()) for rows in mixed]
    return float(np.average(aucs, weights=n_pairs))
