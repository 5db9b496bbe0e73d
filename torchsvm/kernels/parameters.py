"""A kernel's parameters: checks of numbers, and large ones that copies share."""

from numbers import Integral, Real
from typing import Self

import numpy as np


def require(kernel: object, name: str, *, whole: bool = False, least: float = -np.inf, most: float = np.inf) -> None:
    """Refuse a parameter that is not a finite number from `least` to `most`."""
    value = getattr(kernel, name)
    if isinstance(value, Integral if whole else Real) and least <= float(value) <= most and np.isfinite(float(value)):
        return
    if most < np.inf:
        limits = f" from {least:g} to {most:g}"
    else:
        limits = f" of at least {least:g}" * (least > -np.inf)
    raise ValueError(f"{name}={value!r} in {kernel!r} must be a {'whole' if whole else 'finite'} number{limits}.")


class Frozen:
    """A parameter that never changes. So a kernel's clones share it, and whatever has been worked out from it."""

    def __sklearn_clone__(self) -> Self:
        return self
