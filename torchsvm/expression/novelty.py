"""Tells samples that are unlike any that a model was trained on, from averages alone."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from torchsvm.estimators.base.warnings import UnusualSampleWarning
from torchsvm.estimators.genes.scaling import moments
from torchsvm.features.names import listed
from torchsvm.runtime import saved_as

_LEAST_TO_AVERAGE = 3  # The mean of fewer samples would all but be a patient's profile.
_FENCE = 3.0  # In robust standard deviations.
_LEAST_SPREAD = 0.05


@saved_as("Novelty")
@dataclass(frozen=True)
class Novelty:
    """A stranger lies far from the mean of the class that it is given, and that class claims it only weakly.

    Distances weigh each gene by how much the model relies on it, since it is there that a stranger misleads.
    """

    means: NDArray[np.float64]  # (classes, genes)
    emphasis: NDArray[np.float64]  # (genes,)
    usual_distances: NDArray[np.float64]  # (classes,) logged.
    distance_spread: float = 1.0
    usual_claim: tuple[float, float] | None = None  # The middle and the spread of held-out samples' highest logits.

    @classmethod
    def fit(cls, X: Any, labels: NDArray[np.int64], emphasis: NDArray[np.float64], claims: NDArray | None) -> Self:
        sizes = np.bincount(labels)
        overall = moments(X)[0]
        is_averaged = sizes >= _LEAST_TO_AVERAGE
        means = np.array([moments(X[labels == c])[0] if own else overall for c, own in enumerate(is_averaged)])
        unfitted = cls(means, emphasis, np.zeros(0))
        counts = np.where(is_averaged, sizes, len(labels))[labels]
        distances = unfitted._log_distances(X, labels) + 2 * np.log(counts / (counts - 1))  # As if each were left out.
        middles = np.array([np.median(distances[labels == c]) for c in range(len(sizes))])
        if claims is None:
            claim = None
        else:
            claim = (float(np.median(claims)), _spread(claims - np.median(claims)))
        return replace(
            unfitted, usual_distances=middles, distance_spread=_spread(distances - middles[labels]), usual_claim=claim
        )

    def is_unusual(self, X: Any, scores: NDArray[np.float64]) -> NDArray[np.bool_]:
        winners = scores.argmax(1)
        far = (self._log_distances(X, winners) - self.usual_distances[winners]) / self.distance_spread
        if self.usual_claim is None:
            return far > _FENCE
        weak = (self.usual_claim[0] - scores.max(1)) / self.usual_claim[1]
        # No claim, however strong, excuses any distance.
        return np.maximum((far + weak) / np.sqrt(2), far / 2) > _FENCE

    def _log_distances(self, X: Any, labels: NDArray[np.int64]) -> NDArray[np.float64]:
        if sparse.issparse(X):
            squares = X.power(2) @ self.emphasis
        else:
            squares = np.einsum("sg,sg,g->s", X, X, self.emphasis)
        products = (X @ (self.means * self.emphasis).T)[np.arange(len(labels)), labels]
        return np.log(np.maximum(squares - 2 * products + (self.means**2 @ self.emphasis)[labels], 1e-300))


def _spread(deviations: NDArray[np.float64]) -> float:
    return max(1.4826 * float(np.median(np.abs(deviations))), _LEAST_SPREAD)


def warn_of_unusual(table: pd.DataFrame) -> None:
    if table["unusual"].any():
        warnings.warn(
            f"{table['unusual'].sum():,} sample(s) are unlike any that the model was trained on, so do not trust "
            f"their predictions: {listed(table.index[table['unusual']], 20)}.",
            UnusualSampleWarning,
            stacklevel=3,
        )
