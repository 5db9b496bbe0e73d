"""What a model remembers of its training samples: each class's mean, and each gene's variance within the classes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from torchsvm.expression.matrices import as_dense, entries, squared
from torchsvm.runtime import spans

_LEAST_TO_AVERAGE = 3  # The mean of fewer samples would all but be a patient's profile.
_ENTRIES_AT_ONCE = 1 << 21


def class_labels(target: NDArray, *, has_classes: bool) -> NDArray[np.int64]:
    """A regression has one class."""
    if has_classes:
        return target
    return np.zeros(len(target), np.int64)


class Centroids(NamedTuple):
    """A regression has one class."""

    means: NDArray[np.float64]  # (classes, genes)
    variances: NDArray[np.float64]  # (genes,)
    sizes: NDArray[np.float64]  # (classes,) how many samples each has.

    @property
    def shares(self) -> NDArray[np.float64]:
        return self.sizes / self.sizes.sum()

    def mixture(self, shares: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Each gene's mean and variance in a cohort that has the classes in these shares."""
        mean = shares @ self.means
        return mean, self.variances + shares @ np.square(self.means - mean)

    def precisions(self) -> NDArray[np.float64]:
        """The inverse variances, moderated so that a gene that happened to vary little does not outweigh the rest."""
        varying = self.variances[self.variances > 0]
        if not len(varying):
            return np.ones(len(self.variances))
        return 1 / (self.variances + np.median(varying))


class ClassSums(NamedTuple):
    """Sums over some samples, from which those of a fold can be taken away."""

    sums: NDArray[np.float64]  # (classes, genes)
    squares: NDArray[np.float64]  # (genes,)
    sizes: NDArray[np.float64]  # (classes,)

    @classmethod
    def of(cls, X: Any, labels: NDArray[np.int64], n_classes: int) -> "ClassSums":
        n_samples, n_genes = X.shape
        sums = np.zeros((n_classes, n_genes))
        squares = np.zeros(n_genes)
        for rows in spans(n_samples, _ENTRIES_AT_ONCE * n_samples // (entries(X).size + 1)):
            part = X[rows].astype(float, copy=False)
            ones = np.ones(part.shape[0])
            members = sparse.csr_array((ones, (labels[rows], np.arange(len(ones)))), shape=(n_classes, len(ones)))
            sums += as_dense(members @ part)
            squares += ones @ squared(part)
        return cls(sums, squares, np.bincount(labels, minlength=n_classes).astype(float))

    def moments(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Each gene's mean and variance over all the samples."""
        means = self.sums.sum(0) / self.sizes.sum()
        return means, np.maximum(self.squares / self.sizes.sum() - means**2, 0)

    def without(self, other: "ClassSums") -> "ClassSums":
        return ClassSums(self.sums - other.sums, self.squares - other.squares, self.sizes - other.sizes)

    def centroids(self) -> Centroids:
        """A class of one or two samples is given the mean of all samples."""
        n_samples = self.sizes.sum()
        is_averaged = self.sizes >= _LEAST_TO_AVERAGE
        means = self.sums / np.maximum(self.sizes, 1)[:, None]
        means[~is_averaged] = self.sums.sum(0) / n_samples
        residual_squares = self.squares - 2 * (means * self.sums).sum(0) + self.sizes @ means**2
        residual_squares[residual_squares < 1e-12 * self.squares] = 0  # What is left of a constant gene is rounding.
        return Centroids(means, residual_squares / max(n_samples - max(is_averaged.sum(), 1), 1), self.sizes)
