"""Methods that follow from a model's scores, whether those come from weights or from a kernel."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import torch
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from torchsvm.estimators.base.module import Head
from torchsvm.estimators.base.probabilities import as_logits
from torchsvm.features import to_numpy


@dataclass(frozen=True)
class RawScores:
    """Stands for samples whose raw scores (samples, outputs) are known, as a search's are once it has solved."""

    values: Tensor


class Scoring(ABC):
    """A model with raw scores (samples, outputs). Each public answer is a function of those, which is called a head."""

    # scikit-learn reads the signature afresh for every clone and fit, which is a tenth of a small search.
    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        return BaseEstimator._get_param_names.__func__(cls)

    @abstractmethod
    def _scores(self, X: Any, head: Head) -> Tensor:
        """`head` of the model's raw scores (samples, outputs), on X's device."""

    @abstractmethod
    def _module(self, head: Head) -> torch.nn.Module:
        """`head` of the model's raw scores, as a torch module."""

    def _head(self) -> Head:
        """From the raw scores to those that users see."""
        return _without_single_axis

    def _answers(self, X: Any, head: Head) -> Tensor:
        """`head` of the raw scores, which are computed unless X already is them."""
        if isinstance(X, RawScores):
            return head(X.values)
        return self._scores(X, head)

    def _scores_like(self, X: Any, head: Head | None = None) -> Any:
        """The answers in the form of X: a tensor for a tensor, and otherwise an array."""
        check_is_fitted(self)
        scores = self._answers(X, head or self._head())
        if isinstance(X, Tensor):
            return scores
        return to_numpy(scores)

    def to_module(self) -> torch.nn.Module:
        """`decision_function`, or a regressor's `predict`, as a module on the CPU, differentiable in its input."""
        check_is_fitted(self)
        return self._module(self._head())


class ScoringRegressor(RegressorMixin, Scoring):
    """A regressor whose raw scores are its predictions."""

    def predict(self, X: Any) -> Any:
        """The fitted values: a tensor on X's device if X is one."""
        return self._scores_like(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R²."""
        return r2_score(to_numpy(y), to_numpy(self.predict(X)), sample_weight=to_numpy(sample_weight))


class Predicting(ClassifierMixin, Scoring):
    """What all classifiers share: `predict` and `score`."""

    _saved_state: ClassVar[tuple[str, ...]] = ("classes_",)

    classes_: NDArray

    def predict(self, X: Any) -> NDArray:
        """Each sample's class."""
        check_is_fitted(self)
        return self.classes_[to_numpy(self._answers(X, self._winners))]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        return super().score(X, to_numpy(y), to_numpy(sample_weight))

    def _winners(self, scores: Tensor) -> Tensor:
        """(samples,): the position in `classes_` of each sample's predicted class."""
        return as_logits(scores).argmax(1)


class VotingClassifier(Predicting):
    """A classifier whose raw scores are each class's share of some votes."""

    def predict_proba(self, X: Any) -> Any:
        """Those shares, in the order of `classes_`."""
        return self._scores_like(X, torch.Tensor.contiguous)

    def predict_log_proba(self, X: Any) -> Any:
        return self._scores_like(X, torch.log)

    def _winners(self, scores: Tensor) -> Tensor:
        return scores.argmax(1)

    def _module(self, head: Head) -> torch.nn.Module:
        raise TypeError(f"{type(self).__name__} counts votes, which have no gradient, so it gives no module.")


class ScoringClassifier(Predicting):
    """A classifier that has a `decision_function`."""

    def decision_function(self, X: Any) -> Any:
        """Scores, in the order of `classes_`. With two classes there is one a sample, positive for `classes_[1]`."""
        return self._scores_like(X)


class LogitClassifier(ScoringClassifier):
    """A classifier whose raw scores are logits."""

    def predict_proba(self, X: Any) -> Any:
        """Probabilities, in the order of `classes_`."""
        return self._scores_like(X, lambda scores: as_logits(scores).softmax(1))

    def predict_log_proba(self, X: Any) -> Any:
        return self._scores_like(X, lambda scores: as_logits(scores).log_softmax(1))


def _without_single_axis(scores: Tensor) -> Tensor:
    return scores.squeeze(1)
