"""Many SVM fits on one set of samples. Those with the same kernel are solved as one batch, on one Gram."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from torchsvm.estimators.mixins import RawScores
from torchsvm.estimators.svm import KernelSVM, Plan
from torchsvm.features import Samples
from torchsvm.gram import SharedDots
from torchsvm.kernels import Kernel, Linear
from torchsvm.kernels.vectors import VectorKernel
from torchsvm.runtime import CPU, own_settings
from torchsvm.search.trial import Jobs, Outcome, Trial, fit_alone, fitting, grouped
from torchsvm.solvers import Result, solve_duals

_NONE = np.zeros(0, np.int64)


class SharedSamples:
    """X, read once for each way that estimators read it, and its dot products."""

    def __init__(self, X: Any) -> None:
        self.X, self.dots = X, SharedDots()
        self._read: dict[tuple, Samples] = {}

    def read_as(self, estimator: KernelSVM) -> Samples:
        kernel = estimator._kernel_object()
        key = (kernel.reads_numbers, kernel.reads_text, estimator.kernel == "precomputed", estimator.device)
        if key not in self._read:
            self._read[key] = type(estimator)(**estimator.get_params(deep=False))._read_training(self.X)
        return self._read[key]

    def __reduce__(self) -> tuple:
        return type(self), (self.X,)


def jobs(trials: Sequence[Trial], shared: SharedSamples) -> Jobs:
    kernels: dict[int, Kernel] = {}
    for fold in grouped(range(len(trials)), lambda t: trials[t].train):
        training: dict[int, Samples] = {}
        for same in grouped(fold, lambda t: [trials[t].estimator.get_params(deep=False)[name] for name in _KERNEL]):
            with fitting(outcome := Outcome()):
                kernel = _settled(trials[same[0]], shared, training)
            if outcome.error:  # A fit of its own finds each one's own error.
                yield from (([t], partial(fit_alone, trials[t], shared.X)) for t in same)
            else:
                kernels |= dict.fromkeys(same, kernel)

    batches = grouped(sorted(kernels), lambda t: (kernels[t], _settings(trials[t].estimator)))
    for batch in sorted(batches, key=lambda batch: type(kernels[batch[0]]).__name__ in ("Polynomial", "Sigmoid")):
        yield batch, partial(_fit_batch, [trials[t] for t in batch], kernels[batch[0]], shared)


_KERNEL = ("kernel", "degree", "gamma", "coef0", "device")


def _settings(estimator: KernelSVM) -> tuple:
    names = ("tol", "solver", "max_iter", "cache_size", "device", "_is_balanced")
    return tuple(getattr(estimator, name) for name in names)


def _settled(trial: Trial, shared: SharedSamples, training: dict[int, Samples]) -> Kernel:
    """The trial's kernel, with what it takes from the data, such as `gamma="scale"`, taken from its own fold."""
    trial.estimator._validate_params()
    samples, kernel = shared.read_as(trial.estimator), trial.estimator._kernel_object()
    if trial.estimator.kernel == "precomputed" or (
        isinstance(kernel, VectorKernel) and "scale" not in kernel.get_params().values()
    ):
        return kernel
    if id(samples) not in training:
        rows = trial.train
        if trial.sample_weight is not None:
            rows = rows[np.broadcast_to(trial.targets[1], len(rows)) > 0]
        training[id(samples)] = samples.take(rows)
    with own_settings(samples.device):
        return kernel.adapted(training[id(samples)])


def _fit_batch(trials: list[Trial], kernel: Kernel, shared: SharedSamples) -> list[Outcome]:
    outcomes, plans = [Outcome() for _ in trials], {}
    for t, trial in enumerate(trials):
        with fitting(outcomes[t]):
            plans[t] = _plan(trial, shared.X)
    if not plans:
        return outcomes

    with fitting(*(solved := [outcomes[t] for t in plans])):
        first = trials[min(plans)].estimator
        samples = shared.read_as(first)
        with own_settings(samples.device):
            adapted = kernel = kernel.adapted(samples)
            kernel.check(samples)
            if isinstance(kernel, Linear) and first._is_balanced:
                kernel = kernel.centred_on(samples)
            work = _together([(trials[t], plan) for t, plan in plans.items()], len(samples))
            result = solve_duals(kernel, samples, **work, **first._solver_options(), dots=shared.dots)
    if solved[0].error:
        return outcomes

    done = 0
    for t, plan in plans.items():
        own, estimator, done = result.part(done, len(plan.duals)), trials[t].estimator, done + len(plan.duals)
        with fitting(outcomes[t]), own_settings(CPU):
            estimator._conclude(plan, own)
            estimator.kernel_, estimator._expansion = adapted, None
            if trials[t].is_whole:
                estimator._keep_machines(plan, kernel, own)
            scores = _raw_scores(trials[t], plan, own)
        if outcomes[t].error is None:
            outcomes[t].judge(trials[t], estimator, scores)
    return outcomes


def _plan(trial: Trial, X: Any) -> Plan:
    trial.estimator._validate_params()
    if not trial.is_whole:
        samples = Samples(trial.train, np.arange(len(trial.train)))
    else:
        is_everything = np.array_equal(trial.train, np.arange(X.shape[0] if hasattr(X, "shape") else len(X)))
        samples = trial.estimator._read_training(X if is_everything else trial.part(X, trial.train))
    return trial.estimator._plan(samples, *trial.targets)


def _together(planned: list[tuple[Trial, Plan]], n_samples: int) -> dict[str, Any]:
    """The plans as one, on the rows of all of X. Each machine probes the samples that its trial scores."""
    duals, probes, strata = [], [], np.zeros(n_samples, np.int64)
    for trial, plan in planned:
        rows: NDArray[np.int64] = trial.train[plan.samples.row_numbers]
        duals += [dual._replace(sample=rows[dual.sample]) for dual in plan.duals]
        probes += [np.concatenate([_NONE, *trial.scored])] * plan.n_machines
        probes += [rows[own] for own in plan.probes[plan.n_machines :]]
        strata[rows] = 0 if plan.strata is None else plan.strata
    share = max(plan.support_share for _, plan in planned)
    return {"duals": duals, "probes": probes, "support_share": share, "strata": np.unique_inverse(strata)[1]}


def _raw_scores(trial: Trial, plan: Plan, result: Result) -> list[RawScores]:
    own = slice(plan.n_machines)
    products = np.stack([result.probed.get(p, np.zeros(0)) for p in range(plan.n_machines)], 1)
    scores = torch.from_numpy((products + result.biases[own]) / trial.estimator._margin_heights(result)[own])
    return [RawScores(part) for part in scores.split([len(rows) for rows in trial.scored])]
