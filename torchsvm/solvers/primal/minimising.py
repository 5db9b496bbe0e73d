"""Minimises a loss in one space, by the method that the penalty calls for."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from torchsvm.solvers.primal import newton, proximal
from torchsvm.solvers.primal.goal import Goal
from torchsvm.solvers.primal.losses import Kinked, Loss
from torchsvm.solvers.primal.spaces import Space


class Weights(NamedTuple):
    """What a primal solve finds."""

    weights: Tensor  # (columns, outputs) or, with a kernel, (samples, outputs).
    intercept: Tensor
    dtype: torch.dtype = torch.float64  # Of the kernel values.

    @classmethod
    def of(cls, vector: Tensor) -> "Weights":
        """From weights whose last row is the intercept."""
        return cls(vector[:-1], vector[-1])


def minimise(space: Space, loss: Loss, goal: Goal, start: Tensor | None = None) -> Tensor:
    """The best vector found. A loss with kinks is solved again and again, each time with sharper ones."""
    method: Callable = proximal.minimise if space.penalty.l1 else newton.minimise
    if start is None:
        vector = loss.targets.new_zeros(space.n_rows, loss.targets.shape[1])
    else:
        vector = start
    while True:
        goal.restart()
        vector, scores = method(space, loss, vector, goal)
        if not (isinstance(loss, Kinked) and goal.is_met):
            return vector
        violation = loss.tighten(scores)
        if not violation > goal.tol:
            return vector
