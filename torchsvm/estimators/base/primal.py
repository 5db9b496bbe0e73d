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
from torchsvm.estimators.base.multiclass import require_room_for_classes
from torchsvm.estimators.base.progress import progress_bar
from torchsvm.runtime import own_settings
from torchsvm.solvers.primal import Goal, Logistic, Loss, Multinomial

_BYTES_A_SAMPLE_AND_CLASS = 80  # The targets, scores, gradients and their like, in float64.


def loss_on(kind: type[Loss], data: Labelled, weights: NDArray[np.float64] | None = None) -> Loss:
    """A loss of this kind on the data's labels. `weights` (samples, outputs) replaces the data's own.

    A coupled loss, such as the multinomial, has one-hot targets. Any other has targets of +1 and -1, with an output
    for each class or, if there are two, for the second only.
    """
    require_room_for_classes(len(data.classes), len(data.labels), _BYTES_A_SAMPLE_AND_CLASS)
    targets = (data.labels[:, None] == np.arange(len(data.classes))).astype(np.float64)
    if not kind.is_coupled:
        if len(data.classes) == 2:
            targets = targets[:, 1:]
        targets = 2 * targets - 1
    if weights is None:
        weights = data.weights[:, None]
    device = data.samples.device
    return kind(torch.from_numpy(targets).to(device), torch.from_numpy(weights).to(device))


def log_loss_on(data: Labelled) -> Loss:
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
