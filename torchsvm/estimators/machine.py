"""What all kernel SVMs share: the kernel, the solve, and the fitted expansion."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from torchsvm.estimators.diagnosis import warn_if_unconverged
from torchsvm.estimators.inputs import read_samples
from torchsvm.estimators.module import Head, ScoreModule
from torchsvm.estimators.progress import progress_bar
from torchsvm.features import Samples, to_numpy
from torchsvm.gram import Expansion
from torchsvm.kernels import RBF, Function, Kernel, Linear, Polynomial, Sigmoid
from torchsvm.kernels.supplied import Precomputed
from torchsvm.runtime import CPU, DeviceLike, choose_device, is_present, own_settings
from torchsvm.solvers import NO_LIMIT, Dual, Result, Status, solve_duals


class KernelMachine(BaseEstimator):
    """A subclass states its duals, calls `_solve`, and keeps the outcome with `_keep`."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "kernel": [StrOptions({"linear", "poly", "rbf", "sigmoid", "precomputed"}), callable],
        "degree": [Interval(Integral, 0, None, closed="left")],
        "gamma": [StrOptions({"scale", "auto"}), Interval(Real, 0, None, closed="left")],
        "coef0": [Interval(Real, None, None, closed="neither")],
        "tol": [Interval(Real, 0, None, closed="neither")],
        "shrinking": ["boolean"],
        "cache_size": [Interval(Real, 0, None, closed="right"), None],
        "verbose": ["verbose"],
        "max_iter": [Interval(Integral, -1, None, closed="left")],
        "solver": [StrOptions({"auto", "smo"})],
        "device": [str, Integral, torch.device],
    }

    kernel: Any
    degree: int
    gamma: float | str
    coef0: float
    tol: float
    cache_size: float | None
    verbose: bool | int
    max_iter: int
    solver: str
    device: DeviceLike

    @property
    def coef_(self) -> Any:
        """The weight of each column in each machine, for a linear kernel."""
        check_is_fitted(self)
        if not isinstance(self.kernel_, Linear):
            raise AttributeError("coef_ is only available when using a linear kernel")
        weights = self._expansion.weights()
        (weights.data if sparse.issparse(weights) else weights).flags.writeable = False
        return weights

    def __sklearn_is_fitted__(self) -> bool:
        return "_expansion" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    def _kernel_object(self) -> Kernel:
        if callable(self.kernel):
            return self.kernel if isinstance(self.kernel, Kernel) else Function(self.kernel)
        return {
            "linear": Linear(),
            "poly": Polynomial(self.degree, self.gamma, self.coef0),
            "rbf": RBF(self.gamma),
            "sigmoid": Sigmoid(self.gamma, self.coef0),
            "precomputed": Precomputed(),
        }[self.kernel]

    def _read_training(self, X: Any) -> Samples:
        """The samples, on the device where the fit will run."""
        self.__dict__.pop("_expansion", None)  # A fit that fails must not leave half of the old model in use.
        samples = self._read(X, self._kernel_object(), reset=True)
        if self.kernel == "precomputed" and samples.width != len(samples):
            n_rows, n_columns = samples.features.shape  # As in scikit-learn, a NaN is reported first.
            raise ValueError(f"A precomputed kernel must be a square matrix, not {n_rows} x {n_columns}.")
        self.shape_fit_ = tuple(getattr(samples.data, "shape", (len(samples),)))
        work = samples.cost_against(len(samples))
        return samples.to(choose_device(self.device, work=work, data_device=samples.device))

    def _read(self, X: Any, kernel: Kernel, *, reset: bool) -> Samples:
        samples = read_samples(self, X, numeric=kernel.reads_numbers, reset=reset)
        if isinstance(kernel, Precomputed) and sparse.issparse(samples.data):
            raise TypeError("Sparse precomputed kernels are not supported. Call .toarray() on it.")
        return samples

    def _solve(
        self, samples: Samples, duals: Sequence[Dual], strata: NDArray[np.int64] | None = None
    ) -> tuple[Kernel, Result]:
        """The kernel that the duals were solved with, and their solutions."""
        title = f"{type(self).__name__} on {samples.device}"
        with own_settings(samples.device), progress_bar(title, shown=bool(self.verbose)) as report:
            self.kernel_ = kernel = self._kernel_object().adapted(samples)
            if isinstance(kernel, Linear):
                kernel = kernel.centred_on(samples)  # The coefficients sum to zero, so only the bias notices.
            result = solve_duals(
                kernel,
                samples,
                duals,
                tol=self.tol,
                max_steps=NO_LIMIT if self.max_iter < 0 else self.max_iter,
                cache_size=self.cache_size,
                strata=strata,
                report=report,
            )
        is_hard_margin = getattr(self, "C", None) == np.inf
        warn_if_unconverged(result, tol=self.tol, max_iter=self.max_iter, is_hard_margin=is_hard_margin)
        self.device_ = str(samples.device)
        self.kkt_gap_ = float(result.gap.max())
        self.fit_status_ = int(np.any(result.status != Status.CONVERGED))
        return kernel, result

    def _keep(self, expansion: Expansion) -> None:
        support = expansion.support
        self.support_ = support.row_numbers.astype(np.int32)
        self.support_vectors_ = np.empty((0, 0)) if self.kernel == "precomputed" else support.data
        if isinstance(expansion.kernel, Linear):
            with own_settings(CPU):
                expansion = _uncentred(expansion, expansion.kernel.centre)
        self._expansion, self.intercept_ = expansion, expansion.biases

    def _scores(self, X: Any, head: Head) -> Tensor:
        """`head` of the machines' scores, on X's device."""
        check_is_fitted(self)
        samples = self._read(X, self.kernel_, reset=False)
        work = samples.cost_against(len(self._expansion.support))
        requested = self.device if is_present(self.device) else "auto"  # A model outlives the machine it was fitted on.
        device = choose_device(requested, work=work, data_device=samples.device)
        with own_settings(device):
            runs = self._expansion.stream(samples.to(device), self.cache_size)
            return torch.cat([head(scores) for scores in runs]).to(samples.device)

    def _scores_like(self, X: Any, head: Head) -> Any:
        scores = self._scores(X, head)
        return scores if isinstance(X, Tensor) else to_numpy(scores)

    def _module(self, head: Head) -> ScoreModule:
        if not hasattr(self, "n_features_in_"):
            raise TypeError("to_module() needs a model that was fitted on a matrix of numbers.")
        return ScoreModule(self._expansion, head, self.n_features_in_)


def _uncentred(expansion: Expansion, centre: Tensor | None) -> Expansion:
    """The same linear function, in terms of the data as it is given, and in as few terms as will do."""
    expansion = replace(expansion, kernel=Linear(), dtype=torch.float64)
    if len(expansion.biases) < len(expansion.support):
        expansion = expansion.collapsed()
    if centre is None:
        return expansion
    [at_origin] = expansion.stream(Samples.of(-centre[None], numeric=True), None)
    return replace(expansion, biases=at_origin[0].numpy())
