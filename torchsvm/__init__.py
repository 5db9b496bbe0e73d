"""Kernel methods on CPU and CUDA, with scikit-learn's interface and answers."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torchsvm import kernels
    from torchsvm.estimators.svc import SVC

__version__ = "0.1.0"
__all__ = ["SVC", "kernels"]

# torch and scikit-learn take seconds to import, which `torchsvm --help` should not pay.
_HOMES = {"SVC": "torchsvm.estimators.svc"}


def __getattr__(name: str) -> Any:
    if name == "kernels":
        return importlib.import_module("torchsvm.kernels")
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'torchsvm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
