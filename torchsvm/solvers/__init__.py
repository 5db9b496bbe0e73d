"""Solvers for box-constrained quadratic programs. None of them knows a formulation by name."""

from torchsvm.solvers.driver import NO_LIMIT, Result, solve_duals
from torchsvm.solvers.problem import Dual, Status

__all__ = ["NO_LIMIT", "Dual", "Result", "Status", "solve_duals"]
