"""Kernel methods on CPU and CUDA, with scikit-learn's interface and answers."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torchsvm import kernels
    from torchsvm.estimators.kernel_logistic import KernelLogisticRegression
    from torchsvm.estimators.linear_svc import LinearSVC
    from torchsvm.estimators.logistic import LogisticRegression
    from torchsvm.estimators.one_class import OneClassSVM
    from torchsvm.estimators.svc import SVC, NuSVC
    from torchsvm.estimators.svr import SVR, NuSVR

__version__ = "0.1.0"
__all__ = [
    "SVC",
    "SVR",
    "KernelLogisticRegression",
    "LinearSVC",
    "LogisticRegression",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "kernels",
]

# torch and scikit-learn take seconds to import, which `torchsvm --help` should not pay.
_HOMES = {
    "KernelLogisticRegression": "kernel_logistic",
    "LinearSVC": "linear_svc",
    "LogisticRegression": "logistic",
    "NuSVC": "svc",
    "NuSVR": "svr",
    "OneClassSVM": "one_class",
    "SVC": "svc",
    "SVR": "svr",
}


def __getattr__(name: str) -> Any:
    if name == "kernels":
        return importlib.import_module("torchsvm.kernels")
    if name in _HOMES:
        return getattr(importlib.import_module(f"torchsvm.estimators.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'torchsvm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
