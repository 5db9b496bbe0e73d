"""Sorts trials by the work that they can share, and runs them."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from joblib.parallel import get_active_backend
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.parallel import Parallel, delayed

from torchsvm.estimators.base.sharing import Sharing, sharing_of
from torchsvm.search import pipelines, primal, svms, targets
from torchsvm.search.sharing import SharedSamples
from torchsvm.search.trial import Jobs, Outcome, Trial, alone, grouped

Route = Callable[[Sequence[Trial], SharedSamples], Jobs]  # Divides trials of one kind into jobs.


def _alone(trials: Sequence[Trial], shared: SharedSamples) -> Jobs:
    return alone(trials, shared.X)


_ROUTES: dict[Sharing | None, Route] = {
    Sharing.DUALS: svms.jobs,
    Sharing.PATH: primal.linear_jobs,
    Sharing.MATRIX: primal.kernel_jobs,
}


def run(
    trials: Sequence[Trial], X: Any, *, report: Callable[[float], None] = lambda done: None, **parallel: Any
) -> list[Outcome]:
    """Each trial's outcome. `parallel` goes to joblib; how the work is divided does not depend on it.

    X may be `SharedSamples`, so that later calls can use what this one computed.
    """
    shared = X if isinstance(X, SharedSamples) else SharedSamples(X)
    jobs = list(_jobs(trials, shared))
    outcomes: dict[int, Outcome] = {}
    results = in_parallel((job for _, job in jobs), **parallel)
    for (positions, _), job_outcomes in zip(jobs, results, strict=True):
        outcomes.update(zip(positions, job_outcomes, strict=True))
        report(len(outcomes) / len(trials))
    return [outcomes[position] for position in range(len(trials))]


def in_parallel(jobs: Iterable[Callable[[], Any]], **parallel: Any) -> Iterable[Any]:
    """The jobs' results in order: as they come or, with a joblib back end such as Ray's, all at the end."""
    if get_active_backend()[0].supports_return_generator:
        form = "generator"
    else:
        form = "list"
    return Parallel(return_as=form, **parallel)(delayed(job)() for job in jobs)


def verdicts(outcomes: Sequence[Outcome]) -> list[Any]:
    """What each trial's `judge` returned. If any fit failed, the first error is raised."""
    for outcome in outcomes:
        if outcome.error:
            raise outcome.error
    return [outcome.verdict for outcome in outcomes]


def held_out_scores(estimator: Any, X: Any, y: NDArray, folds: Sequence[NDArray[np.int64]]) -> NDArray[np.float64]:
    """Each sample's score from a machine that was fitted without its fold, and NaN if it is in none."""
    return _by_sample(verdicts(run(_without_each(folds, estimator, y), X)), folds, len(y))


def fitted_with_held_out_scores(
    estimator: Any, X: Any, y: NDArray, folds: Sequence[NDArray[np.int64]]
) -> tuple[Any, NDArray[np.float64]]:
    """A copy that is fitted to all the samples, and `held_out_scores`. All of those fits share their work."""
    whole = Trial(clone(estimator), np.arange(len(y)), [], y, _model, is_whole=True)
    *by_fold, model = verdicts(run([*_without_each(folds, estimator, y), whole], X))
    return model, _by_sample(by_fold, folds, len(y))


def _without_each(folds: Sequence[NDArray[np.int64]], estimator: Any, y: NDArray) -> list[Trial]:
    return [Trial(clone(estimator), np.setdiff1d(np.arange(len(y)), fold), [fold], y, _scores) for fold in folds]


def _by_sample(by_fold: list[NDArray], folds: Sequence[NDArray[np.int64]], n_samples: int) -> NDArray[np.float64]:
    scores = np.full(n_samples, np.nan)
    scores[np.concatenate(folds)] = np.concatenate(by_fold)
    return scores


def _model(estimator: Any, inputs: list[Any]) -> Any:
    return estimator


def _scores(estimator: Any, inputs: list[Any]) -> NDArray[np.float64]:
    return estimator._scores_like(inputs[0])


def is_shareable(estimator: Any) -> bool:
    """Whether its fits can share work."""
    if type(estimator) is Pipeline:
        estimator = estimator[-1]
    return sharing_of(estimator) is not None


def _jobs(trials: Sequence[Trial], shared: SharedSamples) -> Jobs:
    for positions in grouped(range(len(trials)), lambda position: _route_for(trials[position])):
        group = [trials[position] for position in positions]
        route = _route_for(group[0])
        for places_in_group, job in route(group, shared):
            yield [positions[place] for place in places_in_group], job


def _route_for(trial: Trial) -> Route:
    if type(trial.estimator) is Pipeline and is_shareable(trial.estimator) and not trial.is_whole:
        return _in_pipelines
    if sharing_of(trial.estimator) is Sharing.TARGETS and targets.can_be_batched(trial):
        return targets.jobs
    route = _ROUTES.get(sharing_of(trial.estimator), _alone)
    if trial.is_whole and route is not svms.jobs:  # The other routes change the data, so their models do not take X.
        return _alone
    return route


def _in_pipelines(trials: Sequence[Trial], shared: SharedSamples) -> Jobs:
    return pipelines.jobs(trials, shared.X, partial(run, n_jobs=1))
