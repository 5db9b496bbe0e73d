"""A table of targets, in which any value may be missing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from torchsvm.features import to_numpy
from torchsvm.features.names import listed


@dataclass(frozen=True)
class Target:
    """One column of the table."""

    name: Any
    rows: NDArray[np.int64]  # The samples that have a value, in order.
    values: NDArray  # Theirs.

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        """Say which target a `ValueError` is about. Its subclasses, as for a wrong parameter, are about none."""
        try:
            yield
        except ValueError as error:
            if type(error) is not ValueError:
                raise
            raise ValueError(f"Target {self.name!r}, with {len(self.rows):,} samples: {error}") from error


@dataclass(frozen=True)
class TargetTable:
    targets: list[Target]
    n_samples: int
    names: NDArray | None  # The columns' names, if the table had any. Otherwise a target's name is its position.

    @classmethod
    def read(cls, y: Any, n_samples: int | None = None) -> Self:
        """From an array, a DataFrame, a sparse matrix, a tensor or a list of rows. NaN, None and NA are missing."""
        if y is None:
            raise ValueError("A model of many targets requires y to be passed, but the target y is None.")
        if sparse.issparse(y):
            y = y.toarray()
        elif isinstance(y, list | tuple):
            y = np.array(y, object)  # Beside text, NumPy would turn a NaN into "nan".
        elif not isinstance(y, pd.DataFrame):
            y = np.asarray(to_numpy(y))
        if y.ndim != 2 or y.shape[1] == 0:
            raise ValueError(
                f"y must have at least two dimensions, a row for each sample and a column for each target, and it has "
                f"shape {y.shape}. For a single target, use the estimator on its own."
            )
        if n_samples not in (None, len(y)):
            raise ValueError(
                f"Found input variables with inconsistent numbers of samples: X has {n_samples}, but y has {len(y)}."
            )
        if not isinstance(y, pd.DataFrame):
            return cls([_target(position, column) for position, column in enumerate(y.T)], len(y), None)
        if not y.columns.is_unique:
            raise ValueError(f"y repeats the names {listed(y.columns[y.columns.duplicated()])}. Give each its own.")
        names = None
        if not y.columns.equals(pd.RangeIndex(y.shape[1])):
            names = y.columns.to_numpy(object)
        return cls([_target(name, column.array) for name, column in y.items()], len(y), names)

    def __iter__(self) -> Iterator[Target]:
        return iter(self.targets)

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def is_complete(self) -> bool:
        return all(len(target.rows) == self.n_samples for target in self)

    @property
    def has_any_value(self) -> NDArray[np.bool_]:
        """(samples,): whether each has a value for at least one target."""
        has_any = np.zeros(self.n_samples, bool)
        for target in self:
            has_any[target.rows] = True
        return has_any

    def require_values(self) -> None:
        """Refuse a target with nothing to learn from."""
        empty = [target.name for target in self if len(target.rows) == 0]
        if empty:
            raise ValueError(f"No sample has a value for the targets {listed(empty)}. Drop those columns of y.")

    def positions_in(self, fitted_names: NDArray | None, n_fitted: int) -> list[int]:
        """Each target's position among a fitted model's: by name if both have names, and otherwise in order."""
        if self.names is None or fitted_names is None:
            if len(self) != n_fitted:
                raise ValueError(f"y has {len(self)} targets, but the model was fitted to {n_fitted}.")
            return list(range(n_fitted))
        positions = {name: position for position, name in enumerate(fitted_names)}
        unknown = [name for name in self.names if name not in positions]
        if unknown:
            raise ValueError(f"The model was not fitted to {listed(unknown)}. Its targets are {listed(fitted_names)}.")
        return [positions[name] for name in self.names]


def _target(name: Any, column: Any) -> Target:
    rows = np.flatnonzero(~np.asarray(pd.isna(column)))
    values = np.asarray(column[rows])
    if values.dtype == object:  # A missing value may have been all that kept them from being numbers.
        values = np.asarray(pd.Series(values, dtype=object).infer_objects())
    if values.dtype.kind == "f" and np.isinf(values).any():
        row = rows[np.isinf(values)][0]
        raise ValueError(f"Target {name!r} contains infinity at row {row}, counting from 0. A missing value is NaN.")
    return Target(name, rows, values)
