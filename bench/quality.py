"""How good a fitted model is, worked out in float64 from its public attributes alone."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels

from torchsvm.datasets import Split


def dense(matrix: Any) -> NDArray[np.float64]:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix, np.float64)


def machines(model: Any, y: NDArray) -> Iterator[tuple[NDArray, NDArray]]:
    """The support samples and coefficients of each of a one-vs-one classifier's machines."""
    packed, labels = dense(model.dual_coef_), np.searchsorted(model.classes_, y[model.support_])
    for first, second in combinations(range(len(model.classes_)), 2):
        coef = np.where(labels == first, packed[second - 1], 0) + np.where(labels == second, packed[first], 0)
        yield model.support_[coef != 0], coef[coef != 0]


def half_squared_norm(model: Any, X: Any, support: NDArray, coef: NDArray) -> float:
    """b'Kb / 2, for a linear kernel or an RBF whose gamma is a number."""
    vectors = X[support].astype(np.float64)
    options = {"metric": model.kernel, "gamma": model.gamma, "filter_params": True}
    runs = [slice(start, start + 2000) for start in range(0, len(coef), 2000)]
    return sum(coef[run] @ pairwise_kernels(vectors[run], vectors, **options) @ coef for run in runs) / 2


def with_numeric_gamma(model: Any, X: Any) -> Any:
    if model.gamma == "scale":
        mean_square = (X.multiply(X) if sparse.issparse(X) else np.square(X)).mean(dtype=np.float64)
        model.gamma = 1 / (X.shape[1] * (mean_square - X.mean(dtype=np.float64) ** 2))
    return model


def svc(model: Any, data: Split) -> dict[str, float]:
    accuracy = model.score(data.X_test, data.y_test)
    model = with_numeric_gamma(model, data.X)
    duals = [
        half_squared_norm(model, data.X, rows, coef) - np.abs(coef).sum() for rows, coef in machines(model, data.y)
    ]
    return {"objective": float(sum(duals)), "score": accuracy}
