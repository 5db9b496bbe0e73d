"""The linear support vector classifier."""

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions

from torchsvm.estimators.base.inputs import Labelled, keep_parameters
from torchsvm.estimators.base.primal import loss_on, solving
from torchsvm.estimators.base.sharing import Sharing
from torchsvm.estimators.linear.base import LinearClassifier
from torchsvm.runtime import DeviceLike, saved_as
from torchsvm.solvers.primal import CrammerSinger, Hinge, Loss, Penalty, SquaredHinge, fit_linear


@saved_as("LinearSVC")
class LinearSVC(LinearClassifier):
    """A linear SVM with a penalised intercept, with the optimum of `sklearn.svm.LinearSVC`.

    `max_iter` counts Newton steps or, on wide data, passes over the samples.
    `dual` is only checked, and `random_state` has no effect. `device`, `device_` and
    `kkt_gap_` are as in `LogisticRegression`.
    """

    _sharing = Sharing.PATH
    _can_be_distributed = True
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **LinearClassifier._parameter_constraints,
        "penalty": [StrOptions({"l1", "l2"})],
        "loss": [StrOptions({"hinge", "squared_hinge"})],
        "dual": ["boolean", StrOptions({"auto"})],
        "tol": [Interval(Real, 0, None, closed="neither")],
        "C": [Interval(Real, 0, None, closed="neither")],
        "multi_class": [StrOptions({"ovr", "crammer_singer"})],
    }

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: dict[Any, float] | str | None = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        device: DeviceLike = "auto",
    ) -> None:
        keep_parameters(self, locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to an array, sparse matrix, DataFrame, AnnData or tensor."""
        self._validate_params()
        penalty = self._penalty()
        data = self._read_labelled(X, y, sample_weight)
        with solving(self, data.samples.device, data.weights) as goal:
            fitted = fit_linear(data.samples, self._loss(data), penalty, goal)
        if len(fitted.intercept) == 2:  # Crammer and Singer's two outputs make one score.
            fitted = fitted._replace(weights=fitted.weights.diff(), intercept=fitted.intercept.diff())
        self._keep(fitted, data)
        self.n_iter_ = goal.steps
        return self

    def _has_only_a_ridge(self) -> bool:
        return self.penalty == "l2"

    def _penalty(self) -> Penalty:
        is_l1 = self.penalty == "l1" and self.multi_class == "ovr"
        is_hinge = self.loss == "hinge" and self.multi_class == "ovr"
        # These are the combinations that scikit-learn refuses.
        if self.dual == "auto":
            is_unsupported = is_l1 and is_hinge
        elif self.dual:
            is_unsupported = is_l1
        else:
            is_unsupported = is_hinge
        if is_unsupported:
            raise ValueError(
                f"Unsupported set of arguments: penalty='{self.penalty}', loss='{self.loss}', dual={self.dual}. "
                "Leave dual at 'auto', and use loss='squared_hinge' with penalty='l1'."
            )
        intercept_scaling = self.intercept_scaling if self.fit_intercept else 0
        if is_l1:
            return Penalty(1 / self.C, 0.0, intercept_scaling)
        return Penalty(0.0, 1 / self.C, intercept_scaling)

    def _loss(self, data: Labelled) -> Loss:
        if self.multi_class == "crammer_singer":
            return loss_on(CrammerSinger, data)
        kind = Hinge if self.loss == "hinge" else SquaredHinge
        if len(data.classes) == 2 or self.class_weight is None:
            return loss_on(kind, data)
        # As in LIBLINEAR, a class's weight counts in its own machine only.
        is_member = data.labels[:, None] == np.arange(len(data.classes))
        weights = data.weights[:, None] / np.where(is_member, 1, data.class_weight[data.labels, None])
        return loss_on(kind, data, weights)
