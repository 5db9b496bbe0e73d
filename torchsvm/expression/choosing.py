"""Runs an expression model's tuning, on a subsample if there are many samples, and says what it chose."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchsvm.estimators.base.progress import progress
from torchsvm.expression import preparation, tuning
from torchsvm.expression.blending import Blend
from torchsvm.search.scores import r_squared
from torchsvm.search.splits import Split

_LEAST_OF_A_CLASS = 30  # In a subsample.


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
    is_large = len(y) > preparation.MOST_SAMPLES
    if len(rows) < len(y):
        kind = "stratified subsample" if search.has_classes else "subsample"
        notes.append(f"Tuned on a {kind} of {len(rows):,} of the {len(y):,} samples.")
        X = X[rows]
        y = y[rows]
        if groups is not None:
            groups = groups[rows]
    splits = search.splits(y, groups)
    if is_large and groups is None:  # One fold then has enough samples to test on. Groups, such as donors, differ more.
        splits = splits[:1]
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
    choice = Choice(search, blend, [Split(rows[train], rows[test]) for train, test in splits], blend.logits(scores))
    notes.append(_described(choice))
    return choice


def _described(choice: Choice) -> str:
    best, *others = choice.members
    *_, (name, value) = best.items()
    if value is not None:
        value = f"{value:g}"
    scaling = {None: "", False: ", not standardised", True: ", standardised"}[best["standardize"]]
    setting = f"{best['n_genes']} genes{scaling}, with {name}={value}"
    folds = "a held-out fold" if len(choice.splits) == 1 else f"{len(choice.splits)} folds"
    among = f"of {len(choice.search.candidates)} choices in {folds}"
    if others:
        return f"Using the average of the best {len(choice.members)} {among}. The best has {setting}."
    if len(choice.search.candidates) > 1:
        return f"Using {setting}: the best {among}."
    return f"Using {setting}."


def _subsample(y: NDArray, *, has_classes: bool, seed: int) -> NDArray[np.int64]:
    """The rows to tune on, in the classes' proportions, but with enough of each rare one where it has them."""
    random = np.random.default_rng(seed)
    size = preparation.MOST_SAMPLES
    if len(y) <= size or not has_classes:
        return np.sort(random.permutation(len(y))[:size])
    kept = []
    for members in np.split(np.argsort(y, kind="stable"), np.bincount(y).cumsum()[:-1]):
        kept.append(random.permutation(members)[: max(len(members) * size // len(y), _LEAST_OF_A_CLASS)])
    return np.sort(np.concatenate(kept))
