"""Runs an expression model's tuning, on a subsample if there are many samples, and says what it chose."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier

from torchsvm.estimators.base.calibration import ONE_SLOPE_FOR_ALL, Calibration
from torchsvm.estimators.base.multiclass import OneVsRest
from torchsvm.estimators.base.progress import progress
from torchsvm.estimators.linear.svc import LinearSVC
from torchsvm.estimators.svm.svc import SVC
from torchsvm.expression import tuning
from torchsvm.runtime import CPU, own_settings
from torchsvm.search.scores import accuracy, r_squared

_LEAST_SHARPNESS = np.exp(-7)  # For scores that tell nothing.


class Choice(NamedTuple):
    search: tuning.Tuning  # Whose model is the one to fit.
    best: dict[str, Any]
    qualities: NDArray[np.float64]  # Each candidate's.
    sharpness: float = 1.0  # What turns that model's scores into logits.
    claims: NDArray[np.float64] | None = None  # The held-out samples' highest logits.


def choose(
    search: tuning.Tuning, X: Any, y: NDArray, groups: NDArray | None, notes: list[str], *, verbose: bool
) -> Choice:
    has_classes = is_classifier(search.model)
    rows = _subsample(y, has_classes=has_classes, seed=search.seed)
    if is_large := len(rows) < len(y):
        notes.append(f"Tuned on a {'stratified ' * has_classes}subsample of {len(rows):,} of the {len(y):,} samples.")
        X = X[rows]
        y = y[rows]
        groups = None if groups is None else groups[rows]
    if not (splits := search.splits(y, groups)):
        notes.append("There are too few samples to tune or calibrate on.")
        return Choice(search, search.candidates[0], np.full(len(search.candidates), np.nan))

    with progress("Tuning", is_shown=verbose) as report:
        held_out = search.held_out(X, y, splits, report)
        truths = [y[test] for _, test in splits]
    qualities = np.array([list(map(_quality, own, truths)) for own in held_out]).mean(1)
    best = search.candidates[qualities.argmax()]
    scores = held_out[qualities.argmax()]
    among = f": the best of {len(held_out)} choices in {len(splits)} folds" * (len(held_out) > 1)
    *_, (name, value) = best.items()
    scaling = {None: "", False: ", not standardised", True: ", standardised"}[best["standardize"]]
    notes.append(f"Using {best['n_genes']} genes{scaling}, with {name}={value and format(value, 'g')}{among}.")
    if not has_classes:
        return Choice(search, best, qualities)
    if is_large and isinstance(search.model, SVC) and search.model._kernel_object().is_linear:
        search = replace(search, model=LinearSVC(device=search.model.device))  # Its time is linear in the samples.
        [scores] = replace(search, candidates=[best]).held_out(X, y, splits, lambda done: None)
    sharpness = _sharpness(pooled := np.concatenate(scores), np.concatenate(truths))
    return Choice(search, best, qualities, sharpness, sharpness * pooled.max(1))


def _quality(scores: NDArray, truth: NDArray) -> float:
    """The accuracy or, for a target of variance 1, R²."""
    if scores.shape[1] > 1:
        return float(accuracy(truth, scores.argmax(1)))
    return float(r_squared(truth, scores[:, 0], variance=1))


def _subsample(y: NDArray, *, has_classes: bool, seed: int) -> NDArray[np.int64]:
    """The rows to tune on, in the classes' proportions, but with ten of each where it has them."""
    random = np.random.default_rng(seed)
    if len(y) <= tuning.MOST_SAMPLES or not has_classes:
        return np.sort(random.permutation(len(y))[: tuning.MOST_SAMPLES])
    members = [random.permutation(np.flatnonzero(y == label)) for label in range(y.max() + 1)]
    return np.sort(np.concatenate([own[: max(len(own) * tuning.MOST_SAMPLES // len(y), 10)] for own in members]))


def _sharpness(scores: NDArray, y: NDArray[np.int64]) -> float:
    """What held-out scores are best multiplied by before a softmax. Being one number, it changes no winner."""
    is_whole = np.isfinite(scores).all(1)
    scores = scores[is_whole]
    y = y[is_whole]
    if not len(y):
        return 1.0
    with own_settings(CPU):
        calibration = Calibration.fit(OneVsRest(scores.shape[1]), scores, y, np.ones(len(y)), ONE_SLOPE_FOR_ALL)
    return max(float(calibration.slopes[0]), _LEAST_SHARPNESS)
