"""One training step of few-shot learning, forward and back, as an estimator's `fit`."""

from abc import ABC, abstractmethod
from functools import cache
from typing import Any, Self

import torch
from numpy.typing import NDArray
from torch import Tensor

from torchsvm.nn import SVMHead


class TrainingStep(ABC):
    def __init__(self, C: float) -> None:
        self.C = C

    @abstractmethod
    def scores(self, support: Tensor, labels: Tensor, query: Tensor) -> Tensor:
        """The one-vs-rest scores (tasks, queries, classes) of linear SVMs."""

    def fit(self, X: tuple[NDArray, NDArray], y: NDArray) -> Self:
        """X is the support and the queries, and y has the labels of both, in that order."""
        support, query = (torch.from_numpy(samples).requires_grad_() for samples in X)
        labels, query_labels = torch.from_numpy(y).split([support.shape[1], query.shape[1]], 1)
        loss = torch.nn.functional.cross_entropy(self.scores(support, labels, query).mT, query_labels)
        gradient, _ = torch.autograd.grad(loss, (support, query))
        self.loss_ = loss.item()
        self.gradient_norm_ = gradient.norm().item()
        return self


class WithSVMHead(TrainingStep):
    def scores(self, support: Tensor, labels: Tensor, query: Tensor) -> Tensor:
        return SVMHead(self.C)(support, labels, query)


class WithCvxpyLayer(TrainingStep):
    """The duals as one batch of quadratic programs, for cvxpylayers' default solver at its default tolerance."""

    def scores(self, support: Tensor, labels: Tensor, query: Tensor) -> Tensor:
        n_tasks, n_support = labels.shape
        signs = 2.0 * torch.nn.functional.one_hot(labels).mT.double() - 1
        n_classes = signs.shape[1]
        support = support.double()
        matrices = (support @ support.mT).repeat_interleave(n_classes, 0)
        signs = signs.flatten(0, 1)
        bounds = self.C * signs
        coefficients, biases = _layer(n_support)(matrices, signs, bounds.clamp_max(0), bounds.clamp_min(0))
        weights = coefficients.view(n_tasks, n_classes, n_support) @ support
        return query.double() @ weights.mT + biases.view(n_tasks, 1, n_classes)


@cache
def _layer(n: int) -> Any:
    """It is compiled once, outside the timed runs. The bias is the multiplier of the constraint on the sum."""
    import cvxpy
    from cvxpylayers.torch import CvxpyLayer

    coefficients = cvxpy.Variable(n)
    matrix = cvxpy.Parameter((n, n), PSD=True)
    signs, lower, upper = (cvxpy.Parameter(n) for _ in range(3))
    balance = cvxpy.sum(coefficients) == 0
    objective = cvxpy.Minimize(cvxpy.quad_form(coefficients, matrix) / 2 - signs @ coefficients)
    problem = cvxpy.Problem(objective, [balance, coefficients >= lower, coefficients <= upper])
    return CvxpyLayer(problem, [matrix, signs, lower, upper], [coefficients, balance.dual_variables[0]])
