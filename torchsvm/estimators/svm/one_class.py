"""Novelty detection."""

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import OutlierMixin
from sklearn.utils._param_validation import Interval

from torchsvm.estimators.base.inputs import keep_parameters, read_weighted
from torchsvm.estimators.base.sharing import Sharing
from torchsvm.estimators.svm.base import KernelSVM, Plan, filled
from torchsvm.features import Samples, to_numpy
from torchsvm.runtime import DeviceLike, saved_as
from torchsvm.solvers import Dual, Result


@saved_as("OneClassSVM")
class OneClassSVM(OutlierMixin, KernelSVM):
    """A boundary around all but a share `nu` of the samples, as `sklearn.svm.OneClassSVM`. See also `SVC`."""

    _sharing = Sharing.DUALS
    _can_be_distributed = True
    _saved_state: ClassVar[tuple[str, ...]] = ("offset_",)
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **KernelSVM._parameter_constraints,
        "nu": [Interval(Real, 0, 1, closed="right")],
    }
    _is_balanced = False

    nu: float

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        solver: str = "auto",
        device: DeviceLike = "auto",
    ) -> None:
        keep_parameters(self, locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to an array, sparse matrix, DataFrame, AnnData or tensor. `y` is ignored."""
        return self._fit(X, y, sample_weight)

    def _plan(self, samples: Samples, y: Any, sample_weight: Any) -> Plan:
        samples, _, weights = read_weighted(samples, sample_weight)
        start = filled(weights, self.nu * weights.sum())  # The solver keeps this sum.
        dual = Dual(np.arange(len(samples)), linear=0.0, lower=0.0, upper=weights, start=start)
        return Plan(samples=samples, duals=[dual], support_share=1.5 * self.nu)

    def _conclude(self, plan: Plan, result: Result) -> None:
        super()._conclude(plan, result)
        self.offset_ = -result.biases

    def decision_function(self, X: Any) -> Any:
        """Positive inside the boundary."""
        return self._scores_like(X)

    def score_samples(self, X: Any) -> Any:
        """`decision_function` plus `offset_`."""
        return self.decision_function(X) + float(self.offset_[0])

    def predict(self, X: Any) -> NDArray[np.intp]:
        """1 inside the boundary, and -1 outside."""
        return np.where(to_numpy(self.decision_function(X)) > 0, 1, -1)
