"""The linear support vector classifier."""

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.utils._param_validation import Interval, StrOptions

from torchsvm.estimators.inputs import Labelled, keep_parameters
from torchsvm.estimators.linear import LinearClassifier
from torchsvm.estimators.primal import loss_on, solving
from torchsvm.features import Samples, to_numpy
from torchsvm.kernels import Linear
from torchsvm.runtime import DeviceLike
from torchsvm.solvers import Dual, Status, solve_duals
from torchsvm.solvers.primal import CrammerSinger, Fitted, Goal, Hinge, Loss, Penalty, SquaredHinge, fit_linear


class LinearSVC(LinearClassifier):
    """A linear SVM with a penalised intercept, with the optimum of `sklearn.svm.LinearSVC`.

    `max_iter` counts Newton steps or, on wide data, passes over the samples.
    `dual` is only checked, and `random_state` has no effect. `device`, `device_` and
    `kkt_gap_` are as in `LogisticRegression`.
    """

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
        data = self._read_training(X, y, sample_weight)
        with solving(self, data) as goal:
            loss = self._loss(data)
            is_wide = len(data.samples) < data.samples.width and not penalty.l1 and not loss.is_coupled
            fitted = (_fit_by_duals if is_wide else fit_linear)(data.samples, loss, penalty, goal)
        if len(fitted.intercept) == 2:  # Crammer and Singer's two outputs make one score.
            fitted = fitted._replace(weights=fitted.weights.diff(), intercept=fitted.intercept.diff())
        self._keep(fitted, data)
        self.n_iter_ = goal.steps
        return self

    def _penalty(self) -> Penalty:
        is_l1 = self.penalty == "l1" and self.multi_class == "ovr"
        is_hinge = self.loss == "hinge" and self.multi_class == "ovr"
        if (is_l1 and is_hinge) or (self.dual != "auto" and (is_l1 if self.dual else is_hinge)):
            raise ValueError(
                f"Unsupported set of arguments: penalty='{self.penalty}', loss='{self.loss}', dual={self.dual}. "
                "Leave dual at 'auto', and use loss='squared_hinge' with penalty='l1'."
            )
        return Penalty(is_l1 / self.C, (not is_l1) / self.C, self.intercept_scaling if self.fit_intercept else 0)

    def _loss(self, data: Labelled) -> Loss:
        if self.multi_class == "crammer_singer":
            return loss_on(CrammerSinger, data)
        kind = Hinge if self.loss == "hinge" else SquaredHinge
        if len(data.classes) == 2 or self.class_weight is None:
            return loss_on(kind, data)
        # As in LIBLINEAR, a class's weight counts in its own machine only.
        is_own = data.labels[:, None] == np.arange(len(data.classes))
        return loss_on(kind, data, data.weights[:, None] / np.where(is_own, 1, data.class_weight[data.labels, None]))


def _fit_by_duals(samples: Samples, loss: Loss, penalty: Penalty, goal: Goal) -> Fitted:
    """The same fit as `SVC`s with a linear kernel, which is far quicker on wide data.

    One more sample lies at the origin, free to take either sign. With a ridge of `intercept_scaling` squared it pulls
    the bias towards zero just as the penalty does. A squared hinge is a ridge on the other samples.
    """
    n, extended, duals = len(samples), samples.with_origin(), []
    for signs, costs in zip(
        *(to_numpy(terms).T for terms in torch.broadcast_tensors(loss.targets, loss.weights / penalty.l2)), strict=True
    ):
        is_squared = isinstance(loss, SquaredHinge)
        # A squared hinge bounds nothing, but no coefficient can exceed this without costing more than w = 0 does.
        bounds = signs * (2 * np.sqrt(costs * costs.sum()) if is_squared else costs)
        reach = 2 * np.abs(bounds).sum()
        lower, upper = np.r_[np.minimum(bounds, 0), -reach], np.r_[np.maximum(bounds, 0), reach]
        ridge = np.r_[is_squared / (2 * costs), penalty.intercept_scaling**2]
        duals.append(Dual(np.arange(n + 1), np.r_[-signs, 0], lower, upper, ridge=ridge))

    limits: dict[str, Any] = {"tol": goal.tol, "max_steps": goal.max_steps * n, "report": goal.report}
    result = solve_duals(Linear().centred_on(extended), extended, duals, support_share=0.3, **limits)
    goal.steps, goal.violation = -(-int(result.steps.max()) // n), float(result.gap.max())
    goal.is_met = bool(np.all(result.status == Status.CONVERGED))
    coef = torch.from_numpy(np.transpose(result.coefs)).to(samples.device)
    return Fitted(extended.features.transposed_times(coef), -(penalty.intercept_scaling**2) * coef[-1])
