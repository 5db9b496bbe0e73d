"""From a user's matrix to the logged, complete values of the genes that a model knows."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from torchsvm.estimators.genes.scaling import moments
from torchsvm.expression.conversion import conversion, misfits
from torchsvm.expression.gene_names import as_naming, columns_named, is_worth_keeping, match_genes
from torchsvm.expression.matrices import checked, known_entries, some_rows
from torchsvm.expression.prepared import GeneMap, NewSamples
from torchsvm.expression.scales import Scale
from torchsvm.features import Samples, is_anndata
from torchsvm.features.backed import as_view, raw_as_anndata, sparse_view, view_of
from torchsvm.features.names import listed, positions
from torchsvm.features.on_disk import DiskMatrix
from torchsvm.runtime import saved_as

_LOOKED_AT = 100_000  # Entries, for a negative one.
MOST_SAMPLES = 5000  # Past it, samples are many: tuning takes a subsample, and sparse ones are not copied.


class Table(NamedTuple):
    values: Any  # (samples, genes), which may be NaN.
    namings: list[pd.Index]  # The ways in which the genes are named: none, or the usual one first.


def read_matrix(X: Any, *, streams: bool = False) -> Table:
    """If it `streams`, sparse values are left where they are, as a view that has not been checked."""
    values = sparse_view(X) if streams else None
    names = getattr(X, "var_names", None)
    if values is None:
        samples = Samples.of(X, numeric=True).on_host()
        names = samples.column_names
        values = samples.data
        if sparse.issparse(values):
            values = sparse.csr_array(values)
        values = checked(values)
    if names is None or isinstance(names, pd.RangeIndex):
        return Table(values, [])
    return Table(values, namings_of(X))


def namings_of(X: Any) -> list[pd.Index]:
    """The ways in which an AnnData or a DataFrame names its genes."""
    if is_anndata(X):
        others = [column for _, column in X.var.items() if column.dtype.kind not in "fb"]
        return [as_naming(names.tolist()) for names in (X.var_names, *others)]
    return [as_naming(X.columns)]


def as_data_set(X: Any) -> Any:
    """X as a model takes it: an AnnData's `.raw` as an AnnData, and many sparse samples as a view."""
    if hasattr(X, "to_adata"):
        X = raw_as_anndata(X)
    if not are_many(X):
        return X
    view = as_view(X)
    if is_anndata(X) and X.raw is not None and is_centred(view):  # The view has no `.raw`, which will be wanted.
        return X
    return view


def are_many(X: Any) -> bool:
    return len(getattr(X, "shape", ())) == 2 and X.shape[0] > MOST_SAMPLES


def is_centred(X: Any) -> bool:
    """Whether a matrix has negative values, as it does after `scanpy.pp.scale`."""
    values = view_of(X)
    if values is None:
        values = read_matrix(X).values
    return bool((known_entries(some_rows(values, _LOOKED_AT)) < 0).any())


def before_scaling(X: Any) -> Any:
    """An AnnData's `.raw`, if `.X` has been centred and that has not. Anything else as it is.

    Z-scores depend on the samples that they were computed with, so no other data set is on their scale.
    """
    if is_anndata(X) and X.raw is not None and is_centred(X):
        raw = as_data_set(X.raw)
        if not is_centred(raw):
            return raw
    return X


def training_table(X: Any, scale: str, genes: Any, notes: list[str], *, streams: bool = False) -> Table:
    """The values to train on, as they were measured. `genes` is None, or says which to keep.

    If it `streams`, many sparse samples are a view.
    """
    if scale != "log" and (raw := before_scaling(X)) is not X:
        notes.append("The values in .X have been centred, which new samples cannot match, so .raw is taken.")
        X = raw
    values, namings = read_matrix(X, streams=streams and are_many(X))
    if genes is not None:
        kept = columns_named(as_naming(genes).unique(), namings, notes)
        values = _with_columns(values, kept)
        namings = [naming[kept] for naming in namings]
    return Table(values, namings)


def training_scale(table: Table, scale: str, notes: list[str]) -> Scale:
    """How the table is to be transformed. Its genes must have a name each, if they have any."""
    if table.namings and not table.namings[0].is_unique:
        names = table.namings[0]
        repeated = listed(names[names.duplicated()].unique())
        raise ValueError(f"Several genes go by the same name: {repeated}. Tell them apart, as `torchsvm.read` does.")
    fitted = Scale.fit(table.values, scale)
    notes.append(fitted.describe())
    if isinstance(table.values, np.ndarray) and (n_missing := np.isnan(table.values).sum()):
        notes.append(f"{n_missing:,} missing values are filled with their gene's mean.")
    return fitted


def _with_columns(values: Any, columns: NDArray[np.int64]) -> Any:
    if isinstance(values, DiskMatrix):
        return values.select(columns)
    return values[:, columns]


@saved_as("Preparation")
@dataclass(frozen=True)
class Preparation:
    genes: NDArray[np.object_] | None
    scale: Scale
    means: NDArray[np.float64]  # Of the transformed genes. They stand in for what is missing.
    other_names: tuple[NDArray[np.object_], ...] = ()  # Such as symbols, where `genes` are Ensembl ids.
    adjustment: GeneMap | None = None  # From another cohort's transformed values to the training samples'.

    @classmethod
    def fit(cls, X: Any, scale: str, notes: list[str], genes: Any = None, *, streams: bool = False) -> tuple[Self, Any]:
        """Also the training samples, prepared.

        If it `streams`, those may be a view. The `means` are then left at 0, for the caller's own pass to give.
        """
        values, namings = table = training_table(X, scale, genes, notes, streams=streams)
        fitted = training_scale(table, scale, notes)
        if isinstance(values, DiskMatrix) and (view := fitted.view(values)) is not None:
            values = view
            means = np.zeros(view.shape[1])
        else:
            if isinstance(values, DiskMatrix):
                values = checked(values.load())
            values = fitted.transform(values)
            if not sparse.issparse(values) and (is_missing := np.isnan(values)).any():
                np.copyto(values, np.nansum(values, 0) / np.maximum(np.sum(~is_missing, 0), 1), where=is_missing)
            means = moments(values)[0]
        if not namings:
            return cls(None, fitted, means), values
        other_names = tuple(naming.to_numpy() for naming in namings[1:] if is_worth_keeping(naming))
        return cls(namings[0].to_numpy(), fitted, means, other_names), values

    def columns_in(self, X: Any) -> NDArray[np.int64] | None:
        """Each gene's column in the X that `fit` was given, or -1. None if the genes are those columns."""
        if self.genes is None:
            return None
        names = namings_of(X)[0]
        if np.array_equal(names, self.genes):
            return None
        return positions(self.genes, names)

    def new_samples(self, X: Any, is_used: NDArray[np.bool_], *, check_scale: bool) -> NewSamples:
        """X's samples, converted where that is exact. `is_used` marks the genes that the model needs."""
        all_genes, values, present = self._matched(X, is_used)
        means = None
        if self.adjustment is None:
            means = self.means[present]
        converting = conversion(values, all_genes, self.scale, means)
        no_misfits = np.zeros(values.shape[0], bool)
        samples = NewSamples(values, present, self.scale, self.means, self.adjustment, no_misfits, converting)
        if not check_scale or self.scale.kind == "ranks":
            return samples
        return replace(samples, is_misfit=misfits((part for _, part in samples.measured()), self.scale))

    def new_cohort(self, X: Any, is_used: NDArray[np.bool_]) -> NewSamples:
        """X's samples on a scale of their own, which may be quite another than training's, and not adjusted."""
        _, values, present = self._matched(X, is_used)
        scale = Scale.fit(values, "ranks" if self.scale.kind == "ranks" else "auto")
        if scale.depth:
            shares = np.zeros(len(self.means))
            shares[present] = scale.shares
            scale = replace(scale, shares=shares)
        if scale.depth and self.scale.depth:  # The depth shapes the logarithm of low counts, which no map can mend.
            scale = replace(scale, depth=self.scale.depth * (self.scale.shares[present].sum() or 1.0))
        return NewSamples(values, present, scale, self.means, None, np.zeros(values.shape[0], bool))

    def _matched(self, X: Any, is_used: NDArray[np.bool_]) -> tuple[Any, Any, NDArray[np.int64]]:
        """X's values, the columns of them that the model knows, and those genes' positions among the model's."""
        if not self.scale.has_negatives:
            X = before_scaling(X)
        all_genes, namings = read_matrix(X, streams=are_many(X))
        columns = self._columns(all_genes.shape[1], namings, is_used)
        present = np.flatnonzero(columns >= 0)
        if np.array_equal(columns[present], np.arange(all_genes.shape[1])):
            return all_genes, all_genes, present
        return all_genes, _with_columns(all_genes, columns[present]), present

    def _columns(self, n_columns: int, namings: list[pd.Index], is_used: NDArray[np.bool_]) -> NDArray[np.int64]:
        if self.genes is None or not namings:
            if n_columns != len(self.means):
                raise ValueError(
                    f"X has {n_columns} features, but ExpressionClassifier is expecting {len(self.means)} "
                    "features as input. Genes can be matched only where both sides name them."
                )
            if self.genes is not None:
                warnings.warn(
                    "X has no gene names, so its columns are taken to be the model's, in order.", stacklevel=2
                )
            return np.arange(len(self.means))
        wanted = [pd.Index(names, dtype=object) for names in (self.genes, *self.other_names)]
        columns = match_genes(wanted, namings, is_used)
        absent = self.genes[is_used & (columns < 0)]
        if len(absent):
            warnings.warn(
                f"{len(absent):,} of the model's {is_used.sum():,} genes are absent, and are filled with their "
                f"training means: {listed(absent)}. Training on the shared genes alone (--genes) would do better.",
                stacklevel=2,
            )
        return columns
