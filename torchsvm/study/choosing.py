"""Runs an expression model's tuning, on a subsample if there are many samples, and says what it chose."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.base import is_classifier

from torchsvm.estimators.linear_svc import LinearSVC
from torchsvm.estimators.progress import progress
from torchsvm.estimators.svc import SVC
from torchsvm.study import tuning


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
        X, y, groups = X[rows], y[rows], None if groups is None else groups[rows]
    if not (splits := search.splits(y, groups)):
        notes.append("There are too few samples to tune or calibrate on.")
        return Choice(search, search.candidates[0], np.full(len(search.candidates), np.nan))

    with progress("Tuning", is_shown=verbose) as report:
        held_out, truths = search.held_out(X, y, splits, report), [y[test] for _, test in splits]
    qualities = np.array([list(map(_quality, own, truths)) for own in held_out]).mean(1)
    best, scores = search.candidates[qualities.argmax()], held_out[qualities.argmax()]
    among = f": the best of {len(held_out)} choices in {len(splits)} folds" * (len(held_out) > 1)
    *_, (name, value) = best.items()
    scaling = {None: "", False: ", not standardised", True: ", standardised"}[best["standardize"]]
    notes.append(f"Using {best['n_genes']} genes{scaling}, with {name}={value and format(value, 'g')}{among}.")
    if not has_classes:
        return Choice(search, best, qualities)
    if is_large and isinstance(search.model, SVC) and search.model.kernel == "linear":
        search = replace(search, model=LinearSVC(device=search.model.device))  # Its time is linear in the samples.
        [scores] = replace(search, candidates=[best]).held_out(X, y, splits, lambda done: None)
    sharpness = _sharpness(pooled := np.concatenate(scores), np.concatenate(truths))
    return Choice(search, best, qualities, sharpness, sharpness * pooled.max(1))


def _quality(scores: NDArray, truth: NDArray) -> float:
    """The accuracy or, for a target of variance 1, R²."""
    return float(
        np.mean(scores.argmax(1) == truth) if scores.shape[1] > 1 else 1 - np.mean((scores[:, 0] - truth) ** 2)
    )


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
    scores, y = scores[is_whole], y[is_whole]
    if not len(y):
        return 1.0
    doubt = 1 / (len(y) + 2)  # As in Platt's method, so that folds with no mistake give a finite number.
    targets = (1 - doubt) * np.eye(scores.shape[1])[y] + doubt / scores.shape[1]
    best = minimize_scalar(lambda log: -np.sum(targets * log_softmax(np.exp(log) * scores, 1)), bounds=(-7, 7))
    return float(np.exp(best.x))
