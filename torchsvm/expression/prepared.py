"""New samples in a model's terms. Sparse ones stay sparse, though genes are filled in and a cohort is adjusted."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from torchsvm.expression.conversion import Conversion
from torchsvm.expression.matrices import checked, squared
from torchsvm.expression.scales import Scale
from torchsvm.features.on_disk import DiskMatrix
from torchsvm.features.placing import place, shared
from torchsvm.runtime import CPU, own_settings, saved_as, spans

_ENTRIES_AT_ONCE = 1 << 22


@saved_as("GeneMap")
@dataclass(frozen=True)
class GeneMap:
    """Takes each gene's value x to `slope * x + offset`. A slope of 0 marks a gene of which nothing is known."""

    slopes: NDArray[np.float64]
    offsets: NDArray[np.float64]

    @classmethod
    def identity(cls, n_genes: int) -> "GeneMap":
        return cls(np.ones(n_genes), np.zeros(n_genes))


class PreparedRows(NamedTuple):
    """A run of samples, with the training mean for whatever is missing.

    A map would make sparse `values` dense. So it is left `pending`, and the methods give the results as if it had been
    applied.
    """

    values: Any  # (samples, the model's genes)
    pending: GeneMap | None
    is_missing: NDArray[np.bool_]  # (samples, genes), or (1, genes) if all samples lack the same ones.
    means: NDArray[np.float64]  # Of the genes, in training.
    rows: slice  # Among all the new samples.

    @classmethod
    def complete(cls, values: Any) -> "PreparedRows":
        """Transformed samples that lack nothing."""
        n_samples, n_genes = values.shape
        return cls(values, None, np.zeros((1, n_genes), bool), np.zeros(n_genes), slice(0, n_samples))

    def times(self, matrix: NDArray[np.float64]) -> NDArray[np.float64]:
        """The product with a matrix (genes, k)."""
        if not sparse.issparse(self.values):
            return self.values @ matrix
        offsets = np.zeros(matrix.shape[1])
        if self.pending is not None:
            offsets = self.pending.offsets @ matrix
            matrix = self.pending.slopes[:, None] * matrix
        with own_settings(CPU):  # SciPy's product would use one core.
            return place(self.values, CPU).times(shared(matrix)).numpy() + offsets

    def dots(self, vectors: NDArray[np.float64], choices: NDArray[np.int64]) -> NDArray[np.float64]:
        """(samples,): each sample's product with its own choice among some vectors (k, genes)."""
        if not sparse.issparse(self.values):
            return self.times(vectors.T)[np.arange(len(choices)), choices]
        offsets = np.zeros(len(vectors))
        if self.pending is not None:
            offsets = vectors @ self.pending.offsets
            vectors = vectors * self.pending.slopes
        is_chosen = choices[:, None] == np.arange(len(vectors))
        with own_settings(CPU):
            products = place(self.values, CPU).times_where(shared(vectors.T), shared(is_chosen))
        return products.numpy()[is_chosen] + offsets[choices]

    def squares_times(self, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        """(samples,): the weighted sum of each sample's squares."""
        if not sparse.issparse(self.values):
            return np.einsum("sg,sg,g->s", self.values, self.values, weights)
        if self.pending is None:
            return squared(self.values) @ weights
        slopes = self.pending.slopes
        offsets = self.pending.offsets
        quadratic = squared(self.values) @ (weights * slopes**2)
        return quadratic + self.values @ (2 * weights * slopes * offsets) + weights @ offsets**2

    def columns(self, genes: NDArray[np.int64]) -> Any:
        """Some genes, in order. They are sparse only if no map is pending."""
        chosen = self.values
        if len(genes) < self.values.shape[1]:
            chosen = chosen[:, genes]
        if self.pending is None:
            return chosen
        return chosen.toarray() * self.pending.slopes[genes] + self.pending.offsets[genes]

    def known_counts(self) -> NDArray[np.int64]:
        """(genes,): how many samples have each."""
        n_samples = self.values.shape[0]
        return n_samples - self.is_missing.sum(0) * (n_samples // len(self.is_missing))

    def known_sums(self) -> NDArray[np.float64]:
        """(genes,): each one's sum over the samples that have it."""
        n_samples = self.values.shape[0]
        sums = np.ones(n_samples) @ self.values
        if self.pending is not None:
            sums = sums * self.pending.slopes + n_samples * self.pending.offsets
        return sums - (n_samples - self.known_counts()) * self.means

    def known_squares(self) -> NDArray[np.float64]:
        """(genes,): likewise, the sum of its squares."""
        n_samples = self.values.shape[0]
        counts = self.known_counts()
        squares = np.ones(n_samples) @ squared(self.values)
        if self.pending is None:
            return squares - (n_samples - counts) * self.means**2
        offsets = self.pending.offsets
        return squares * self.pending.slopes**2 + 2 * offsets * self.known_sums() - counts * offsets**2

    def known_share(self, weights: NDArray) -> NDArray[np.float64]:
        """(samples,) or (1,): how much of the genes' total weight is on those that are not missing."""
        if not self.is_missing.any() or not weights.any():
            return np.ones(1)
        return 1 - self.is_missing @ weights.astype(float) / weights.sum()

    def in_parts(self, n_genes: int) -> Iterator["PreparedRows"]:
        """Shorter runs, in which so many `columns` can be dense, several times over."""
        for part in spans(self.values.shape[0], _ENTRIES_AT_ONCE // n_genes):
            is_missing = self.is_missing
            if len(is_missing) > 1:
                is_missing = is_missing[part]
            rows = slice(self.rows.start + part.start, self.rows.start + part.stop)
            yield PreparedRows(self.values[part], self.pending, is_missing, self.means, rows)


@dataclass(frozen=True)
class NewSamples:
    """Samples whose genes are matched, and which the `conversion` brings to the form that `scale` takes."""

    values: Any  # (samples, present genes). It may be a view, which is read a run at a time.
    present: NDArray[np.int64]  # Those genes' positions among the model's.
    scale: Scale
    means: NDArray[np.float64]  # Of all the model's genes, in training.
    adjustment: GeneMap | None
    is_misfit: NDArray[np.bool_]  # Whether a sample seems to be on another scale.
    conversion: Conversion | None = None

    def __len__(self) -> int:
        return self.values.shape[0]

    def measured(self) -> Iterator[tuple[slice, Any]]:
        """Runs of the samples, converted and not yet transformed, each with its place among them all."""
        entries_a_sample = len(self.means)
        if isinstance(self.values, DiskMatrix):
            entries_a_sample = self.values.row_entries
        elif sparse.issparse(self.values):
            entries_a_sample = self.values.nnz // len(self) + 1
        for rows in spans(len(self), _ENTRIES_AT_ONCE // entries_a_sample):
            part = self.values[rows]
            if isinstance(part, DiskMatrix):
                part = checked(part.load(), rows.start)
            if self.conversion is not None:
                part = self.conversion(part)
            yield rows, part

    def runs(self) -> Iterator[PreparedRows]:
        """The samples, transformed a bounded number at a time."""
        n_genes = len(self.means)
        is_absent = np.ones(n_genes, bool)
        is_absent[self.present] = False
        gene_map = self.adjustment
        if is_absent.any():
            gene_map = gene_map or GeneMap.identity(n_genes)
            gene_map = GeneMap(gene_map.slopes * ~is_absent, np.where(is_absent, self.means, gene_map.offsets))
        if gene_map is not None:
            is_absent = gene_map.slopes == 0

        for rows, measured in self.measured():
            part = self._widened(self.scale.transform(measured, self.present, float))
            if sparse.issparse(part):
                yield PreparedRows(part, gene_map, is_absent[None], self.means, rows)
                continue
            if gene_map is not None:
                part *= gene_map.slopes
                part += gene_map.offsets
            is_missing = is_absent[None]
            if np.isnan(part.sum()):
                is_missing = is_missing | np.isnan(part)
                np.copyto(part, self.means, where=is_missing)
            yield PreparedRows(part, None, is_missing, self.means, rows)

    def _widened(self, part: Any) -> Any:
        """With a column for each of the model's genes, which is 0 for an absent one."""
        shape = (part.shape[0], len(self.means))
        if part.shape == shape:
            return part
        if sparse.issparse(part):
            columns = self.present.astype(part.indices.dtype)[part.indices]
            return sparse.csr_array((part.data, columns, part.indptr), shape=shape)
        widened = np.zeros(shape)
        widened[:, self.present] = part
        return widened
