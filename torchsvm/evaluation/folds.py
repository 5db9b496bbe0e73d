"""How samples are split into folds, and how labels are permuted."""

import warnings
from copy import copy
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import model_selection
from sklearn.base import clone, is_classifier
from sklearn.model_selection._search import BaseSearchCV
from sklearn.model_selection._split import GroupsConsumerMixin
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from torchsvm.search.splits import QuickSplitter, Split


class Folds:
    """A number of folds is shuffled, stratified if there are classes, and keeps each group together."""

    def __init__(self, cv: Any, repeats: int, groups: NDArray | None, *, has_classes: bool, seed: int) -> None:
        if not (isinstance(repeats, Integral) and repeats >= 1 and (repeats == 1 or isinstance(cv, Integral))):
            raise ValueError(
                f"repeats={repeats!r} must be at least 1, and above 1 it needs cv to be a number of folds."
            )
        self.groups: NDArray | None = groups
        if isinstance(cv, Integral):
            seeds = np.random.default_rng(seed).integers(2**31, size=repeats).tolist()
            splitters = [shuffled(int(cv), groups is not None, has_classes, own) for own in [seed, *seeds[1:]]]
        else:
            splitters = [_seeded_splitter(model_selection.check_cv(cv), seed)]
        self.splitters: list[QuickSplitter] = list(map(QuickSplitter, splitters))

    def split(self, X: Any, y: NDArray) -> list[Split]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class|The groups parameter is ignored")
            splits = [split for splitter in self.splitters for split in splitter.split(X, y, self.groups)]
        splits = [split for split in splits if len(split.test)]
        if not splits:
            raise ValueError("cv gave no fold to test on.")
        groups = self.groups
        if groups is not None and any(np.isin(groups[test], groups[train]).any() for train, test in splits):
            raise ValueError(
                "cv puts samples of one group on both sides of a split, which inflates every score. "
                "Give a number of folds, or a splitter for groups."
            )
        return splits


_SPLITTERS = {  # By whether there are classes, and whether there are groups.
    (False, False): model_selection.KFold,
    (False, True): model_selection.GroupKFold,
    (True, False): model_selection.StratifiedKFold,
    (True, True): model_selection.StratifiedGroupKFold,
}


def shuffled(n_folds: int, has_groups: bool, has_classes: bool, seed: int) -> Any:
    return _SPLITTERS[has_classes, has_groups](n_folds, shuffle=True, random_state=seed)


def prepared(estimator: Any, groups: NDArray | None, seed: int) -> tuple[Any, dict[str, Any]]:
    """A copy whose every loose seed is fixed and whose own search keeps groups together, and its fit's keywords."""
    estimator = clone(estimator)
    loose = [name for name, value in estimator.get_params().items() if name.endswith("random_state") and value is None]
    search = estimator.set_params(**dict.fromkeys(loose, seed))
    prefix = ""
    while isinstance(search, Pipeline):
        prefix = f"{prefix}{search.steps[-1][0]}__"
        search = search[-1]
    if not isinstance(search, BaseSearchCV):
        takes_groups = groups is not None and has_fit_parameter(search, "groups")
        return estimator, {f"{prefix}groups": groups} if takes_groups else {}
    if groups is not None and (search.cv is None or isinstance(search.cv, Integral)):
        search.cv = shuffled(int(search.cv or 5), True, is_classifier(search), seed)
    search.cv = _seeded_splitter(search.cv, seed)
    return estimator, {f"{prefix}groups": groups} if isinstance(search.cv, GroupsConsumerMixin) else {}


def permuted(y: NDArray, groups: NDArray | None, random: np.random.Generator) -> NDArray:
    """Labels that say nothing, but keep the design.

    Groups with one label, such as a patient's replicates, swap labels as wholes. Within each other group, such as a
    tumour and its matched normal, the labels are shuffled.
    """
    if groups is None:
        return random.permutation(y)
    order = np.argsort(groups, kind="stable")
    result = y.copy()
    result[order] = y[np.lexsort((random.random(len(y)), groups))]
    firsts = np.unique(groups, return_index=True)[1]
    uniform = np.flatnonzero(np.bincount(groups, y != y[firsts[groups]]) == 0)
    donors = np.arange(len(firsts))
    donors[uniform] = random.permutation(uniform)
    return np.where(np.isin(groups, uniform), y[firsts[donors[groups]]], result)


def _seeded_splitter(splitter: Any, seed: int) -> Any:
    if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
        splitter = copy(splitter)
        splitter.random_state = seed
    return splitter
