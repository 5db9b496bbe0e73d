"""A kernel's parameters: checks of numbers, and large ones that copies share."""

from numbers import Integral, Real
from typing import Self

import numpy as np


def require(kernel: object, name: str, *, whole: bool = False, least: float = -np.inf, most: float = np.inf) -> None:
    """Refuse a parameter that is not a finite number from `least` to `most`."""
    value = getattr(kernel, name)
    number_type = Integral if whole else Real
    if isinstance(value, number_type) and least <= float(value) <= most and np.isfinite(float(value)):
        return
    if most < np.inf:
        limits = f" from {least:g} to {most:g}"
    elif least > -np.inf:
        limits = f" of at least {least:g}"
    else:
        limits = ""
    adjective = "whole" if whole else "finite"
    raise ValueError(f"{name}={value!r} in {kernel!r} must be a {adjective} number{limits}.")


class Frozen:
    """A parameter that never changes. So a kernel's clones share it, and whatever has been worked out from it."""

    def __sklearn_clone__(self) -> Self:
        return self
