"""What kernel machines share: the samples as they were read, their dot products, and a kernel that folds agree on."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from torchsvm.estimators.machine import KernelMachine
from torchsvm.features import Samples, to_numpy
from torchsvm.gram import SharedDots
from torchsvm.kernels import Kernel, Linear
from torchsvm.kernels.vectors import DotProductKernel, VectorKernel
from torchsvm.runtime import own_settings
from torchsvm.search.trial import Jobs, Outcome, Trial, fit_alone, fitting, grouped

_MAKE_THE_KERNEL = ("kernel", "degree", "gamma", "coef0", "device")


class SharedSamples:
    """X, read once for each way that estimators read it. A copy sent to another process starts afresh."""

    def __init__(self, X: Any) -> None:
        self.X, self.dots = X, SharedDots()
        self._read: dict[tuple, Samples] = {}

    def read_as(self, estimator: KernelMachine) -> Samples:
        kernel = estimator._kernel_object()
        key = (kernel.reads_numbers, kernel.reads_text, estimator.kernel == "precomputed", estimator.device)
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
    """A job for each set of trials whose kernels have the same values, and that agree in these attributes."""
    kernels: dict[int, Kernel] = {}
    for fold in grouped(range(len(trials)), lambda t: trials[t].train):
        training: dict[int, Samples] = {}
        for same in grouped(fold, lambda t: [getattr(trials[t].estimator, name) for name in _MAKE_THE_KERNEL]):
            with fitting(outcome := Outcome()):
                kernels |= dict.fromkeys(same, _settled(trials[same[0]], shared, training))
            if outcome.error:  # A fit of its own finds each one's own error.
                yield from (([t], partial(fit_alone, trials[t], shared.X)) for t in same)

    batches = grouped(
        sorted(kernels), lambda t: (kernels[t], [getattr(trials[t].estimator, name) for name in settings])
    )
    for batch in sorted(batches, key=lambda batch: _takes_plain_dots(kernels[batch[0]])):
        yield batch, partial(fit, [trials[t] for t in batch], kernels[batch[0]], shared)


def _takes_plain_dots(kernel: Kernel) -> bool:
    """The other vector kernels take those of the centred data. Only one of the two matrices is held at a time."""
    return isinstance(kernel, DotProductKernel) and not isinstance(kernel, Linear)


def _settled(trial: Trial, shared: SharedSamples, training: dict[int, Samples]) -> Kernel:
    """The trial's kernel, with what it takes from the data, such as `gamma="scale"`, taken from its own fold."""
    estimator = trial.estimator
    type(estimator)(**{name: getattr(estimator, name) for name in _MAKE_THE_KERNEL})._validate_params()
    samples, kernel = shared.read_as(estimator), estimator._kernel_object()
    is_fixed = isinstance(kernel, VectorKernel) and "scale" not in kernel.get_params().values()
    if is_fixed or estimator.kernel == "precomputed":
        return kernel
    if id(samples) not in training:
        weights = to_numpy(trial.targets[1])
        training[id(samples)] = samples.take(trial.train[np.asarray(weights) > 0] if np.ndim(weights) else trial.train)
    with own_settings(samples.device):
        return kernel.adapted(training[id(samples)])
