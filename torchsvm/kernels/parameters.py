"""Checks a kernel's parameters."""

from numbers import Integral, Real

import numpy as np


def require(kernel: object, name: str, *, whole: bool = False, least: float = -np.inf, most: float = np.inf) -> None:
    """Refuse a parameter that is not a finite number from `least` to `most`."""
    value = getattr(kernel, name)
    if isinstance(value, Integral if whole else Real) and least <= float(value) <= most and np.isfinite(float(value)):
        return
    limits = f" from {least:g} to {most:g}" if most < np.inf else f" of at least {least:g}" * (least > -np.inf)
    raise ValueError(f"{name}={value!r} in {kernel!r} must be a {'whole' if whole else 'finite'} number{limits}.")
