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
        """`decision_function`, or a regressor's `predict`, as a torch module that is differentiable in its input.

        Returns
        -------
        module : torch.nn.Module
            It takes a tensor of shape (n_samples, n_features), and has buffers but no parameters. It starts on the CPU
            in float64, and follows `.to()` and `.float()`.

        Raises
        ------
        TypeError
            If the model counts votes, as trees and neighbours do, or was not fitted on a matrix of numbers.

        Examples
        --------
        >>> import torch
        >>> from torchsvm import SVC
        >>> module = SVC(kernel="linear", C=10).fit([[0.0, 0.0], [2.0, 0.0]], [0, 1]).to_module()
        >>> sample = torch.tensor([[3.0, 1.0]], requires_grad=True)
        >>> module(sample).sum().backward()
        >>> sample.grad.abs().round(decimals=2)
        tensor([[1., 0.]])
        """
        check_is_fitted(self)
        return self._module(self._head())


class ScoringRegressor(RegressorMixin, Scoring):
    """A regressor whose raw scores are its predictions."""

    def predict(self, X: Any) -> Any:
        """Predict the target.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the model was fitted on
            The samples. A precomputed kernel has a column for each training sample.

        Returns
        -------
        values : ndarray of shape (n_samples,), or (n_samples, n_targets) if y had two axes
            The predictions. If X is a tensor, so is this, on X's device.
        """
        return self._scores_like(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The coefficient of determination, R², of the predictions.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the model was fitted on
            The samples. A precomputed kernel has a column for each training sample.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The true values.
        sample_weight : array-like of shape (n_samples,), default=None
            Each sample's weight in the score.

        Returns
        -------
        score : float
            1 is a perfect fit, and 0 is no better than the mean of y. Several targets' scores are averaged.

        Examples
        --------
        >>> from torchsvm import LinearSVR
        >>> X = [[0.0], [1.0], [2.0], [3.0]]
        >>> y = [1.0, 3.0, 5.0, 7.0]
        >>> round(LinearSVR(C=100).fit(X, y).score(X, y), 2)
        1.0
        """
        return r2_score(to_numpy(y), to_numpy(self.predict(X)), sample_weight=to_numpy(sample_weight))


class Predicting(ClassifierMixin, Scoring):
    """What all classifiers share: `predict` and `score`."""

    _saved_state: ClassVar[tuple[str, ...]] = ("classes_",)

    classes_: NDArray

    def predict(self, X: Any) -> NDArray:
        """Predict each sample's class, which is the one with the highest score.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the model was fitted on
            The samples. A precomputed kernel has a column for each training sample.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            Values from `classes_`. It is an array even if X is a tensor.
        """
        check_is_fitted(self)
        return self.classes_[to_numpy(self._answers(X, self._winners))]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of the predictions.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the model was fitted on
            The samples. A precomputed kernel has a column for each training sample.
        y : array-like of shape (n_samples,)
            The true classes.
        sample_weight : array-like of shape (n_samples,), default=None
            Each sample's weight in the score.

        Returns
        -------
        score : float
            The share of the samples whose class is predicted correctly.
        """
        return super().score(X, to_numpy(y), to_numpy(sample_weight))

    def _winners(self, scores: Tensor) -> Tensor:
        """(samples,): the position in `classes_` of each sample's predicted class."""
        return as_logits(scores).argmax(1)


class VotingClassifier(Predicting):
    """A classifier whose raw scores are each class's share of some votes."""

    def predict_proba(self, X: Any) -> Any:
        """Each class's share of the neighbours' votes, or of the sample's leaf, averaged over a forest's trees.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the model was fitted on
            The samples. A precomputed kernel has a column for each training sample.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`. If X is a tensor, so is this, on X's device.

        Examples
        --------
        >>> from torchsvm import KNeighborsClassifier
        >>> model = KNeighborsClassifier(4).fit([[0], [1], [2], [3], [9]], ["a", "a", "a", "b", "b"])
        >>> model.predict_proba([[1]])
        array([[0.75, 0.25]])
        """
        return self._scores_like(X, torch.Tensor.contiguous)

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`. It is -inf for a class with no votes.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the model was fitted on
            The samples. A precomputed kernel has a column for each training sample.

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`. If X is a tensor, so is this, on X's device.

        Examples
        --------
        >>> from torchsvm import KNeighborsClassifier
        >>> model = KNeighborsClassifier(2).fit([[0], [1], [9]], ["a", "a", "b"])
        >>> model.predict_log_proba([[1]])
        array([[  0., -inf]])
        """
        return self._scores_like(X, torch.log)

    def _winners(self, scores: Tensor) -> Tensor:
        return scores.argmax(1)

    def _module(self, head: Head) -> torch.nn.Module:
        raise TypeError(f"{type(self).__name__} counts votes, which have no gradient, so it gives no module.")


class ScoringClassifier(Predicting):
    """A classifier that has a `decision_function`."""

    def decision_function(self, X: Any) -> Any:
        """Each class's score. A higher one speaks for that class.

        A kernel SVM that fits pairs of classes gives each class's votes, plus a fraction that breaks ties. With
        `decision_function_shape="ovo"` it has a column for each pair, (0, 1), (0, 2) and so on, which is positive for
        the first. With `probability=True` its scores are calibrated log-odds.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the model was fitted on
            The samples. A precomputed kernel has a column for each training sample.

        Returns
        -------
        scores : ndarray of shape (n_samples, n_classes), or (n_samples,) for two classes
            In the order of `classes_`. With two classes, a positive score speaks for `classes_[1]`. If X is a tensor,
            so is this, on X's device.

        Examples
        --------
        >>> from torchsvm import SVC
        >>> model = SVC(kernel="linear", C=10).fit([[0.0], [2.0]], ["low", "raised"])
        >>> model.decision_function([[0.5], [3.0]]).round(2)
        array([-0.5,  2. ])
        """
        return self._scores_like(X)


class LogitClassifier(ScoringClassifier):
    """A classifier whose raw scores are logits."""

    def predict_proba(self, X: Any) -> Any:
        """Each class's probability: the softmax of the scores or, for two classes, the logistic function of the score.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the model was fitted on
            The samples. A precomputed kernel has a column for each training sample.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`. If X is a tensor, so is this, on X's device.

        Examples
        --------
        >>> from torchsvm import LogisticRegression
        >>> model = LogisticRegression().fit([[-1.0], [1.0]], ["a", "b"])
        >>> model.predict_proba([[0.0], [2.0]]).round(2)
        array([[0.5 , 0.5 ],
               [0.21, 0.79]])
        """
        return self._scores_like(X, lambda scores: as_logits(scores).softmax(1))

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`. It stays finite where a probability rounds to 0.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the model was fitted on
            The samples. A precomputed kernel has a column for each training sample.

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`. If X is a tensor, so is this, on X's device.

        Examples
        --------
        >>> from torchsvm import LogisticRegression
        >>> model = LogisticRegression().fit([[-1.0], [1.0]], ["a", "b"])
        >>> model.predict_log_proba([[0.0]]).round(2)
        array([[-0.69, -0.69]])
        """
        return self._scores_like(X, lambda scores: as_logits(scores).log_softmax(1))


def _without_single_axis(scores: Tensor) -> Tensor:
    return scores.squeeze(1)
