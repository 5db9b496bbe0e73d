"""A fitted score function: a weighted sum of kernel values against the support samples."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import isqrt
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.features import Samples
from torchsvm.gram.budget import Budget
from torchsvm.kernels import Kernel, Linear
from torchsvm.kernels.points import Points
from torchsvm.kernels.tiles import tiles
from torchsvm.runtime import CPU, spans


class _Placed(NamedTuple):
    """An expansion on a device. Each output's terms are a row of `slots` and `weights`, padded with weight 0."""

    points: Points
    slots: Tensor
    weights: Tensor
    biases: Tensor


@dataclass(eq=False)
class Expansion:
    """scores(z) = coefficients @ k(support, z) + biases. It lives on the host, so it loads on any machine."""

    kernel: Kernel
    support: Samples
    coefficients: sparse.csr_array  # (outputs, support)
    biases: NDArray[np.float64]  # (outputs,)
    dtype: torch.dtype  # Of the kernel values: float64 where the fit needed it.
    _placed: dict[torch.device, _Placed] = field(default_factory=dict, init=False, repr=False)

    def stream(self, samples: Samples, cache_size: float | None) -> Iterator[Tensor]:
        """The float64 scores (some samples, outputs) of successive runs of samples, on their device."""
        points, slots, weights, biases = self._place(samples.device)
        tile_size = Budget.of(cache_size, self.dtype, samples.device, matrix_size=len(points) * len(samples)).tile
        outputs = _counting(len(biases), samples.device)
        widest = max(len(points), len(outputs), samples.entry_cost, self.support.entry_cost)
        for run in spans(len(samples), max(isqrt(tile_size), int(tile_size / widest))):
            queries = self.kernel.embed(samples.take(run), self.dtype)
            scores = biases[:, None].repeat(1, len(queries))
            every_query = _every_column(scores)
            for rows, columns, values in tiles(self.kernel.tile, points, queries, tile_size):
                ops.add_rows(scores, outputs, values, slots - rows.start, weights, every_query - columns.start)
            yield scores.T

    def weights(self) -> Any:
        """`coefficients @ support`, the weight vectors of a linear kernel: float64, and sparse if the samples are."""
        if sparse.issparse(self.support.data):
            return self.coefficients @ self.support.data
        matrix = torch.from_numpy(np.require(self.support.data, requirements=("C", "W")))
        weights = torch.zeros(len(self.biases), self.support.width, dtype=torch.float64, device=CPU)
        ops.add_rows(weights, _counting(len(weights), CPU), matrix, *self._terms(CPU), _every_column(weights))
        return weights.numpy()

    def collapsed(self) -> Self:
        """A linear kernel's expansion with one term an output, its weight vector."""
        identity = sparse.eye_array(len(self.biases), format="csr")
        return type(self)(Linear(), Samples.of(self.weights(), numeric=True), identity, self.biases, torch.float64)

    def _place(self, device: torch.device) -> _Placed:
        if device not in self._placed:
            points = self.kernel.embed(self.support.to(device), self.dtype)
            self._placed[device] = _Placed(points, *self._terms(device), torch.tensor(self.biases, device=device))
        return self._placed[device]

    def _terms(self, device: torch.device) -> tuple[Tensor, Tensor]:
        counts = np.diff(self.coefficients.indptr)
        is_term = np.arange(counts.max()) < counts[:, None]
        slots, weights = np.zeros(is_term.shape, np.int64), np.zeros(is_term.shape)
        slots[is_term], weights[is_term] = self.coefficients.indices, self.coefficients.data
        return torch.from_numpy(slots).to(device), torch.from_numpy(weights).to(device)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_placed": {}}


def _counting(length: int, device: torch.device) -> Tensor:
    return torch.arange(length, device=device)


def _every_column(matrix: Tensor) -> Tensor:
    return _counting(matrix.shape[1], matrix.device).repeat(len(matrix), 1)
