"""The linear support vector classifier."""

from numbers import Real
from typing import Any, ClassVar, Self

import torch

from torchsvm.estimators.base.constraints import Interval, StrOptions
from torchsvm.estimators.base.inputs import Labelled, keep_parameters
from torchsvm.estimators.base.primal import loss_on, solving
from torchsvm.estimators.base.sharing import Sharing
from torchsvm.estimators.linear.base import LinearClassifier
from torchsvm.runtime import DeviceLike, saved_as
from torchsvm.solvers.primal import CrammerSinger, Hinge, LossPlan, Penalty, SquaredHinge, fit_linear


@saved_as("LinearSVC")
class LinearSVC(LinearClassifier):
    """A linear SVM with a penalised intercept, with the optimum of `sklearn.svm.LinearSVC`.

    It minimises C * loss + penalty. Its time is linear in the number of samples, where `SVC`'s is not.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        |w|² / 2, or |w|₁, which sets many weights to 0. "l1" needs the squared hinge.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        The hinge is how far a sample falls short of the margin.
    dual : "auto" or bool, default="auto"
        Only checked, as scikit-learn checks it. The method follows from the shape of the data.
    tol : float, default=1e-4
        The largest violation of the optimality conditions at which the solver stops.
    C : float, default=1.0
        The cost of violating the margin. A smaller one regularises more.
    multi_class : {"ovr", "crammer_singer"}, default="ovr"
        "ovr" fits each class against the rest. "crammer_singer" fits all with one joint hinge loss and an L2 penalty,
        and ignores `loss` and `penalty`.
    fit_intercept : bool, default=True
        Whether there is an intercept.
    intercept_scaling : float, default=1
        The intercept is penalised as the weight of a column that holds this number. A larger one frees it.
    class_weight : dict or "balanced", default=None
        What each class's C is multiplied by. "balanced" gives all classes the same total weight.
    verbose : int, default=0
        If true, a progress bar is drawn on standard error.
    random_state : int, RandomState or None, default=None
        Has no effect. The fit is deterministic.
    max_iter : int, default=1000
        The most Newton steps or, for "l2" and "ovr" with more columns than samples, passes over the samples.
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
    n_iter_ : int
        The steps that were taken, counted as `max_iter` counts them.
    kkt_gap_ : float
        The violation of the optimality conditions that is left. After Newton steps, that is the largest entry of the
        mean objective's gradient, or a bound on it.
    device_ : str
        Where the fit ran.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the columns, if X had any.

    Examples
    --------
    >>> from torchsvm import LinearSVC
    >>> from torchsvm.datasets import load_khan
    >>> X, y, X_test, y_test = load_khan()
    >>> model = LinearSVC().fit(X, y)
    >>> model.coef_.shape
    (4, 2308)
    >>> model.score(X_test, y_test)
    1.0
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
        """Fit the weights.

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
        self : LinearSVC
            The fitted model.
        """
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

    def _loss(self, data: Labelled) -> LossPlan:
        if self.multi_class == "crammer_singer":
            return loss_on(CrammerSinger, data)
        kind = Hinge if self.loss == "hinge" else SquaredHinge
        if len(data.classes) == 2 or self.class_weight is None:
            return loss_on(kind, data)
        # As in LIBLINEAR, a class's weight counts in its own machine only.
        class_weights = torch.from_numpy(data.class_weight).to(data.samples.device)
        return loss_on(kind, data)._replace(own_class_weights=class_weights)
