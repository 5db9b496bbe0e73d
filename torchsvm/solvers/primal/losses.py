"""Losses of scores (samples, outputs). Each is written once, and autograd differentiates it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import logsigmoid

from torchsvm.runtime.team import task
from torchsvm.solvers.problem import Dual, margin_dual


class Local(NamedTuple):
    """A loss to second order, at some scores. All but `value` are (samples, outputs).

    Its Hessian takes a sample's scores v to `curvature * (v - shares·v)`. For the multinomial loss, `shares` is the
    predicted probabilities.
    """

    value: Tensor  # (problems,)
    gradient: Tensor
    curvature: Tensor
    shares: Tensor | None  # None where each output is a problem of its own.

    def hessian_times(self, scores: Tensor) -> Tensor:
        """The Hessian times a change in the scores (samples, outputs)."""
        if self.shares is None:
            return self.curvature * scores
        return (scores - (self.shares * scores).sum(1, keepdim=True)).mul_(self.curvature)

    @property
    def diagonal(self) -> Tensor:
        """(samples, outputs): the Hessian's diagonal."""
        if self.shares is None:
            return self.curvature
        return self.curvature * (1 - self.shares)


@dataclass
class Loss(ABC):
    """Each output is a problem of its own, unless `is_coupled`: then they are one, and only their differences count."""

    targets: Tensor  # (samples, outputs): +1 or -1 or, if coupled, 1 at the sample's class and 0 elsewhere.
    weights: Tensor  # (samples, 1) or (samples, outputs)
    is_coupled: ClassVar[bool] = False
    has_dual: ClassVar[bool] = False

    @abstractmethod
    def terms(self, scores: Tensor) -> Tensor:
        """(samples, problems), before their weights."""

    def value(self, scores: Tensor) -> Tensor:
        """(problems,): the weighted sum of the terms."""
        return (self.weights * self.terms(scores)).sum(0)

    def at(self, scores: Tensor) -> Local:
        """The loss to second order at these scores."""
        with torch.enable_grad():
            scores = scores.detach().requires_grad_()
            value = self.value(scores)
            (gradient,) = torch.autograd.grad(value.sum(), scores)
        curvature = self.curvature(scores.detach(), gradient)
        if self.is_coupled:
            shares = curvature / curvature.sum(1, keepdim=True).clamp_min(1e-300)
        else:
            shares = None
        return Local(value.detach(), gradient, curvature, shares)

    @abstractmethod
    def curvature(self, scores: Tensor, gradient: Tensor) -> Tensor:
        """See `Local`. It follows from the gradient in fewer operations than a second backward pass takes."""

    def dual(self, targets: NDArray[np.float64], costs: NDArray[np.float64]) -> Dual:
        """If it `has_dual`: the SVM dual of one output, given each sample's weight over the L2 penalty."""
        raise NotImplementedError

    def eased(self, sharpness: float) -> "Loss":
        """An equivalent loss whose kinks start out no sharper than this."""
        return self

    def by_problem(self, by_output: Tensor) -> Tensor:
        """Values (outputs,) as (problems,): their sum if the outputs are coupled."""
        if self.is_coupled:
            return by_output.sum(0, keepdim=True)
        return by_output


@task
class Logistic(Loss):
    """log(1 + exp(-target * score))."""

    def terms(self, scores: Tensor) -> Tensor:
        return -logsigmoid(self.targets * scores)

    def curvature(self, scores: Tensor, gradient: Tensor) -> Tensor:
        return gradient.abs() * (self.targets * scores).sigmoid_()


@task
class Multinomial(Loss):
    """The cross-entropy of the softmax of a sample's scores."""

    is_coupled = True

    def terms(self, scores: Tensor) -> Tensor:
        return -(self.targets * scores.log_softmax(1)).sum(1, keepdim=True)

    def curvature(self, scores: Tensor, gradient: Tensor) -> Tensor:
        """The weighted probabilities, which the gradient already holds."""
        return torch.addcmul(gradient, self.weights, self.targets).clamp_min_(0)


@task
class SquaredHinge(Loss):
    """max(0, 1 - target * score)²."""

    has_dual = True

    def dual(self, targets: NDArray[np.float64], costs: NDArray[np.float64]) -> Dual:
        # Nothing bounds a coefficient, but none can exceed this without costing more than w = 0 does.
        bounds = 2 * np.sqrt(costs * costs.sum())
        return margin_dual(np.arange(len(targets)), targets, bounds)._replace(ridge=1 / (2 * costs))

    def terms(self, scores: Tensor) -> Tensor:
        return (1 - self.targets * scores).relu().square()

    def curvature(self, scores: Tensor, gradient: Tensor) -> Tensor:
        return 2 * self.weights * (gradient != 0)

    def eased(self, sharpness: float) -> Loss:
        if sharpness >= 1:
            return self
        return _KinkedSquaredHinge(self.targets, self.weights).eased(sharpness)


@dataclass
class Kinked(Loss):
    """A loss with kinks: the largest `multiplier·shortfall` over the allowed multipliers.

    It is solved by the method of multipliers. An augmented-Lagrangian term, the squared distance of the multiplier from
    `anchor`, smooths the kinks. Once the anchor is the best multiplier, the smooth loss has the true one's minimiser.
    """

    anchor: Tensor | float = field(default=0.0, kw_only=True)
    sharpness: float = field(default=1.0, kw_only=True)
    multiplier_cost: ClassVar[float] = 0.0  # Half the multiplier's square, times this, is subtracted from the loss.
    largest_multiplier: ClassVar[float] = 1.0

    @abstractmethod
    def shortfall(self, scores: Tensor) -> Tensor:
        """(samples, outputs): by how much each score misses its margin."""

    def nearest_allowed(self, multiplier: Tensor) -> Tensor:
        """The projection on the allowed multipliers."""
        return multiplier.clamp(0, self.largest_multiplier)

    def eased(self, sharpness: float) -> Loss:
        return replace(self, sharpness=min(sharpness, 1))

    def best_multiplier(self, scores: Tensor) -> Tensor:
        """(samples, outputs): the multipliers at which the smoothed loss is attained."""
        unprojected = self.anchor + self.sharpness * self.shortfall(scores.detach())
        return self.nearest_allowed(unprojected / (1 + self.sharpness * self.multiplier_cost))

    def terms(self, scores: Tensor) -> Tensor:
        multiplier = self.best_multiplier(scores)
        costs = self.multiplier_cost * multiplier.square() + (multiplier - self.anchor).square() / self.sharpness
        terms = multiplier * self.shortfall(scores) - costs / 2
        if self.is_coupled:
            return terms.sum(1, keepdim=True)
        return terms

    def curvature(self, scores: Tensor, gradient: Tensor) -> Tensor:
        multiplier = self.best_multiplier(scores)
        is_interior = (multiplier > 0) & (multiplier < self.largest_multiplier)  # Elsewhere the loss is linear.
        return self.weights / (1 / self.sharpness + self.multiplier_cost) * is_interior

    def tighten(self, scores: Tensor) -> float:
        """Move the anchor and sharpen the kinks. Returns by how much the scores violate the true optimality."""
        multiplier = self.best_multiplier(scores)
        violation = float((multiplier - self.anchor).abs().max()) / self.sharpness
        self.anchor = multiplier
        self.sharpness = min(3 * self.sharpness, 1e5)
        return violation


class Hinge(Kinked):
    """max(0, 1 - target * score)."""

    has_dual = True

    def dual(self, targets: NDArray[np.float64], costs: NDArray[np.float64]) -> Dual:
        return margin_dual(np.arange(len(targets)), targets, costs)

    def shortfall(self, scores: Tensor) -> Tensor:
        return 1 - self.targets * scores


class _KinkedSquaredHinge(Hinge):
    """The squared hinge, for where it is so steep beside the penalty that it might as well have a kink."""

    has_dual = False
    multiplier_cost = 0.5
    largest_multiplier = torch.inf


class CrammerSinger(Kinked):
    """The multiclass hinge: by how much the true class's score fails to lead the highest other score by 1."""

    is_coupled = True

    def shortfall(self, scores: Tensor) -> Tensor:
        return scores - (self.targets * scores).sum(1, keepdim=True) + 1 - self.targets

    def nearest_allowed(self, multiplier: Tensor) -> Tensor:
        """The projection on the simplex."""
        counts = torch.arange(1, multiplier.shape[1] + 1, device=multiplier.device)
        # A product gives the running sums, because on CUDA `cumsum` is refused in torch's deterministic mode.
        running_sums = multiplier.sort(1, descending=True).values @ (counts[:, None] <= counts).to(multiplier.dtype)
        levels = (running_sums - 1) / counts
        return (multiplier - levels.amax(1, keepdim=True)).relu()
