"""A splitter's splits, as plain positions."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedKFold

from torchsvm.features import to_numpy


class Split(NamedTuple):
    train: NDArray[np.int64]
    test: NDArray[np.int64]


def as_positions(splits: Iterable[tuple[Any, Any]], n_samples: int) -> list[Split]:
    """From whatever NumPy takes as an index: masks, lists, and positions counted from the end."""
    everyone = np.arange(n_samples)

    def rows(index: Any) -> NDArray[np.int64]:
        if len(index):
            return everyone[np.asarray(to_numpy(index))]
        return everyone[:0]

    return [Split(rows(train), rows(test)) for train, test in splits]


class QuickSplitter:
    """A splitter for thousands of labellings. A seeded `StratifiedKFold` is asked once for each list of class sizes.

    It deals out each class's samples in order, taking the classes as they first appear, so nothing else matters to it.
    """

    def __init__(self, splitter: Any) -> None:
        self.splitter = splitter
        self._folds: dict[bytes, NDArray[np.int64]] = {}

    @property
    def may_read_samples(self) -> bool:
        """scikit-learn's splitters and ours only count them."""
        return not type(self.splitter).__module__.startswith(("sklearn.", "torchsvm."))

    def split(self, X: Any, y: NDArray, groups: NDArray | None) -> list[Split]:
        """The splitter's splits. X may be None, unless it `may_read_samples`."""
        splitter = self.splitter
        if type(splitter) is StratifiedKFold and not isinstance(splitter.random_state, np.random.RandomState):
            return self._stratified_splits(y)
        if not self.may_read_samples:
            X = np.empty((len(y), 0))
        return as_positions(splitter.split(X, y, groups), len(y))

    def _stratified_splits(self, y: NDArray) -> list[Split]:
        # Sorted by class, with the classes numbered as they first appear, the labels depend only on the class sizes.
        _, first_rows, labels = np.unique(y, return_index=True, return_inverse=True)
        order = np.argsort(first_rows[labels], kind="stable")
        number_by_appearance = np.argsort(np.argsort(first_rows))
        sorted_labels = number_by_appearance[labels[order]]

        key = sorted_labels.tobytes()
        if key not in self._folds:
            tests = [test for _, test in self.splitter.split(sorted_labels, sorted_labels)]
            fold_numbers = np.repeat(np.arange(len(tests)), [len(test) for test in tests])
            self._folds[key] = fold_numbers[np.argsort(np.concatenate(tests))]
        folds = self._folds[key][np.argsort(order)]  # Each sample's fold, back in the order of y.
        n_splits = self.splitter.n_splits
        return [Split((folds != fold).nonzero()[0], (folds == fold).nonzero()[0]) for fold in range(n_splits)]
