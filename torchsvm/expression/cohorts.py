"""Another study's samples as a whole: whether they are shifted, and the map that undoes it.

A shift leaves the ranking of a cohort's samples much as it was, and moves all their scores together. So does another
mix of classes, and the scores cannot tell the two apart. That is why a shift is only undone when the user asks.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from torchsvm.expression.centroids import Centroids
from torchsvm.expression.conversion import WAY_FORWARD
from torchsvm.expression.prepared import GeneMap, NewSamples
from torchsvm.features.names import listed

LEAST_SAMPLES = 8  # Fewer are no cohort. If they are strange, they are flagged one by one.
_LEAST_TO_ADJUST = 3
_NOMINAL_SAMPLES = 30  # For a study of unknown size. A small one is the slower to call a cohort shifted.
_LARGE_SHIFT = 0.7  # In standard deviations within a class. Batches of one platform are seldom over 0.6 apart.
_CLEAR_SHIFT = 0.4
_DECIDING_REACH = 0.25  # Half way from a class's mean to the boundary.
_CHANGED_SHARE = 0.2  # Of the calls.
_LOPSIDED_SHARE = 0.9
_MOVED_TARGET = 0.5  # In standard deviations of a regression's target.
_PRIOR_SAMPLES = 10  # A gene's ratio of variances is drawn towards that of all genes, as if by so many samples.


class Shift(NamedTuple):
    size: float  # The genes' root mean square shift, in standard deviations within a class.
    reach: float  # How far shifts of those sizes and random signs move a linear score, over the classes' gap in it.


def large_shift(
    centroids: Centroids, means: NDArray[np.float64], counts: NDArray, weights: NDArray[np.float64] | None
) -> Shift | None:
    """How far a cohort's genes lie from any mix of the classes, or None if that is not far.

    `means` are the cohort's, each over `counts` samples. `weights` (classes, genes) are a linear model's.
    """
    is_known = (counts >= LEAST_SAMPLES) & (centroids.variances > 0)
    if not is_known.any() or centroids.sizes.sum() < LEAST_SAMPLES:
        return None
    class_means = centroids.means[:, is_known]
    variances = centroids.variances[is_known]
    precisions = centroids.precisions()[is_known]
    shares = _nearest_mix((class_means - means[is_known]) * np.sqrt(precisions))
    # Both sides' means are estimates. Twice their usual error is taken away, so that chance alone makes no shift.
    sampling_error = variances * (1 / counts[is_known] + np.sum(shares**2 / np.maximum(centroids.sizes, 1)))
    squares = np.square(means[is_known] - shares @ class_means) - 2 * sampling_error
    size = float(np.sqrt(max(squares.sum() / variances.sum(), 0)))
    reach = 0.0
    if len(class_means) > 1:
        if weights is None:  # A diagonal discriminant's stand in for them.
            weights = (centroids.means - centroids.means.mean(0)) * centroids.precisions()
        weights = weights[:, is_known]
        gaps = np.ptp(weights @ class_means.T, axis=1)
        reach = float(np.sqrt(np.maximum(np.square(weights) @ squares, 0)).sum() / (gaps.sum() or np.inf))
    if size > _LARGE_SHIFT or (size > _CLEAR_SHIFT and reach > _DECIDING_REACH):
        return Shift(size, reach)
    return None


def refuse_if_decided(shift: Shift, scores: NDArray, recentred: NDArray, classes: NDArray | None) -> None:
    """`recentred` are the scores that the cohort would have with the training samples' mean."""
    effect = _effect(shift, scores, recentred, classes)
    if effect is not None:
        raise ValueError(
            "This is a shifted cohort, as one from another platform or laboratory often is: its genes lie "
            f"{shift.size:.1f} standard deviations from the training samples', whatever its mix of classes. {effect} "
            f"{WAY_FORWARD}"
        )


def class_shares(priors: Any, classes: NDArray) -> NDArray[np.float64]:
    """A user's `priors`, by class or in the classes' order, as shares that add up to 1."""
    if hasattr(priors, "to_dict"):
        priors = priors.to_dict()
    if isinstance(priors, Mapping):
        names = [str(name) for name in classes]
        by_name = {str(name): share for name, share in priors.items()}
        unknown = [name for name in by_name if name not in names]
        if unknown:
            raise ValueError(f"priors names {listed(unknown)}, but the model's classes are {listed(names, 30)}.")
        priors = [by_name.get(name, 0) for name in names]
    shares = np.asarray(priors, float)
    if shares.shape != classes.shape:
        raise ValueError(f"priors must be a dict, or have a share for each of the {len(classes)} classes.")
    if not (np.all(shares >= 0) and abs(shares.sum() - 1) <= 0.02):
        raise ValueError(f"priors must be shares of at least 0 that add up to 1, and these are {shares.tolist()}.")
    return shares / shares.sum()


def matching_map(
    cohort: NewSamples, target_means: NDArray[np.float64], target_variances: NDArray[np.float64]
) -> GeneMap:
    """The map that gives each of the cohort's genes this mean and, as far as its samples can show it, this variance."""
    if len(cohort) < _LEAST_TO_ADJUST:
        raise ValueError(
            f"Adjusting takes a cohort of at least {_LEAST_TO_ADJUST} samples, and this has {len(cohort)}. To carry "
            "single samples across platforms, train with scale='ranks'."
        )
    counts, sums, squares = np.zeros((3, len(target_means)))
    for rows in cohort.runs():
        counts += rows.known_counts()
        sums += rows.known_sums()
        squares += rows.known_squares()
    is_known = counts > 1
    counts = counts[is_known]
    means = sums[is_known] / counts
    variances = np.maximum(squares[is_known] - counts * means**2, 0) / (counts - 1)

    wanted = target_variances[is_known]
    if variances.sum() <= 1e-12 * np.square(means).sum():
        raise ValueError("The cohort's samples are all the same, so their spread cannot be matched.")
    expected = wanted * variances.sum() / (wanted.sum() or 1.0)
    variances = (counts * variances + _PRIOR_SAMPLES * expected) / (counts + _PRIOR_SAMPLES)
    slopes = np.zeros(len(target_means))
    slopes[is_known] = np.sqrt(wanted / np.where(variances > 0, variances, 1))
    offsets = cohort.means.copy()
    has_slope = slopes[is_known] > 0
    offsets[slopes > 0] = (target_means[is_known] - slopes[is_known] * means)[has_slope]
    return GeneMap(slopes, offsets)


def prior_shift(shares: NDArray[np.float64], training_shares: NDArray[np.float64], n_samples: int) -> NDArray:
    """What Bayes' rule adds to the logits. Each class gets one more sample, so that clear evidence can still win."""
    shift = np.log((n_samples * shares + 1) / (n_samples * training_shares + 1))
    return shift - shift.mean()


def described(n_samples: int, shares: NDArray[np.float64], classes: NDArray | None, *, is_assumed: bool) -> str:
    note = f"Adjusted to a cohort of {n_samples:,} samples"
    if classes is None:
        return f"{note}, whose target is taken to have the training samples' mean and spread."
    mix = ", ".join(f"{name} {share:.0%}" for name, share in zip(classes, shares, strict=True))
    if is_assumed:
        return f"{note}, taken to have the training samples' mix of classes: {mix}. If it has another, give priors."
    return f"{note}: {mix}."


def estimated_centroids(
    class_means: NDArray[np.float64], means: NDArray[np.float64], variances: NDArray[np.float64]
) -> Centroids:
    """From each gene's overall mean and variance, for a model that did not record its classes' sizes."""
    shares = np.maximum(_nearest_mix(class_means - means), 1e-3)
    within = np.maximum(variances - shares @ np.square(class_means - means), 0.01 * variances)
    return Centroids(class_means, within, _NOMINAL_SAMPLES * shares)


def _effect(shift: Shift, scores: NDArray, recentred: NDArray, classes: NDArray | None) -> str | None:
    """How the shift would decide the predictions, or None if it would not."""
    if classes is None:
        moved = abs(np.mean(scores - recentred))
        if moved > _MOVED_TARGET:
            return f"That moves the predictions by {moved:.1f} standard deviations of the target."
        return None
    calls = scores.argmax(1)
    n_called = np.bincount(calls)
    if n_called.max() >= _LOPSIDED_SHARE * len(calls):
        return f"{n_called.max():,} of its {len(calls):,} samples would be {listed([classes[n_called.argmax()]])}."
    changed_share = np.mean(calls != recentred.argmax(1))
    if changed_share >= _CHANGED_SHARE:
        return f"{changed_share:.0%} of its calls depend on that."
    if shift.reach > _DECIDING_REACH:
        return f"That is enough to move all its scores by {shift.reach:.0%} of the gap between the classes."
    return None


def _nearest_mix(differences: NDArray[np.float64]) -> NDArray[np.float64]:
    """The shares that minimise the length of `shares @ differences`, which is (classes, genes)."""
    factor = np.asarray(np.linalg.qr(differences.T, mode="r"))  # It gives the same lengths, and is far smaller.
    factor /= np.abs(factor).max() or 1.0
    # Non-negative least squares, with a row that asks for a sum of 1, gives the best shares times some constant.
    shares = nnls(np.vstack([factor, np.ones(len(differences))]), np.r_[np.zeros(len(factor)), 1.0])[0]
    return shares / shares.sum()
