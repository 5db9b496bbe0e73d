"""The support vector classifiers."""

from decimal import ROUND_DOWN, Context
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from torchsvm.estimators.base.constraints import Interval
from torchsvm.estimators.base.inputs import Labelled, keep_parameters
from torchsvm.estimators.base.multiclass import Splits
from torchsvm.estimators.base.sharing import Sharing
from torchsvm.estimators.svm.base import filled
from torchsvm.estimators.svm.classifier import Classifier
from torchsvm.runtime import DeviceLike, saved_as
from torchsvm.runtime.ragged import by_size
from torchsvm.solvers import Dual, Result
from torchsvm.solvers.problem import Duals, margin_dual


@saved_as("SVC")
class SVC(Classifier):
    """Support vector classification, with the parameters, attributes and optimum of `sklearn.svm.SVC`.

    It minimises C * hinge loss + |w|² / 2, with w in the kernel's feature space. Each such binary problem is called a
    machine, and more than two classes take several.

    Parameters
    ----------
    C : float, default=1.0
        The cost of violating the margin. A smaller one regularises more, and `float("inf")` asks for a hard margin.
    kernel : str, Kernel or callable, default="rbf"
        The name of a vector kernel ("linear", "poly", "rbf", "sigmoid" or "exponential"), or "precomputed" if X holds
        kernel values against the training samples. Or an object from `torchsvm.kernels`, which then ignores `degree`,
        `gamma` and `coef0`. Or a function from two sets of samples to their kernel matrix.
    degree : int, default=3
        The degree of the polynomial kernel.
    gamma : float, "scale" or "auto", default="scale"
        What a named kernel multiplies its dot products or distances by. "scale" is 1 / (n_features * X.var()), and
        "auto" is 1 / n_features.
    coef0 : float, default=0.0
        The constant of the polynomial and sigmoid kernels.
    shrinking : bool, default=True
        Has no effect. The solver always works on a small set of variables.
    probability : bool, default=False
        Whether to calibrate probabilities, on five folds that share the kernel values. `predict` is then the most
        probable class, and `decision_function` gives log-odds.
    tol : float, default=1e-3
        The largest violation of the optimality conditions at which the solver stops.
    cache_size : float, default=None
        Megabytes for all kernel values held at once. None takes up to half of the free memory.
    class_weight : dict or "balanced", default=None
        What each class's C is multiplied by. "balanced" is in inverse proportion to the classes' sizes.
    verbose : bool or int, default=False
        If true, a progress bar is drawn on standard error.
    max_iter : int, default=-1
        The most solver steps for one machine, of SMO and projected gradient together. -1 is no limit.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        Whether `decision_function` has a column for each class, or for each pair. "ovo" needs `multiclass="ovo"`.
    break_ties : bool, default=False
        Whether a tied vote among the pairs goes to the class with the highest summed score, and not to the first.
    random_state : int, RandomState or None, default=None
        Picks the folds for `probability`. None picks the same ones every time.
    multiclass : {"ovo", "ovr"}, default="ovo"
        "ovo" fits a machine for each pair of classes, and "ovr" one for each class against the rest. Two classes take
        one machine either way.
    solver : {"auto", "smo", "projected_gradient"}, default="auto"
        How the dual is solved. "auto" takes the cheaper method, and the other if that one stalls.
    device : str, int or torch.device, default="auto"
        Where to compute. "auto" is CUDA if it is present and the job is large, and otherwise the CPU.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    class_weight_ : ndarray of shape (n_classes,)
        Each class's weight.
    support_ : ndarray of shape (n_support,)
        The rows of X that are support vectors.
    support_vectors_ : array-like of shape (n_support, n_features)
        Those samples. It is empty for a precomputed kernel.
    n_support_ : ndarray of shape (n_classes,)
        How many support vectors each class has. They are listed class by class.
    dual_coef_ : ndarray of shape (n_classes - 1, n_support), or (n_machines, n_support) with `multiclass="ovr"`
        The support vectors' signed coefficients, sparse if X is. For pairs of classes, a support vector has one against
        each of the other classes.
    coef_ : ndarray of shape (n_machines, n_features)
        Each column's weight in each machine. Only a linear kernel has it.
    intercept_ : ndarray of shape (n_machines,)
        Each machine's constant term.
    margin_ : ndarray of shape (n_machines,)
        The width 2 / |w| of each machine's margin, in the kernel's feature space.
    n_iter_ : ndarray of shape (n_machines,)
        The solver's steps for each machine.
    kkt_gap_ : float
        The largest violation of the optimality conditions: at most `tol`, unless the fit warned. On a GPU's tensor
        cores it includes an allowance for rounding.
    fit_status_ : int
        0 if the solver converged, and otherwise 1.
    kernel_ : Kernel
        The kernel object that was used, with `gamma` as a number.
    device_ : str
        Where the fit ran.
    shape_fit_ : tuple of int
        The shape of X.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the columns, if X had any.

    Examples
    --------
    >>> from torchsvm import SVC
    >>> from torchsvm.datasets import load_khan
    >>> X, y, X_test, y_test = load_khan()
    >>> model = SVC(kernel="linear").fit(X, y)
    >>> model.predict(X_test[:3]).tolist()
    ['NB', 'EWS', 'RMS']
    >>> model.score(X_test, y_test)
    0.9
    """

    _sharing = Sharing.DUALS
    _can_be_distributed = True
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Classifier._parameter_constraints,
        "C": [Interval(Real, 0, None, closed="right")],
    }

    C: float

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        multiclass: str = "ovo",
        solver: str = "auto",
        device: DeviceLike = "auto",
    ) -> None:
        keep_parameters(self, locals())

    def _dual(self, members: NDArray[np.int64], signs: NDArray[np.float64], weights: NDArray[np.float64]) -> Dual:
        bounds = np.where(weights > 0, self.C, 0) * weights  # An infinite C times a weight of 0 would be NaN.
        return margin_dual(members, signs, bounds)

    def _duals(self, splits: Splits, weights: NDArray[np.float64]) -> Duals:
        """A variable's terms depend on no other variable, so all machines are stated at once."""
        return Duals(self._dual(splits.members, splits.signs, weights), splits.starts)


@saved_as("NuSVC")
class NuSVC(Classifier):
    """Classification in which at most a share `nu` of the samples violate the margin, as `sklearn.svm.NuSVC`.

    Each binary problem is called a machine, and more than two classes take several. As in LIBSVM, `tol` and `kkt_gap_`
    are measured before the margin is scaled to 1.

    Parameters
    ----------
    nu : float, default=0.5
        An upper bound on the share of a machine's samples that violate its margin, and a lower bound on the share that
        are support vectors. It is above 0, and at most twice the smaller side's share of the weight.
    kernel : str, Kernel or callable, default="rbf"
        The name of a vector kernel ("linear", "poly", "rbf", "sigmoid" or "exponential"), or "precomputed" if X holds
        kernel values against the training samples. Or an object from `torchsvm.kernels`, which then ignores `degree`,
        `gamma` and `coef0`. Or a function from two sets of samples to their kernel matrix.
    degree : int, default=3
        The degree of the polynomial kernel.
    gamma : float, "scale" or "auto", default="scale"
        What a named kernel multiplies its dot products or distances by. "scale" is 1 / (n_features * X.var()), and
        "auto" is 1 / n_features.
    coef0 : float, default=0.0
        The constant of the polynomial and sigmoid kernels.
    shrinking : bool, default=True
        Has no effect. The solver always works on a small set of variables.
    probability : bool, default=False
        Whether to calibrate probabilities, on five folds that share the kernel values. `predict` is then the most
        probable class, and `decision_function` gives log-odds.
    tol : float, default=1e-3
        The largest violation of the optimality conditions at which the solver stops.
    cache_size : float, default=None
        Megabytes for all kernel values held at once. None takes up to half of the free memory.
    class_weight : dict or "balanced", default=None
        Multiplies the bounds on each class's coefficients, where scikit-learn ignores it. "balanced" is in inverse
        proportion to the classes' sizes.
    verbose : bool or int, default=False
        If true, a progress bar is drawn on standard error.
    max_iter : int, default=-1
        The most solver steps for one machine, of SMO and projected gradient together. -1 is no limit.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        Whether `decision_function` has a column for each class, or for each pair. "ovo" needs `multiclass="ovo"`.
    break_ties : bool, default=False
        Whether a tied vote among the pairs goes to the class with the highest summed score, and not to the first.
    random_state : int, RandomState or None, default=None
        Picks the folds for `probability`. None picks the same ones every time.
    multiclass : {"ovo", "ovr"}, default="ovo"
        "ovo" fits a machine for each pair of classes, and "ovr" one for each class against the rest. Two classes take
        one machine either way.
    solver : {"auto", "smo", "projected_gradient"}, default="auto"
        How the dual is solved. "auto" takes the cheaper method, and the other if that one stalls.
    device : str, int or torch.device, default="auto"
        Where to compute. "auto" is CUDA if it is present and the job is large, and otherwise the CPU.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    class_weight_ : ndarray of shape (n_classes,)
        Each class's weight.
    support_ : ndarray of shape (n_support,)
        The rows of X that are support vectors.
    support_vectors_ : array-like of shape (n_support, n_features)
        Those samples. It is empty for a precomputed kernel.
    n_support_ : ndarray of shape (n_classes,)
        How many support vectors each class has. They are listed class by class.
    dual_coef_ : ndarray of shape (n_classes - 1, n_support), or (n_machines, n_support) with `multiclass="ovr"`
        The support vectors' signed coefficients, sparse if X is. For pairs of classes, a support vector has one against
        each of the other classes.
    coef_ : ndarray of shape (n_machines, n_features)
        Each column's weight in each machine. Only a linear kernel has it.
    intercept_ : ndarray of shape (n_machines,)
        Each machine's constant term.
    margin_ : ndarray of shape (n_machines,)
        The width 2 / |w| of each machine's margin, in the kernel's feature space.
    n_iter_ : ndarray of shape (n_machines,)
        The solver's steps for each machine.
    kkt_gap_ : float
        The largest violation of the optimality conditions: at most `tol`, unless the fit warned. On a GPU's tensor
        cores it includes an allowance for rounding.
    fit_status_ : int
        0 if the solver converged, and otherwise 1.
    kernel_ : Kernel
        The kernel object that was used, with `gamma` as a number.
    device_ : str
        Where the fit ran.
    shape_fit_ : tuple of int
        The shape of X.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the columns, if X had any.

    Examples
    --------
    >>> from torchsvm import NuSVC
    >>> from torchsvm.datasets import load_khan
    >>> X, y, X_test, y_test = load_khan()
    >>> model = NuSVC(nu=0.1, kernel="linear").fit(X, y)
    >>> model.predict(X_test[:3]).tolist()
    ['NB', 'EWS', 'RMS']
    >>> model.score(X_test, y_test)
    0.9
    """

    _sharing = Sharing.DUALS
    _can_be_distributed = True
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Classifier._parameter_constraints,
        "nu": [Interval(Real, 0, 1, closed="right")],
    }

    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        multiclass: str = "ovo",
        solver: str = "auto",
        device: DeviceLike = "auto",
    ) -> None:
        keep_parameters(self, locals())

    def _expected_support(self) -> float:
        return 1.5 * self.nu  # The start's samples, and those that replace them.

    def _check_feasible(self, data: Labelled, splits: Splits) -> None:
        """Each side of a machine has to hold nu / 2 of its total weight, so the lighter side limits nu."""
        by_side = data.weights[splits.members, None] * (splits.signs[:, None] == (1, -1))
        totals = np.add.reduceat(by_side, splits.starts[:-1])
        limits = 2 * totals.min(1) / totals.sum(1)
        if self.nu > limits.min() * (1 + 1e-12):
            worst = limits.argmin()
            entries = slice(splits.starts[worst], splits.starts[worst + 1])
            members = splits.members[entries]
            first = _described(data, members[splits.signs[entries] > 0])
            second = _described(data, members[splits.signs[entries] < 0])
            limit = Context(prec=3, rounding=ROUND_DOWN).create_decimal(limits.min())
            raise ValueError(
                f"The specified nu is infeasible: nu={self.nu} for {first} against {second}. "
                f"Use nu below {limit}, or SVC with class_weight."
            )

    def _duals(self, splits: Splits, weights: NDArray[np.float64]) -> Duals:
        upper = weights * (splits.signs > 0)
        lower = -weights * (splits.signs < 0)
        start = np.empty(len(weights))
        for entries in by_size(splits.starts):
            positive_room = upper[entries]
            negative_room = -lower[entries]
            # Each side's coefficients keep this sum. A calibration fold may have too little weight for the whole of it.
            lighter_side = np.minimum(positive_room.sum(1), negative_room.sum(1))
            totals = np.minimum(self.nu * weights[entries].sum(1) / 2, lighter_side)[:, None]
            start[entries] = filled(positive_room, totals) - filled(negative_room, totals)
        group = (splits.signs < 0).astype(np.int64)
        return Duals(Dual(splits.members, 0.0, lower, upper, start, group), splits.starts)

    def _margin_heights(self, result: Result) -> NDArray[np.float64]:
        heights = (result.level[:, 0] - result.level[:, 1]) / 2
        if not np.all(np.abs(heights) > 0):
            raise ValueError(
                f"The dual coefficients or intercepts are not finite: nu={self.nu} leaves no margin between classes "
                "that overlap this much. Raise nu, or use SVC."
            )
        return heights


def _described(data: Labelled, members: NDArray[np.int64]) -> str:
    """One side of a machine, in words."""
    names = data.classes[np.unique(data.labels[members])].tolist()
    if len(names) == 1:
        return f"class {names[0]!r} ({len(members)} samples)"
    return f"the rest ({len(members)} samples)"
