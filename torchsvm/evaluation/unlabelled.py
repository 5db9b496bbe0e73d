"""Samples with no label. Most fits drop them. A transductive model's folds are of the others, and each gets them."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.pipeline import Pipeline

from torchsvm.estimators.svm.transductive import TransductiveSVC
from torchsvm.features import to_numpy
from torchsvm.features.names import listed
from torchsvm.search.trial import n_rows, stacked


def labelled_rows(y: Any, ids: pd.Index, notes: list[str], name: str = "label") -> NDArray[np.int64] | None:
    """The positions of the samples that have a value in y. None if all do, or if y is not one value a sample."""
    is_missing = np.ravel(pd.isna(np.asarray(to_numpy(y), object)))
    if y is None or len(is_missing) != len(ids) or not is_missing.any():
        return None
    if is_missing.all():
        raise ValueError(f"No sample has a {name}: every value of it is missing.")
    notes.append(f"Dropped {is_missing.sum():,} samples with no {name}: {listed(ids[is_missing])}.")
    return np.flatnonzero(~is_missing)


def last_step(model: Any) -> Any:
    """What does the predicting, inside any searches and pipelines."""
    if hasattr(model, "param_grid"):
        return last_step(getattr(model, "best_estimator_", model.estimator))
    if isinstance(model, Pipeline):
        return last_step(model[-1])
    return model


def is_transductive(model: Any) -> bool:
    return isinstance(last_step(model), TransductiveSVC)


class WithUnlabelled(ClassifierMixin, BaseEstimator):
    def __init__(self, model: Any, unlabelled: Any) -> None:
        self.model = model
        self.unlabelled = unlabelled

    def fit(self, X: Any, y: Any) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.model_ = clone(self.model).fit(stacked([X, self.unlabelled]), np.r_[codes, [-1] * n_rows(self.unlabelled)])
        return self

    def predict(self, X: Any) -> Any:
        return self.classes_[self.model_.predict(X)]

    def decision_function(self, X: Any) -> Any:
        return self.model_.decision_function(X)
