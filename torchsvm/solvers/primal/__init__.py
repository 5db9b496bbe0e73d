"""Minimises a loss of the scores X W + b, or K A + b, plus a penalty on the weights."""

from torchsvm.solvers.primal.driver import fit_linear
from torchsvm.solvers.primal.goal import Goal, Penalty
from torchsvm.solvers.primal.losses import CrammerSinger, Hinge, Kinked, Logistic, Loss, Multinomial, SquaredHinge
from torchsvm.solvers.primal.minimising import Weights
from torchsvm.solvers.primal.plan import LossPlan
from torchsvm.solvers.primal.span import fit_kernel
from torchsvm.solvers.primal.wide import narrowed

__all__ = [
    "CrammerSinger",
    "Goal",
    "Hinge",
    "Kinked",
    "Logistic",
    "Loss",
    "LossPlan",
    "Multinomial",
    "Penalty",
    "SquaredHinge",
    "Weights",
    "fit_kernel",
    "fit_linear",
    "narrowed",
]
