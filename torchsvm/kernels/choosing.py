"""Turns what a user gives as `kernel=` into a kernel object."""

from dataclasses import fields
from typing import Any

from torchsvm.kernels.base import Kernel
from torchsvm.kernels.supplied import Function, Precomputed
from torchsvm.kernels.vectors import VectorKernel
from torchsvm.runtime import registry

_SCIKIT_LEARNS_NAMES = {"poly": "polynomial"}


def as_kernel(kernel: Any, **parameters: Any) -> Kernel:
    """An object as it is, a function wrapped, or the kernel of that name with those of the parameters that it has."""
    if isinstance(kernel, Kernel):
        return kernel
    if callable(kernel):
        return Function(kernel)
    kind: Any = registry.class_named(_SCIKIT_LEARNS_NAMES.get(kernel, kernel)) if isinstance(kernel, str) else None
    if not (_goes_by_name(kind) and kernel.islower()):
        raise ValueError(
            f"The 'kernel' parameter must be a kernel object, a function, or one of {', '.join(kernel_names())}. "
            f"Got {kernel!r} instead."
        )
    return kind(**{field.name: parameters[field.name] for field in fields(kind) if field.name in parameters})


def kernel_names() -> list[str]:
    named = [name for name, kind in registry.named_classes().items() if _goes_by_name(kind)]
    return sorted([*named, *_SCIKIT_LEARNS_NAMES])


def _goes_by_name(kind: type | None) -> bool:
    return kind is not None and issubclass(kind, VectorKernel | Precomputed)
