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
from torchsvm.solvers.primal import Goal, Logistic, Loss, Multinomial


def loss_on(kind: type[Loss], data: Labelled, weights: NDArray[np.float64] | None = None) -> Loss:
    """A loss with an output for each class or, if the outputs stand alone and there are two, for the second only."""
    targets = (data.labels[:, None] == np.arange(len(data.classes))).astype(np.float64)
    if not kind.is_coupled:
        targets = 2 * (targets[:, 1:] if len(data.classes) == 2 else targets) - 1
    weights = data.weights[:, None] if weights is None else weights
    return kind(*(torch.from_numpy(array).to(data.samples.device) for array in (targets, weights)))


def log_loss_on(data: Labelled) -> Loss:
    return loss_on(Logistic if len(data.classes) == 2 else Multinomial, data)


@contextmanager
def solving(estimator: Any, device: torch.device, weights: NDArray[np.float64]) -> Iterator[Goal]:
    """The estimator's goal, under our own torch settings. Afterwards it warns if that was not met."""
    with own_settings(device), progress_bar(estimator, device) as report:
        yield (goal := Goal(estimator.tol, estimator.max_iter, float(weights.sum()), report))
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
