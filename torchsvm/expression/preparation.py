"""From a user's matrix to the logged, complete values of the genes that a model knows."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from torchsvm.estimators.genes.scaling import moments
from torchsvm.expression.conversion import converted, misfits
from torchsvm.expression.gene_names import as_naming, columns_named, is_worth_keeping, match_genes
from torchsvm.expression.matrices import entries, known_entries, some_rows
from torchsvm.expression.prepared import GeneMap, NewSamples
from torchsvm.expression.scales import Scale
from torchsvm.features import Samples, is_anndata
from torchsvm.features.names import listed, positions
from torchsvm.runtime import saved_as

_LOOKED_AT = 100_000  # Entries, for a negative one.


class Table(NamedTuple):
    values: Any  # (samples, genes), which may be NaN.
    namings: list[pd.Index]  # The ways in which the genes are named: none, or the usual one first.


def read_matrix(X: Any) -> Table:
    samples = Samples.of(X, numeric=True).on_host()
    values = samples.data
    if sparse.issparse(values):
        values = sparse.csr_array(values)
    if not np.isfinite(entries(values)).all():
        if np.isinf(entries(values)).any():
            row, column = (int(places[0]) for places in (abs(values) == np.inf).nonzero())
            raise ValueError(f"Input X contains infinity at row {row}, column {column}, counting from 0. Was 0 logged?")
        if sparse.issparse(values):
            values = values.toarray()
    if samples.column_names is None or isinstance(samples.column_names, pd.RangeIndex):
        return Table(values, [])
    return Table(values, namings_of(X))


def namings_of(X: Any) -> list[pd.Index]:
    """The ways in which an AnnData or a DataFrame names its genes."""
    if is_anndata(X):
        others = [column for _, column in X.var.items() if column.dtype.kind not in "fb"]
        return [as_naming(names.tolist()) for names in (X.var_names, *others)]
    return [as_naming(X.columns)]


def as_data_set(X: Any) -> Any:
    """An AnnData's `.raw` as an AnnData, with the samples' names and labels. Anything else as it is."""
    if hasattr(X, "to_adata"):
        return X.to_adata()
    return X


def is_centred(X: Any) -> bool:
    """Whether a matrix has negative values, as it does after `scanpy.pp.scale`."""
    return bool((known_entries(some_rows(read_matrix(X).values, _LOOKED_AT)) < 0).any())


def before_scaling(X: Any) -> Any:
    """An AnnData's `.raw`, if `.X` has been centred and that has not. Anything else as it is.

    Z-scores depend on the samples that they were computed with, so no other data set is on their scale.
    """
    if is_anndata(X) and X.raw is not None and is_centred(X.X) and not is_centred(X.raw.X):
        return X.raw.to_adata()
    return X


def training_table(X: Any, scale: str, genes: Any, notes: list[str]) -> Table:
    """The values to train on, as they were measured. `genes` is None, or says which to keep."""
    if scale != "log" and (raw := before_scaling(X)) is not X:
        notes.append("The values in .X have been centred, which new samples cannot match, so .raw is taken.")
        X = raw
    values, namings = read_matrix(X)
    if genes is not None:
        kept = columns_named(as_naming(genes).unique(), namings, notes)
        values = values[:, kept]
        namings = [naming[kept] for naming in namings]
    return Table(values, namings)


@saved_as("Preparation")
@dataclass(frozen=True)
class Preparation:
    genes: NDArray[np.object_] | None
    scale: Scale
    means: NDArray[np.float64]  # Of the transformed genes. They stand in for what is missing.
    other_names: tuple[NDArray[np.object_], ...] = ()  # Such as symbols, where `genes` are Ensembl ids.
    adjustment: GeneMap | None = None  # From another cohort's transformed values to the training samples'.

    @classmethod
    def fit(cls, X: Any, scale: str, notes: list[str], genes: Any = None) -> tuple[Self, Any]:
        """Also the training samples, prepared."""
        values, namings = training_table(X, scale, genes, notes)
        if namings and not namings[0].is_unique:
            repeated = listed(namings[0][namings[0].duplicated()].unique())
            raise ValueError(
                f"Several genes go by the same name: {repeated}. Tell them apart, as `torchsvm.read` does."
            )
        fitted = Scale.fit(values, scale)
        notes.append(fitted.describe())
        values = fitted.transform(values)
        if not sparse.issparse(values) and (is_missing := np.isnan(values)).any():
            notes.append(f"{is_missing.sum():,} missing values are filled with their gene's mean.")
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
        values = converted(values, all_genes, self.scale, means)
        is_misfit = np.zeros(values.shape[0], bool)
        if check_scale:
            is_misfit = misfits(values, self.scale)
        return NewSamples(values, present, self.scale, self.means, self.adjustment, is_misfit)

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
        all_genes, namings = read_matrix(X)
        columns = self._columns(all_genes.shape[1], namings, is_used)
        present = np.flatnonzero(columns >= 0)
        if np.array_equal(columns[present], np.arange(all_genes.shape[1])):
            return all_genes, all_genes, present
        return all_genes, all_genes[:, columns[present]], present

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
