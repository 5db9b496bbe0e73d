"""Estimators that fit one model to each column of y."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import sklearn
import torch
from numpy.typing import NDArray
from sklearn import multioutput
from sklearn.metrics import r2_score
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, has_fit_parameter
from torch import Tensor

from torchsvm.estimators.base.inputs import read_weights
from torchsvm.estimators.base.sharing import Sharing
from torchsvm.estimators.multi_output.fitting import fit_targets, for_target
from torchsvm.estimators.multi_output.joint import JointModels
from torchsvm.estimators.multi_output.table import Target, TargetTable
from torchsvm.features import to_numpy, unmasked
from torchsvm.runtime import saved_as

_OF_A_FIT = ("estimators_", "target_names_", "n_features_in_", "feature_names_in_", "_training_rows")


@dataclass(frozen=True)
class EachTarget:
    """Stands for samples whose input to each target's model is known, as a search's are once it has solved."""

    inputs: list[Any]


def _each_model_has(method: str) -> Any:
    return available_if(lambda self: all(hasattr(model, method) for model in self._models_or_estimator()))


class MultiOutput:
    """What the classifier and the regressor share. scikit-learn's classes give them the rest of their interface."""

    _saved_state: ClassVar[tuple[str, ...]] = ("estimators_", "target_names_", "_training_rows")

    estimator: Any
    n_jobs: int | None
    estimators_: Sequence
    _validate_params: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """Fit a model to each target.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the estimator takes
            The training samples. A precomputed kernel is (n_samples, n_samples).
        y : array-like of shape (n_samples, n_targets)
            A column for each target. A missing value (NaN, None or NA) leaves that sample out of that target only.
        sample_weight : array-like of shape (n_samples,), default=None
            Each sample's weight, in all the targets.
        **fit_params : dict
            More keywords for the estimator's `fit`.

        Returns
        -------
        self : estimator
            The fitted model.
        """
        self._validate_params()
        for name in _OF_A_FIT:  # A fit that fails must not leave the old model in use.
            vars(self).pop(name, None)
        [X] = indexable(unmasked(X))
        table = TargetTable.read(y, X.shape[0] if hasattr(X, "shape") else len(X))
        table.require_values()
        models = fit_targets(self.estimator, X, table, self._fit_keywords(sample_weight, fit_params), self.n_jobs)
        if isinstance(models, JointModels):
            reader = models.scorer
        else:
            reader = models[0]
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(reader, name):
                setattr(self, name, getattr(reader, name))
        if get_tags(self).input_tags.pairwise and isinstance(models, list) and not table.is_complete:
            self._training_rows = [target.rows for target in table]
            self.n_features_in_ = table.n_samples
        self._adopt(models, table)
        return self

    def _adopt(self, models: Sequence, table: TargetTable) -> None:
        """Keep these fitted models, as those of the table's targets."""
        if table.names is not None:
            self.target_names_ = table.names
        self.estimators_ = models

    def _fit_keywords(self, sample_weight: Any, fit_params: dict[str, Any]) -> dict[str, Any]:
        """The keywords that go to the estimator's `fit`."""
        keywords = dict(fit_params)
        if sample_weight is not None:
            keywords["sample_weight"] = sample_weight
        if sklearn.get_config()["enable_metadata_routing"]:
            return dict(process_routing(self, "fit", **keywords).estimator.fit)
        if sample_weight is not None and not has_fit_parameter(self.estimator, "sample_weight"):
            raise ValueError("Underlying estimator does not support sample weights.")
        return keywords

    def _models_or_estimator(self) -> Sequence:
        """What answers for each target, or before a fit the estimator alone. It puts no joint model together."""
        models = getattr(self, "estimators_", [self.estimator])
        if isinstance(models, JointModels):
            return models.parts
        return models

    def _inputs(self, X: Any) -> list[Any]:
        """For each target, what to give its model in place of X."""
        check_is_fitted(self)
        if isinstance(X, EachTarget):
            return X.inputs
        if isinstance(self.estimators_, JointModels):
            return self.estimators_.raw_scores(X)
        if not hasattr(self, "_training_rows"):
            return [X] * len(self.estimators_)
        if np.shape(X)[1:] != (self.n_features_in_,):
            raise ValueError(
                f"X has shape {np.shape(X)}, and needs a column for each of {self.n_features_in_} samples."
            )
        return [for_target(self.estimator, X, rows) for rows in self._training_rows]

    def _answers(self, method: str, X: Any) -> list[NDArray]:
        """What that method of each target's model gives."""
        inputs = self._inputs(X)
        calls = [getattr(model, method) for model in self._models_or_estimator()]
        if isinstance(X, EachTarget) or isinstance(self.estimators_, JointModels):
            answers = [call(scores) for call, scores in zip(calls, inputs, strict=True)]
        else:
            jobs = (delayed(call)(samples) for call, samples in zip(calls, inputs, strict=True))
            answers = Parallel(n_jobs=self.n_jobs)(jobs)
        return [np.asarray(to_numpy(answer)) for answer in answers]

    def _positions_of(self, table: TargetTable) -> list[int]:
        """Each of the table's targets' position among this model's."""
        return table.positions_in(getattr(self, "target_names_", None), len(self.estimators_))

    def _with_predictions(self, X: Any, y: Any) -> tuple[list[tuple[Target, NDArray]], int]:
        """Each target that has values, with the predictions for those samples. Then the number of all samples."""
        predictions = self._answers("predict", X)
        table = TargetTable.read(y, len(predictions[0]))
        pairs = zip(table, self._positions_of(table), strict=True)
        found = [(target, predictions[position][target.rows]) for target, position in pairs if len(target.rows)]
        if not found:
            raise ValueError("Every value in y is missing, so there is nothing to score.")
        return found, table.n_samples

    def __sklearn_is_fitted__(self) -> bool:
        return "estimators_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.pairwise = get_tags(self.estimator).input_tags.pairwise
        return tags


@saved_as("MultiOutputRegressor")
class MultiOutputRegressor(MultiOutput, multioutput.MultiOutputRegressor):
    """One regressor for each column of y, as `sklearn.multioutput.MultiOutputRegressor`. Values may be missing.

    `SVR`, `NuSVR` and `KernelRidge` fit all the targets on one Gram matrix, and predict them from one set of kernel
    values. The targets then have one kernel: `gamma="scale"` is taken from the samples that have a value for any of
    them. Other estimators are fitted to each target in turn.

    Parameters
    ----------
    estimator : regressor
        The model for one target, from torchsvm or from scikit-learn. It is cloned.
    n_jobs : int, default=None
        joblib's workers, for estimators that are fitted to each target in turn.

    Attributes
    ----------
    estimators_ : sequence of n_targets estimators
        Each target's fitted model. Where they share a kernel, each is built when it is asked for, as a copy.
    target_names_ : ndarray of shape (n_targets,)
        The names of y's columns, if it had any.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the columns, if X had any.

    Examples
    --------
    >>> import numpy as np
    >>> from torchsvm import SVR, MultiOutputRegressor
    >>> X = np.linspace(0, 6, 50)[:, None]
    >>> Y = np.c_[np.sin(X), np.cos(X)]
    >>> Y[::3, 0] = np.nan
    >>> MultiOutputRegressor(SVR(C=10, epsilon=0.01)).fit(X, Y).predict([[1.0]]).round(1)
    array([[0.8, 0.5]])
    """

    _sharing = Sharing.TARGETS

    def predict(self, X: Any) -> Any:
        """Predict every target.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the model was fitted on
            The samples. A precomputed kernel has a column for each training sample.

        Returns
        -------
        values : ndarray of shape (n_samples, n_targets)
            The predictions. If X is a tensor, so is this, on X's device.
        """
        return _like(X, np.column_stack(self._answers("predict", X)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The mean of the targets' R², each on the samples that have a value for it.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the model was fitted on
            The samples. A precomputed kernel has a column for each training sample.
        y : array-like of shape (n_samples, n_targets)
            The true values. Columns that have names are matched to `target_names_`.
        sample_weight : array-like of shape (n_samples,), default=None
            Each sample's weight in the score.

        Returns
        -------
        score : float
            A target with fewer than two values has no R², and is left out.
        """
        pairs, n_samples = self._with_predictions(X, y)
        weights = read_weights(sample_weight, n_samples)
        scores = [
            r2_score(target.values, predicted, sample_weight=weights[target.rows])
            for target, predicted in pairs
            if np.count_nonzero(weights[target.rows]) > 1
        ]
        return float(np.mean(scores))


@saved_as("MultiOutputClassifier")
class MultiOutputClassifier(MultiOutput, multioutput.MultiOutputClassifier):
    """One classifier for each column of y, as `sklearn.multioutput.MultiOutputClassifier`. Labels may be missing.

    `SVC`, `NuSVC` and `KernelLogisticRegression` fit all the targets on one Gram matrix, and predict them from one set
    of kernel values. The targets then have one kernel: `gamma="scale"` is taken from the samples that have a label for
    any of them. Other estimators are fitted to each target in turn.

    Parameters
    ----------
    estimator : classifier
        The model for one target, from torchsvm or from scikit-learn. It is cloned.
    n_jobs : int, default=None
        joblib's workers, for estimators that are fitted to each target in turn.

    Attributes
    ----------
    classes_ : list of n_targets ndarrays
        Each target's classes. A target may have two or more.
    estimators_ : sequence of n_targets estimators
        Each target's fitted model. Where they share a kernel, each is built when it is asked for, as a copy.
    target_names_ : ndarray of shape (n_targets,)
        The names of y's columns, if it had any.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the columns, if X had any.

    Examples
    --------
    >>> from torchsvm import SVC, MultiOutputClassifier
    >>> X = [[0.0], [1.0], [2.0], [3.0]]
    >>> Y = [[0, "low"], [1, None], [1, "low"], [1, "high"]]
    >>> MultiOutputClassifier(SVC(kernel="linear", C=10)).fit(X, Y).predict([[0.2], [2.9]]).tolist()
    [[0, 'low'], [1, 'high']]
    """

    _sharing = Sharing.TARGETS

    @property
    def classes_(self) -> list[NDArray]:
        """Each target's classes."""
        check_is_fitted(self)
        return [model.classes_ for model in self._models_or_estimator()]

    def predict(self, X: Any) -> NDArray:
        """Predict each sample's class in every target.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the model was fitted on
            The samples. A precomputed kernel has a column for each training sample.

        Returns
        -------
        labels : ndarray of shape (n_samples, n_targets)
            Values from `classes_`. It is an array even if X is a tensor.
        """
        return np.column_stack(self._answers("predict", X))

    @_each_model_has("predict_proba")
    def predict_proba(self, X: Any) -> list[Any]:
        """Each class's probability in every target, if the estimator gives probabilities.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the model was fitted on
            The samples. A precomputed kernel has a column for each training sample.

        Returns
        -------
        probabilities : list of n_targets ndarrays of shape (n_samples, n_classes)
            In the order of `classes_`. If X is a tensor, so are these, on X's device.
        """
        return [_like(X, probabilities) for probabilities in self._answers("predict_proba", X)]

    @_each_model_has("decision_function")
    def decision_function(self, X: Any) -> Any:
        """The scores of every target, if the estimator gives scores.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the model was fitted on
            The samples. A precomputed kernel has a column for each training sample.

        Returns
        -------
        scores : ndarray of shape (n_samples, n_targets), or list of n_targets ndarrays
            One array if every target has two classes, where a positive score speaks for the second. Otherwise a list of
            each target's `decision_function`. If X is a tensor, so are these, on X's device.
        """
        scores = self._answers("decision_function", X)
        if all(values.ndim == 1 for values in scores):
            return _like(X, np.column_stack(scores))
        return [_like(X, values) for values in scores]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The subset accuracy: the share of the samples for which every known label is predicted correctly.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the model was fitted on
            The samples. A precomputed kernel has a column for each training sample.
        y : array-like of shape (n_samples, n_targets)
            The true classes. Columns that have names are matched to `target_names_`.
        sample_weight : array-like of shape (n_samples,), default=None
            Each sample's weight in the score.

        Returns
        -------
        score : float
            A sample with no known label is left out.
        """
        pairs, n_samples = self._with_predictions(X, y)
        is_scored = np.zeros(n_samples, bool)
        is_right = np.ones(n_samples, bool)
        for target, predicted in pairs:
            is_scored[target.rows] = True
            is_right[target.rows] &= predicted == target.values
        return float(np.average(is_right, weights=read_weights(sample_weight, n_samples) * is_scored))


def _like(X: Any, values: NDArray) -> Any:
    """The values as a tensor on X's device, if X is a tensor."""
    if isinstance(X, Tensor):
        return torch.from_numpy(values).to(X.device)
    return values
