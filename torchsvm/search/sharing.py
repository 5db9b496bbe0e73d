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
            reader = type(estimator)(**estimator.get_params(deep=False))  # Reading sets attributes, so a copy does it.
            self._read[key] = reader._read_training(self.X)
        return self._read[key]

    def __reduce__(self) -> tuple:
        return type(self), (self.X,)


def by_kernel(
    trials: Sequence[Trial],
    shared: SharedSamples,
    fit: Callable[[list[Trial], Kernel, SharedSamples], list[Outcome]],
    settings: Sequence[str],
    kernel_trial: Callable[[Trial], Trial] = lambda trial: trial,
) -> Jobs:
    """A job for each set of trials whose kernels have the same values, and that agree in the attributes `settings`.

    `fit` gets a kernel that learns nothing, and so may be adapted to all the samples. A trial whose kernel cannot be
    settled so is fitted on its own, and sees nothing of its held-out samples. For a model that wraps another,
    `kernel_trial` gives a trial of the one that has the kernel.
    """
    inner = [kernel_trial(trial) for trial in trials]
    kernels: dict[int, Kernel] = {}  # By the trial's position.
    for fold in grouped(range(len(trials)), lambda position: inner[position].train):
        training: dict[int, Samples] = {}
        for same_kernel in grouped(fold, lambda position: _kernel_key(inner[position].estimator)):
            kernel = None
            with fitting():  # An error is dropped here. The trials are then fitted alone, and each reports its own.
                kernel = _settled(inner[same_kernel[0]], shared, training)
            for position in same_kernel:
                if kernel is None:
                    yield [position], partial(fit_alone, trials[position], shared.X)
                else:
                    kernels[position] = kernel

    def batch_key(position: int) -> tuple:
        return kernels[position], [getattr(inner[position].estimator, name) for name in settings]

    # Only one matrix of dot products is held at a time, so the batches that take the same one run together.
    batches = grouped(sorted(kernels), batch_key)
    for batch in sorted(batches, key=lambda batch: _takes_plain_dots(kernels[batch[0]])):
        yield batch, partial(fit, [trials[position] for position in batch], kernels[batch[0]], shared)


def _kernel_key(estimator: KernelMachine) -> tuple:
    """All that decides an estimator's kernel on a given fold."""
    return type(estimator), estimator._kernel_parameters(), _leaves_out_a_class(estimator)


def _leaves_out_a_class(estimator: KernelMachine) -> bool:
    weights = getattr(estimator, "class_weight", None)
    return isinstance(weights, dict) and not all(weights.values())


def _takes_plain_dots(kernel: Kernel) -> bool:
    """Whether it needs the dot products of the data as it is. Other vector kernels take those of the centred data."""
    return isinstance(kernel, DotProductKernel) and not kernel.is_linear


def _settled(trial: Trial, shared: SharedSamples, training: dict[int, Samples]) -> Kernel | None:
    """The trial's kernel, with what it learns, such as `gamma="scale"`, taken from its own training samples.

    None if that cannot be done ahead of the fit. `training` caches the fold's samples, for each way of reading X.
    """
    estimator = trial.estimator
    type(estimator)(**estimator._kernel_parameters())._validate_params()
    samples = shared.read_as(estimator)
    kernel = estimator._kernel_object()
    if not kernel.learns_from_samples:
        return kernel
    if _leaves_out_a_class(estimator):
        return None
    if id(samples) not in training:
        _, sample_weight = trial.targets
        weights = to_numpy(sample_weight)
        rows = trial.train
        if np.ndim(weights) > 0:  # A fit leaves out the samples with no weight.
            rows = rows[np.asarray(weights) > 0]
        training[id(samples)] = samples.take(rows)
    with own_settings(samples.device):
        return kernel.settled(training[id(samples)])
