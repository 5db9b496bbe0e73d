"""Tells samples that are unlike any that a model was trained on, from averages alone."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from torchsvm.study.scaling import moments

_LEAST_TO_AVERAGE = 3  # The mean of fewer samples would all but be a patient's profile.
_FENCE = 3.0  # In robust standard deviations.


@dataclass(frozen=True)
class Novelty:
    """A sample is unusual if it lies much farther from its class's mean than that class's training samples do.

    Distances weigh each gene by how much the model relies on it, since it is there that a stranger misleads.
    """

    means: NDArray[np.float64]  # (classes, genes)
    emphasis: NDArray[np.float64]  # (genes,)
    limits: NDArray[np.float64]  # (classes,)

    @classmethod
    def fit(cls, X: Any, labels: NDArray[np.int64], emphasis: NDArray[np.float64]) -> Self:
        sizes, overall = np.bincount(labels), moments(X)[0]
        is_averaged = sizes >= _LEAST_TO_AVERAGE
        means = np.array([moments(X[labels == c])[0] if own else overall for c, own in enumerate(is_averaged)])
        counts = np.where(is_averaged, sizes, len(labels))[labels]
        distances = (
            cls(means, emphasis, np.zeros(0)).distances(X, labels) * (counts / np.maximum(counts - 1, 1)) ** 2
        )  # As if left out.
        logs = np.log(np.maximum(distances, 1e-300))
        middles = np.array([np.median(logs[labels == c]) for c in range(len(sizes))])
        spread = 1.4826 * np.median(np.abs(logs - middles[labels]))
        return cls(means, emphasis, np.exp(middles + _FENCE * max(spread, 0.05)))

    def distances(self, X: Any, labels: NDArray[np.int64]) -> NDArray[np.float64]:
        squares = (X.power(2) if sparse.issparse(X) else np.square(X, dtype=float)) @ self.emphasis
        products = (X @ (self.means * self.emphasis).T)[np.arange(len(labels)), labels]
        return squares - 2 * products + (self.means**2 @ self.emphasis)[labels]

    def is_unusual(self, X: Any, labels: NDArray[np.int64]) -> NDArray[np.bool_]:
        return self.distances(X, labels) > self.limits[labels]
