"""One fit on part of the data, and what came of it."""

import sys
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from numbers import Number
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import _safe_indexing, get_tags
from torch import Tensor

from torchsvm.features import is_anndata
from torchsvm.features.samples import take_rows

Item = TypeVar("Item")


@dataclass(eq=False)
class Trial:
    """One fit to the rows `train`, to be scored on each set of rows in `scored`.

    `y` and `fit_params` cover all of X. `judge` is called with the fitted estimator and a list that has an X for each
    of `scored`. Where work is shared, such an X may be transformed, or be `RawScores`.
    """

    estimator: Any  # Not fitted yet, and not shared with another trial.
    train: NDArray[np.int64]
    scored: list[NDArray[np.int64]]
    y: Any
    judge: Callable[[Any, list[Any]], Any]
    fit_params: dict[str, Any] = field(default_factory=dict)
    is_whole: bool = False  # Whether `judge` needs a complete model, or only its answers for what it is given.

    @property
    def targets(self) -> tuple[Any, Any]:
        """The training samples' y and weights."""
        return rows_of(self.y, self.train), rows_of(self.fit_params.get("sample_weight"), self.train)

    def part(self, X: Any, rows: NDArray[np.int64]) -> Any:
        """Some rows of X and, if it is a kernel matrix, the training samples' columns."""
        if self.is_whole and rows is self.train and np.array_equal(rows, np.arange(n_rows(X))):
            return X
        if is_pairwise(self.estimator):
            return _safe_indexing(rows_of(X, rows), self.train, axis=1)
        return rows_of(X, rows)


@dataclass
class Outcome:
    """What came of a trial."""

    verdict: Any = None  # What its `judge` returned.
    fit_seconds: float = 0.0  # Work that is shared is split evenly.
    judge_seconds: float = 0.0
    error: Exception | None = None  # Of the fit.

    def judge(self, trial: Trial, estimator: Any, inputs: Iterable[Any]) -> None:
        """Call the trial's `judge` and keep its verdict, unless the fit failed."""
        if self.error is None:
            start = time.perf_counter()
            self.verdict = trial.judge(estimator, list(inputs))
            self.judge_seconds = time.perf_counter() - start


Job = Callable[[], list[Outcome]]
Jobs = Iterator[tuple[list[int], Job]]  # Units of work that need nothing of each other, with their trials' positions.


@contextmanager
def fitting(*outcomes: Outcome) -> Iterator[None]:
    """Divide the block's time among these outcomes. An error in it is recorded in each of them, and is not raised."""
    start = time.perf_counter()
    try:
        yield
    except Exception as error:
        for outcome in outcomes:
            outcome.error = outcome.error or error
    for outcome in outcomes:
        outcome.fit_seconds += (time.perf_counter() - start) / len(outcomes)


def fit_alone(trial: Trial, X: Any) -> list[Outcome]:
    """A plain fit that shares nothing, as a job of one trial."""
    outcome = Outcome()
    with fitting(outcome):
        fit_params = {name: rows_of(values, trial.train) for name, values in trial.fit_params.items()}
        trial.estimator.fit(trial.part(X, trial.train), rows_of(trial.y, trial.train), **fit_params)
    outcome.judge(trial, trial.estimator, (trial.part(X, rows) for rows in trial.scored))
    return [outcome]


def rows_of(data: Any, rows: NDArray[np.int64]) -> Any:
    """Those rows of the data. None, or one number that stands for every row, is given back as it is."""
    if data is None or np.isscalar(data):
        return data
    return take_rows(data, rows)


def stacked(parts: list[Any]) -> Any:
    """Sets of samples, one below another."""
    if any(map(sparse.issparse, parts)):
        return sparse.vstack(parts, format="csr")
    if isinstance(parts[0], pd.DataFrame | pd.Series):
        return pd.concat(parts)
    if isinstance(parts[0], list | tuple):
        return [sample for part in parts for sample in part]
    if isinstance(parts[0], Tensor):
        return torch.cat(parts)
    if is_anndata(parts[0]):
        return sys.modules["anndata"].concat(parts, index_unique="-")
    return np.concatenate(parts)


def alone(trials: Sequence[Trial], X: Any) -> Jobs:
    """A job for each trial."""
    for position, trial in enumerate(trials):
        yield [position], partial(fit_alone, trial, X)


def n_rows(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def parameters(estimator: Any, *, but: str) -> dict[str, Any]:
    return {name: value for name, value in estimator.get_params(deep=False).items() if name != but}


def is_pairwise(estimator: Any) -> bool:
    return get_tags(estimator).input_tags.pairwise


def grouped(items: Iterable[Item], key: Callable[[Item], Any]) -> list[list[Item]]:
    """Lists of the items with the same key, in order of first appearance. A key may hold estimators and arrays."""
    groups: dict[Hashable, list[Item]] = {}
    keys = []  # Kept alive, since an object may be known by its id.
    for item in items:
        keys.append(key(item))
        groups.setdefault(_fingerprint(keys[-1]), []).append(item)
    return list(groups.values())


def _fingerprint(value: Any) -> Any:
    """A hashable form of a key. An object that cannot be compared by value is equal only to itself."""
    if isinstance(value, str | Number | range | type) or value is None:
        return isinstance(value, int | np.integer), value  # scikit-learn tells 1 from 1.0.
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.dtype.str, value.shape, value.tobytes()
    if isinstance(value, list | tuple):
        return type(value), *map(_fingerprint, value)
    if isinstance(value, dict):
        return type(value), *map(_fingerprint, value.items())
    if _is_only_its_parameters(value):
        output = getattr(value, "_sklearn_output_config", None)  # What `set_output` chose, which a clone keeps too.
        return type(value), _fingerprint(value.get_params(deep=False)), _fingerprint(output)
    return id(value)


def _is_only_its_parameters(value: Any) -> bool:
    """Whether it is an estimator that its parameters describe in full.

    One that clones itself in a way of its own, as `FrozenEstimator` does, may carry what it has learned.
    """
    usual = BaseEstimator.__sklearn_clone__
    return hasattr(value, "get_params") and getattr(type(value), "__sklearn_clone__", usual) is usual
