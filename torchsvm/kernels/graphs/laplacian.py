"""A network's Laplacian L on a device, and functions of it times vectors, to the precision of float64."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import ive
from torch import Tensor

from torchsvm.features import Features, Samples
from torchsvm.kernels.linear_systems import conjugate_gradients

_NEGLIGIBLE = 1e-15
_MOST_TERMS = 20_000
_TOO_LARGE = "beta={:g} is too large for a network with such weights. Lower it, or use normalize=True."


class Laplacian:
    """L = D - A, for the adjacency matrix A and the diagonal matrix D of the degrees.

    With `normalize`, both sides are divided by the square root of D. A node with no edge has a row of zeros.
    """

    def __init__(self, adjacency: sparse.csr_array, device: torch.device, *, normalize: bool) -> None:
        degrees = adjacency.sum(1)
        self.sparse = sparse.diags_array(degrees) - adjacency
        if normalize:
            scaling = sparse.diags_array(np.where(degrees > 0, degrees, 1) ** -0.5)
            self.sparse = scaling @ self.sparse @ scaling
        self.device = device
        if normalize:
            self.eigenvalue_bound = 2.0
        else:
            self.eigenvalue_bound = _eigenvalue_bound(adjacency, degrees)
        self._remembered: tuple[tuple, Tensor] | None = None

    def remembered(self, make: Callable[["Laplacian"], Tensor], key: tuple) -> Tensor:
        """The dense matrix `make(self)`. The last one is cached, under `key`."""
        cached = self._remembered
        if cached is None or cached[0] != key:
            cached = (key, make(self))
            self._remembered = cached
        return cached[1]

    def exponential(self, beta: float) -> Tensor:
        """exp(-beta L), from an eigendecomposition that every beta shares."""
        values, vectors = self._spectrum
        root = vectors * torch.exp(-beta / 2 * values)
        return root @ root.T

    def inverse(self, beta: float) -> Tensor:
        """(1 + beta L)⁻¹."""
        matrix = self._dense().mul_(beta)
        matrix.diagonal().add_(1)
        factor, failure = torch.linalg.cholesky_ex(matrix)
        if failure:
            raise ValueError(_TOO_LARGE.format(beta))
        return torch.cholesky_inverse(factor)

    def diffuse(self, beta: float, vectors: Tensor) -> Tensor:
        """exp(-beta L) @ vectors, for vectors (nodes, columns).

        It sums Chebyshev's series in M = I - 2 L / eigenvalue_bound, whose eigenvalues are within ±1.
        """

        def m_times(block: Tensor) -> Tensor:
            return torch.add(block, self._features.times(block), alpha=-2 / self.eigenvalue_bound)

        coefficients = self.series(beta).tolist()
        total = coefficients[0] * vectors
        previous = vectors
        current = m_times(vectors)
        for coefficient in coefficients[1:]:
            total.add_(current, alpha=2 * coefficient)
            following = m_times(current).mul_(2).sub_(previous)
            previous = current
            current = following
        return total

    def series(self, beta: float) -> NDArray[np.float64]:
        """The Chebyshev coefficients of exp(-beta L) that are not negligible. They are scaled Bessel functions."""
        argument = beta * self.eigenvalue_bound / 2
        n_terms = 20 + 9 * math.sqrt(argument)
        if n_terms > _MOST_TERMS:
            raise ValueError(_TOO_LARGE.format(beta))
        coefficients = ive(np.arange(int(n_terms)), argument)
        return coefficients[coefficients > _NEGLIGIBLE]

    def solve(self, beta: float, vectors: Tensor) -> Tensor:
        """(1 + beta L)⁻¹ @ vectors, by conjugate gradients. The diagonal preconditioner evens out the hubs' degrees."""

        def times(block: Tensor) -> Tensor:
            return torch.add(block, self._features.times(block), alpha=beta)

        solution, is_solved = conjugate_gradients(times, vectors, 1 + beta * self.diagonal[:, None])
        if not is_solved:
            raise ValueError(_TOO_LARGE.format(beta))
        return solution

    @cached_property
    def diagonal(self) -> Tensor:
        return torch.from_numpy(self.sparse.diagonal()).to(self.device)

    @cached_property
    def _features(self) -> Features:
        return Samples.of(self.sparse, numeric=True).to(self.device).features

    @cached_property
    def _spectrum(self) -> tuple[Tensor, Tensor]:
        values, vectors = torch.linalg.eigh(self._dense())
        return values.clamp_min(0), vectors

    def _dense(self) -> Tensor:
        return torch.from_numpy(self.sparse.toarray()).to(self.device)


def _eigenvalue_bound(adjacency: sparse.csr_array, degrees: NDArray[np.float64]) -> float:
    """No eigenvalue of D - A exceeds the largest sum of a node's degree and its neighbours' mean one."""
    mean_neighbour_degrees = adjacency @ degrees / np.where(degrees > 0, degrees, 1)
    return float(np.max(degrees + mean_neighbour_degrees)) or 1.0
