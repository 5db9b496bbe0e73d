"""Runs an expression model's tuning, on a subsample if there are many samples, and says what it chose."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchsvm.estimators.base.progress import progress
from torchsvm.estimators.linear.svc import LinearSVC
from torchsvm.estimators.svm.svc import SVC
from torchsvm.expression import tuning
from torchsvm.expression.blending import Blend
from torchsvm.search.scores import r_squared
from torchsvm.search.splits import Split

_LEAST_OF_A_CLASS = 10  # In a subsample.


class Choice(NamedTuple):
    search: tuning.Tuning  # Whose model is the one to fit.
    blend: Blend
    splits: list[Split]  # The inner folds, as positions among all the samples.
    held_out: NDArray[np.float64]  # The blend's scores of each split's test samples, one split after another.

    @property
    def members(self) -> list[dict[str, Any]]:
        """The candidates to fit, the best first."""
        return [self.search.candidates[position] for position in self.blend.members]


def choose(
    search: tuning.Tuning, X: Any, y: NDArray, groups: NDArray | None, notes: list[str], *, verbose: bool
) -> Choice:
    sizes = np.array([len(y)])
    if search.has_classes:
        sizes = np.bincount(y)
    rows = _subsample(y, has_classes=search.has_classes, seed=search.seed)
    is_large = len(rows) < len(y)
    if is_large:
        kind = "stratified subsample" if search.has_classes else "subsample"
        notes.append(f"Tuned on a {kind} of {len(rows):,} of the {len(y):,} samples.")
        X = X[rows]
        y = y[rows]
        if groups is not None:
            groups = groups[rows]
    splits = search.splits(y, groups)
    if not splits:
        notes.append("There are too few samples to tune or calibrate on.")
        unknown = np.full(len(search.candidates), np.nan)
        return Choice(search, Blend.of_one(0, unknown, len(sizes)), [], np.zeros((0, len(sizes))))

    with progress("Tuning", is_shown=verbose) as report:
        scores = search.held_out(X, y, splits, report)
    truth = np.concatenate([y[test] for _, test in splits])
    if search.has_classes:
        blend = search.blending.fit(scores, truth, sizes)
    else:
        qualities = r_squared(truth, scores[..., 0], variance=1)  # The target has been standardised.
        blend = Blend.of_one(qualities.argmax(), qualities, 1)
    held_out = blend.logits(scores)

    if is_large and isinstance(search.model, SVC) and search.model._kernel_object().is_linear:
        # LinearSVC's time is linear in the samples. Its loss is another, so it needs a calibration of its own.
        search = replace(search, model=LinearSVC(class_weight=search.model.class_weight, device=search.model.device))
        best = blend.members[:1]
        scores = replace(search, candidates=[search.candidates[best[0]]]).held_out(X, y, splits, lambda done: None)
        recalibrated = search.blending.fit(scores, truth, sizes)
        held_out = recalibrated.logits(scores)
        blend = recalibrated._replace(members=best, qualities=blend.qualities)
    choice = Choice(search, blend, [Split(rows[train], rows[test]) for train, test in splits], held_out)
    notes.append(_described(choice))
    return choice


def _described(choice: Choice) -> str:
    best, *others = choice.members
    *_, (name, value) = best.items()
    if value is not None:
        value = f"{value:g}"
    scaling = {None: "", False: ", not standardised", True: ", standardised"}[best["standardize"]]
    setting = f"{best['n_genes']} genes{scaling}, with {name}={value}"
    among = f"of {len(choice.search.candidates)} choices in {len(choice.splits)} folds"
    if others:
        return f"Using the average of the best {len(choice.members)} {among}. The best has {setting}."
    if len(choice.search.candidates) > 1:
        return f"Using {setting}: the best {among}."
    return f"Using {setting}."


def _subsample(y: NDArray, *, has_classes: bool, seed: int) -> NDArray[np.int64]:
    """The rows to tune on, in the classes' proportions, but with ten of each where it has them."""
    random = np.random.default_rng(seed)
    if len(y) <= tuning.MOST_SAMPLES or not has_classes:
        return np.sort(random.permutation(len(y))[: tuning.MOST_SAMPLES])
    kept = []
    for label in range(y.max() + 1):
        members = random.permutation(np.flatnonzero(y == label))
        kept.append(members[: max(len(members) * tuning.MOST_SAMPLES // len(y), _LEAST_OF_A_CLASS)])
    return np.sort(np.concatenate(kept))
