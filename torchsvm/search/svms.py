"""Many SVM fits on one set of samples. Those with the same kernel are solved as one batch, on one Gram."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from torchsvm.estimators.base.mixins import RawScores
from torchsvm.estimators.svm.base import Plan
from torchsvm.features import Samples
from torchsvm.kernels import Kernel
from torchsvm.runtime import CPU, own_settings
from torchsvm.search.sharing import SharedSamples, by_kernel
from torchsvm.search.trial import Jobs, Outcome, Trial, fitting
from torchsvm.solvers import Result, solve_duals

_NONE = np.zeros(0, np.int64)
_SETTINGS = ("tol", "solver", "max_iter", "cache_size", "device", "_is_balanced")


def jobs(trials: Sequence[Trial], shared: SharedSamples) -> Jobs:
    return by_kernel(trials, shared, _fit_batch, _SETTINGS)


def _fit_batch(trials: list[Trial], kernel: Kernel, shared: SharedSamples) -> list[Outcome]:
    outcomes = [Outcome() for _ in trials]
    plans = {}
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
            if first._is_balanced:
                kernel = kernel.centred(samples)
            work = _together([(trials[t], plan) for t, plan in plans.items()], len(samples))
            result = solve_duals(kernel, samples, **work, **first._solver_options(), dots=shared.dots)
    if solved[0].error:
        return outcomes

    done = 0
    for t, plan in plans.items():
        own = result.part(done, len(plan.duals))
        estimator = trials[t].estimator
        done = done + len(plan.duals)
        with fitting(outcomes[t]), own_settings(CPU):
            estimator._conclude(plan, own)
            estimator.kernel_ = adapted
            estimator._expansion = None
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
        samples = trial.estimator._read_training(trial.part(X, trial.train))
    return trial.estimator._plan(samples, *trial.targets)


def _together(planned: list[tuple[Trial, Plan]], n_samples: int) -> dict[str, Any]:
    """The plans as one, on the rows of all of X. Each machine probes the samples that its trial scores."""
    duals = []
    probes = []
    strata = np.zeros(n_samples, np.int64)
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
