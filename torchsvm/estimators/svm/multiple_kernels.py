"""An SVM that weighs several kernels."""

from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any, ClassVar

import pandas as pd

from torchsvm.estimators.base.inputs import keep_parameters
from torchsvm.estimators.base.sharing import Sharing
from torchsvm.estimators.svm.svc import SVC
from torchsvm.features import Samples
from torchsvm.gram import aligned_weights
from torchsvm.kernels import RBF, Kernel, Linear
from torchsvm.kernels.base import Sum
from torchsvm.kernels.choosing import as_kernel
from torchsvm.runtime import DeviceLike, saved_as


@saved_as("MultipleKernelSVC")
class MultipleKernelSVC(SVC):
    """An `SVC` on a weighted sum of kernels, such as one each for expression, sequence and a network.

    Each kernel is first divided by the variance of the samples in its feature space, so its own scale is of no account.

    Parameters
    ----------
    kernels : a list, a dict that names them, or their sum. Each finds its columns by `.on(...)`. By default, a linear
        and an RBF kernel. The rest is as in `SVC`.

    Attributes
    ----------
    weights_ : at least 0 each, and 1 in all, by centred alignment with the classes. A Series if `kernels` is a dict.
    kernel_ : the weighted sum.
    """

    _sharing = Sharing.FIRST_STEPS_ONLY
    _saved_state: ClassVar[tuple[str, ...]] = ("weights_",)
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **SVC._parameter_constraints,
        "kernels": [list, tuple, Mapping, Kernel, None],
    }
    kernel = None

    def __init__(
        self,
        kernels: Any = None,
        *,
        C: float = 1.0,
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

    def _kernel_object(self) -> Kernel:
        return reduce(Sum, self._parts())

    def _adapted_kernel(self, samples: Samples, *, is_balanced: bool) -> Kernel:
        assert samples.labels is not None
        parts = [kernel.adapted(samples) for kernel in self._parts()]
        for kernel in parts:
            kernel.check(samples)
        weights, variances = aligned_weights(parts, samples, samples.labels, self.cache_size)
        if isinstance(self.kernels, Mapping):
            self.weights_ = pd.Series(weights, list(self.kernels))
        else:
            self.weights_ = weights
        scales = (weights / variances).tolist()
        scaled_parts = [part * scale for part, scale in zip(parts, scales, strict=True) if scale != 0]
        self.kernel_ = reduce(Sum, scaled_parts)
        return self.kernel_

    def _parts(self) -> list[Kernel]:
        """The kernels to weigh, in whichever form they were given."""
        if self.kernels is None:
            parts = [Linear(), RBF()]
        elif isinstance(self.kernels, Kernel):
            parts = list(_terms(self.kernels))
        elif isinstance(self.kernels, Mapping):
            parts = list(self.kernels.values())
        else:
            parts = list(self.kernels)
        if not parts or not all(map(callable, parts)):
            raise ValueError(f"kernels={self.kernels!r} must hold one or more objects from torchsvm.kernels.")
        return [as_kernel(part) for part in parts]


def _terms(kernel: Kernel) -> Iterator[Kernel]:
    """The terms of a sum, however it is nested."""
    if isinstance(kernel, Sum):
        yield from _terms(kernel.k1)
        yield from _terms(kernel.k2)
    else:
        yield kernel
