"""The support vector classifiers."""

from decimal import ROUND_DOWN, Context
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils._param_validation import Interval

from torchsvm.estimators.base.inputs import Labelled, keep_parameters
from torchsvm.estimators.base.multiclass import Sides
from torchsvm.estimators.base.sharing import Sharing
from torchsvm.estimators.svm.base import filled
from torchsvm.estimators.svm.classifier import Classifier
from torchsvm.runtime import DeviceLike, saved_as
from torchsvm.solvers import Dual, Result
from torchsvm.solvers.problem import margin_dual


@saved_as("SVC")
class SVC(Classifier):
    """Support vector classification, with the parameters, attributes and optimum of `sklearn.svm.SVC`.

    Only what differs from scikit-learn is listed here.

    Parameters
    ----------
    C : `float("inf")` asks for a hard margin.
    kernel : also takes an object from `torchsvm.kernels`, which then ignores `degree`, `gamma` and `coef0`.
    cache_size : megabytes for all kernel values held at once. None takes up to half of the free memory.
    shrinking : has no effect. The solver always works on a small set of variables.
    verbose : draws a progress bar on standard error.
    probability : calibrates on five folds that share the kernel values. `predict` is then the most probable class.
    solver : "smo" or "projected_gradient". "auto" takes the cheaper, and the other if that one stalls.
    multiclass : "ovo" fits a machine for each pair of classes, and "ovr" one for each class against the rest.
    device : "auto" is CUDA if it is present and the job is large, else the CPU. Or anything `torch.device` takes.

    Attributes
    ----------
    margin_ : (machines,) the width 2/|w| of each machine's margin, in the kernel's feature space.
    kkt_gap_ : the largest violation of the optimality conditions. Below `tol`, unless the fit warned.
    kernel_ : the kernel object that was used, with `gamma` as a number.
    device_ : where the fit ran.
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


@saved_as("NuSVC")
class NuSVC(Classifier):
    """Classification in which at most a share `nu` of the samples violate the margin, as `sklearn.svm.NuSVC`.

    See `SVC` for the parameters that it adds. `class_weight`, which scikit-learn ignores here, scales the bounds.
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

    def _check_feasible(self, data: Labelled, splits: list[Sides]) -> None:
        """Each side of a machine has to hold nu / 2 of its total weight, so the lighter side limits nu."""
        sides = [(members[signs == 1], members[signs == -1]) for members, signs in splits]
        totals = np.array([(data.weights[first].sum(), data.weights[second].sum()) for first, second in sides])
        limits = 2 * totals.min(1) / totals.sum(1)
        if self.nu > limits.min() * (1 + 1e-12):
            first, second = (_described(data, side) for side in sides[limits.argmin()])
            limit = Context(prec=3, rounding=ROUND_DOWN).create_decimal(limits.min())
            raise ValueError(
                f"The specified nu is infeasible: nu={self.nu} for {first} against {second}. "
                f"Use nu below {limit}, or SVC with class_weight."
            )

    def _dual(self, members: NDArray[np.int64], signs: NDArray[np.float64], weights: NDArray[np.float64]) -> Dual:
        positive_bounds = weights * (signs > 0)
        negative_bounds = weights * (signs < 0)
        # Each side's coefficients keep this sum. A calibration fold may have too little weight for the whole of it.
        total = min(self.nu * weights.sum() / 2, positive_bounds.sum(), negative_bounds.sum())
        start = filled(positive_bounds, total) - filled(negative_bounds, total)
        group = (signs < 0).astype(np.int64)
        return Dual(members, linear=0.0, lower=-negative_bounds, upper=positive_bounds, start=start, group=group)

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
