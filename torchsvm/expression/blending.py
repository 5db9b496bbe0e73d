"""Calibrates every candidate on its held-out scores, ranks them by log loss, and averages the best few.

On a few hundred samples, which candidate comes first is largely chance. Their average ranks new samples better than
the winner does, and an average of linear models is still one linear model.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchsvm.estimators.base.inputs import balanced_weights

_LEAST_SHARPNESS = np.exp(-7)  # For scores that tell nothing.
_LEAST_FOR_OFFSETS = 10  # Held-out samples. With fewer the slope is a guess, and the offsets would decide every call.
_TEMPERATURE = 4.0  # A candidate's share falls by a factor of e for each such loss in total log likelihood.
_LEAST_SHARE = 0.1  # Of the best candidate's.
_MOST_NEWTON_STEPS = 50


class Blend(NamedTuple):
    """The model's logits are `offsets`, plus each member's scores times its factor."""

    members: NDArray[np.int64]  # Positions among the candidates, the best first.
    factors: NDArray[np.float64]
    offsets: NDArray[np.float64]  # (classes,)
    qualities: NDArray[np.float64]  # Of every candidate. Higher is better.

    @classmethod
    def of_one(cls, position: int, qualities: NDArray[np.float64], n_outputs: int) -> "Blend":
        """One candidate, with its scores as they are."""
        return cls(np.array([position]), np.ones(1), np.zeros(n_outputs), qualities)

    def logits(self, scores: NDArray) -> NDArray[np.float64]:
        """(samples, classes), from every candidate's scores (candidates, samples, classes)."""
        return np.tensordot(self.factors, _finite(scores[self.members]), 1) + self.offsets


@dataclass(frozen=True)
class Blending:
    """How held-out scores become a `Blend`. Weights are None, "balanced", or a dict by the classes' numbers."""

    class_weight: Any = None  # What the user asked for.
    machine_weight: Any = None  # What the machines are fitted with. Offsets make up the difference.
    is_rebalanced: bool = False  # Whether the machines are "balanced" for their own sake, whatever was asked for.
    most_members: int = 1

    def fit(self, scores: NDArray, truth: NDArray[np.int64], sizes: NDArray[np.int64]) -> Blend:
        """`scores` is (candidates, samples, classes), and `sizes` counts each class's training samples."""
        n_samples = len(truth)
        class_weights = _weights_of_classes(self.class_weight, sizes)
        # A subsample has more than its share of the rare classes, which the weights undo.
        sample_weights = class_weights[truth] * sizes[truth] / np.bincount(truth)[truth]
        sample_weights /= sample_weights.sum()
        scores = _finite(scores)
        options = self._possible_offsets(sizes, n_samples)
        calibrations = [_calibrated(scores, offsets, truth, sample_weights) for offsets in options]
        all_slopes, all_qualities = np.stack(calibrations, 1)  # Each is (options, candidates).
        chosen = all_qualities.argmax(0)
        slopes = np.choose(chosen, all_slopes)
        qualities = all_qualities.max(0)

        shares = np.exp(n_samples * (qualities - qualities.max()) / _TEMPERATURE)
        members = np.argsort(-qualities.round(9), kind="stable")[: self.most_members]
        members = members[shares[members] >= _LEAST_SHARE]
        shares = shares[members] / shares[members].sum()
        return Blend(members, shares * slopes[members], shares @ options[chosen[members]], qualities)

    def _possible_offsets(self, sizes: NDArray[np.int64], n_held_out: int) -> NDArray[np.float64]:
        """(options, classes): what Bayes' rule adds to the machines' logits, for the weights that were asked for."""
        if n_held_out < _LEAST_FOR_OFFSETS:
            return np.zeros((1, len(sizes)))
        wanted = _weights_of_classes(self.class_weight, sizes)
        ratios = [wanted / _weights_of_classes(self.machine_weight, sizes)]
        if self.is_rebalanced:  # Weights act through mistakes, so a machine that makes few comes out as without them.
            ratios.append(wanted)
        offsets = np.log(ratios)
        return offsets - offsets.mean(1, keepdims=True)


def _weights_of_classes(class_weight: Any, sizes: NDArray[np.int64]) -> NDArray[np.float64]:
    if class_weight is None:
        return np.ones(len(sizes))
    if class_weight == "balanced":
        return balanced_weights(sizes)
    return np.array([class_weight[label] for label in range(len(sizes))], float)


def by_class(scores: NDArray) -> NDArray:
    """(..., classes), from (..., machines). Two classes have one machine, which scores for the second."""
    if scores.shape[-1] == 1:
        return np.concatenate([-scores, scores], -1)
    return scores


def _finite(scores: NDArray) -> NDArray:
    """A class that a fold did not train on scores -inf. It gets the lowest of the sample's other scores."""
    is_untrained = np.isneginf(scores)
    if not is_untrained.any():
        return scores
    lowest = np.where(is_untrained, np.inf, scores).min(-1, keepdims=True)
    return np.where(is_untrained, lowest, scores)


def _calibrated(
    scores: NDArray, offsets: NDArray[np.float64], truth: NDArray[np.int64], sample_weights: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each candidate's best slope for `softmax(slope * scores + offsets)`, and its mean log likelihood with that.

    The likelihood is concave in the slope. So Newton's method finds it, with bisection where a step overshoots.
    """
    n_candidates, n_samples, n_classes = scores.shape
    scores = np.ascontiguousarray(scores.transpose(0, 2, 1), float)  # Sums over classes are far quicker this way round.
    # As in Platt's method, the labels are smoothed, so that folds with no mistakes give finite slopes.
    smoothing = 1 / (n_samples + 2)
    targets = (1 - smoothing) * np.eye(n_classes)[:, truth] + smoothing / n_classes
    target_scores = (scores * targets).sum(1) @ sample_weights

    slopes = np.full(n_candidates, _LEAST_SHARPNESS)
    lower = slopes.copy()
    upper = np.full(n_candidates, np.inf)
    for _ in range(_MOST_NEWTON_STEPS):
        logits = slopes[:, None, None] * scores + offsets[:, None]
        highest = logits.max(1)
        odds = np.exp(logits - highest[:, None])
        totals = odds.sum(1)
        odds *= scores
        means = odds.sum(1) / totals
        gradients = target_scores - means @ sample_weights
        curvatures = ((odds * scores).sum(1) / totals - means**2) @ sample_weights
        lower = np.where(gradients > 0, slopes, lower)
        upper = np.where(gradients < 0, slopes, upper)
        steps = np.where(curvatures > 1e-12, gradients / np.maximum(curvatures, 1e-12), 0)
        is_inside = (lower <= slopes + steps) & (slopes + steps <= upper)
        steps = np.where(is_inside, steps, (lower + upper) / 2 - slopes)
        if np.all(np.abs(steps) <= 1e-6 * slopes):
            break
        slopes = slopes + steps
    normalisers = (highest + np.log(totals)) @ sample_weights
    return slopes, slopes * target_scores + offsets @ targets @ sample_weights - normalisers
