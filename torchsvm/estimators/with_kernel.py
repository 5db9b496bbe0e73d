"""What all estimators with a kernel share: its parameters, and reading samples as it needs them."""

from numbers import Integral, Real
from typing import Any, ClassVar

import torch
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions

from torchsvm.estimators.inputs import read_samples
from torchsvm.estimators.mixins import Scoring
from torchsvm.features import Samples
from torchsvm.kernels import RBF, Function, Kernel, Linear, Polynomial, Sigmoid
from torchsvm.kernels.matrix import entry_cost
from torchsvm.kernels.supplied import Precomputed
from torchsvm.runtime import DeviceLike, choose_device


class KernelEstimator(Scoring, BaseEstimator):
    """A subclass reads its samples with `_read_training`."""

    _fitted_part: ClassVar[str]  # The attribute that a fit sets last.
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "kernel": [StrOptions({"linear", "poly", "rbf", "sigmoid", "precomputed"}), callable],
        "degree": [Interval(Integral, 0, None, closed="left")],
        "gamma": [StrOptions({"scale", "auto"}), Interval(Real, 0, None, closed="left")],
        "coef0": [Interval(Real, None, None, closed="neither")],
        "tol": [Interval(Real, 0, None, closed="neither")],
        "cache_size": [Interval(Real, 0, None, closed="right"), None],
        "verbose": ["verbose"],
        "device": [str, Integral, torch.device],
    }

    kernel: Any
    degree: int
    gamma: float | str
    coef0: float
    tol: float
    cache_size: float | None
    verbose: bool | int
    device: DeviceLike
    device_: str

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted_part in vars(self)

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
        self.__dict__.pop(self._fitted_part, None)  # A fit that fails must not leave half of the old model in use.
        samples = self._read(X, self._kernel_object(), reset=True)
        if self.kernel == "precomputed" and samples.width != len(samples):
            n_rows, n_columns = samples.features.shape  # As in scikit-learn, a NaN is reported first.
            raise ValueError(f"A precomputed kernel must be a square matrix, not {n_rows} x {n_columns}.")
        self.shape_fit_ = tuple(getattr(samples.data, "shape", (len(samples),)))
        work = len(samples) ** 2 * entry_cost(self._kernel_object(), samples)
        samples = samples.to(choose_device(self.device, work=work, data_device=samples.device))
        self.device_ = str(samples.device)
        return samples if self.kernel == "precomputed" else samples.for_training()

    def _adapted_kernel(self, samples: Samples, *, is_balanced: bool) -> Kernel:
        """The kernel to solve with. If the coefficients sum to zero, only the bias notices a linear one's centring."""
        self.kernel_ = kernel = self._kernel_object().adapted(samples)
        kernel.check(samples)
        return kernel.centred_on(samples) if isinstance(kernel, Linear) and is_balanced else kernel

    def _read(self, X: Any, kernel: Kernel, *, reset: bool) -> Samples:
        samples = read_samples(self, X, numeric=kernel.reads_numbers, reset=reset)
        if isinstance(kernel, Precomputed) and sparse.issparse(samples.data):
            raise TypeError("Sparse precomputed kernels are not supported. Call .toarray() on it.")
        return samples
