"""Turns what a user gives as `kernel=` into a kernel object."""

from dataclasses import fields
from typing import Any

from torchsvm.kernels.base import Kernel
from torchsvm.kernels.supplied import Function, Precomputed
from torchsvm.kernels.vectors import VectorKernel
from torchsvm.runtime import registry

_SCIKIT_LEARNS_NAMES = {"poly": "polynomial"}


def as_kernel(kernel: Any, **parameters: Any) -> Kernel:
    """A kernel object, from an object, a function or a name. A named kernel takes those `parameters` that it has."""
    if isinstance(kernel, Kernel):
        return kernel
    if callable(kernel):
        return Function(kernel)
    kind: Any = None
    if isinstance(kernel, str) and kernel.islower():
        kind = registry.class_named(_SCIKIT_LEARNS_NAMES.get(kernel, kernel))
    if not _goes_by_name(kind):
        raise ValueError(
            f"The 'kernel' parameter must be a kernel object, a function, or one of {', '.join(kernel_names())}. "
            f"Got {kernel!r} instead."
        )
    accepted = {field.name: parameters[field.name] for field in fields(kind) if field.name in parameters}
    return kind(**accepted)


def kernel_names() -> list[str]:
    """The names that `kernel=` takes, with those of any kernels that the user has declared so far."""
    named = [name for name, kind in registry.named_classes().items() if _goes_by_name(kind)]
    return sorted([*named, *_SCIKIT_LEARNS_NAMES])


def _goes_by_name(kind: type | None) -> bool:
    return kind is not None and issubclass(kind, VectorKernel | Precomputed)
