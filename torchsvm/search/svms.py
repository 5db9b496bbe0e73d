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

_NO_ROWS = np.zeros(0, np.int64)
SETTINGS = ("tol", "solver", "max_iter", "cache_size", "device", "_is_balanced")  # A batch agrees in these.


def jobs(trials: Sequence[Trial], shared: SharedSamples) -> Jobs:
    return by_kernel(trials, shared, fit_batch, SETTINGS)


def fit_batch(trials: list[Trial], kernel: Kernel, shared: SharedSamples) -> list[Outcome]:
    """Plan each trial's fit, solve all their duals in one call, and then conclude and judge them one by one."""
    outcomes = [Outcome() for _ in trials]
    plans = {}  # By the trial's position, for those that did not fail.
    for position, trial in enumerate(trials):
        with fitting(outcomes[position]):
            plans[position] = _plan(trial, shared.X)
    if not plans:
        return outcomes

    planned_outcomes = [outcomes[position] for position in plans]
    with fitting(*planned_outcomes):
        first = trials[min(plans)].estimator
        samples = shared.read_as(first)
        with own_settings(samples.device):
            adapted = kernel.adapted(samples)
            adapted.check(samples)
            kernel = adapted.centred(samples) if first._is_balanced else adapted
            batch = _together([(trials[position], plan) for position, plan in plans.items()], len(samples))
            result = solve_duals(kernel, samples, **batch, **first._solver_options(), dots=shared.dots)
    if planned_outcomes[0].error:
        return outcomes

    first_dual = 0
    for position, plan in plans.items():
        trial = trials[position]
        outcome = outcomes[position]
        estimator = trial.estimator
        trial_result = result.part(first_dual, len(plan.duals))
        first_dual += len(plan.duals)
        with fitting(outcome), own_settings(CPU):
            estimator._conclude(plan, trial_result)
            estimator.kernel_ = adapted
            estimator._expansion = None  # It now counts as fitted, and can answer for `RawScores`.
            if trial.is_whole:
                estimator._keep_machines(plan, kernel, trial_result)
            scores = _raw_scores(trial, plan, trial_result)
        if outcome.error is None:
            outcome.judge(trial, estimator, scores)
    return outcomes


def _plan(trial: Trial, X: Any) -> Plan:
    trial.estimator._validate_params()
    if trial.is_whole:
        samples = trial.estimator._read_training(trial.part(X, trial.train))
    else:  # A plan never looks at the samples' values, so their row numbers can stand in for them.
        samples = Samples(trial.train, np.arange(len(trial.train)))
    return trial.estimator._plan(samples, *trial.targets)


def _together(planned: list[tuple[Trial, Plan]], n_samples: int) -> dict[str, Any]:
    """The plans as arguments for one `solve_duals`, on the rows of all of X. Machines probe their trial's scored
    rows."""
    duals = []
    probes = []
    strata = np.zeros(n_samples, np.int64)
    for trial, plan in planned:
        rows: NDArray[np.int64] = trial.train[plan.samples.row_numbers]
        duals += [dual._replace(sample=rows[dual.sample]) for dual in plan.duals]
        scored = np.concatenate([_NO_ROWS, *trial.scored])
        probes += [scored for _ in range(plan.n_machines)]
        probes += [rows[held_out] for held_out in plan.probes[plan.n_machines :]]  # The calibration's folds.
        strata[rows] = 0 if plan.strata is None else plan.strata
    share = max(plan.support_share for _, plan in planned)
    return {"duals": duals, "probes": probes, "support_share": share, "strata": np.unique_inverse(strata)[1]}


def _raw_scores(trial: Trial, plan: Plan, result: Result) -> list[RawScores]:
    """The machines' scores (samples, machines) on each of the trial's sets of scored rows."""
    machines = slice(plan.n_machines)
    products = np.stack([result.probed.get(machine, np.zeros(0)) for machine in range(plan.n_machines)], 1)
    heights = trial.estimator._margin_heights(result)[machines]
    scores = torch.from_numpy((products + result.biases[machines]) / heights)
    return [RawScores(part) for part in scores.split([len(rows) for rows in trial.scored])]
