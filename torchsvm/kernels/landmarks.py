"""Nystroem's approximation: samples are known only by their kernel values against a few landmarks."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchsvm.features import Rows, Samples, to_numpy
from torchsvm.features.dense import DenseFeatures
from torchsvm.kernels.contract import KernelContract
from torchsvm.kernels.tiles import fastest_tile, fill, whole_matrix
from torchsvm.runtime import empty, require_memory, saved_as, spans
from torchsvm.runtime.products import product

_LEAST_EIGENVALUE = 1e-8  # As a share of the largest. Below it, float32's rounding would outweigh the eigenvalue.
_MOST_IN_FLOAT64 = 1 << 24  # Values against the landmarks. More are held as float32.


@dataclass
class LandmarkValues:
    """Some points' kernel values against the landmarks. Times `whitening`, they are the points' features."""

    values: Tensor  # (points, landmarks)
    sizes: Tensor  # (points,): the exact kernel's diagonal.
    whitening: Tensor  # (landmarks, rank)
    _solved: Tensor | None = field(default=None, init=False)  # k(L, L)⁻¹ k(L, points), kept for the next tile.

    def __len__(self) -> int:
        return len(self.sizes)

    def take(self, rows: Rows) -> Self:
        return replace(self, values=self.values[rows], sizes=self.sizes[rows])

    def dots(self, other: "LandmarkValues") -> Tensor:
        """(self, other): the approximate kernel values."""
        if other._solved is None:
            other._solved = product(self.whitening, product(other.values.double(), self.whitening).T)
        return self.scores(other._solved).to(self.sizes.dtype)

    def squared_norms(self) -> Tensor:
        norms = [product(part.double(), self.whitening).square_().sum(1) for part in self.values.split(4096)]
        return torch.cat(norms).to(self.sizes.dtype)

    def weights(self, coefficients: Tensor) -> Tensor:
        """(landmarks, sums): the landmarks' coefficients that stand for the points' `coefficients` (points, sums)."""
        return self.whitening @ (self.whitening.T @ DenseFeatures(self.values).transposed_times(coefficients))

    def scores(self, weights: Tensor) -> Tensor:
        return DenseFeatures(self.values).times(weights)


@saved_as("Landmarks")
@dataclass(eq=False)
class Landmarks:
    """The training samples that the approximation is built on."""

    samples: Samples
    whitening: NDArray[np.float64]  # Its product with its transpose inverts the landmarks' kernel matrix.

    @classmethod
    def drawn(cls, kernel: KernelContract, samples: Samples, count: int, seed: int) -> Self:
        """Draw up to `count` of the samples, and factor the pseudo-inverse of their kernel matrix."""
        count = min(count, len(samples))
        device = samples.device
        n_processes = samples.team.size if samples.team else 1
        n_bytes = 4 * len(samples) * count / n_processes + 32 * count**2
        require_memory(n_bytes, device, f"Rank {count:,} on {len(samples):,} samples", "Lower the rank.")
        rows = np.random.default_rng(seed).choice(len(samples), count, replace=False)
        chosen = kernel.kept(samples, np.sort(rows))
        matrix = whole_matrix(kernel.tile, kernel.embed(chosen.to(device), torch.float64), device)
        if not matrix.isfinite().all():
            raise ValueError("The kernel's values overflow. Scale X down, or lower gamma or degree.")
        values, vectors = torch.linalg.eigh(matrix)
        is_kept = values >= _LEAST_EIGENVALUE * values[-1]
        whitening = vectors[:, is_kept] * values[is_kept].rsqrt().nan_to_num(0, 0)
        return cls(chosen, to_numpy(whitening))

    def values_of(self, kernel: KernelContract, samples: Samples, dtype: torch.dtype) -> LandmarkValues:
        """The samples' values against the landmarks.

        If they are many, they are held as float32 whatever `dtype` is. The rounded values then define the kernel, so
        its products are still exact.
        """
        device = samples.device
        shape = (len(samples), len(self.samples))
        if shape[0] * shape[1] > _MOST_IN_FLOAT64:
            stored_dtype = torch.float32
        else:
            stored_dtype = dtype
        values = empty(*shape, dtype=stored_dtype, device=device)
        sizes = []
        landmarks = kernel.embed(self.samples.to(device), stored_dtype)
        for rows in spans(len(samples), int(16 * fastest_tile(device) / samples.entry_cost)):
            points = kernel.embed(samples.take(rows), stored_dtype)
            fill(values[rows], kernel.tile, points, landmarks, fastest_tile(device))
            sizes.append(kernel.sizes(points).to(dtype))
        whitening = torch.from_numpy(np.require(self.whitening, requirements="W")).to(device)
        return LandmarkValues(values, torch.cat(sizes), whitening)
