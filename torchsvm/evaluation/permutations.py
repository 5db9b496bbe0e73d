"""The scores that permuted labels get from the whole procedure: splitting, selecting, searching and fitting."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier

from torchsvm.estimators.base.sharing import Sharing, sharing_of
from torchsvm.estimators.base.warnings import UnusualSampleWarning
from torchsvm.evaluation.folds import Folds, permuted
from torchsvm.features import to_numpy
from torchsvm.runtime import DeviceLike, spans
from torchsvm.search import SharedSamples, Trial, in_parallel, run, scores, verdicts
from torchsvm.search.splits import Split
from torchsvm.search.stacked import Study, Task

# Permutations in one job. They are fixed, so that the number of workers changes nothing.
_STACKED_AT_ONCE = 64
_SVMS_AT_ONCE = 16


def statistic(truth: NDArray, predicted: NDArray, *, has_classes: bool) -> float:
    """What permutations are compared by: the balanced accuracy, or R²."""
    score: Callable = scores.balanced_accuracy if has_classes else scores.r_squared
    return float(score(truth, predicted))


def permutation_scores(
    estimator: Any,
    fit_params: dict[str, Any],
    shared: SharedSamples,
    y: NDArray,
    folds: Folds,
    *,
    count: int,
    seed: int,
    n_jobs: int | None,
    devices: Sequence[DeviceLike],
    report: Callable[[float], None],
) -> NDArray[np.float64]:
    """The `statistic` of each of so many permutations."""
    if not count:
        return np.zeros(0)
    random = np.random.default_rng([seed, 1])
    if _stacked_study(estimator, shared.X, len(y)):
        at_once = _STACKED_AT_ONCE
    elif sharing_of(estimator) is Sharing.DUALS:
        at_once = _SVMS_AT_ONCE
    else:
        at_once = 1

    def jobs() -> Iterator[Any]:
        for some, placed in zip(spans(count, at_once), on_devices(estimator, devices), strict=False):
            labellings = [permuted(y, folds.groups, random) for _ in range(some.start, some.stop)]
            splits = [folds.split(shared.X, labels) for labels in labellings]
            yield partial(_scores, placed, fit_params, shared, labellings, splits)

    found: list[float] = []
    for batch in in_parallel(jobs(), n_jobs=n_jobs):
        found += batch
        report(len(found) / count)
    return np.array(found)


def on_devices(estimator: Any, devices: Sequence[DeviceLike]) -> Iterator[Any]:
    """Copies without end, on each of the devices in turn or, with none, on its own."""
    names = [name for name in estimator.get_params() if name.rpartition("__")[2] == "device"]
    for device in cycle(devices or [None]):
        yield clone(estimator).set_params(**dict.fromkeys(names if devices else [], device))


def predict(estimator: Any, inputs: list[Any]) -> NDArray:
    """Held-out samples that a fold's model finds unusual are no news."""
    with warnings.catch_warnings(action="ignore", category=UnusualSampleWarning):
        return np.asarray(to_numpy(estimator.predict(inputs[0])))


def _stacked_study(estimator: Any, X: Any, n_samples: int) -> Any:
    """What fits this estimator to many labellings at once, or None. A model that is a whole study makes its own."""
    if "_as_stacked_study" in vars(type(estimator)):
        return estimator._as_stacked_study(X)
    return Study.of(estimator, n_samples)


def _scores(
    estimator: Any,
    fit_params: dict[str, Any],
    shared: SharedSamples,
    labellings: list[NDArray],
    splits: list[list[Split]],
) -> list[float]:
    if is_classifier(estimator):
        classes = np.unique(np.concatenate(labellings))
    else:
        classes = None

    def coded(values: NDArray) -> NDArray:
        if classes is None:
            return values
        return np.searchsorted(classes, values)

    answers = None
    if study := _stacked_study(estimator, shared.X, len(labellings[0])):
        tasks = [Task(y, *split) for y, folds in zip(map(coded, labellings), splits, strict=True) for split in folds]
        answers = study.predict(shared.X, tasks, fit_params.get("groups"))
    if answers is None:
        trials = [
            Trial(clone(estimator), train, [test], y, predict, fit_params)
            for y, folds in zip(labellings, splits, strict=True)
            for train, test in folds
        ]
        answers = list(map(coded, verdicts(run(trials, shared, n_jobs=1))))

    found = []
    in_order = iter(answers)
    for y, folds in zip(labellings, splits, strict=True):
        truth = np.concatenate([y[test] for _, test in folds])
        predicted = np.concatenate([next(in_order) for _ in folds])
        found.append(statistic(coded(truth), predicted, has_classes=classes is not None))
    return found
