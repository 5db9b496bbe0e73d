"""What kernel machines share: the samples as they were read, their dot products, and a kernel that folds agree on."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from torchsvm.estimators.base.machine import KernelMachine
from torchsvm.features import Samples, to_numpy
from torchsvm.gram import SharedDots
from torchsvm.kernels import Kernel
from torchsvm.kernels.vectors import DotProductKernel
from torchsvm.runtime import own_settings
from torchsvm.search.trial import Jobs, Outcome, Trial, fit_alone, fitting, grouped


class SharedSamples:
    """X, read once for each way that estimators read it. A copy sent to another process starts afresh."""

    def __init__(self, X: Any) -> None:
        self.X = X
        self.dots = SharedDots()
        self._read: dict[tuple, Samples] = {}

    def read_as(self, estimator: KernelMachine) -> Samples:
        kernel = estimator._kernel_object()
        key = (kernel.reads_numbers, kernel.reads_text, kernel.is_pairwise, estimator.device)
        if key not in self._read:
            self._read[key] = type(estimator)(**estimator.get_params(deep=False))._read_training(self.X)
        return self._read[key]

    def __reduce__(self) -> tuple:
        return type(self), (self.X,)


def by_kernel(
    trials: Sequence[Trial],
    shared: SharedSamples,
    fit: Callable[[list[Trial], Kernel, SharedSamples], list[Outcome]],
    settings: Sequence[str],
) -> Jobs:
    """A job for each set of trials whose kernels have the same values, and that agree in these attributes.

    `fit` gets a kernel that learns nothing, and so may be adapted to all the samples. A trial whose kernel cannot be
    settled so is fitted on its own, and sees nothing of its held-out samples.
    """
    kernels: dict[int, Kernel] = {}
    for fold in grouped(range(len(trials)), lambda t: trials[t].train):
        training: dict[int, Samples] = {}
        for same in grouped(fold, lambda t: _makes_the_kernel(trials[t].estimator)):
            kernel = None
            with fitting():  # If that fails, a fit of its own finds each one's own error.
                kernel = _settled(trials[same[0]], shared, training)
            if kernel is None:
                yield from (([t], partial(fit_alone, trials[t], shared.X)) for t in same)
            else:
                kernels |= dict.fromkeys(same, kernel)

    def batch_key(t: int) -> tuple:
        return kernels[t], [getattr(trials[t].estimator, name) for name in settings]

    batches = grouped(sorted(kernels), batch_key)
    for batch in sorted(batches, key=lambda batch: _takes_plain_dots(kernels[batch[0]])):
        yield batch, partial(fit, [trials[t] for t in batch], kernels[batch[0]], shared)


def _makes_the_kernel(estimator: KernelMachine) -> tuple:
    return type(estimator), estimator._kernel_parameters(), _leaves_out_a_class(estimator)


def _leaves_out_a_class(estimator: KernelMachine) -> bool:
    weights = getattr(estimator, "class_weight", None)
    return isinstance(weights, dict) and not all(weights.values())


def _takes_plain_dots(kernel: Kernel) -> bool:
    """The other vector kernels take those of the centred data. Only one of the two matrices is held at a time."""
    return isinstance(kernel, DotProductKernel) and not kernel.is_linear


def _settled(trial: Trial, shared: SharedSamples, training: dict[int, Samples]) -> Kernel | None:
    """The trial's kernel, with what it learns, such as `gamma="scale"`, taken from its own training samples."""
    estimator = trial.estimator
    type(estimator)(**estimator._kernel_parameters())._validate_params()
    samples = shared.read_as(estimator)
    kernel = estimator._kernel_object()
    if not kernel.learns_from_samples:
        return kernel
    if _leaves_out_a_class(estimator):
        return None
    if id(samples) not in training:
        weights = to_numpy(trial.targets[1])
        if np.ndim(weights):
            rows = trial.train[np.asarray(weights) > 0]
        else:
            rows = trial.train
        training[id(samples)] = samples.take(rows)
    with own_settings(samples.device):
        return kernel.settled(training[id(samples)])
