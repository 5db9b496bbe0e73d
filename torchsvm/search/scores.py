"""The scores that choose between candidates, and that permutations are tested by.

`predicted` may have leading axes, for many candidates at once. scikit-learn's own take a millisecond each.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def accuracy(truth: NDArray, predicted: NDArray) -> Any:
    return (predicted == truth).sum(-1) / len(truth)


def balanced_accuracy(truth: NDArray, predicted: NDArray) -> Any:
    """The mean of the sensitivities, over the classes that are present."""
    sensitivities = [np.mean(predicted[..., truth == label] == label, -1) for label in np.unique(truth)]
    return np.mean(sensitivities, 0)


def r_squared(truth: NDArray, predicted: NDArray, variance: float | None = None) -> Any:
    """1 less the mean squared error over a variance, which is the truth's own unless another is given."""
    if variance is None:
        variance = truth.var()
    return 1 - np.mean((predicted - truth) ** 2, -1) / variance
