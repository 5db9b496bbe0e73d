"""What one fitted model said of some samples, and what it had chosen."""

import warnings
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from torchsvm.estimators.base.warnings import UnusualSampleWarning
from torchsvm.evaluation.genes import GeneUse, gene_use
from torchsvm.features import to_numpy


class Answers(NamedTuple):
    """Classes are counted from 0, and each has a column, whether the model knows it or not."""

    predicted: NDArray
    scores: NDArray | None  # (samples, classes): the probabilities, or else whatever ranks the samples.
    probabilities: NDArray | None
    baselines: NDArray | None  # (samples, classes): the mean score of the model's own training samples, in every row.
    best_params: dict[str, Any] | None
    genes: GeneUse | None
    search: pd.DataFrame | None

    @classmethod
    def of(cls, classes: NDArray | None, n_genes: int, model: Any, inputs: list[Any]) -> Self:
        """`inputs` has the samples to predict and, where baselines are wanted, some training samples."""
        choices = (getattr(model, "best_params_", None), gene_use(model, n_genes), _search_table(model))
        if classes is None:
            return cls(np.asarray(to_numpy(model.predict(inputs[0])), float), None, None, None, *choices)

        predicted, probabilities = _classes_and_probabilities(model, inputs[0], classes)
        if probabilities is None:
            method = "decision_function"
            scores = _by_class(model, method, inputs[0], classes)
        else:
            method = "predict_proba"
            scores = probabilities
        baselines = None
        if scores is not None and len(inputs) > 1:
            training_scores = np.asarray(_by_class(model, method, inputs[1], classes))
            baselines = np.broadcast_to(training_scores.mean(0), scores.shape)
        return cls(np.searchsorted(classes, predicted), scores, probabilities, baselines, *choices)

    @classmethod
    def of_fold(cls, classes: NDArray | None, n_genes: int, model: Any, inputs: list[Any]) -> Self:
        """The same, for held-out samples. That a fold's model finds some of those unusual is no news."""
        with warnings.catch_warnings(action="ignore", category=UnusualSampleWarning):
            return cls.of(classes, n_genes, model, inputs)


def predict(model: Any, inputs: list[Any]) -> NDArray:
    """Only a fold's predictions."""
    with warnings.catch_warnings(action="ignore", category=UnusualSampleWarning):
        return np.asarray(to_numpy(model.predict(inputs[0])))


def mean_search_table(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Each candidate's score, averaged over the folds."""
    parameters = list(tables[0].columns[:-1])
    return pd.concat(tables).groupby(parameters, sort=False, as_index=False).mean()


def _classes_and_probabilities(model: Any, X: Any, classes: NDArray) -> tuple[NDArray, NDArray | None]:
    """The predictions, and any probabilities (samples, classes). A model that can give both reads X only once."""
    if hasattr(model, "_predict_with_proba"):
        predicted, probabilities = model._predict_with_proba(X)
        return predicted, _in_columns(probabilities, model.classes_, classes, 0.0)
    return np.asarray(to_numpy(model.predict(X))), _by_class(model, "predict_proba", X, classes)


def _by_class(model: Any, method: str, X: Any, classes: NDArray) -> NDArray | None:
    """(samples, classes): what the method gives. None if the model lacks it, or scores pairs of classes."""
    if not hasattr(model, method):
        return None
    values = np.asarray(to_numpy(getattr(model, method)(X)))
    if values.ndim == 1:
        values = np.stack([-values, values], 1)
    n_known = len(model.classes_)
    is_by_pair = method == "decision_function" and n_known > 2 and _scores_pairs(model)
    if is_by_pair or values.shape[1] != n_known:
        return None
    for_unknown_classes = 0.0 if method == "predict_proba" else -np.inf
    return _in_columns(values, model.classes_, classes, for_unknown_classes)


def _in_columns(values: NDArray, known_classes: NDArray, classes: NDArray, elsewhere: float) -> NDArray:
    """The values of the known classes, with a column for each of `classes`."""
    spread = np.full((len(values), len(classes)), elsewhere)
    spread[:, np.searchsorted(classes, known_classes)] = values
    return spread


def _scores_pairs(model: Any) -> bool:
    parameters = getattr(model, "best_estimator_", model).get_params()
    return any(name.endswith("decision_function_shape") and value == "ovo" for name, value in parameters.items())


def _search_table(model: Any) -> pd.DataFrame | None:
    """Each candidate's parameters, as text, and its mean score in the inner folds."""
    results = getattr(model, "cv_results_", {})
    scores = results.get("mean_test_score", results.get(f"mean_test_{getattr(model, 'refit', '')}"))
    if scores is None or not any(results["params"]):
        return None
    rows = [{name: _as_text(value) for name, value in candidate.items()} for candidate in results["params"]]
    return pd.DataFrame(rows).fillna("").assign(mean_test_score=scores)


def _as_text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:g}"
    return str(value)
