"""How samples are split into folds."""

import warnings
from collections.abc import Iterator
from copy import copy
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import model_selection
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from torchsvm.search.splits import QuickSplitter, Split

_MOST_GROUPS_TO_BALANCE = 100  # scikit-learn tries each group in each fold, which takes seconds for thousands.


class Folds:
    """A number of folds is shuffled, stratified if there are classes, and keeps each group together."""

    def __init__(self, cv: Any, repeats: int, y: NDArray, groups: NDArray | None, *, has_classes: bool, seed: int):
        if not (isinstance(repeats, Integral) and repeats >= 1 and (repeats == 1 or isinstance(cv, Integral))):
            raise ValueError(
                f"repeats={repeats!r} must be at least 1, and above 1 it needs cv to be a number of folds."
            )
        if groups is not None and groups.max() == 0:
            raise ValueError("groups must name at least two groups, so that one can be held out.")
        self.groups: NDArray | None = groups
        self.splitters: list[QuickSplitter]
        if not isinstance(cv, Integral):
            self.splitters = [QuickSplitter(_seeded_splitter(model_selection.check_cv(cv), seed))]
            return
        n_folds = int(cv)
        seeds = np.random.default_rng(seed).integers(2**31, size=repeats).tolist()
        seeds[0] = seed
        outnumbers_classes = has_classes and np.bincount(y).max() < n_folds <= len(y)
        if outnumbers_classes:
            splitters = [GroupFolds(n_folds, is_stratified=True, seed=repeat_seed) for repeat_seed in seeds]
        else:
            splitters = [shuffled(n_folds, groups is not None, has_classes, repeat_seed) for repeat_seed in seeds]
        self.splitters = list(map(QuickSplitter, splitters))

    def split(self, X: Any, y: NDArray) -> list[Split]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class|The groups parameter is ignored")
            splits = [split for splitter in self.splitters for split in splitter.split(X, y, self.groups)]
        splits = [split for split in splits if len(split.test)]
        if not splits:
            raise ValueError("cv gave no fold to test on.")
        if self.groups is not None and splits_a_group(splits, self.groups):
            raise ValueError(
                "cv puts samples of one group on both sides of a split, which inflates every score. "
                "Give a number of folds, or a splitter for groups."
            )
        return splits


class GroupFolds(model_selection.GroupKFold):
    """Shuffled folds of whole groups, with the classes spread evenly. With few groups, each is a fold."""

    def __init__(self, n_splits: int, *, is_stratified: bool, seed: int) -> None:
        super().__init__(n_splits)
        self.is_stratified = is_stratified
        self.seed = seed

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        if groups is None or len(np.unique(groups)) == 1:
            return self.n_splits
        return min(self.n_splits, len(np.unique(groups)))

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[tuple[NDArray, NDArray]]:
        """Without `groups` each sample is one. So it is inside a search whose samples are all of one group."""
        if groups is None or len(np.unique(groups)) == 1:
            groups = np.arange(len(y))
        groups = np.unique_inverse(np.asarray(groups)).inverse_indices
        n_groups = int(groups.max()) + 1
        labels = np.zeros(len(groups), np.int64)
        is_stratified = self.is_stratified and np.ndim(y) == 1  # A table of targets has no one class a sample.
        if is_stratified:
            labels = np.unique_inverse(np.asarray(y)).inverse_indices
        most_groups = min(_MOST_GROUPS_TO_BALANCE, len(groups) // 2)  # Single samples are dealt out evenly anyway.
        if self.n_splits < n_groups <= most_groups and self.n_splits <= np.bincount(labels).max():
            kind = model_selection.StratifiedGroupKFold if is_stratified else model_selection.GroupKFold
            yield from kind(self.n_splits, shuffle=True, random_state=self.seed).split(labels, labels, groups)
            return
        folds = self._dealt(labels, groups, n_groups)[groups]
        for fold in range(min(self.n_splits, n_groups)):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)

    def _dealt(self, labels: NDArray[np.int64], groups: NDArray[np.int64], n_groups: int) -> NDArray[np.int64]:
        """Each group's fold. They are dealt out in turn, sorted by the rarest class that they hold and then by size."""
        if n_groups <= self.n_splits:
            return np.arange(n_groups)
        rarity = np.argsort(np.argsort(np.bincount(labels), kind="stable"))
        rarest = np.full(n_groups, len(rarity))
        np.minimum.at(rarest, groups, rarity[labels])
        chance = np.random.default_rng(self.seed).random(n_groups)
        order = np.lexsort((chance, -np.bincount(groups), rarest))
        return np.argsort(order) % self.n_splits


def shuffled(n_folds: int, has_groups: bool, has_classes: bool, seed: int) -> Any:
    """The splitter for a number of folds."""
    if has_groups:
        return GroupFolds(n_folds, is_stratified=has_classes, seed=seed)
    kind = model_selection.StratifiedKFold if has_classes else model_selection.KFold
    return kind(n_folds, shuffle=True, random_state=seed)


def splits_a_group(splits: list[Split], groups: NDArray[np.int64]) -> bool:
    """Whether any split has samples of one group on both sides."""
    n_groups = groups.max() + 1
    return any(np.bincount(groups[train], minlength=n_groups)[groups[test]].any() for train, test in splits)


def prepared(estimator: Any, groups: NDArray | None, seed: int) -> tuple[Any, dict[str, Any]]:
    """A copy whose every loose seed is fixed and whose own search keeps groups together, and its fit's keywords."""
    estimator = clone(estimator)
    loose = [name for name, value in estimator.get_params().items() if name.endswith("random_state") and value is None]
    last = estimator.set_params(**dict.fromkeys(loose, seed))
    prefix = ""
    while isinstance(last, Pipeline):
        prefix = f"{prefix}{last.steps[-1][0]}__"
        last = last[-1]
    is_search = hasattr(last, "cv") and hasattr(last, "refit") and hasattr(last, "estimator")
    if is_search:
        if groups is not None and (last.cv is None or isinstance(last.cv, Integral)):
            last.cv = shuffled(int(last.cv or 5), True, is_classifier(last), seed)
        last.cv = _seeded_splitter(last.cv, seed)
        takes_groups = _reads_groups(last.cv)
    else:
        takes_groups = groups is not None and has_fit_parameter(last, "groups")
    if takes_groups:
        return estimator, {f"{prefix}groups": groups}
    return estimator, {}


def _reads_groups(splitter: Any) -> bool:
    if not hasattr(splitter, "get_metadata_routing"):
        return False
    return bool(splitter.get_metadata_routing().consumes("split", ["groups"]))


def _seeded_splitter(splitter: Any, seed: int) -> Any:
    if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
        splitter = copy(splitter)
        splitter.random_state = seed
    return splitter
