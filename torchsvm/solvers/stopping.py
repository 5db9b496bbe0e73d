"""Decides, problem by problem, when to stop."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray

from torchsvm.solvers.problem import Point, Status


@dataclass(frozen=True)
class Control:
    """What the caller asks of one solve."""

    tol: float
    max_steps: int
    patience: int  # A problem has stalled when this many steps have not halved its gap.
    steps_so_far: NDArray[np.int64]
    watch: Callable[["Stopping"], bool]  # Sees every check, and ends the whole solve by returning false.

    def only(self, p: int) -> Self:
        """The control for problem p alone."""
        return replace(self, steps_so_far=self.steps_so_far[p : p + 1])


class Stopping:
    """Follows a batch on the host, where one transfer a round tells it all that it needs.

    Rounding in K puts an error of about `rounding * |b|` on the gradient. A problem has converged when its gap and that
    error together are within the tolerance, so that the gap in exact arithmetic is too.
    """

    def __init__(self, control: Control, rounding: float) -> None:
        self.control = control
        self.tol = control.tol
        self.rounding = rounding
        self.steps = control.steps_so_far.copy()
        self.gap = np.full(len(self.steps), np.inf)
        self.first_gap = self.gap
        self.milestone = self.gap  # The gap when it last halved.
        self.noise = np.zeros(len(self.steps))  # The rounding error in the gap.
        self._steps_at_milestone = self.steps.copy()
        self.reopen()

    def reopen(self) -> None:
        """Take back every verdict, so that the next check gives them afresh."""
        self.status = np.full(len(self.steps), Status.RUNNING)
        self._steps_at_last_check = self.steps - 1

    def check(self, point: Point) -> bool:
        """Update each running problem's status. False if the whole solve is to end."""
        self.gap, coef_norm = torch.stack([point.gap, torch.linalg.vector_norm(point.coef, dim=1)]).cpu().numpy()
        self.noise = self.rounding * coef_norm
        self.first_gap = np.where(np.isinf(self.first_gap), self.gap, self.first_gap)
        halved = self.gap <= self.milestone / 2
        self.milestone = np.where(halved, self.gap, self.milestone)
        self._steps_at_milestone[halved] = self.steps[halved]
        is_slow = self.steps - self._steps_at_milestone > self.control.patience
        # The first verdict that holds is given.
        verdicts = {
            Status.CONVERGED: self.gap + self.noise <= self.tol,
            Status.IMPRECISE: ~(self.gap > self.target) | ~np.isfinite(self.gap),
            Status.OUT_OF_STEPS: self.steps >= self.control.max_steps,
            Status.STALLED: is_slow | (self.steps == self._steps_at_last_check),
        }
        self._steps_at_last_check = self.steps.copy()
        running = self.status == Status.RUNNING
        self.status[running] = np.select(list(verdicts.values()), list(verdicts), Status.RUNNING)[running]
        return self.control.watch(self)

    @property
    def target(self) -> NDArray[np.float64]:
        """The gap to aim for: within the tolerance, or else as low as it can be measured."""
        return np.maximum(self.tol - self.noise, self.noise)

    @property
    def running(self) -> NDArray[np.int64]:
        return np.flatnonzero(self.status == Status.RUNNING)

    @property
    def n_done(self) -> float:
        """The number of problems that have stopped, plus each running one's progress from 0 to 1, on a log scale."""
        running = self.running
        distance_left = np.log(np.maximum(self.milestone[running] / self.tol, 1))
        whole_distance = np.log(self.first_gap[running] / self.tol + 2)
        return len(self.status) - (distance_left / whole_distance).sum()
