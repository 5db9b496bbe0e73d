"""Logistic regression."""

import math
import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from torchsvm.estimators.base.constraints import Hidden, Interval, StrOptions
from torchsvm.estimators.base.inputs import Labelled, keep_parameters
from torchsvm.estimators.base.mixins import LogitClassifier
from torchsvm.estimators.base.primal import log_loss_on, solving
from torchsvm.estimators.base.probabilities import as_logits
from torchsvm.estimators.base.sharing import Sharing
from torchsvm.estimators.linear.base import LinearClassifier
from torchsvm.features import to_numpy
from torchsvm.runtime import DeviceLike, own_settings, saved_as
from torchsvm.solvers.primal import Penalty, Weights, fit_linear

_SOLVER_NAMES = {
    "auto",
    "lbfgs",
    "liblinear",
    "newton-cd",
    "newton-cd-gram",
    "newton-cg",
    "newton-cholesky",
    "sag",
    "saga",
}


@saved_as("LogisticRegression")
class LogisticRegression(LogitClassifier, LinearClassifier):
    """Binary and multinomial logistic regression, with the optimum of scikit-learn's `LogisticRegression`.

    It minimises C * log loss + l1_ratio * |W|₁ + (1 - l1_ratio) * |W|² / 2, by Newton's method.

    Parameters
    ----------
    penalty : {"l2", "l1", "elasticnet"} or None, default="deprecated"
        "l2" and "l1" stand for an `l1_ratio` of 0 and 1, and None for no penalty. "elasticnet" leaves it to `l1_ratio`,
        and so does the default, which is scikit-learn's.
    alpha : float, default=1.0
        The penalty's strength, 1 / C, as in scikit-learn from version 1.10. 0 is no penalty. Set only one of the two.
    C : float, default=1.0
        The inverse of the penalty's strength. `float("inf")` is no penalty.
    l1_ratio : float or None, default=0.0
        The L1 part of the penalty, from 0 to 1. Above 0 it sets some weights to 0.
    dual : bool, default=False
        Has no effect.
    tol : float, default=1e-4
        The solver stops once this bounds the mean objective's gradient, and the last step's relative gain.
    fit_intercept : bool, default=True
        Whether there is an intercept.
    intercept_scaling : float, default=1
        With `solver="liblinear"`, the intercept is penalised as the weight of a column that holds this number.
    class_weight : dict or "balanced", default=None
        What each class's C is multiplied by. "balanced" gives all classes the same total weight.
    random_state : int, RandomState or None, default=None
        Has no effect. The fit is deterministic.
    solver : str, default="lbfgs"
        Any of scikit-learn's names, "auto" too, goes with any penalty, and all run the same Newton method. "liblinear"
        keeps its meaning: two classes only, and an intercept that is penalised.
    max_iter : int, default=100
        The most Newton steps.
    verbose : int, default=0
        If true, a progress bar is drawn on standard error.
    warm_start : bool, default=False
        Whether a fit starts from the last one's weights. It needs the same columns and classes.
    n_jobs : int, default=None
        Has no effect.
    device : str, int or torch.device, default="auto"
        Where to compute. "auto" is CUDA if it is present and the job is large, and otherwise the CPU.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) for two classes
        Each column's weight in each class's score.
    intercept_ : ndarray of shape (n_classes,), or (1,) for two classes
        The constant terms.
    n_iter_ : ndarray of shape (1,)
        The Newton steps that were taken.
    kkt_gap_ : float
        The largest entry of the mean objective's gradient, or a bound on it.
    device_ : str
        Where the fit ran.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the columns, if X had any.

    Examples
    --------
    >>> from torchsvm import LogisticRegression
    >>> from torchsvm.datasets import load_khan
    >>> X, y, X_test, y_test = load_khan()
    >>> model = LogisticRegression().fit(X, y)
    >>> model.predict(X_test[:3]).tolist()
    ['NB', 'EWS', 'RMS']
    >>> model.score(X_test, y_test)
    0.9
    """

    _sharing = Sharing.PATH
    _can_be_distributed = True
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **LinearClassifier._parameter_constraints,
        "penalty": [StrOptions({"l1", "l2", "elasticnet"}), None, Hidden(StrOptions({"deprecated"}))],
        "alpha": [Interval(Real, 0, None, closed="left")],
        "C": [Interval(Real, 0, None, closed="right")],
        "l1_ratio": [Interval(Real, 0, 1, closed="both"), None],
        "dual": ["boolean"],
        "tol": [Interval(Real, 0, None, closed="left")],
        "solver": [StrOptions(_SOLVER_NAMES)],
        "warm_start": ["boolean"],
        "n_jobs": [None, Integral],
    }

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        alpha: float = 1.0,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: dict[Any, float] | str | None = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        device: DeviceLike = "auto",
    ) -> None:
        keep_parameters(self, locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the weights. With no penalty, it warns of classes that are perfectly separable.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            An array, a sparse matrix, a DataFrame, an AnnData or a tensor.
        y : array-like of shape (n_samples,)
            The classes.
        sample_weight : array-like of shape (n_samples,), default=None
            Multiplies each sample's C. A sample with a weight of 0 or less is left out.

        Returns
        -------
        self : LogisticRegression
            The fitted model.
        """
        self._validate_params()
        penalty = self._penalty()
        previous = None
        if self.warm_start and hasattr(self, "coef_"):  # Reading the data discards the last fit, so this comes first.
            previous = self._parameters()
        data = self._read_labelled(X, y, sample_weight)
        if self.solver == "liblinear" and len(data.classes) > 2:
            raise ValueError(
                "The 'liblinear' solver does not support multiclass classification. Only binary classification is "
                "supported under that name: leave `solver` at its default for the multinomial model."
            )
        with solving(self, data.samples.device, data.weights) as goal:
            fitted = fit_linear(data.samples, log_loss_on(data), penalty, goal, self._start(previous, data))
        if len(data.classes) > 2:  # Adding to every intercept changes nothing.
            fitted = fitted._replace(intercept=fitted.intercept - fitted.intercept.mean())
        if penalty.l1 == penalty.l2 == 0:
            _warn_if_separable(fitted, data)
        self._keep(fitted, data)
        if data.samples.is_float32 and self.solver != "liblinear":  # As in scikit-learn.
            self.coef_ = self.coef_.astype(np.float32)
            self.intercept_ = self.intercept_.astype(np.float32)
        self.n_iter_ = np.array([goal.steps], np.int32)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.solver != "liblinear"
        return tags

    def _has_only_a_ridge(self) -> bool:
        return self.penalty == "l2" or (self.penalty == "deprecated" and not self.l1_ratio)

    def _start_from(self, neighbour: Self) -> None:
        self.warm_start = True
        self.classes_ = neighbour.classes_
        self.coef_ = neighbour.coef_
        self.intercept_ = neighbour.intercept_

    def _penalty(self) -> Penalty:
        if self.alpha != 1 and self.C != 1:
            raise ValueError(f"You must set either 'alpha' or 'C', but not both. Got alpha={self.alpha}, C={self.C}.")
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise ValueError("l1_ratio must be specified when penalty is elasticnet.")
        if self.penalty in ("l1", "l2", None) and 0 < (self.l1_ratio or 0) < 1:
            message = f"l1_ratio parameter is only used when penalty is 'elasticnet'. Got (penalty={self.penalty})"
            warnings.warn(message, stacklevel=3)
        if self.penalty is None and self.C not in (1, math.inf):
            warnings.warn("Setting penalty=None will ignore the C and l1_ratio parameters", stacklevel=3)
        l1_ratio = {"l1": 1, "l2": 0}.get(self.penalty, self.l1_ratio or 0)
        strength = 0 if self.penalty is None else self.alpha / self.C
        if not self.fit_intercept:
            intercept_scaling: float = 0
        elif self.solver == "liblinear":
            intercept_scaling = self.intercept_scaling
        else:
            intercept_scaling = math.inf  # It leaves the intercept unpenalised.
        return Penalty(l1_ratio * strength, (1 - l1_ratio) * strength, intercept_scaling)

    def _start(self, previous: tuple[NDArray, NDArray] | None, data: Labelled) -> torch.Tensor | None:
        """(columns + 1, outputs): the last fit's weights with its biases below them, or None to start afresh."""
        if previous is None:
            return None
        weights, biases = previous
        if weights.shape[1] != data.samples.width or not np.array_equal(self.classes_, data.classes):
            raise ValueError("warm_start=True needs the same columns and classes as the last fit. Fit a clone instead.")
        if not self.fit_intercept:
            biases = np.zeros_like(biases)
        return torch.from_numpy(np.vstack([weights.T, biases])).to(data.samples.device)


def _warn_if_separable(fitted: Weights, data: Labelled) -> None:
    """Warn of each class whose probability is over a half for all its own samples, and for no others."""
    with own_settings(data.samples.device):
        scores = data.samples.features.times(fitted.weights) + fitted.intercept
        is_predicted = to_numpy(as_logits(scores).softmax(1)) > 0.5
    is_member = data.labels[:, None] == np.arange(len(data.classes))
    is_separated = np.all(is_predicted == is_member, axis=0)
    if is_separated.any():
        warnings.warn(
            f"Classes {data.classes[is_separated].tolist()} are perfectly separable from the others, so with no "
            "penalty the weights have no finite optimum and the probabilities are overconfident. Use a finite C.",
            ConvergenceWarning,
            stacklevel=3,
        )
