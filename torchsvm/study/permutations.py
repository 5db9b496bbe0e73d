"""The scores that permuted labels get from the whole procedure: splitting, selecting, searching and fitting."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier

from torchsvm.estimators.svm import KernelSVM
from torchsvm.features import to_numpy
from torchsvm.runtime import DeviceLike, spans
from torchsvm.search import SharedSamples, Trial, in_parallel, run, verdicts
from torchsvm.study.expression import ExpressionClassifier
from torchsvm.study.folds import Folds, Split, permuted
from torchsvm.study.novelty import UnusualSampleWarning
from torchsvm.study.stacked import Study

# Permutations in one job. They are fixed, so that the number of workers changes nothing.
_STACKED_AT_ONCE, _SVMS_AT_ONCE = 64, 16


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
) -> tuple[NDArray[np.float64], float]:
    """The permuted labels' scores, and the true labels' own."""
    if not count:
        return np.zeros(0), np.nan
    if isinstance(estimator, ExpressionClassifier) and is_classifier(estimator):
        search, values = estimator._for_permutations(shared.X)
        if Study.of(search, values) and folds.groups is None and np.unique_counts(y).counts.max() >= 10:
            estimator, shared = search, SharedSamples(values)
    random, is_stacked = np.random.default_rng([seed, 1]), Study.of(estimator, shared.X) is not None
    at_once = _STACKED_AT_ONCE if is_stacked else _SVMS_AT_ONCE if isinstance(estimator, KernelSVM) else 1

    def jobs() -> Iterator[Any]:
        for some, placed in zip(spans(1 + count, at_once), on_devices(estimator, devices), strict=False):
            labellings = [permuted(y, folds.groups, random) if i else y for i in range(some.start, some.stop)]
            yield partial(_scores, placed, fit_params, shared, labellings, [folds.split(own) for own in labellings])

    scores: list[float] = []
    for own in in_parallel(jobs(), n_jobs=n_jobs):
        scores += own
        report(len(scores) / (1 + count))
    return np.array(scores[1:]), scores[0]


def on_devices(estimator: Any, devices: Sequence[DeviceLike]) -> Iterator[Any]:
    """Copies without end, on each of the devices in turn or, with none, on its own."""
    names = [name for name in estimator.get_params() if name.rpartition("__")[2] == "device"]
    for device in cycle(devices or [None]):
        yield clone(estimator).set_params(**dict.fromkeys(names if devices else [], device))


def _scores(
    estimator: Any,
    fit_params: dict[str, Any],
    shared: SharedSamples,
    labellings: list[NDArray],
    splits: list[list[Split]],
) -> list[float]:
    classes = np.unique(np.concatenate(labellings)) if is_classifier(estimator) else None

    def coded(values: NDArray) -> NDArray:
        return values if classes is None else np.searchsorted(classes, values)

    if study := Study.of(estimator, shared.X):
        answers = study.predict(shared.X, list(map(coded, labellings)), splits, fit_params.get("groups"))
    else:
        trials = [
            Trial(clone(estimator), train, [test], y, predict, fit_params)
            for y, own in zip(labellings, splits, strict=True)
            for train, test in own
        ]
        answers = list(map(coded, verdicts(run(trials, shared, n_jobs=1))))
    scores, in_order = [], iter(answers)
    for y, own in zip(labellings, splits, strict=True):
        truth, predicted = np.concatenate([y[test] for _, test in own]), np.concatenate([next(in_order) for _ in own])
        scores.append(_statistic(coded(truth), predicted, has_classes=classes is not None))
    return scores


def predict(estimator: Any, inputs: list[Any]) -> NDArray:
    """Held-out samples that a fold's model finds unusual are no news."""
    with warnings.catch_warnings(action="ignore", category=UnusualSampleWarning):
        return np.asarray(to_numpy(estimator.predict(inputs[0])))


def _statistic(truth: NDArray, predicted: NDArray, *, has_classes: bool) -> float:
    """Balanced accuracy, or R²."""
    if not has_classes:
        return float(1 - np.mean((predicted - truth) ** 2) / truth.var())
    sizes = np.bincount(truth)
    return float(np.mean(np.bincount(truth, predicted == truth)[sizes > 0] / sizes[sizes > 0]))
