"""Many fits of the models that are solved in the primal."""

from collections.abc import Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from torchsvm.features import Samples, to_numpy
from torchsvm.features.on_disk import left_on_disk
from torchsvm.gram import whole_gram
from torchsvm.kernels import Kernel
from torchsvm.runtime import choose_device, own_settings, thresholds
from torchsvm.search.sharing import SharedSamples, by_kernel
from torchsvm.search.trial import Jobs, Outcome, Trial, fit_alone, fitting, grouped, parameters
from torchsvm.solvers.primal import narrowed


def linear_jobs(trials: Sequence[Trial], shared: SharedSamples) -> Jobs:
    """A job for each regularisation path: the trials on one fold that differ only in C, or in alpha."""
    narrowable = [trial.estimator for trial in trials if _may_be_narrowed(trial.estimator)]
    narrow_X = shared.X
    if len(narrowable) > 1:
        with fitting():  # An error is dropped here, since the fits will report whatever is wrong with X.
            narrow_X = _narrowed(shared.X, narrowable[0].device, max(map(_effective_C, narrowable)))

    def path_key(position: int) -> tuple:
        trial = trials[position]
        others = parameters(trial.estimator, but="alpha" if _is_set_by_alpha(trial.estimator) else "C")
        return trial.train, trial.scored, id(trial.y), type(trial.estimator), others

    for positions in grouped(range(len(trials)), path_key):
        positions.sort(key=lambda position: _effective_C(trials[position].estimator))
        path = [trials[position] for position in positions]
        if all(_may_be_narrowed(trial.estimator) for trial in path):
            yield positions, partial(_fit_path, path, narrow_X)
        else:
            yield positions, partial(_fit_path, path, shared.X)


def kernel_jobs(trials: Sequence[Trial], shared: SharedSamples) -> Jobs:
    """A job for each kernel matrix."""
    return by_kernel(trials, shared, _fit_on_one_matrix, ("cache_size", "device"))


def _may_be_narrowed(estimator: Any) -> bool:
    return estimator._has_only_a_ridge() and 0 < _effective_C(estimator) < np.inf


def _is_set_by_alpha(estimator: Any) -> bool:
    return getattr(estimator, "alpha", 1) != 1


def _effective_C(estimator: Any) -> float:
    """C, or 1 / alpha. It is 0 for a value that is no number, which is for its own fit to refuse."""
    alpha = getattr(estimator, "alpha", 1)
    if not (isinstance(estimator.C, Real) and isinstance(alpha, Real)):
        return 0
    if alpha == 0:
        return np.inf
    return float(estimator.C) / float(alpha)


def _narrowed(X: Any, device: Any, largest_C: float) -> Any:
    """Wide data rotated to about as many columns as it has samples, which keeps its dot products. Otherwise X."""
    samples = Samples.of(X, numeric=True)
    if len(samples) > min(thresholds.MOST_SAMPLES_FOR_ONE_MATRIX, samples.entry_cost / 2):
        return X
    samples = samples.to(choose_device(device, work=samples.cost_against(len(samples)), data_device=samples.device))
    with own_settings(samples.device):
        rotated = narrowed(samples, largest_C)
    if rotated is None:
        return X
    return rotated


def _fit_path(trials: list[Trial], X: Any) -> list[Outcome]:
    """Fit from the smallest C up, each fit starting where the last one ended."""
    first = trials[0]
    X = left_on_disk(X)
    training, *scored = (first.part(X, rows) for rows in (first.train, *first.scored))
    outcomes = [Outcome() for _ in trials]
    last = None
    for trial, outcome in zip(trials, outcomes, strict=True):
        with fitting(outcome):
            if last is not None:
                trial.estimator._start_from(last)
            last = trial.estimator.fit(training, *trial.targets)
        outcome.judge(trial, trial.estimator, scored)
    return outcomes


def _fit_on_one_matrix(trials: list[Trial], kernel: Kernel, shared: SharedSamples) -> list[Outcome]:
    """Compute the kernel matrix once, and give it to every trial as precomputed. If it is too large, each fits to X."""
    first = trials[0].estimator
    samples = shared.read_as(first)
    matrix = None
    if len(samples) <= thresholds.MOST_SAMPLES_FOR_ONE_MATRIX and not kernel.is_pairwise:
        with fitting(), own_settings(samples.device):
            kernel = kernel.adapted(samples)
            kernel.check(samples)
            matrix = whole_gram(kernel, samples, first.cache_size, shared.dots)
    if matrix is None:
        X = shared.X
    else:
        X = to_numpy(matrix)
        for trial in trials:
            trial.estimator.set_params(kernel="precomputed")
    return [outcome for trial in trials for outcome in fit_alone(trial, X)]
