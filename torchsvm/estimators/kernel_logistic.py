"""Logistic regression with a kernel."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.utils._param_validation import Interval, StrOptions

from torchsvm.estimators.base.inputs import keep_parameters, read_labelled
from torchsvm.estimators.base.machine import KernelMachine
from torchsvm.estimators.base.mixins import LogitClassifier
from torchsvm.estimators.base.primal import log_loss_on, solving
from torchsvm.estimators.base.sharing import Sharing
from torchsvm.features import to_numpy
from torchsvm.gram import Expansion
from torchsvm.runtime import DeviceLike, saved_as
from torchsvm.solvers.primal import Penalty, fit_kernel


@saved_as("KernelLogisticRegression")
class KernelLogisticRegression(LogitClassifier, KernelMachine):
    """Minimises C * log loss + |w|² / 2, with w in the kernel's feature space. Several classes are multinomial.

    The kernel's parameters, `cache_size` and `device` are as in `SVC`, and the rest as in `LogisticRegression`. The
    model keeps every training sample, each with its column of `dual_coef_`.
    """

    _sharing = Sharing.MATRIX
    _can_be_distributed = True
    _saved_state: ClassVar[tuple[str, ...]] = ("n_iter_", "kkt_gap_")
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **KernelMachine._parameter_constraints,
        "C": [Interval(Real, 0, None, closed="neither")],
        "fit_intercept": ["boolean"],
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        fit_intercept: bool = True,
        class_weight: dict[Any, float] | str | None = None,
        tol: float = 1e-4,
        max_iter: int = 100,
        cache_size: float | None = None,
        verbose: bool | int = False,
        device: DeviceLike = "auto",
    ) -> None:
        keep_parameters(self, locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to whatever the kernel takes."""
        self._validate_params()
        data = read_labelled(self, self._read_training(X), y, sample_weight, balance_by_weight=True)
        intercept_scaling = np.inf if self.fit_intercept else 0  # Infinity leaves it unpenalised.
        penalty = Penalty(0, 1 / self.C, intercept_scaling)
        with solving(self, data.samples.device, data.weights) as goal:
            kernel = self._adapted_kernel(data.samples, is_balanced=False)
            fitted = fit_kernel(kernel, data.samples, log_loss_on(data), penalty, goal, self.cache_size)
        self.classes_ = data.classes
        self.dual_coef_ = to_numpy(fitted.weights.T).copy()
        self.n_iter_ = np.array([goal.steps], np.int32)
        support = kernel.kept(data.samples, np.arange(len(data.samples)))
        biases = to_numpy(fitted.intercept).copy()
        self._keep(Expansion(kernel, support, sparse.csr_array(self.dual_coef_), biases, fitted.dtype))
        return self
