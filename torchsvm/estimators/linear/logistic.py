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
from sklearn.utils._param_validation import Hidden, Interval, StrOptions

from torchsvm.estimators.base.inputs import Labelled, keep_parameters
from torchsvm.estimators.base.mixins import LogitClassifier
from torchsvm.estimators.base.primal import log_loss_on, solving
from torchsvm.estimators.base.probabilities import as_logits
from torchsvm.estimators.base.sharing import Sharing
from torchsvm.estimators.linear.base import LinearClassifier
from torchsvm.features import to_numpy
from torchsvm.runtime import DeviceLike, own_settings, saved_as
from torchsvm.solvers.primal import Penalty, Weights, fit_linear

_SOLVER_NAMES = {"lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga"}


@saved_as("LogisticRegression")
class LogisticRegression(LogitClassifier, LinearClassifier):
    """Binary and multinomial logistic regression, with the optimum of scikit-learn's `LogisticRegression`.

    It minimises C * loss + l1_ratio * |W|₁ + (1 - l1_ratio) * |W|² / 2. Only what differs is listed here.

    Parameters
    ----------
    solver : any of scikit-learn's names goes with any penalty, and all run the same Newton method. "liblinear" keeps
        its meaning: two classes only, and an intercept that is penalised, by `intercept_scaling`.
    max_iter : counts Newton steps.
    dual, random_state, n_jobs : have no effect.
    device : "auto" is CUDA if it is present and the job is large, else the CPU. Or anything `torch.device` takes.

    Attributes
    ----------
    kkt_gap_ : the largest entry of the mean objective's gradient, or a bound on it.
    device_ : where the fit ran.
    """

    _sharing = Sharing.PATH
    _can_be_distributed = True
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **LinearClassifier._parameter_constraints,
        "penalty": [StrOptions({"l1", "l2", "elasticnet"}), None, Hidden(StrOptions({"deprecated"}))],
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
        """Fit to an array, sparse matrix, DataFrame, AnnData or tensor."""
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
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise ValueError("l1_ratio must be specified when penalty is elasticnet.")
        if self.penalty in ("l1", "l2", None) and 0 < (self.l1_ratio or 0) < 1:
            message = f"l1_ratio parameter is only used when penalty is 'elasticnet'. Got (penalty={self.penalty})"
            warnings.warn(message, stacklevel=3)
        if self.penalty is None and self.C not in (1, math.inf):
            warnings.warn("Setting penalty=None will ignore the C and l1_ratio parameters", stacklevel=3)
        l1_ratio = {"l1": 1, "l2": 0}.get(self.penalty, self.l1_ratio or 0)
        strength = 0 if self.penalty is None else 1 / self.C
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
