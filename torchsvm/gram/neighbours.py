"""The training samples that lie nearest to others, in a kernel's distance: d² = k(x, x) + k(z, z) - 2 k(x, z)."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from math import isqrt
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial import KDTree
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.features import Samples, to_numpy
from torchsvm.gram.budget import Budget
from torchsvm.gram.space_tree import nearest_in_tree, suits_tree
from torchsvm.kernels import Kernel
from torchsvm.kernels.tiles import fastest_tile, use_tiles
from torchsvm.runtime import CPU, saved_as, spans, thresholds

_DIFFERENCE_COST = 300  # What subtracting a column of two gathered samples takes, in multiply-adds of a matrix product.


@saved_as("Neighbours")
@dataclass(eq=False)
class Neighbours:
    """A nearest-neighbour search over the training samples. It lives on the host, so it loads on any machine.

    Of samples at the same distance, the earlier is the nearer.
    """

    kernel: Kernel
    samples: Samples
    diagonal: NDArray[np.float64] | None  # Kept only where the samples cannot give it again.
    _placed: dict[tuple, tuple[Any, Tensor]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, kernel: Kernel, samples: Samples) -> Self:
        kept = kernel.kept(samples, np.arange(len(samples)))
        diagonal = None
        if not kept.width:  # A precomputed kernel keeps no values.
            diagonal = to_numpy(kernel.diagonal(kernel.embed(samples, torch.float64)))
        return cls(kernel, kept, diagonal)

    def __getstate__(self) -> dict[str, Any]:
        state = {**vars(self), "_placed": {}}
        state.pop("_tree", None)
        return state

    def work(self, n_queries: int) -> float:
        """The multiply-adds that searching for so many queries takes."""
        return n_queries * len(self.samples) * self.kernel.costs(self.samples).entry

    def nearest(self, queries: Samples, count: int, cache_size: float | None) -> Iterator[tuple[Tensor, Tensor]]:
        """For successive runs of queries, the distances and positions (queries, count), the nearest first."""
        if self.diagonal is not None:
            raise ValueError("A precomputed kernel gives no distances, since it lacks k(z, z) for the new samples.")
        is_quick_to_measure = _DIFFERENCE_COST * count * queries.width < len(self.samples) * queries.entry_cost
        for run, tile_size in self._runs(queries, count, cache_size):
            if self._is_by_tree(run, count):
                yield self._nearest_by_tree(run, count, tile_size)
            elif is_quick_to_measure and self._starts_in_float32(queries, count):
                positions = self._members_via_float32(run, count, tile_size)
                yield _in_order(self._exact_distances(run, positions), positions)
            else:
                yield self._nearest_in_float64(run, count, tile_size)

    def members(self, queries: Samples, count: int, cache_size: float | None) -> Iterator[Tensor]:
        """For successive runs of queries, the positions (queries, count) of the nearest samples, in any order."""
        starts_in_float32 = self._starts_in_float32(queries, count)
        for run, tile_size in self._runs(queries, count, cache_size):
            if self._is_by_tree(run, count):
                yield self._nearest_by_tree(run, count, tile_size)[1]
            elif starts_in_float32:
                yield self._members_via_float32(run, count, tile_size)
            else:
                yield self._members_in_float64(run, count, tile_size)

    def _is_by_tree(self, queries: Samples, count: int) -> bool:
        return self.kernel.is_linear and queries.device == CPU and suits_tree(self.samples, count)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.samples.data, balanced_tree=False)

    def _nearest_by_tree(self, queries: Samples, count: int, tile_size: int) -> tuple[Tensor, Tensor]:
        points = queries.features.dense_rows(torch.arange(len(queries), device=CPU))
        found = nearest_in_tree(self._tree, points.numpy(), count)
        distances = torch.from_numpy(found.distances)
        positions = torch.from_numpy(found.positions)
        if len(found.unsettled):
            rest = self._nearest_in_float64(queries.take(found.unsettled), count, tile_size)
            distances[found.unsettled], positions[found.unsettled] = rest
        return distances, positions

    def _nearest_in_float64(self, queries: Samples, count: int, tile_size: int) -> tuple[Tensor, Tensor]:
        points = self.kernel.embed(queries, torch.float64)
        half_squares, positions = self._lowest(points, count, tile_size, torch.float64, queries.device)
        _, diagonal = self._place(queries.device, torch.float64)
        left_out = self.kernel.diagonal(points)[:, None] + diagonal.min()  # What `_lowest` subtracted.
        squares = 2 * half_squares + left_out
        is_zero = squares <= 16 * torch.finfo(torch.float64).eps * left_out
        return squares.masked_fill_(is_zero, 0).sqrt_(), positions

    def _starts_in_float32(self, queries: Samples, count: int) -> bool:
        is_large = (
            self.work(len(queries)) >= thresholds.LEAST_WORK_FOR_FLOAT32_NEIGHBOURS
            and queries.width >= thresholds.LEAST_WIDTH_FOR_FLOAT32_NEIGHBOURS
        )
        return is_large and self.kernel.is_linear and count < len(self.samples)

    def _members_via_float32(self, queries: Samples, count: int, tile_size: int) -> Tensor:
        """(queries, count): the nearest samples, found in float32 with one to spare.

        A query is searched again in float64 if its last two are closer than rounding could account for.
        """
        points: Any = self.kernel.embed(queries, torch.float32)
        half_squares, positions = self._lowest(points, count + 1, tile_size, torch.float32, queries.device)
        training_points, _ = self._place(queries.device, torch.float32)
        sizes = training_points.product_sizes[positions].amax(1) + points.product_sizes
        precision = torch.finfo(torch.float32)
        positions = positions[:, :count].clone()
        error_bound = (8 + queries.entry_cost**0.5) * precision.eps * sizes + precision.tiny / precision.eps
        is_certain = half_squares[:, count] - half_squares[:, count - 1] > error_bound
        doubtful = (~is_certain).nonzero()[:, 0]
        if len(doubtful):
            positions[doubtful] = self._members_in_float64(queries.take(to_numpy(doubtful)), count, tile_size)
        return positions

    def _members_in_float64(self, queries: Samples, count: int, tile_size: int) -> Tensor:
        points = self.kernel.embed(queries, torch.float64)
        return self._lowest(points, count, tile_size, torch.float64, queries.device)[1]

    def _exact_distances(self, queries: Samples, positions: Tensor) -> Tensor:
        """The Euclidean distances (queries, count) to the samples at `positions`, by subtracting in float64."""
        samples = self.samples
        if queries.device != CPU:
            samples = samples.to(queries.device)
        features = samples.features
        parts = []
        query_rows = torch.arange(len(queries), device=queries.device)
        queries_at_once = fastest_tile(queries.device) // (4 * positions.shape[1] * queries.width)
        for rows in spans(len(queries), queries_at_once):
            neighbours = features.dense_rows(positions[rows].flatten())
            centres = queries.features.dense_rows(query_rows[rows])[:, None]
            differences = neighbours.view(len(centres), -1, queries.width).sub_(centres)
            parts.append(differences.square_().sum(2).sqrt_())
        return torch.cat(parts)

    def _lowest(
        self, queries: Any, count: int, tile_size: int, dtype: torch.dtype, device: torch.device
    ) -> tuple[Tensor, Tensor]:
        """Half the lowest squared distances and their positions, both (queries, count) and the nearest first.

        k(z, z) and the least k(x, x) are left out of the squares. They change no order, and would add rounding.
        """
        points, diagonal = self._place(device, dtype)
        offsets = (diagonal - diagonal.min()) / 2
        lowest = torch.full((len(queries), count), torch.inf, dtype=dtype, device=device)
        positions = torch.zeros_like(lowest, dtype=torch.int64)

        def keep(rows: slice, columns: slice, values: Tensor) -> None:
            ops.keep_lowest(lowest[columns], positions[columns], values.contiguous(), offsets[rows], rows.start)

        use_tiles(keep, self.kernel.tile, points, queries, tile_size, apart="columns")
        if dtype == torch.float64 and not lowest.isfinite().all():
            raise ValueError("The distances are not finite, because the kernel's values overflow. Scale X down.")
        return _in_order(lowest, positions)

    def _runs(self, queries: Samples, count: int, cache_size: float | None) -> Iterator[tuple[Samples, int]]:
        """Successive runs of the queries, each with the size of a tile."""
        size = len(self.samples) * len(queries)
        tile_size = Budget.of(cache_size, torch.float64, queries.device, matrix_size=size).tile
        longest = max(isqrt(tile_size), int(16 * tile_size / max(count, queries.entry_cost)))
        return ((queries.take(rows), tile_size) for rows in spans(len(queries), longest))

    def _place(self, device: torch.device, dtype: torch.dtype) -> tuple[Any, Tensor]:
        """The training samples' points and diagonal on this device. They are made once, and kept."""
        if (device, dtype) not in self._placed:
            points = self.kernel.embed(self.samples.to(device), dtype)
            if self.diagonal is None:
                diagonal = self.kernel.diagonal(points)
            else:
                diagonal = torch.tensor(self.diagonal, device=device)
            self._placed[device, dtype] = points, diagonal
        return self._placed[device, dtype]


def _in_order(values: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
    """Sort each row by value, and equal values by position."""
    positions, order = positions.sort(1)
    values, order = values.gather(1, order).sort(dim=1, stable=True)
    return values, positions.gather(1, order)
