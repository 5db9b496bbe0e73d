"""Sorts trials by the work that they can share, and runs them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed

from torchsvm.estimators.svm import KernelSVM
from torchsvm.search import svms
from torchsvm.search.trial import Jobs, Outcome, Trial, fit_alone, grouped


def run(trials: Sequence[Trial], X: Any, *, shared: svms.SharedSamples | None = None, **parallel: Any) -> list[Outcome]:
    """Each trial's outcome. `parallel` goes to joblib; how the work is divided does not depend on it."""
    units = list(_jobs(trials, shared or svms.SharedSamples(X)))
    outcomes: dict[int, Outcome] = {}
    for (positions, _), own in zip(units, Parallel(**parallel)(delayed(job)() for _, job in units), strict=True):
        outcomes |= zip(positions, own, strict=True)
    return [outcomes[t] for t in range(len(trials))]


def verdicts(outcomes: Sequence[Outcome]) -> list[Any]:
    """What the judges said. It raises the first fit's error, if there was any."""
    for outcome in outcomes:
        if outcome.error:
            raise outcome.error
    return [outcome.verdict for outcome in outcomes]


def held_out_scores(estimator: Any, X: Any, y: NDArray, folds: Sequence[NDArray[np.int64]]) -> NDArray[np.float64]:
    """Each sample's score from a machine that was fitted without its fold, and NaN if it is in none."""
    everyone, scores = np.arange(len(y)), np.full(len(y), np.nan)
    trials = [Trial(clone(estimator), np.setdiff1d(everyone, fold), [fold], y, _scores) for fold in folds]
    scores[np.concatenate(folds)] = np.concatenate(verdicts(run(trials, X)))
    return scores


def _scores(estimator: Any, inputs: list[Any]) -> NDArray[np.float64]:
    return estimator._scores_like(inputs[0])


def _jobs(trials: Sequence[Trial], shared: svms.SharedSamples) -> Jobs:
    for kind in grouped(range(len(trials)), lambda t: type(trials[t].estimator)):
        own = [trials[t] for t in kind]
        if isinstance(own[0].estimator, KernelSVM):
            jobs = svms.jobs(own, shared)
        else:
            jobs = (([t], partial(fit_alone, trial, shared.X)) for t, trial in enumerate(own))
        yield from (([kind[t] for t in positions], job) for positions, job in jobs)
