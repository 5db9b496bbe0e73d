"""What the five kernel SVMs share: a subclass states its duals, and this solves them."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import is_classifier

from torchsvm.estimators.base.constraints import Interval, StrOptions
from torchsvm.estimators.base.machine import KernelMachine
from torchsvm.estimators.base.progress import progress_bar
from torchsvm.estimators.svm.diagnosis import warn_if_unconverged
from torchsvm.features import Samples
from torchsvm.gram import Expansion
from torchsvm.kernels import Kernel
from torchsvm.runtime import CPU, own_settings
from torchsvm.solvers import NO_LIMIT, Dual, Result, Status, solve_duals


@dataclass(kw_only=True)
class Plan:
    """What a fit needs solved."""

    samples: Samples
    duals: Sequence[Dual]
    n_machines: int = 1  # The first so many duals are the model. Any others are its folds, for calibration.
    probes: Sequence[NDArray[np.int64]] = ()  # For each dual, the samples whose scores are wanted.
    support_share: float = 1.0  # A guess at the share of the samples whose kernel rows will be needed.
    strata: NDArray[np.int64] | None = None  # A number for each sample. Those that share one enter duals together.


class KernelSVM(KernelMachine):
    """A fit is `_plan`, a solve, `_conclude` and `_keep_machines`. A search solves many plans at once."""

    _saved_state: ClassVar[tuple[str, ...]] = ("n_support_", "n_iter_", "kkt_gap_", "fit_status_")
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **KernelMachine._parameter_constraints,
        "shrinking": ["boolean"],
        "max_iter": [Interval(Integral, -1, None, closed="left")],
        "solver": [StrOptions({"auto", "smo", "projected_gradient"})],
    }
    _is_balanced = True  # Whether a machine's coefficients sum to zero.

    max_iter: int
    solver: str
    n_iter_: Any  # One for each machine of a classifier, and otherwise a number.

    @abstractmethod
    def _plan(self, samples: Samples, y: Any, sample_weight: Any) -> Plan:
        """State the duals. It must not look at the samples' values."""

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Self:
        self._validate_params()
        return self._carry_out(self._plan(self._read_training(X), y, sample_weight))

    def _carry_out(self, plan: Plan, **more_options: Any) -> Self:
        """Solve the plan's duals, and keep the model. `more_options` go to `solve_duals`."""
        samples = plan.samples
        options = self._solver_options()
        options |= {"probes": plan.probes, "support_share": plan.support_share, "strata": plan.strata}
        with own_settings(samples.device), progress_bar(self, samples.device) as report:
            kernel = self._adapted_kernel(samples, is_balanced=self._is_balanced)
            result = solve_duals(kernel, samples, plan.duals, report=report, **options, **more_options)
        self._conclude(plan, result)
        self._keep_machines(plan, kernel, result)
        return self

    def _solver_options(self) -> dict[str, Any]:
        max_steps = NO_LIMIT if self.max_iter < 0 else self.max_iter
        return {"tol": self.tol, "solver": self.solver, "max_steps": max_steps, "cache_size": self.cache_size}

    def _margin_heights(self, result: Result) -> NDArray[np.float64]:
        """(duals,): the score that each solution gives a sample on its margin. A machine is a solution divided by
        it."""
        return np.ones(len(result.gap))

    def _conclude(self, plan: Any, result: Result) -> None:
        """Warn if the solve failed, and set all that it takes to turn the machines' scores into answers."""
        is_hard_margin = getattr(self, "C", None) == np.inf and is_classifier(self)
        warn_if_unconverged(result, tol=self.tol, max_iter=self.max_iter, is_hard_margin=is_hard_margin)
        self.kkt_gap_ = float(result.gap.max())
        self.fit_status_ = int(np.any(result.status != Status.CONVERGED))

    def _adopt(self, support: Samples, coefficients: NDArray[np.float64], bias: float) -> None:
        """Become one machine that was fitted elsewhere."""
        with own_settings(CPU):
            kernel = self._adapted_kernel(support, is_balanced=False)
        self._keep(Expansion(kernel, support, sparse.csr_array(coefficients[None]), np.array([bias]), torch.float64))
        self.dual_coef_ = coefficients[None]
        self.n_support_ = np.array([len(support)], np.int32)

    def _keep_machines(self, plan: Any, kernel: Kernel, result: Result) -> None:
        """Keep the support samples and their coefficients. A search skips this for fits that it only scores."""
        coefficients = result.by_sample(plan.duals, len(plan.samples))
        support = np.sort(coefficients.indices).astype(np.int64)
        coefficients = coefficients[:, support]
        self._keep(Expansion(kernel, kernel.kept(plan.samples, support), coefficients, result.biases, result.dtype))
        self.dual_coef_ = held_like(plan.samples, coefficients.toarray())
        self.n_support_ = np.array([len(support)], np.int32)
        self.n_iter_ = int(result.steps[0])


def held_like(samples: Samples, array: NDArray[np.float64]) -> Any:
    """The array, made sparse if the samples are, as in scikit-learn."""
    if sparse.issparse(samples.data):
        return type(samples.data)(array)
    return array


def filled(room: NDArray[np.float64], total: Any) -> NDArray[np.float64]:
    """A feasible start for a nu form: rows that sum to `total`, each value in turn as large as its `room` allows."""
    return np.clip(total - (np.cumsum(room, -1) - room), 0, room)
