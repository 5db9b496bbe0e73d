"""Linear support vector regression."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import softshrink

from torchsvm.estimators.base.constraints import Interval, StrOptions
from torchsvm.estimators.base.inputs import keep_parameters, read_numbers, read_weighted
from torchsvm.estimators.base.mixins import ScoringRegressor
from torchsvm.estimators.base.primal import solving
from torchsvm.estimators.base.sharing import Sharing
from torchsvm.estimators.linear.base import LinearModel
from torchsvm.features import to_numpy
from torchsvm.runtime import DeviceLike, saved_as
from torchsvm.runtime.team import task
from torchsvm.solvers import Dual
from torchsvm.solvers.primal import Kinked, Loss, LossPlan, Penalty, fit_linear
from torchsvm.solvers.problem import tube_dual


@saved_as("LinearSVR")
class LinearSVR(ScoringRegressor, LinearModel):
    """Linear support vector regression with a penalised intercept, with the optimum of `sklearn.svm.LinearSVR`.

    It minimises C * loss + |w|² / 2. Its time is linear in the number of samples, where `SVR`'s is not.

    Parameters
    ----------
    epsilon : float, default=0.0
        The half-width of the tube within which an error costs nothing, in the target's units.
    tol : float, default=1e-4
        The largest violation of the optimality conditions, for a target scaled to a spread of 1.
    C : float, default=1.0
        The cost of an error. A smaller one regularises more.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
        How far a sample lies outside the tube, or the square of that.
    fit_intercept : bool, default=True
        Whether there is an intercept.
    intercept_scaling : float, default=1.0
        The intercept is penalised as the weight of a column that holds this number. A larger one frees it.
    dual : "auto" or bool, default="auto"
        Only checked, as scikit-learn checks it. The method follows from the shape of the data.
    verbose : int, default=0
        If true, a progress bar is drawn on standard error.
    random_state : int, RandomState or None, default=None
        Has no effect. The fit is deterministic.
    max_iter : int, default=1000
        The most Newton steps or, with more columns than samples, passes over the samples.
    device : str, int or torch.device, default="auto"
        Where to compute. "auto" is CUDA if it is present and the job is large, and otherwise the CPU.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        Each column's weight.
    intercept_ : ndarray of shape (1,)
        The constant term.
    n_iter_ : int
        The steps that were taken, counted as `max_iter` counts them.
    kkt_gap_ : float
        The violation of the optimality conditions that is left.
    device_ : str
        Where the fit ran.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the columns, if X had any.

    Examples
    --------
    >>> import numpy as np
    >>> from torchsvm import LinearSVR
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> model = LinearSVR(C=10).fit(X, X @ [1.0, -2.0, 0.5] + 3)
    >>> model.coef_.round(2), model.intercept_.round(2)
    (array([ 1. , -2. ,  0.5]), array([3.]))
    """

    _sharing = Sharing.PATH
    _can_be_distributed = True
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **LinearModel._parameter_constraints,
        "epsilon": [Interval(Real, 0, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="neither")],
        "C": [Interval(Real, 0, None, closed="neither")],
        "loss": [StrOptions({"epsilon_insensitive", "squared_epsilon_insensitive"})],
        "dual": ["boolean", StrOptions({"auto"})],
    }

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: bool | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        device: DeviceLike = "auto",
    ) -> None:
        keep_parameters(self, locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the weights.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            An array, a sparse matrix, a DataFrame, an AnnData or a tensor.
        y : array-like of shape (n_samples,)
            The target.
        sample_weight : array-like of shape (n_samples,), default=None
            Multiplies each sample's C.

        Returns
        -------
        self : LinearSVR
            The fitted model.
        """
        self._validate_params()
        is_squared = self.loss == "squared_epsilon_insensitive"
        if not (self.dual or is_squared):
            raise ValueError(
                f"Unsupported set of arguments: loss='{self.loss}', dual={self.dual}. Leave dual at 'auto'."
            )
        samples = self._read_training(X)
        target = read_numbers(self, y, len(samples))
        samples, kept, weights = read_weighted(samples, sample_weight)

        # The solver's tolerance and its first smoothing suit a target of spread 1, so it is given one.
        unit = float(target[kept].std()) or float(np.abs(target[kept]).max()) or 1.0
        if is_squared:
            strength = 1 / self.C
        else:
            strength = unit / self.C  # Scaling the target divides this loss by `unit`, but the penalty by its square.
        intercept_scaling = self.intercept_scaling if self.fit_intercept else 0
        penalty = Penalty(0, strength, intercept_scaling)
        with solving(self, samples.device, weights) as goal:
            scaled = torch.from_numpy(target[kept] / unit).to(samples.device)
            sample_weights = torch.from_numpy(weights).to(samples.device)
            kind = _SquaredTubeLoss if is_squared else _TubeLoss
            plan = LossPlan(kind, scaled, sample_weights, options={"epsilon": self.epsilon / unit})
            fitted = fit_linear(samples, plan, penalty, goal)
        self.coef_ = unit * to_numpy(fitted.weights)[:, 0]
        self.intercept_ = unit * to_numpy(fitted.intercept)
        self.n_iter_ = goal.steps
        return self

    def _has_only_a_ridge(self) -> bool:
        return True


@dataclass
class _TubeLoss(Kinked):
    """max(|y - score| - epsilon, 0), which is the largest of `m * (y - score) - epsilon * |m|` for |m| up to 1."""

    epsilon: float = field(kw_only=True)
    has_dual = True

    def shortfall(self, scores: Tensor) -> Tensor:
        return self.targets - scores

    def nearest_allowed(self, multiplier: Tensor) -> Tensor:
        return softshrink(multiplier, self.sharpness * self.epsilon).clamp(-1, 1)

    def terms(self, scores: Tensor) -> Tensor:
        return super().terms(scores) - self.epsilon * self.best_multiplier(scores).abs()

    def curvature(self, scores: Tensor, gradient: Tensor) -> Tensor:
        excess = (self.anchor + self.sharpness * self.shortfall(scores)).abs() - self.sharpness * self.epsilon
        return self.weights * self.sharpness * ((excess >= 0) & (excess < 1))

    def dual(self, targets: NDArray[np.float64], costs: NDArray[np.float64]) -> Dual:
        return tube_dual(targets, costs, self.epsilon)


@task
@dataclass
class _SquaredTubeLoss(Loss):
    """max(|y - score| - epsilon, 0)²."""

    epsilon: float = field(kw_only=True)
    has_dual = True

    def terms(self, scores: Tensor) -> Tensor:
        return softshrink(self.targets - scores, self.epsilon).square()

    def curvature(self, scores: Tensor, gradient: Tensor) -> Tensor:
        return 2 * self.weights * ((self.targets - scores).abs() >= self.epsilon)

    def dual(self, targets: NDArray[np.float64], costs: NDArray[np.float64]) -> Dual:
        # Nothing bounds a coefficient, but none can exceed this without costing more than w = 0 does.
        bounds = 2 * np.sqrt(costs * (costs @ targets**2))
        return tube_dual(targets, bounds, self.epsilon)._replace(ridge=np.tile(1 / (2 * costs), 2))
