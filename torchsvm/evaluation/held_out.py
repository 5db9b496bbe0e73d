"""Every prediction that an evaluation made."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from torchsvm.evaluation.intervals import Design


@dataclass(frozen=True)
class HeldOut:
    """Each array has an entry for each prediction, fold after fold. Classes and groups are counted from 0."""

    rows: NDArray[np.int64]
    folds: NDArray[np.int64]
    groups: NDArray[np.int64] | None
    truth: NDArray
    predicted: NDArray
    scores: NDArray[np.float64] | None = None  # (predictions, classes). They rank the samples.
    probabilities: NDArray[np.float64] | None = None  # Likewise.
    baselines: NDArray[np.float64] | None = None  # Likewise: the model's mean score on its own training samples.
    training_share: float = 0.0

    @cached_property
    def design(self) -> Design:
        design = Design(self.rows, self.groups, self.training_share, self._share_in_uniform_groups())
        is_regression = self.truth.dtype.kind == "f"
        if is_regression:
            return replace(design, overfitting=self._overfitting())
        return design

    @cached_property
    def pooled_scores(self) -> NDArray[np.float64]:
        """Scores that can be compared between folds.

        Holding out one class makes it rarer in training, which lowers its scores in just that fold. So where folds
        differ like that, each one's scores count from its baseline.
        """
        assert self.scores is not None
        if self.baselines is None:
            return self.scores
        return self.scores - np.nan_to_num(self.baselines, neginf=0.0)

    def _overfitting(self) -> float:
        """The covariance of predictions and errors, over the squared error. It is 0 for a stable, calibrated model."""
        errors = self.predicted - self.truth
        if not errors.any():
            return 0.0
        return float(np.clip((self.predicted - self.predicted.mean()) @ errors / (errors @ errors), 0, 1))

    def _share_in_uniform_groups(self) -> float:
        """Where a group has one label, as a patient's replicates do, its predictions mostly stand or fall together."""
        if self.groups is None:
            return 1.0
        _, firsts, members = np.unique(self.groups, return_index=True, return_inverse=True)
        n_unlike_first = np.bincount(members, self.truth != self.truth[firsts[members]])
        return float(np.mean(n_unlike_first[members] == 0))
