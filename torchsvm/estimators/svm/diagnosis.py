"""Tells the user why a fit did not converge, and what to do about it."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from torchsvm.solvers import Result, Status


def warn_if_unconverged(result: Result, *, tol: float, max_iter: int, is_hard_margin: bool) -> None:
    failed = result.status[result.status != Status.CONVERGED]
    if len(failed) == 0:
        return
    where = ""
    if len(result.status) > 1:
        where = f" in {len(failed)} of {len(result.status)} machines"
    if np.all(failed == Status.OUT_OF_STEPS):
        message = (
            f"Solver terminated early (max_iter={max_iter}).  Consider pre-processing your data with StandardScaler "
            f"or MinMaxScaler. The optimality gap is still {result.gap.max():.3g}{where}."
        )
    elif is_hard_margin:
        message = (
            f"With C=inf the classes were not separated{where}: they overlap under this kernel, or all but touch, "
            "and this model is not to be trusted. Use a finite C, or scale X."
        )
    elif Status.IMPRECISE in failed:
        message = (
            f"The kernel's values reach a scale of {result.kernel_scale:.1e}, too large for float64 to resolve "
            f"tol={tol:g}{where}. Scale X, as StandardScaler does, or lower C, or raise tol."
        )
    else:
        message = (
            f"The solver stalled{where} with an optimality gap of {result.gap.max():.3g}, above tol={tol:g}. C is "
            f"likely too large for the kernel's scale of {result.kernel_scale:.1e}. Scale X, as StandardScaler does, "
            "or lower C."
        )
    warnings.warn(message, ConvergenceWarning, stacklevel=5)
