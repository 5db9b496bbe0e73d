"""Recognises what an expression matrix holds, and turns it into logarithms. A sample's result depends on it alone."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.stats import rankdata

from torchsvm.expression.logged_counts import BASES, HIGHEST_LOG, unit_of, unlogged
from torchsvm.expression.matrices import as_dense, entries, known_entries, row_counts, row_sums, some_rows, with_entries
from torchsvm.features.on_disk import DiskMatrix
from torchsvm.features.scaled import ScaledRows
from torchsvm.runtime import saved_as

SCALES = {
    "counts": "counts",
    "intensities": "intensities or ratios",
    "log": "values that need no logarithm",
    "ranks": "taken as ranks",
}
_MOST_LOOKED_AT = 2_000_000  # Entries.


def recognise(X: Any) -> str:
    """Whether X holds "counts", "intensities" or values that need no logarithm, "log"."""
    rows = some_rows(X, _MOST_LOOKED_AT)
    values = known_entries(rows)
    if not len(values) or values.max() <= 1:
        return "log"
    least = values.min()
    has_zeros = sparse.issparse(X) or least == 0
    is_narrow = not has_zeros and values.max() <= 30 * least
    if values.max() <= HIGHEST_LOG and (least < 0 or is_narrow):  # The commonest case needs no quantiles.
        return "log"
    low, middle, high = np.quantile(values, [0.01, 0.5, 0.999])
    is_large = high > HIGHEST_LOG
    if least < 0:
        return "intensities" if is_large else "log"

    whole_share = np.mean(values == values.round())
    if has_zeros and (whole_share == 1 or is_large):
        return "counts"
    if values.max() > 20 * middle and unit_of(X) == 0:  # All samples have one total, as in TPM.
        return "counts"
    if has_zeros:
        return "log"
    is_floored = np.sum(values == least) > 5 * np.sum(values == least + 1) + 0.002 * len(values)  # As clipping leaves.
    if whole_share > 0.5 and not is_floored and _is_sequenced(rows):  # Counts, less the genes that had few reads.
        return "counts"
    spans_decades = high > 30 * low and high - middle > 3 * (middle - low)
    if is_large or spans_decades:
        return "intensities"
    return "log"


class Constants(NamedTuple):
    """All that the transform of complete samples depends on. `Scale` says what they are."""

    kind: str
    floor: float = 0.0
    depth: float = 0.0
    unit: float = 0.0


@saved_as("Scale")
@dataclass(frozen=True)
class Scale:
    """The form that the training samples had, and how such samples are transformed."""

    kind: str
    floor: float  # Of intensities: the noise level, below which all values count alike.
    depth: float  # Of counts, logged or not: the total that every sample is brought to.
    shares: NDArray[np.float64]  # Of the same: each gene's part of the total.
    levels: tuple[float, float]  # The least and the greatest of the training samples' mean sizes.
    is_whole: bool
    has_negatives: bool
    unit: float = 0.0  # Of logged counts, whose kind is "log": the natural logarithm of their base.
    least_negative_share: float = 0.0  # Among the training samples. It is high for z-scores and log ratios.

    @staticmethod
    def constants(X: Any, kind: str) -> Constants:
        """`kind` may be "auto". Only then are logged counts told from other logs, which are left as they are."""
        if kind == "auto":
            kind = recognise(X)
            if kind == "log" and (unit := unit_of(X)):
                depth = np.median(row_sums(unlogged(some_rows(X, _MOST_LOOKED_AT), unit))) or 1.0
                return Constants(kind, depth=float(f"{depth:.4g}"), unit=unit)  # Rounded, so that 9,999.98 is 10,000.
        if kind in ("log", "ranks"):
            return Constants(kind)
        values = known_entries(some_rows(X, _MOST_LOOKED_AT))
        if kind == "counts":
            if (values < 0).any():
                raise ValueError(f"Counts cannot be negative, but X holds {values.min():g}. Choose another scale.")
            return Constants(kind, depth=float(np.median(row_sums(X))) or 1.0)
        if not (values > 0).any():
            raise ValueError("Intensities must be positive for the most part, and none in X is.")
        if np.mean(values < 0) > 0.01:  # A negative intensity is pure noise, and so shows how large noise is.
            return Constants(kind, floor=float(-np.median(values[values < 0])))
        return Constants(kind, floor=float(np.quantile(values[values > 0], 0.01)))

    @classmethod
    def fit(cls, X: Any, kind: str) -> Self:
        """`kind` may be "auto". Of a view, only some evenly spaced rows are read."""
        if isinstance(X, DiskMatrix):
            X = some_rows(X, _MOST_LOOKED_AT)
            X = with_entries(X, np.nan_to_num(X.data, posinf=0, neginf=0))  # The pass over all rows will meet those.
        kind, floor, depth, unit = cls.constants(X, kind)
        rows = some_rows(X, _MOST_LOOKED_AT)
        shares = np.zeros(0)
        if depth:
            totals = row_sums(unlogged(rows, unit).T if unit else X.T)
            shares = totals / (totals.sum() or 1)
        values = known_entries(rows)
        levels = mean_sizes(X)
        return cls(
            kind,
            floor,
            depth,
            shares,
            levels=(float(levels[levels > 0].min(initial=np.inf)), float(levels.max())),
            is_whole=np.array_equal(values, values.round()),
            has_negatives=bool((values < 0).any()),
            unit=unit,
            least_negative_share=float(negative_shares(rows).min()),
        )

    @property
    def name(self) -> str:
        """What the training samples were, for a message."""
        if self.unit:
            return f"counts logged in base {BASES[self.unit]}"
        if self.kind == "log" and self.is_centred:
            return "centred values, such as z-scores or log ratios"
        return SCALES[self.kind]

    @property
    def is_centred(self) -> bool:
        return self.least_negative_share > 0.1

    def describe(self) -> str:
        if self.unit:
            return f"The data are {self.name}: each sample is brought to a total of {self.depth:,.0f}."
        if self.kind == "counts":
            return f"The data are {self.name}: each sample is brought to a total of {self.depth:,.0f}, and logged."
        if self.kind == "intensities":
            return f"The data are {self.name}: they are raised to a floor of {self.floor:.3g}, and logged."
        if self.kind == "ranks":
            return "Each value is replaced by its rank within its sample."
        return f"The data are {SCALES[self.kind]}."

    def transform(self, X: Any, genes: NDArray[np.int64] | slice = slice(None), dtype: Any = None) -> Any:
        """A new matrix, sparse if X is. X has these of the training genes. NaN stays."""
        if self.kind == "ranks":
            return _ranks(X).astype(dtype or X.dtype, copy=False)
        if self.depth and sparse.issparse(X):
            rows = DiskMatrix(X, np.arange(X.shape[0]))
            return ScaledRows.at_depth(rows, self.depth * self.shares[genes].sum(), self.unit, dtype).load()
        values = entries(X).astype(dtype or X.dtype, order="C")
        X = with_entries(X, values)
        if self.unit:
            unlogged(X, self.unit, out=values)
        if self.depth:
            self._bring_to_depth(X, genes)
            np.log1p(np.maximum(values, 0, out=values), out=values)
        if self.unit not in (0, 1):
            values /= self.unit
        if self.kind == "intensities":
            np.log(np.maximum(values / self.floor, 1, out=values), out=values)  # So that 0 stays 0.
        return X

    def view(self, X: DiskMatrix) -> ScaledRows | None:
        """The transform of sparse training samples as a view of them, if it can be one."""
        if self.kind not in ("counts", "log"):
            return None
        return ScaledRows.at_depth(X, self.depth, self.unit)

    def _bring_to_depth(self, X: NDArray, genes: NDArray[np.int64] | slice) -> None:
        """Scale each sample, in place, to the part of the depth that its known genes had in training."""
        known_share = self.shares[genes].sum() - np.isnan(X) @ self.shares[genes]
        totals = row_sums(X)
        X *= (self.depth * known_share / np.where(totals > 0, totals, 1)).astype(X.dtype)[:, None]


def mean_sizes(X: Any) -> NDArray[np.float64]:
    """Each sample's mean size among the values that are not 0."""
    sizes = np.abs(entries(X))
    return row_sums(with_entries(X, sizes)) / np.maximum(row_counts(X, sizes > 0), 1)


def negative_shares(X: Any) -> NDArray[np.float64]:
    """Each sample's share of negative values, among those that are not 0."""
    n_negative = row_counts(X, entries(X) < 0)
    if not n_negative.any():
        return n_negative
    return n_negative / np.maximum(n_negative + row_counts(X, entries(X) > 0), 1)


def _is_sequenced(X: NDArray) -> bool:
    """Whether positive whole numbers behave as reads do: samples differ in depth, or low genes are the noisier."""
    logs = np.log(X[:, ~np.isnan(X).any(0)])
    if min(logs.shape) < 3:
        return False
    deviations = logs - logs.mean(0)
    depths = deviations.mean(1)
    noise = (deviations - depths[:, None]).std(0)
    chance = logs.shape[1] ** -0.5
    if depths.std() > 3 * chance * noise.mean():
        return True
    by_level = noise[np.argsort(logs.mean(0))]
    low_genes, high_genes = np.array_split(by_level, 2)
    return low_genes.mean() - high_genes.mean() > 6 * chance * noise.std()


def _ranks(X: Any) -> Any:
    """For each value, the share of its sample's values that are lower. So zeros, where they are the least, stay 0."""
    if sparse.issparse(X) and X.data.min(initial=0) >= 0:
        ranked = sparse.csr_array(X, copy=True)
        ranked.eliminate_zeros()
        for start, stop in zip(ranked.indptr[:-1], ranked.indptr[1:], strict=True):
            values = ranked.data[start:stop]
            n_zeros = X.shape[1] - len(values)
            values[:] = (n_zeros + np.searchsorted(np.sort(values), values)) / X.shape[1]
        return ranked
    values = as_dense(X)
    n_known = np.sum(~np.isnan(values), 1, keepdims=True)
    return (rankdata(values, "min", axis=1, nan_policy="omit") - 1) / np.maximum(n_known, 1)
