"""Many fits of the models that are solved in the primal."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import torch

from torchsvm.estimators.logistic import LogisticRegression
from torchsvm.features import Samples, to_numpy
from torchsvm.features.stored import left_on_disk
from torchsvm.gram import Demand, Precision, SharedDots, bind
from torchsvm.gram.stored import StoredGram
from torchsvm.kernels import Kernel, Linear
from torchsvm.runtime import choose_device, own_settings
from torchsvm.search.sharing import SharedSamples, by_kernel
from torchsvm.search.trial import Jobs, Outcome, Trial, fit_alone, fitting, grouped, parameters

_MOST_SAMPLES = 3000  # Past it, eigenvectors or a float64 matrix cost more than they save.
_LARGEST_ROUNDING = 1e-3  # A bound on it in a score, which is far from reached.


def linear_jobs(trials: Sequence[Trial], shared: SharedSamples) -> Jobs:
    """A job for each path: the trials on one fold that differ only in C."""
    on_ridge = [trial.estimator for trial in trials if _has_only_a_ridge(trial.estimator)]
    narrow = shared.X
    if len(on_ridge) > 1:
        with fitting():  # Whatever is wrong with X, the fits will say.
            narrow = _in_own_span(shared.X, on_ridge[0].device, max(estimator.C for estimator in on_ridge))

    def key(t: int) -> tuple:
        trial = trials[t]
        return trial.train, trial.scored, id(trial.y), type(trial.estimator), parameters(trial.estimator, but="C")

    for path in grouped(range(len(trials)), key):
        path.sort(key=lambda t: C if isinstance(C := trials[t].estimator.C, Real) else 0)
        is_rotatable = all(_has_only_a_ridge(trials[t].estimator) for t in path)
        yield path, partial(_follow, [trials[t] for t in path], narrow if is_rotatable else shared.X)


def kernel_jobs(trials: Sequence[Trial], shared: SharedSamples) -> Jobs:
    return by_kernel(trials, shared, _fit_on_one_matrix, ("cache_size", "device"))


def _has_only_a_ridge(estimator: Any) -> bool:
    is_l2 = estimator.penalty == "l2" or (estimator.penalty == "deprecated" and not estimator.l1_ratio)
    return is_l2 and isinstance(estimator.C, Real) and np.isfinite(float(estimator.C))


def _in_own_span(X: Any, device: Any, largest_C: float) -> Any:
    """Wide X turned so that it has only as many columns as rows. Dot products stay, and so a ridge's optimum does."""
    samples = Samples.of(X, numeric=True)
    if not len(samples) <= min(_MOST_SAMPLES, samples.entry_cost / 2):
        return X
    samples = samples.to(choose_device(device, work=samples.cost_against(len(samples)), data_device=samples.device))
    with own_settings(samples.device):
        samples = samples.with_origin()  # So that the data can be centred for precision, and then put back.
        if (dots := _matrix(Linear().centred_on(samples), samples, None, None)) is None:
            return X
        values, vectors = torch.linalg.eigh(dots)
        if float(values[-1]) * np.finfo(float).eps * largest_C > _LARGEST_ROUNDING:
            return X
        turned = vectors * values.clamp_min(0).sqrt()
        return to_numpy((turned[:-1] - turned[-1]).contiguous())


def _follow(trials: list[Trial], X: Any) -> list[Outcome]:
    """From the smallest C up, each fit starting where the last one ended."""
    first, outcomes, X = trials[0], [], left_on_disk(X)
    training, *scored = (first.part(X, rows) for rows in (first.train, *first.scored))
    last = None
    for trial in trials:
        outcomes.append(outcome := Outcome())
        estimator = trial.estimator
        with fitting(outcome):
            if isinstance(last, LogisticRegression):
                estimator.warm_start, estimator.classes_ = True, last.classes_
                estimator.coef_, estimator.intercept_ = last.coef_, last.intercept_
            last = estimator.fit(training, *trial.targets)
        outcome.judge(trial, estimator, scored)
    return outcomes


def _fit_on_one_matrix(trials: list[Trial], kernel: Kernel, shared: SharedSamples) -> list[Outcome]:
    first, X = trials[0].estimator, shared.X
    samples = shared.read_as(first)
    if len(samples) <= _MOST_SAMPLES and first.kernel != "precomputed":
        with fitting(), own_settings(samples.device):
            kernel = kernel.adapted(samples)
            kernel.check(samples)
            if (matrix := _matrix(kernel, samples, first.cache_size, shared.dots)) is not None:
                X = to_numpy(matrix)
                trials = [replace(own, estimator=own.estimator.set_params(kernel="precomputed")) for own in trials]
    return [outcome for trial in trials for outcome in fit_alone(trial, X)]


def _matrix(kernel: Kernel, samples: Samples, cache_size: float | None, dots: SharedDots | None) -> torch.Tensor | None:
    """The whole kernel matrix in float64, if it fits."""
    demand = Demand(np.array([len(samples)]), dots=dots)
    gram = bind(kernel, samples, Precision.FLOAT64, demand, cache_size, factored=False)
    return gram.matrix if isinstance(gram, StoredGram) else None
