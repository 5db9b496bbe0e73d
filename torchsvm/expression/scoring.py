"""Takes new samples through a fitted model: their scores, their novelty, and the check of the cohort as a whole."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchsvm.expression import cohorts
from torchsvm.expression.fitted import FittedPipeline
from torchsvm.expression.gene_names import LEAST_SHARED
from torchsvm.expression.novelty import Novelty, Verdicts
from torchsvm.expression.prepared import GeneMap, NewSamples, PreparedRows


class Scored(NamedTuple):
    """All that one pass over the samples gives."""

    scores: NDArray[np.float64]  # (samples, classes or 1)
    verdicts: Verdicts | None
    means: NDArray[np.float64]  # Of each gene, over the samples that have it,
    counts: NDArray[np.float64]  # which are so many.


@dataclass(frozen=True)
class Scorer:
    fitted: FittedPipeline
    novelty: Novelty
    nodes: NDArray[np.int64] | None  # The new samples', for a model with a network.

    def scored(self, samples: NewSamples, *, judges: bool) -> Scored:
        scores = np.empty((0, 0))
        verdicts = []
        sums = np.zeros(self.fitted.n_genes)
        counts = np.zeros(self.fitted.n_genes)
        for rows in samples.runs():
            of_run = self.fitted.scores(rows, self.nodes)
            if not scores.size:
                scores = np.empty((len(samples), of_run.shape[1]))
            scores[rows.rows] = of_run
            counts += rows.known_counts()
            sums += rows.known_sums()
            if judges:
                verdicts.append(self._verdicts(rows, of_run, samples.is_misfit[rows.rows]))
        joined = None
        if judges:
            joined = Verdicts(*map(np.concatenate, zip(*verdicts, strict=True)))
        means = np.where(counts > 0, sums / np.maximum(counts, 1), samples.means)
        return Scored(scores, joined, means, counts)

    def check_cohort(self, samples: NewSamples, found: Scored, classes: NDArray | None) -> None:
        """Refuse samples whose common shift would decide their calls."""
        if len(samples) < cohorts.LEAST_SAMPLES:
            return
        weights = None
        if self.fitted.weights is not None:
            weights = self.fitted.all_weights
        shift = cohorts.large_shift(self.novelty.centroids, found.means, found.counts, weights)
        if shift is None:
            return
        gene_map = samples.adjustment or GeneMap.identity(self.fitted.n_genes)
        recentring = replace(gene_map, offsets=gene_map.offsets + samples.means - found.means)
        recentred = self.scored(replace(samples, adjustment=recentring), judges=False)
        cohorts.refuse_if_decided(shift, found.scores, recentred.scores, classes)

    def _verdicts(self, rows: PreparedRows, scores: NDArray[np.float64], is_misfit: NDArray[np.bool_]) -> Verdicts:
        """A sample that is on another scale, or mostly missing, is stranger than any that was held out."""
        found = self.novelty.judge(rows, scores, self.fitted.known_share(rows))
        is_suspect = is_misfit | (rows.known_share(self.fitted.is_used) < LEAST_SHARED)
        novelty = np.where(is_suspect, 0, found.novelty)
        return Verdicts(novelty, found.is_unusual | is_suspect, found.is_extreme | is_suspect)


def softmax_in_place(logits: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each row's probabilities. SciPy's would take three times the memory."""
    logits -= logits.max(1, keepdims=True)
    np.exp(logits, out=logits)
    logits /= logits.sum(1, keepdims=True)
    return logits
