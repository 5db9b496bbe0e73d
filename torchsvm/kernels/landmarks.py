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

_LEAST_EIGENVALUE = 1e-8  # Of the largest. Below it, the rounding of a float32 kernel value would outweigh the value.
_MOST_IN_FLOAT64 = 1 << 24


@dataclass
class Likenesses:
    """Some points' kernel values against the landmarks. Times `whitening`, they are the points' features."""

    values: Tensor
    sizes: Tensor  # The exact kernel's.
    whitening: Tensor
    _solved: Tensor | None = field(default=None, init=False)

    def __len__(self) -> int:
        return len(self.sizes)

    def take(self, rows: Rows) -> Self:
        return replace(self, values=self.values[rows], sizes=self.sizes[rows])

    def dots(self, other: "Likenesses") -> Tensor:
        if other._solved is None:
            other._solved = self.whitening @ (other.values.double() @ self.whitening).T
        return self.scores(other._solved).to(self.sizes.dtype)

    def squared_norms(self) -> Tensor:
        norms = [(part.double() @ self.whitening).square_().sum(1) for part in self.values.split(4096)]
        return torch.cat(norms).to(self.sizes.dtype)

    def weights(self, coefficients: Tensor) -> Tensor:
        """The landmarks' coefficients."""
        return self.whitening @ (self.whitening.T @ DenseFeatures(self.values).transposed_times(coefficients))

    def scores(self, weights: Tensor) -> Tensor:
        return DenseFeatures(self.values).times(weights)


@saved_as("Landmarks")
@dataclass(eq=False)
class Landmarks:
    samples: Samples
    whitening: NDArray[np.float64]  # Its product with its transpose inverts the landmarks' kernel matrix.

    @classmethod
    def drawn(cls, kernel: KernelContract, samples: Samples, count: int, seed: int) -> Self:
        count = min(count, len(samples))
        device = samples.device
        size = 4 * len(samples) * count / (samples.team.size if samples.team else 1) + 32 * count**2
        require_memory(size, device, f"Rank {count:,} on {len(samples):,} samples", "Lower the rank.")
        chosen = kernel.kept(samples, np.sort(np.random.default_rng(seed).choice(len(samples), count, replace=False)))
        matrix = whole_matrix(kernel.tile, kernel.embed(chosen.to(device), torch.float64), device)
        if not matrix.isfinite().all():
            raise ValueError("The kernel's values overflow. Scale X down, or lower gamma or degree.")
        values, vectors = torch.linalg.eigh(matrix)
        is_kept = values >= _LEAST_EIGENVALUE * values[-1]
        return cls(chosen, to_numpy(vectors[:, is_kept] * values[is_kept].rsqrt().nan_to_num(0, 0)))

    def likenesses(self, kernel: KernelContract, samples: Samples, dtype: torch.dtype) -> Likenesses:
        """Many are held as float32 whatever `dtype` is. They then define the kernel, and products are still exact."""
        device = samples.device
        shape = (len(samples), len(self.samples))
        if shape[0] * shape[1] > _MOST_IN_FLOAT64:
            held = torch.float32
        else:
            held = dtype
        values = empty(*shape, dtype=held, device=device)
        sizes = []
        landmarks = kernel.embed(self.samples.to(device), held)
        for rows in spans(len(samples), int(16 * fastest_tile(device) / samples.entry_cost)):
            points = kernel.embed(samples.take(rows), held)
            fill(values[rows], kernel.tile, points, landmarks, fastest_tile(device))
            sizes.append(kernel.sizes(points).to(dtype))
        return Likenesses(values, torch.cat(sizes), torch.from_numpy(np.require(self.whitening, None, "W")).to(device))
