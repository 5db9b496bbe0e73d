"""What a primal solve is to minimise besides its loss, and when it is done."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

_EPS = torch.finfo(torch.float64).eps
_ROUNDING = 1e-12  # A gradient that has shrunk by this factor is about as small as float64 can make it.


@dataclass(frozen=True)
class Penalty:
    """l1 |W|₁ + l2 |W|² / 2. The intercept is penalised as the weight of a column that holds `intercept_scaling`.

    So with infinity it is free, and with 0 there is none.
    """

    l1: float
    l2: float
    intercept_scaling: float = math.inf

    @property
    def has_intercept(self) -> bool:
        return self.intercept_scaling > 0

    @property
    def on_intercept(self) -> tuple[float, float]:
        """The L1 and the L2 penalty of the intercept."""
        scaling = self.intercept_scaling or math.inf
        return self.l1 / scaling, self.l2 / scaling**2

    def ridge(self, vector: Tensor) -> Tensor:
        """The gradient of the L2 penalty, at weights whose last row is the intercept."""
        gradient = self.l2 * vector
        gradient[-1] = self.on_intercept[1] * vector[-1]
        return gradient

    def intercept_gradient(self, by_score: Tensor) -> Tensor:
        """(1, outputs): a loss's gradient for the intercept, from that for the scores. It is 0 if there is none."""
        if self.has_intercept:
            return by_score.sum(0, keepdim=True)
        return torch.zeros_like(by_score[:1])


@dataclass
class Goal:
    """Counts a solve's steps, and judges them.

    It is done when no entry of the gradient exceeds `tol` times the total weight, as in scikit-learn, and the last step
    also gained next to nothing: on nearly separable data the first alone holds far from the optimum.
    """

    tol: float
    max_steps: int
    total_weight: float
    report: Callable[[float, float], None] = lambda done, gap: None
    steps: int = 0
    violation: float = math.inf
    is_met: bool = False
    _steepest: float = 0.0  # The highest violation so far.
    _last: tuple[float, Tensor] | None = None  # The last point's violation and objective.

    @property
    def is_over(self) -> bool:
        """Whether there is nothing left for another method to try."""
        return self.is_met or self.steps >= self.max_steps

    def restart(self) -> None:
        """Forget the last point, because the objective has changed. The count of steps goes on."""
        self.is_met = False
        self._last = None

    def wants_step(
        self, objective: Tensor, violation: Tensor | float, *, at_zero: Tensor, gain_left: Tensor | None = None
    ) -> bool:
        """Judge a point by its objective (problems,) and its largest gradient entry. Counts a step if it wants one.

        `at_zero` is the objective with no weights. It sets the least scale against which a gain is measured.
        Newton's last step leaves far less than it gained. Other methods bound or estimate that, in `gain_left`.
        """
        self.violation = float(violation) / self.total_weight
        objective = objective.cpu()
        if not math.isfinite(self.violation + float(objective.sum())):
            raise ValueError("The loss or its gradient overflows. Scale X down, or lower C.")
        is_stuck = False
        size = torch.maximum(objective.abs(), self.tol * at_zero.cpu())
        if gain_left is not None:
            self.is_met = self.violation <= self.tol and bool((gain_left.cpu() <= self.tol * size).all())
        elif self._last:
            last_violation, last_objective = self._last
            gain = last_objective - objective
            is_stuck = self.violation >= last_violation and bool((gain <= 16 * _EPS * size).all())
            is_flat = self.violation <= _ROUNDING * self._steepest
            is_settled = self.violation <= self.tol and (is_flat or bool((gain <= 10 * self.tol * size).all()))
            self.is_met = is_settled or (is_stuck and is_flat)
        self._steepest = max(self._steepest, self.violation)
        self._last = (self.violation, objective)
        self.report(self._share_done(), self.violation)
        if self.is_met or is_stuck or self.steps >= self.max_steps:
            return False
        self.steps += 1
        return True

    def _share_done(self) -> float:
        """How far the violation has come down from its highest value towards `tol`, on a log scale."""
        if self.is_met:
            return 1
        tol = max(self.tol, _EPS)
        distance_left = math.log(max(self.violation / tol, 1))
        whole_distance = math.log(max(self._steepest / tol, 1))
        return max(1 - (distance_left + 1) / (whole_distance + 1), 0)
