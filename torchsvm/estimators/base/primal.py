"""From labelled samples to a primal problem, and from its outcome to what the user is told."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from torchsvm.estimators.base.inputs import Labelled
from torchsvm.estimators.base.progress import progress_bar
from torchsvm.runtime import own_settings
from torchsvm.solvers.primal import Goal, Logistic, Loss, LossPlan, Multinomial


def loss_on(kind: type[Loss], data: Labelled) -> LossPlan:
    """A loss of this kind on the data's labels."""
    labels = torch.from_numpy(data.labels).to(data.samples.device)
    weights = torch.from_numpy(data.weights).to(data.samples.device)
    return LossPlan(kind, labels, weights, len(data.classes))


def log_loss_on(data: Labelled) -> LossPlan:
    if len(data.classes) == 2:
        return loss_on(Logistic, data)
    return loss_on(Multinomial, data)


@contextmanager
def solving(estimator: Any, device: torch.device, weights: NDArray[np.float64]) -> Iterator[Goal]:
    """Yields the estimator's stopping rule, under our own torch settings. Afterwards it warns if that was not met."""
    with own_settings(device), progress_bar(estimator, device) as report:
        goal = Goal(estimator.tol, estimator.max_iter, float(weights.sum()), report)
        yield goal
    estimator.kkt_gap_ = goal.violation
    if not goal.is_met:
        if goal.steps >= goal.max_steps:
            remedy = "Increase max_iter"
        else:
            remedy = "Raise tol"
        warnings.warn(
            f"{type(estimator).__name__} failed to converge in {goal.steps} iterations: the gradient is "
            f"{goal.violation:.2g}, with tol={estimator.tol:g}. {remedy}, scale X, or lower C.",
            ConvergenceWarning,
            stacklevel=4,
        )
