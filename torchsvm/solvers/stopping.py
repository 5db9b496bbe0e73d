"""Decides, problem by problem, when to stop."""

import numpy as np
import torch
from numpy.typing import NDArray

from torchsvm.solvers.problem import Point, Status


class Stopping:
    """Follows a batch on the host, where one transfer a round tells it all that it needs.

    Rounding in K puts an error of about `rounding * |b|` on the gradient. A problem has converged when its gap and that
    error together are within `tol`, so that the gap in exact arithmetic is too. It has stalled when `patience` steps
    have not halved the gap.
    """

    def __init__(self, steps: NDArray[np.int64], *, tol: float, rounding: float, max_steps: int, patience: int) -> None:
        self.tol, self.rounding, self.max_steps, self.patience = tol, rounding, max_steps, patience
        self.steps = steps.copy()
        self.status = np.full(len(steps), Status.RUNNING)
        self.gap = self.first_gap = self.milestone = np.full(len(steps), np.inf)
        self.noise = np.zeros(len(steps))
        self._steps_at_milestone = steps.copy()
        self._steps_at_last_check = steps - 1

    def check(self, point: Point) -> None:
        self.gap, size = torch.stack([point.gap, torch.linalg.vector_norm(point.coef, dim=1)]).cpu().numpy()
        self.noise = self.rounding * size
        self.first_gap = np.where(np.isinf(self.first_gap), self.gap, self.first_gap)
        halved = self.gap <= self.milestone / 2
        self.milestone = np.where(halved, self.gap, self.milestone)
        self._steps_at_milestone[halved] = self.steps[halved]
        is_stuck = (self.steps == self._steps_at_last_check) | (self.steps - self._steps_at_milestone > self.patience)
        self._steps_at_last_check = self.steps.copy()
        verdicts = {
            Status.CONVERGED: self.gap + self.noise <= self.tol,
            Status.IMPRECISE: ~(self.gap > self.target) | ~np.isfinite(self.gap),
            Status.OUT_OF_STEPS: self.steps >= self.max_steps,
            Status.STALLED: is_stuck,
        }
        running = self.status == Status.RUNNING
        self.status[running] = np.select(list(verdicts.values()), list(verdicts), Status.RUNNING)[running]

    @property
    def target(self) -> NDArray[np.float64]:
        """The gap to aim for: within the tolerance, or else as low as it can be measured."""
        return np.maximum(self.tol - self.noise, self.noise)

    @property
    def running(self) -> NDArray[np.int64]:
        return np.flatnonzero(self.status == Status.RUNNING)

    @property
    def progress(self) -> float:
        """From 0 to 1: how far the gaps have come down towards the tolerance, on a log scale."""
        going = self.running
        left = np.log(np.maximum(self.milestone[going] / self.tol, 1)) / np.log(self.first_gap[going] / self.tol + 2)
        return 1 - left.sum() / len(self.status)
