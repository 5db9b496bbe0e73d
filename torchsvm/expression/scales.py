"""Recognises what an expression matrix holds, and turns it into logarithms. A sample's result depends on it alone."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from torchsvm.runtime import saved_as

SCALES = {"counts": "counts", "intensities": "intensities or ratios", "log": "values that need no logarithm"}
_HIGHEST_LOG = 30
_MOST_LOOKED_AT = 2_000_000
_LEVELS_APART = {"log": (2.0, 2.0), "intensities": (10.0, 30.0)}  # How far below and above training's a sample may lie.


def entries(X: Any) -> NDArray:
    """A dense matrix itself, or what a sparse one stores."""
    return X.data if sparse.issparse(X) else X


def recognise(X: Any) -> str:
    values = _some_values(X)
    if not len(values) or values.max() <= 1:
        return "log"
    has_zeros = sparse.issparse(X) or values.min() == 0
    low, middle, high = np.quantile(values, [0.01, 0.5, 0.999])
    if values.min() >= 0 and has_zeros:
        if np.array_equal(values, values.round()) or high > _HIGHEST_LOG:
            return "counts"
        return "log"
    spans_decades = values.min() > 0 and high > 30 * low and high - middle > 3 * (middle - low)
    if high > _HIGHEST_LOG or spans_decades:
        return "intensities"
    return "log"


@saved_as("Scale")
@dataclass(frozen=True)
class Scale:
    kind: str
    floor: float  # Of intensities: the noise level, below which all values count alike.
    depth: float  # Of counts: the total that every sample is brought to.
    shares: NDArray[np.float64]  # Of counts: each gene's part of the total.
    levels: tuple[float, float]  # The least and the greatest of the training samples' mean sizes.
    is_whole: bool
    has_negatives: bool

    @staticmethod
    def constants(X: Any, kind: str) -> tuple[str, float, float]:
        """The kind, the floor and the depth, which are all that the transform of complete samples depends on."""
        if kind == "log":
            return kind, 0.0, 0.0
        values = _some_values(X)
        if kind == "counts":
            if (values < 0).any():
                raise ValueError(f"Counts cannot be negative, but X holds {values.min():g}. Choose another scale.")
            return kind, 0.0, float(np.median(_sums(X, 1))) or 1.0
        if not (values > 0).any():
            raise ValueError("Intensities must be positive for the most part, and none in X is.")
        if np.mean(values < 0) > 0.01:  # A negative intensity is pure noise, and so shows how large noise is.
            return kind, float(-np.median(values[values < 0])), 0.0
        return kind, float(np.quantile(values[values > 0], 0.01)), 0.0

    @classmethod
    def fit(cls, X: Any, kind: str) -> Self:
        _, floor, depth = cls.constants(X, kind)
        shares = np.zeros(0)
        if kind == "counts":
            totals = _sums(X, 0)
            shares = totals / (totals.sum() or 1)
        values = _some_values(X)
        levels = _levels(X)
        limits = (float(levels[levels > 0].min(initial=np.inf)), float(levels.max()))
        return cls(kind, floor, depth, shares, limits, np.array_equal(values, values.round()), bool((values < 0).any()))

    def describe(self) -> str:
        return (
            f"The data are {SCALES[self.kind]}"
            + {
                "counts": f": each sample is brought to a total of {self.depth:,.0f}, and logged.",
                "intensities": f": they are raised to a floor of {self.floor:.3g}, and logged.",
                "log": ".",
            }[self.kind]
        )

    def transform(self, X: Any, genes: NDArray[np.int64] | slice = slice(None), dtype: Any = None) -> Any:
        """A new matrix, sparse if X is. X has these of the training genes. NaN stays."""
        X = _with(X, values := entries(X).astype(dtype or X.dtype, order="C"))
        if self.kind == "counts":
            seen = self.shares[genes].sum() - (0 if sparse.issparse(X) else np.isnan(X) @ self.shares[genes])
            totals = _sums(X, 1)
            factors = (self.depth * seen / np.where(totals > 0, totals, 1)).astype(X.dtype)
            values *= np.repeat(factors, np.diff(X.indptr)) if sparse.issparse(X) else factors[:, None]
            np.log1p(np.maximum(values, 0, out=values), out=values)
        elif self.kind == "intensities":
            np.log(np.maximum(values / self.floor, 1, out=values), out=values)  # So that 0 stays 0.
        return X

    def misfits(self, X: Any) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Which samples look as if they had been logged once too often, and which once too seldom."""
        if self.kind == "log":
            is_logged = np.zeros(X.shape[0], bool)
        else:
            n_negative = 0 if self.has_negatives else _count(X, entries(X) < 0)
            is_logged = n_negative > 0.1 * np.maximum(_count(X, np.abs(entries(X)) > 0), 1)
        is_whole = _count(X, entries(X) > np.floor(entries(X))) == 0
        if self.kind == "counts":
            is_small = _count(X, entries(X) > _HIGHEST_LOG) == 0
            return is_logged | (~is_whole & is_small), np.zeros_like(is_logged)
        is_raw = is_whole & (self.kind == "log" and not self.is_whole)
        if is_raw.any():
            is_raw &= _count(X, entries(X) > 1) > 0
        levels = _levels(X)
        (below, above) = _LEVELS_APART[self.kind]
        is_low = (levels > 0) & (levels < self.levels[0] / below)
        is_high = levels > self.levels[1] * above
        return is_logged | is_low, is_raw | is_high


def _some_values(X: Any) -> NDArray:
    """Whole samples, so that the order of the genes does not matter."""
    values = entries(X[:: max(entries(X).size // _MOST_LOOKED_AT, 1)]).ravel()
    return values[~np.isnan(values)]


def _with(X: Any, values: NDArray) -> Any:
    if sparse.issparse(X):
        return sparse.csr_array((values, X.indices, X.indptr), shape=X.shape)
    return values


def _sums(X: Any, axis: int) -> NDArray[np.float64]:
    if not sparse.issparse(X):
        sums = X.sum(axis, float)
        if np.isnan(sums).any():
            return np.nansum(X, axis, float)
        return sums
    return ((X if axis else X.T) @ np.ones(X.shape[axis], X.dtype)).astype(float)


def _count(X: Any, is_counted: NDArray[np.bool_]) -> NDArray:
    """How many of its `entries` each sample has."""
    if sparse.issparse(X):
        return _sums(_with(X, is_counted.astype(np.float32)), 1)
    return is_counted.sum(1, np.int32)


def _levels(X: Any) -> NDArray[np.float64]:
    """Each sample's mean size among the values that are not 0."""
    sizes = np.abs(entries(X))
    return _sums(_with(X, sizes), 1) / np.maximum(_count(X, sizes > 0), 1)
