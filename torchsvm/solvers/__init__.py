"""Solvers for box-constrained duals and for penalised losses. None of them knows a formulation by name."""

from torchsvm.solvers.driver import NO_LIMIT, solve_duals
from torchsvm.solvers.problem import Dual, Status
from torchsvm.solvers.result import Result
from torchsvm.solvers.stacked import separate

__all__ = ["NO_LIMIT", "Dual", "Result", "Status", "separate", "solve_duals"]
