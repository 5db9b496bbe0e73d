"""Support vector regression."""

from abc import abstractmethod
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils._param_validation import Interval

from torchsvm.estimators.base.inputs import keep_parameters, read_numbers, read_weighted
from torchsvm.estimators.base.mixins import ScoringRegressor
from torchsvm.estimators.base.sharing import Sharing
from torchsvm.estimators.svm.base import KernelSVM, Plan, filled
from torchsvm.features import Samples
from torchsvm.runtime import DeviceLike, saved_as
from torchsvm.solvers import Dual
from torchsvm.solvers.problem import tube_dual


class Regressor(ScoringRegressor, KernelSVM):
    """A kernel SVM for regression. A subclass gives its dual, in `_dual`."""

    C: float

    @abstractmethod
    def _dual(self, y: NDArray[np.float64], bounds: NDArray[np.float64]) -> tuple[Dual, float]:
        """The dual, and a guess at the share of samples that end outside the tube."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to an array, sparse matrix, DataFrame, AnnData or tensor. A sample's weight scales its C."""
        return self._fit(X, y, sample_weight)

    def _plan(self, samples: Samples, y: Any, sample_weight: Any) -> Plan:
        target = read_numbers(self, y, len(samples))
        samples, kept, weights = read_weighted(samples, sample_weight)
        dual, support_share = self._dual(target[kept], self.C * weights)
        return Plan(samples=samples, duals=[dual], support_share=support_share)


@saved_as("SVR")
class SVR(Regressor):
    """Epsilon-insensitive regression, as `sklearn.svm.SVR`. See `SVC` for the parameters that it adds."""

    _sharing = Sharing.DUALS
    _can_be_distributed = True
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **KernelSVM._parameter_constraints,
        "C": [Interval(Real, 0, None, closed="right")],
        "epsilon": [Interval(Real, 0, None, closed="left")],
    }

    epsilon: float

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        solver: str = "auto",
        device: DeviceLike = "auto",
    ) -> None:
        keep_parameters(self, locals())

    def _dual(self, y: NDArray[np.float64], bounds: NDArray[np.float64]) -> tuple[Dual, float]:
        outside_a_flat_tube = np.mean(np.abs(y - np.median(y)) > 2 * self.epsilon)
        return tube_dual(y, bounds, self.epsilon), 0.7 * float(outside_a_flat_tube)


@saved_as("NuSVR")
class NuSVR(Regressor):
    """Regression whose tube leaves out a share `nu` of the samples, as `sklearn.svm.NuSVR`. See also `SVC`."""

    _sharing = Sharing.DUALS
    _can_be_distributed = True
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **KernelSVM._parameter_constraints,
        "C": [Interval(Real, 0, None, closed="neither")],
        "nu": [Interval(Real, 0, 1, closed="right")],
    }

    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        solver: str = "auto",
        device: DeviceLike = "auto",
    ) -> None:
        keep_parameters(self, locals())

    def _dual(self, y: NDArray[np.float64], bounds: NDArray[np.float64]) -> tuple[Dual, float]:
        start = filled(bounds, self.nu * bounds.sum() / 2)
        # The positive and the negative coefficients are two groups that each keep their sum, which sets the tube.
        dual = tube_dual(y, bounds, epsilon=0)
        dual = dual._replace(start=np.r_[start, -start], group=np.repeat([0, 1], len(y)))
        return dual, 1.5 * self.nu
