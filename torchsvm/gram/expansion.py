"""A fitted score function: a weighted sum of kernel values against the support samples."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from math import isqrt
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.features import Samples, to_numpy
from torchsvm.features.placing import place
from torchsvm.gram.budget import Budget
from torchsvm.kernels import Kernel, Linear
from torchsvm.kernels.costs import Costs
from torchsvm.kernels.points import Points
from torchsvm.kernels.tiles import LEAST_COLUMNS_FOR_WORKERS, UseOfTile, suits_workers, use_tiles
from torchsvm.runtime import CPU, empty, saved_as, spans, thresholds
from torchsvm.runtime.products import product
from torchsvm_ops import workers

_SAMPLES_TO_COME = 256  # How many samples a model is expected to score, at the least, once it has its weights.
_BYTES_A_SCORE = 64  # With the copies that turning scores into probabilities makes.
_LEAST_OUTPUTS_FOR_A_PRODUCT = 16
_ALWAYS_HELD = 1 << 24  # Weights are part of the model, and no kernel values: a small cache does not rule these out.


@dataclass(eq=False)
class _Placed:
    """An expansion on a device."""

    kernel: Kernel
    points: Any
    coefficients: sparse.csr_array
    biases: Tensor

    def by_tiles(self, queries: Points, tile_size: int) -> Tensor:
        """(queries, outputs): the scores, from tiles of kernel values against the support."""
        scores = empty(len(self.biases), len(queries), dtype=torch.float64, device=self.biases.device)
        scores.copy_(self.biases[:, None])
        use_tiles(self._adding_to(scores), self.kernel.tile, self.points, queries, tile_size, apart="columns")
        return scores.T

    def _adding_to(self, scores: Tensor) -> UseOfTile:
        """The function that adds a tile's terms to `scores` (outputs, queries)."""

        def by_product(rows: slice, columns: slice, values: Tensor) -> None:
            scores[:, columns] += product(self._dense_coefficients[:, rows], values.double())

        def on_host(rows: slice, columns: slice, values: Tensor) -> None:
            ops.add_terms(scores, *self._compressed, values.contiguous(), rows.start, columns.start)

        if self._is_by_product:
            _ = self._dense_coefficients  # Made now, or each worker would.
            return by_product
        if scores.is_cpu:
            return on_host
        slots, weights = self._terms
        outputs = _counting(len(scores), scores.device)
        every_query = _every_column(scores)

        def by_rows(rows: slice, columns: slice, values: Tensor) -> None:
            ops.add_rows(scores, outputs, values, slots - rows.start, weights, every_query - columns.start)

        return by_rows

    def is_for_workers(self, queries: Samples) -> bool:
        is_dense = not (queries.is_sparse or queries.is_on_disk)
        return is_dense and len(queries) >= LEAST_COLUMNS_FOR_WORKERS and suits_workers(self.points)

    def by_weights(self, queries: Points) -> Tensor:
        """(queries, outputs): the scores, through the weights in the kernel's feature space."""
        return self.kernel.scores(queries, self._weights) + self.biases

    @property
    def _is_by_product(self) -> bool:
        """A GPU takes a matrix product, unless nearly all coefficients are zero, as those of many class pairs are.

        A CPU takes one only for many outputs, of which each draws on most of the support.
        """
        n_outputs, n_terms = self.coefficients.shape
        n_entries = n_outputs * n_terms
        if self.biases.is_cpu:
            is_dense = self.coefficients.nnz > thresholds.DENSE_ENOUGH * n_entries
            return is_dense and n_outputs >= _LEAST_OUTPUTS_FOR_A_PRODUCT
        return self.coefficients.nnz >= thresholds.LEAST_DENSITY_FOR_A_PRODUCT * n_entries

    @cached_property
    def _compressed(self) -> tuple[Tensor, Tensor, Tensor]:
        """The coefficients in compressed rows: where each output's terms start, their positions and their values."""
        matrix = self.coefficients
        arrays = (matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data.astype(np.float64))
        starts, positions, values = map(torch.from_numpy, arrays)
        return starts, positions, values

    @cached_property
    def _dense_coefficients(self) -> Tensor:
        """(outputs, support). It is made dense on the device, so that only the non-zero ones are uploaded."""
        device = self.biases.device
        return place(self.coefficients, device).dense_rows(_counting(len(self.biases), device))

    @cached_property
    def _terms(self) -> tuple[Tensor, Tensor]:
        return _terms(self.coefficients, self.biases.device)

    @cached_property
    def _weights(self) -> Any:
        coefficients = torch.from_numpy(self.coefficients.T.toarray()).to(self.biases.device)
        return self.kernel.weights(self.points, coefficients)


@saved_as("Expansion")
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
        n_outputs = len(self.biases)
        size = max(len(self.support), n_outputs) * len(samples)
        budget = Budget.of(cache_size, self.dtype, samples.device, matrix_size=size)
        by_weights = self._is_cheaper_by_weights(len(samples)) and self._n_weights <= max(budget.rows, _ALWAYS_HELD)
        # A run of samples is as long as its widest temporary allows.
        widest = max(samples.entry_cost, self.support.entry_cost)
        if not by_weights:
            widest = max(widest, len(self.support))
        run_length = max(isqrt(budget.tile), int(budget.tile / widest))
        most_scores = min(budget.for_tiles, budget.rows * self.dtype.itemsize // _BYTES_A_SCORE)
        run_length = min(run_length, max(most_scores, budget.tile) // n_outputs)
        for run in spans(len(samples), run_length):
            placed = self.place(samples.device)
            queried = samples.take(run)
            with workers.sharing(not by_weights and placed.is_for_workers(queried)):
                queries = self.kernel.embed(queried, self.dtype)
                if by_weights:
                    scores = placed.by_weights(queries)
                else:
                    scores = placed.by_tiles(queries, budget.tile)
            yield scores

    def work(self, n_samples: int) -> float:
        """The multiply-adds that scoring so many samples takes."""
        if self._is_cheaper_by_weights(n_samples):
            return len(self.biases) * self._costs.product * n_samples / len(self.support)
        return n_samples * len(self.support) * self._costs.entry

    def weights(self) -> Any:
        """`coefficients @ support`, the weight vectors of a linear kernel: float64, and sparse if the samples are."""
        if sparse.issparse(self.support.data):
            return self.coefficients @ self.support.data
        matrix = torch.from_numpy(np.require(self.support.data, requirements=("C", "W")))
        weights = torch.zeros(len(self.biases), self.support.width, dtype=torch.float64, device=CPU)
        terms = _terms(self.coefficients, CPU)
        ops.add_rows(weights, _counting(len(weights), CPU), matrix, *terms, _every_column(weights))
        return weights.numpy()

    def collapsed(self) -> Self:
        """A linear kernel's expansion with one term an output, its weight vector."""
        identity = sparse.eye_array(len(self.biases), format="csr")
        return type(self)(Linear(), Samples.of(self.weights(), numeric=True), identity, self.biases, torch.float64)

    def on_landmarks(self, device: torch.device) -> Self:
        """A low-rank kernel's expansion, as one of the exact kernel on its landmarks."""
        kernel: Any = self.kernel
        weights = torch.zeros(len(kernel.landmarks.samples), len(self.biases), dtype=torch.float64, device=device)
        for rows in spans(len(self.support), _ALWAYS_HELD // len(weights)):
            points = kernel.embed(self.support.take(rows).to(device), torch.float64)
            weights += kernel.weights(points, torch.from_numpy(self.coefficients[:, rows].T.toarray()).to(device))
        coefficients = sparse.csr_array(to_numpy(weights.T))
        return type(self)(kernel.kernel, kernel.landmarks.samples, coefficients, self.biases, torch.float64)

    def place(self, device: torch.device) -> _Placed:
        """The expansion on this device. It is made once, and kept."""
        if device not in self._placed:
            points = self.kernel.embed(self.support.to(device), self.dtype)
            biases = torch.tensor(self.biases, device=device)
            self._placed[device] = _Placed(self.kernel, points, self.coefficients, biases)
        return self._placed[device]

    @cached_property
    def _costs(self) -> Costs:
        if len(self.support):
            return self.kernel.costs(self.support)
        return Costs(0)

    @property
    def _n_weights(self) -> float:
        return len(self.biases) * self._costs.n_weights

    def _is_cheaper_by_weights(self, n_samples: int) -> bool:
        """The weights are kept, so their cost is spread over at least `_SAMPLES_TO_COME` samples."""
        outputs = len(self.biases)
        n_terms = len(self.support)
        n_samples = max(n_samples, _SAMPLES_TO_COME)
        by_weights = outputs * self._costs.product * (1 + n_samples / max(n_terms, 1)) / 2
        return by_weights < n_samples * n_terms * self._costs.entry

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_placed": {}}


def _terms(coefficients: sparse.csr_array, device: torch.device) -> tuple[Tensor, Tensor]:
    """The positions in the support and the values of the non-zero coefficients, as (outputs, terms) padded with 0."""
    counts = np.diff(coefficients.indptr)
    is_term = np.arange(counts.max()) < counts[:, None]
    slots = np.zeros(is_term.shape, np.int64)
    weights = np.zeros(is_term.shape)
    slots[is_term] = coefficients.indices
    weights[is_term] = coefficients.data
    return torch.from_numpy(slots).to(device), torch.from_numpy(weights).to(device)


def _counting(length: int, device: torch.device) -> Tensor:
    return torch.arange(length, device=device)


def _every_column(matrix: Tensor) -> Tensor:
    return _counting(matrix.shape[1], matrix.device).repeat(len(matrix), 1)
