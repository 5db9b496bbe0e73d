"""Tells how strange each new sample is, beside training samples that were held out. It keeps no sample."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import bdtrc, ndtr

from torchsvm.estimators.base.warnings import UnusualSampleWarning
from torchsvm.expression.centroids import Centroids, ClassSums
from torchsvm.expression.matrices import loaded
from torchsvm.expression.prepared import PreparedRows
from torchsvm.features.names import listed
from torchsvm.runtime import saved_as
from torchsvm.search.splits import Split

FALSE_FLAG_RATE = 0.05
_FENCE = 3.0  # In robust standard deviations. A model from a file of format 1 has only this to go by.
_LEAST_SPREAD = 0.05
_PRIOR_SAMPLES = 5  # A class's usual distance is drawn towards that of all classes, as if by so many samples.
_MOST_NAMED = 20
_LEAST_BATCH = 10


class Verdicts(NamedTuple):
    """An entry for each new sample."""

    novelty: NDArray[np.float64]  # The share of held-out training samples that were as strange.
    is_unusual: NDArray[np.bool_]
    is_extreme: NDArray[np.bool_]  # Well beyond every held-out sample, so worth a warning on its own.


@saved_as("Novelty")
@dataclass(frozen=True)
class Novelty:
    """A stranger lies far from the mean of the class that it is given, and that class claims it only weakly.

    Distances weigh each gene by how well it tells the classes apart, since it is there that a stranger misleads.
    The first five fields are all that a file of format 1 has.
    """

    means: NDArray[np.float64]  # (classes, genes)
    emphasis: NDArray[np.float64]  # (genes,)
    usual_distances: NDArray[np.float64]  # (classes,) logged.
    distance_spread: float = 1.0
    usual_claim: tuple[float, float] | None = None  # The middle and the spread of held-out samples' highest logits.
    variances: Any = None  # With `means` and `sizes`, the `Centroids`.
    sizes: Any = None
    held_out: NDArray[np.float64] | None = None  # The held-out samples' strangeness, sorted.

    @classmethod
    def fit(
        cls, X: Any, labels: NDArray[np.int64], sums: ClassSums, splits: list[Split], logits: NDArray[np.float64]
    ) -> Self:
        """`sums` are those of all of X. `logits` are those of each split's test samples, one split after another."""
        n_classes = len(sums.sizes)
        centroids = sums.centroids()
        novelty = cls._around(centroids)
        if not splits:
            return replace(novelty, held_out=np.zeros(0))

        tuned_on = np.concatenate(splits[0])
        if len(tuned_on) < len(labels):
            sums = ClassSums.of(loaded(X[tuned_on]), labels[tuned_on], n_classes)
        winners = logits.argmax(1)
        winners_by_split = np.split(winners, np.cumsum([len(test) for _, test in splits[:-1]], dtype=int))
        by_split = []
        for (_, test), called in zip(splits, winners_by_split, strict=True):
            tested = loaded(X[test])
            fold = cls._around(sums.without(ClassSums.of(tested, labels[test], n_classes)).centroids())
            rows = PreparedRows.complete(tested)
            by_split.append(fold._log_distances(rows, called))
        distances = np.concatenate(by_split)

        totals = np.bincount(winners, distances, n_classes) + _PRIOR_SAMPLES * np.median(distances)
        counts = np.bincount(winners, minlength=n_classes) + _PRIOR_SAMPLES
        excesses = distances - (totals[winners] - distances) / (counts[winners] - 1)  # Each beside the others alone.
        novelty = replace(novelty, usual_distances=totals / counts, distance_spread=_spread(excesses))
        if n_classes > 1:
            claims = logits.max(1)
            novelty = replace(novelty, usual_claim=(float(np.median(claims)), _spread(claims - np.median(claims))))
        strangeness = novelty._strangeness(excesses / novelty.distance_spread, logits, 1.0)
        return replace(novelty, held_out=np.sort(strangeness))

    @property
    def centroids(self) -> Centroids:
        return Centroids(self.means, self.variances, self.sizes)

    def judge(self, rows: PreparedRows, logits: NDArray[np.float64], known_share: Any) -> Verdicts:
        """`known_share` is how much of each sample's logits rests on genes that it has."""
        winners = logits.argmax(1)
        excesses = self._log_distances(rows, winners) - self.usual_distances[winners]
        far = excesses / np.sqrt(self.distance_spread**2 + self._variance_from_missing(rows))
        strangeness = self._strangeness(far, logits, known_share)
        is_past_fence = strangeness > _FENCE
        if self.held_out is None:
            return Verdicts(ndtr(-strangeness), is_past_fence, is_past_fence)
        n_held_out = len(self.held_out)
        if not n_held_out:
            never = np.zeros(len(winners), bool)
            return Verdicts(np.ones(len(winners)), never, never)

        n_as_strange = n_held_out - np.searchsorted(self.held_out, strangeness)
        is_extreme = strangeness > max(self.held_out[-1], _FENCE) + 1
        # An ordinary sample is equally likely to take any rank among the held-out ones and itself.
        is_rare = (n_as_strange + 1) / (n_held_out + 1) <= FALSE_FLAG_RATE
        return Verdicts(n_as_strange / n_held_out, is_rare | is_extreme, is_extreme)

    @classmethod
    def _around(cls, centroids: Centroids) -> Self:
        """With no scale for its distances yet. A training sample's is about 1."""
        emphasis = centroids.precisions()
        between = centroids.mixture(centroids.shares)[1] - centroids.variances
        if between.max() > 1e-12:
            emphasis *= emphasis * np.maximum(between, 0)  # The squared weights of a diagonal discriminant.
        emphasis /= (emphasis @ centroids.variances) or 1.0
        usual_distances = np.zeros(len(centroids.sizes))
        return cls(centroids.means, emphasis, usual_distances, variances=centroids.variances, sizes=centroids.sizes)

    def _strangeness(self, far: NDArray[np.float64], logits: NDArray[np.float64], known_share: Any) -> NDArray:
        """In robust standard deviations. The fewer genes a claim rests on, the less its weakness says."""
        if self.usual_claim is None:
            return far
        middle, spread = self.usual_claim
        weak = known_share * (middle - logits.max(1)) / spread
        return np.maximum((far + weak) / np.sqrt(2), far / 2)  # No claim, however strong, excuses any distance.

    def _log_distances(self, rows: PreparedRows, labels: NDArray[np.int64]) -> NDArray[np.float64]:
        """From these classes' means, over the genes that are there, and scaled up to all genes."""
        samples = np.arange(len(labels))
        products = rows.dots(self.means * self.emphasis, labels)
        distances = rows.squares_times(self.emphasis) - 2 * products + (self.means**2 @ self.emphasis)[labels]
        if rows.is_missing.any():
            filling = np.square(self.means - rows.means) * self.emphasis  # What the missing genes have added.
            of_missing = np.broadcast_to(rows.is_missing @ filling.T, (len(labels), len(self.means)))
            known_share = rows.known_share(self.emphasis * self.variances)
            distances = (distances - of_missing[samples, labels]) / np.maximum(known_share, 1e-12)
        return np.log(np.maximum(distances, 1e-12))

    def _variance_from_missing(self, rows: PreparedRows) -> Any:
        """How much more a log distance varies when it is a sum over fewer genes, by the chi-squared law."""
        terms = self.emphasis * self.variances
        if not rows.is_missing.any() or not terms.any():
            return 0.0
        of_all = 2 * np.square(terms / terms.sum()).sum()
        of_known = of_all * rows.known_share(terms**2) / np.maximum(rows.known_share(terms), 1e-6) ** 2
        return np.maximum(of_known - of_all, 0)


def warn_of_unusual(names: pd.Index, verdicts: Verdicts) -> None:
    """One warning at most. There is none while the flags are no more than ordinary samples would get."""
    n_samples = len(names)
    n_unusual = int(verdicts.is_unusual.sum())
    # The stated rate is a mean over training sets, and one model's may be twice that.
    is_beyond_chance = n_unusual > 1 and bdtrc(n_unusual - 1, n_samples, 2 * FALSE_FLAG_RATE) < 0.01
    # The batch is the likelier cause if most of it is flagged, or a third and too many to look at one by one.
    is_widespread = n_unusual > 0.6 * n_samples or n_unusual > max(n_samples / 3, _MOST_NAMED)
    if is_widespread and n_samples >= _LEAST_BATCH:
        message = (
            f"This looks like a shifted batch: {n_unusual / n_samples:.0%} of its samples differ from the training "
            f"samples, where {FALSE_FLAG_RATE:.0%} would by chance. The calls may well be right, but `unusual` says "
            "little about any one sample. Check a few that you know, or see --adjust (in Python, adjusted_to)."
        )
    elif is_beyond_chance or verdicts.is_extreme.any():
        strangest_first = np.lexsort((verdicts.novelty, ~verdicts.is_extreme, ~verdicts.is_unusual))
        named = listed(names[strangest_first[:n_unusual]], _MOST_NAMED)
        message = (
            f"{n_unusual:,} of {n_samples:,} samples are unlike any typical training sample, so check their calls: "
            f"{named}. Up to {FALSE_FLAG_RATE:.0%} of ordinary samples are flagged by chance."
        )
    else:
        return
    warnings.warn(message, UnusualSampleWarning, stacklevel=4)


def _spread(deviations: NDArray[np.float64]) -> float:
    return max(1.4826 * float(np.median(np.abs(deviations))), _LEAST_SPREAD)
