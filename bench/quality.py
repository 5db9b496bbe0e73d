"""How good a fitted model is, worked out in float64 from its public attributes alone."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import log_softmax
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import pairwise_kernels

from torchsvm.datasets import TrainTest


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


def svc(model: Any, data: TrainTest) -> dict[str, float]:
    accuracy = model.score(data.X_test, data.y_test)
    model = with_numeric_gamma(model, data.X)
    duals = [
        half_squared_norm(model, data.X, rows, coef) - np.abs(coef).sum() for rows, coef in machines(model, data.y)
    ]
    return {"objective": float(sum(duals)), "score": accuracy}


def _one_machine(model: Any, data: TrainTest) -> tuple[NDArray, float]:
    coef = dense(model.dual_coef_)[0]
    return coef, half_squared_norm(with_numeric_gamma(model, data.X), data.X, model.support_, coef)


def svr(model: Any, data: TrainTest) -> dict[str, float]:
    """For `NuSVR` too, whose tube comes out of a constraint and so is not in its objective."""
    score, (coef, half_norm) = model.score(data.X_test, data.y_test), _one_machine(model, data)
    tube = model.get_params().get("epsilon", 0) * np.abs(coef).sum()
    return {"objective": half_norm + tube - coef @ data.y[model.support_], "score": score}


def nu_form(model: Any, data: TrainTest) -> dict[str, float]:
    """`NuSVC` or `OneClassSVM`, whose coefficients are first scaled back to the sum that nu gives them."""
    is_classifier = hasattr(model, "classes_")
    score = np.mean(model.predict(data.X_test) == (data.y_test if is_classifier else 1))
    coef, half_norm = _one_machine(model, data)
    return {"objective": half_norm * (model.nu * len(data.y) / np.abs(coef).sum()) ** 2, "score": float(score)}


def probabilities(model: Any, data: TrainTest) -> dict[str, float]:
    figures = {"score": model.score(data.X_test, data.y_test)}
    if hasattr(model, "predict_proba"):
        figures["log_loss"] = log_loss(data.y_test, model.predict_proba(data.X_test))
    return figures


def _linear_scores(model: Any, data: TrainTest) -> tuple[NDArray, NDArray, NDArray]:
    weights = np.atleast_2d(dense(model.coef_))
    is_own = data.y[:, None] == np.unique(data.y)
    return weights, data.X @ weights.T + model.intercept_, is_own


def logistic(model: Any, data: TrainTest, *, l1_ratio: float = 0.0) -> dict[str, float]:
    """At C=1."""
    weights, scores, is_own = _linear_scores(model, data)
    logits = np.c_[np.zeros(len(scores)), scores] if scores.shape[1] == 1 else scores
    penalty = l1_ratio * np.abs(weights).sum() + (1 - l1_ratio) * np.square(weights).sum() / 2
    return {"objective": penalty - log_softmax(logits, 1)[is_own].sum(), "score": model.score(data.X_test, data.y_test)}


def linear_svc(model: Any, data: TrainTest) -> dict[str, float]:
    weights, scores, is_own = _linear_scores(model, data)
    shortfalls = np.maximum(1 - np.where(is_own, 1, -1)[:, -len(weights) :] * scores, 0)
    losses = shortfalls if model.loss == "hinge" else shortfalls**2
    objective = model.C * losses.sum() + (np.square(weights).sum() + np.square(model.intercept_).sum()) / 2
    return {"objective": objective, "score": model.score(data.X_test, data.y_test)}
