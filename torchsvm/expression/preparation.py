"""From a user's matrix to the logged, complete values of the genes that a model knows."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from torchsvm.estimators.genes.scaling import moments
from torchsvm.expression.gene_names import LEAST_SHARED, match_genes
from torchsvm.expression.scales import SCALES, Scale, entries, recognise
from torchsvm.features import Samples, is_anndata
from torchsvm.features.names import listed
from torchsvm.runtime import saved_as, spans

_ENTRIES_AT_ONCE = 1 << 23


def read_matrix(X: Any) -> tuple[Any, list[pd.Index]]:
    """The values, which may be NaN, and the ways in which the columns are named: none, or the usual one first."""
    samples = Samples.of(X, numeric=True).on_host()
    if sparse.issparse(samples.data):
        values = sparse.csr_array(samples.data)
    else:
        values = samples.data
    if np.isinf(entries(values)).any():
        row, column = (int(places[0]) for places in (abs(values) == np.inf).nonzero())
        raise ValueError(f"Input X contains infinity at row {row}, column {column}, counting from 0. Was 0 logged?")
    if sparse.issparse(values) and np.isnan(values.data).any():
        values = values.toarray()
    if samples.column_names is None or isinstance(samples.column_names, pd.RangeIndex):
        return values, []
    if is_anndata(X):
        others = [own for _, own in X.var.items() if own.dtype.kind not in "fb"]
    else:
        others = []
    return values, [pd.Index(np.asarray(names, object)).astype(str) for names in (samples.column_names, *others)]


class PreparedRows(NamedTuple):
    values: Any  # To be scored.
    filled: Any  # With means for what is missing, and nothing else done about it.
    is_suspect: NDArray[np.bool_]  # On another scale, or mostly missing.
    rows: slice


@saved_as("Preparation")
@dataclass(frozen=True)
class Preparation:
    genes: NDArray[np.object_] | None
    scale: Scale
    means: NDArray[np.float64]  # Of the transformed genes. They stand in for what is missing.

    @classmethod
    def fit(cls, X: Any, scale: str, notes: list[str]) -> tuple[Self, Any]:
        """Also the training samples, prepared."""
        values, namings = read_matrix(X)
        if namings and not namings[0].is_unique:
            repeated = listed(namings[0][namings[0].duplicated()].unique())
            raise ValueError(
                f"Several genes go by the same name: {repeated}. Tell them apart, as `torchsvm.read` does."
            )
        fitted = Scale.fit(values, recognise(values) if scale == "auto" else scale)
        notes.append(fitted.describe())
        values = fitted.transform(values)
        if not sparse.issparse(values) and (is_missing := np.isnan(values)).any():
            notes.append(f"{is_missing.sum():,} missing values are filled with their gene's mean.")
            np.copyto(values, np.nansum(values, 0) / np.maximum(np.sum(~is_missing, 0), 1), where=is_missing)
        return cls(namings[0].to_numpy() if namings else None, fitted, moments(values)[0]), values

    def prepared(
        self, X: Any, *, check_scale: bool, is_used: NDArray[np.bool_], pulls: NDArray | None
    ) -> Iterator[PreparedRows]:
        """Runs of new samples. `is_used` marks the genes that count, and `pulls` says how much, if that is linear."""
        values, namings = read_matrix(X)
        columns = self._columns(values, namings, is_used)
        present = np.flatnonzero(columns >= 0)
        if not np.array_equal(columns, np.arange(values.shape[1])):
            values = values[:, columns[present]]
        if check_scale:
            misfits = self._misfits(values)
        else:
            misfits = np.zeros(values.shape[0], bool)
        stays_sparse = sparse.issparse(values) and len(present) == len(columns)
        if stays_sparse:
            a_sample = values.nnz // values.shape[0] + 1
        else:
            a_sample = len(columns)
        for rows in spans(values.shape[0], _ENTRIES_AT_ONCE // a_sample):
            part = self.scale.transform(values[rows], present, float)
            if len(present) == len(columns) and not np.isnan(entries(part)).any():
                yield PreparedRows(part, part, misfits[rows], rows)
                continue
            filled = np.full((part.shape[0], len(columns)), np.nan)
            filled[:, present] = part.toarray() if sparse.issparse(part) else part
            np.copyto(filled, self.means, where=(is_missing := np.isnan(filled)))
            for_scoring = filled
            if pulls is not None and pulls.any() and is_missing.any():
                # Means pull every score towards the average sample's. So the genes that are there make up for the rest.
                shares = np.maximum(1 - is_missing @ pulls / pulls.sum(), LEAST_SHARED)
                for_scoring = self.means + (filled - self.means) / shares[:, None]
            yield PreparedRows(
                for_scoring, filled, misfits[rows] | (is_missing[:, is_used].mean(1) > 1 - LEAST_SHARED), rows
            )

    def _columns(self, values: Any, namings: list[pd.Index], is_used: NDArray[np.bool_]) -> NDArray[np.int64]:
        if self.genes is None or not namings:
            if values.shape[1] != len(self.means):
                raise ValueError(
                    f"X has {values.shape[1]} features, but ExpressionClassifier is expecting {len(self.means)} "
                    "features as input. Genes can be matched only where both sides name them."
                )
            if self.genes is not None:
                warnings.warn(
                    "X has no gene names, so its columns are taken to be the model's, in order.", stacklevel=2
                )
            return np.arange(len(self.means))
        columns = match_genes(self.genes.tolist(), namings, is_used)
        if len(absent := self.genes[is_used & (columns < 0)]):
            warnings.warn(
                f"{len(absent):,} of the model's {is_used.sum():,} genes are absent, and are filled with their "
                f"training means: {listed(absent)}. Training on the shared genes alone would do better.",
                stacklevel=2,
            )
        return columns

    def _misfits(self, values: Any) -> NDArray[np.bool_]:
        too_low, too_high = self.scale.misfits(values)
        for is_off, look in ((too_low, "have been logged, or logged again"), (too_high, "not have been logged")):
            if is_off.mean() > 0.5:
                raise ValueError(
                    f"The model was trained on {SCALES[self.scale.kind]}, but {is_off.sum():,} of these "
                    f"{len(is_off):,} samples are on another scale: they seem to {look}. Give values as they were in "
                    "training, since the model does its own transform. If they are, use --no-check-scale."
                )
        return too_low | too_high
