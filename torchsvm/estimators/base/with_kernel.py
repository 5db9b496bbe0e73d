"""What all estimators with a kernel share: its parameters, and reading samples as it needs them."""

from contextlib import suppress
from numbers import Integral, Real
from typing import Any, ClassVar

import torch
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from torchsvm.estimators.base.constraints import Interval, StrOptions
from torchsvm.estimators.base.inputs import read_samples
from torchsvm.estimators.base.mixins import Scoring
from torchsvm.features import Samples
from torchsvm.kernels import Kernel
from torchsvm.kernels.choosing import as_kernel
from torchsvm.kernels.matrix import entry_cost
from torchsvm.runtime import DeviceLike, choose_device


class KernelEstimator(Scoring, BaseEstimator):
    """An estimator with a `kernel` parameter. Its fit begins by reading the samples with `_read_training`."""

    _saved_state: ClassVar[tuple[str, ...]] = ("kernel_", "shape_fit_", "device_")
    _fitted_part: ClassVar[str]  # The attribute that a fit sets last.
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "kernel": [str, callable],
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
        with suppress(ValueError, TypeError):  # A fit will say what is wrong with the kernel.
            tags.input_tags.pairwise = self._kernel_object().is_pairwise
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    def _kernel_parameters(self) -> dict[str, Any]:
        """The parameters that decide the kernel's values, and where they are computed."""
        return {name: getattr(self, name) for name in ("kernel", "degree", "gamma", "coef0", "device")}

    def _kernel_object(self) -> Kernel:
        return as_kernel(self.kernel, degree=self.degree, gamma=self.gamma, coef0=self.coef0)

    def _read_training(self, X: Any) -> Samples:
        """The samples, on the device where the fit will run."""
        self.__dict__.pop(self._fitted_part, None)  # A fit that fails must not leave half of the old model in use.
        kernel = self._kernel_object()
        samples = read_samples(self, X, numeric=kernel.reads_numbers, reset=True)
        self.shape_fit_ = tuple(getattr(samples.data, "shape", (len(samples),)))
        work = len(samples) ** 2 * entry_cost(kernel, samples)
        samples = samples.to(choose_device(self.device, work=work, data_device=samples.device))
        self.device_ = str(samples.device)
        return kernel.for_training(samples)

    def _read_new(self, X: Any) -> Samples:
        return read_samples(self, X, numeric=self.kernel_.reads_numbers, reset=False)

    def _adapted_kernel(self, samples: Samples, *, is_balanced: bool) -> Kernel:
        """Set `kernel_`, and return the kernel to solve with.

        `is_balanced` says that the coefficients will sum to zero, which allows the data to be centred for precision.
        """
        self.kernel_ = self._kernel_object().adapted(samples)
        self.kernel_.check(samples)
        if is_balanced:
            return self.kernel_.centred(samples)
        return self.kernel_
