"""Evaluates a transductive model as any other: folds are of the labelled samples, and each fit gets the rest."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.pipeline import Pipeline

from torchsvm.estimators.svm.transductive import TransductiveSVC
from torchsvm.search.trial import n_rows, stacked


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
