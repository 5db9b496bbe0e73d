"""Minimises a loss of the scores X W + b, or K A + b, plus a penalty on the weights."""

from torchsvm.solvers.primal.driver import Fitted, fit_kernel, fit_linear
from torchsvm.solvers.primal.goal import Goal, Penalty
from torchsvm.solvers.primal.losses import CrammerSinger, Hinge, Logistic, Loss, Multinomial, SquaredHinge

__all__ = [
    "CrammerSinger",
    "Fitted",
    "Goal",
    "Hinge",
    "Logistic",
    "Loss",
    "Multinomial",
    "Penalty",
    "SquaredHinge",
    "fit_kernel",
    "fit_linear",
]
