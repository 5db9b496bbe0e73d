"""The scores that permuted labels get from the whole procedure: splitting, selecting, searching and fitting."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier

from torchsvm.estimators.base.sharing import Sharing, sharing_of
from torchsvm.estimators.base.targets import is_numeric_target
from torchsvm.evaluation.answers import predict
from torchsvm.evaluation.cohort import Cohort
from torchsvm.evaluation.folds import Folds
from torchsvm.runtime import DeviceLike, spans
from torchsvm.runtime.counting import earlier_occurrences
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


def label_donors(y: NDArray, groups: NDArray[np.int64] | None, random: np.random.Generator) -> NDArray[np.int64]:
    """For each sample, the one whose label it takes. The labels then say nothing, but keep the design.

    Groups with one label, such as a patient's replicates, swap labels as wholes. Any other group, such as a patient's
    visits, takes the labels of one of its own size, in a random order.
    """
    if groups is None:
        return random.permutation(len(y))
    sizes = np.bincount(groups)
    starts = np.cumsum(sizes) - sizes
    members = np.lexsort((random.random(len(y)), groups))  # Group after group, each in a random order.
    is_uniform = np.bincount(groups, y != y[members[starts]][groups]) == 0
    kinds = np.where(is_uniform, 0, sizes)
    donor_groups = np.empty(len(sizes), np.int64)
    donor_groups[np.argsort(kinds, kind="stable")] = np.lexsort((random.random(len(sizes)), kinds))
    places = np.where(is_uniform[groups], 0, earlier_occurrences(groups))
    return members[starts[donor_groups[groups]] + places]


def scores_against_fixed(cohort: Cohort, predicted: NDArray, *, count: int, seed: int) -> NDArray[np.float64]:
    """The `statistic` of each of so many permutations, where the predictions do not depend on the labels."""
    random = np.random.default_rng([seed, 1])
    labellings = (cohort.codes[label_donors(cohort.codes, cohort.groups, random)] for _ in range(count))
    return np.array([statistic(truth, predicted, has_classes=cohort.classes is not None) for truth in labellings])


def permutation_scores(
    estimator: Any,
    fit_params: dict[str, Any],
    shared: SharedSamples,
    cohort: Cohort,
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
    if _stacked_study(estimator, shared.X, cohort.y):
        at_once = _STACKED_AT_ONCE
    elif sharing_of(estimator) is Sharing.DUALS:
        at_once = _SVMS_AT_ONCE
    else:
        at_once = 1

    def jobs() -> Iterator[Any]:
        for some, placed in zip(spans(count, at_once), on_devices(estimator, devices), strict=False):
            donors = [label_donors(cohort.codes, cohort.groups, random) for _ in range(some.start, some.stop)]
            labellings = [cohort.y_to_fit[rows] for rows in donors]
            splits = [folds.split(shared.X, cohort.codes[rows]) for rows in donors]
            yield partial(_scores, placed, fit_params, shared, labellings, splits)

    found: list[float] = []
    for batch in in_parallel(jobs(), n_jobs=n_jobs):
        found += batch
        report(len(found) / count)
    return np.array(found)


def on_devices(estimator: Any, devices: Sequence[DeviceLike]) -> Iterator[Any]:
    """Copies without end, on each of the devices in turn or, with none, on its own."""
    names = [name for name in estimator.get_params() if name.rpartition("__")[2] == "device"]
    while not devices:
        yield clone(estimator)
    for device in cycle(devices):
        yield clone(estimator).set_params(**dict.fromkeys(names, device))


def _stacked_study(estimator: Any, X: Any, y: Any) -> Any:
    """What fits this estimator to many labellings at once, or None. A model that is a whole study makes its own."""
    if "_as_stacked_study" in vars(type(estimator)):
        return estimator._as_stacked_study(X)
    if is_numeric_target(y):  # A stacked selector would take it for classes.
        return None
    return Study.of(estimator, len(y))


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
    if study := _stacked_study(estimator, shared.X, labellings[0]):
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
