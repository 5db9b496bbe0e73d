"""What the five kernel SVMs share: a subclass states its duals, and this solves them."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils._param_validation import Interval, StrOptions

from torchsvm.estimators.diagnosis import warn_if_unconverged
from torchsvm.estimators.machine import KernelMachine
from torchsvm.estimators.progress import progress_bar
from torchsvm.features import Samples
from torchsvm.gram import Expansion
from torchsvm.kernels import Kernel
from torchsvm.runtime import own_settings
from torchsvm.solvers import NO_LIMIT, Dual, Result, Status, solve_duals


class KernelSVM(KernelMachine):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **KernelMachine._parameter_constraints,
        "shrinking": ["boolean"],
        "max_iter": [Interval(Integral, -1, None, closed="left")],
        "solver": [StrOptions({"auto", "smo", "projected_gradient"})],
    }

    max_iter: int
    solver: str
    n_iter_: Any  # One for each machine of a classifier, and otherwise a number.

    def _solve(
        self, samples: Samples, duals: Sequence[Dual], *, is_balanced: bool = True, **options: Any
    ) -> tuple[Kernel, Result]:
        """The kernel that the duals were solved with, and their solutions. `options` go to `solve_duals`."""
        with own_settings(samples.device), progress_bar(self, samples.device) as report:
            kernel = self._adapted_kernel(samples, is_balanced=is_balanced)
            max_steps = NO_LIMIT if self.max_iter < 0 else self.max_iter
            options |= {"tol": self.tol, "solver": self.solver, "max_steps": max_steps, "cache_size": self.cache_size}
            result = solve_duals(kernel, samples, duals, report=report, **options)
        is_hard_margin = getattr(self, "C", None) == np.inf and is_classifier(self)
        warn_if_unconverged(result, tol=self.tol, max_iter=self.max_iter, is_hard_margin=is_hard_margin)
        self.kkt_gap_ = float(result.gap.max())
        self.fit_status_ = int(np.any(result.status != Status.CONVERGED))
        return kernel, result

    def _fit_one_machine(self, samples: Samples, dual: Dual, **options: Any) -> None:
        kernel, result = self._solve(samples, [dual], **options)
        coefficients = result.by_sample([dual], len(samples))
        support = np.sort(coefficients.indices).astype(np.int64)
        coefficients = coefficients[:, support]
        self._keep(Expansion(kernel, kernel.kept(samples, support), coefficients, result.biases, result.dtype))
        self.dual_coef_ = held_like(samples, coefficients.toarray())
        self.n_support_, self.n_iter_ = np.array([len(support)], np.int32), int(result.steps[0])


def held_like(samples: Samples, array: NDArray[np.float64]) -> Any:
    """Sparse if the samples are, as in scikit-learn."""
    return type(samples.data)(array) if sparse.issparse(samples.data) else array


def filled(room: NDArray[np.float64], total: float) -> NDArray[np.float64]:
    """A feasible start for a nu form: `total`, poured into the variables in order, each up to its `room`."""
    return np.clip(total - (np.cumsum(room) - room), 0, room)
