"""The training samples that lie nearest to others, in a kernel's distance: d² = k(x, x) + k(z, z) - 2 k(x, z)."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import isqrt
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.features import Samples, to_numpy
from torchsvm.gram.budget import Budget
from torchsvm.kernels import Kernel
from torchsvm.kernels.tiles import fastest_tile, tiles
from torchsvm.runtime import CPU, saved_as, spans, thresholds

_A_DIFFERENCE = 300  # What subtracting a column of two gathered samples takes, in multiply-adds of a matrix product.


@saved_as("Neighbours")
@dataclass(eq=False)
class Neighbours:
    """Like an `Expansion`, it lives on the host. Of samples at the same distance, the earlier is the nearer."""

    kernel: Kernel
    samples: Samples
    diagonal: NDArray[np.float64] | None  # Kept only where the samples cannot give it again.
    _placed: dict[tuple, tuple[Any, Tensor]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, kernel: Kernel, samples: Samples) -> Self:
        kept = kernel.kept(samples, np.arange(len(samples)))
        if kept.width:
            diagonal = None
        else:
            diagonal = to_numpy(kernel.diagonal(kernel.embed(samples, torch.float64)))
        return cls(kernel, kept, diagonal)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_placed": {}}

    def work(self, n_queries: int) -> float:
        return n_queries * len(self.samples) * self.kernel.costs(self.samples).entry

    def nearest(self, queries: Samples, count: int, cache_size: float | None) -> Iterator[tuple[Tensor, Tensor]]:
        """For successive runs of queries, the distances and positions (queries, count), the nearest first."""
        if self.diagonal is not None:
            raise ValueError("A precomputed kernel gives no distances, since it lacks k(z, z) for the new samples.")
        is_few = _A_DIFFERENCE * count * queries.width < len(self.samples) * queries.entry_cost
        for run, tile_size in self._runs(queries, count, cache_size):
            if is_few and self._starts_rough(queries, count):
                positions = self._members(run, count, tile_size)
                yield _in_order(self._measured(run, positions), positions)
                continue
            points = self.kernel.embed(run, torch.float64)
            halves, positions = self._lowest(points, count, tile_size, torch.float64, run.device)
            sizes = self.kernel.diagonal(points)[:, None] + self._place(run.device, torch.float64)[1].min()
            squares = 2 * halves + sizes
            yield squares.masked_fill_(squares <= 16 * torch.finfo(torch.float64).eps * sizes, 0).sqrt_(), positions

    def members(self, queries: Samples, count: int, cache_size: float | None) -> Iterator[Tensor]:
        """The same positions, in any order."""
        starts_rough = self._starts_rough(queries, count)
        for run, tile_size in self._runs(queries, count, cache_size):
            yield self._members(run, count, tile_size) if starts_rough else self._exact(run, count, tile_size)

    def _starts_rough(self, queries: Samples, count: int) -> bool:
        is_large = (
            self.work(len(queries)) >= thresholds.LEAST_WORK_FOR_FLOAT32_NEIGHBOURS
            and queries.width >= thresholds.LEAST_WIDTH_FOR_FLOAT32_NEIGHBOURS
        )
        return is_large and self.kernel.is_linear and count < len(self.samples)

    def _members(self, queries: Samples, count: int, tile_size: int) -> Tensor:
        """Float32 settles each query whose next neighbour is further than its rounding could account for."""
        points: Any = self.kernel.embed(queries, torch.float32)
        halves, positions = self._lowest(points, count + 1, tile_size, torch.float32, queries.device)
        sizes = self._place(queries.device, torch.float32)[0].product_sizes[positions].amax(1) + points.product_sizes
        precision = torch.finfo(torch.float32)
        positions = positions[:, :count].clone()
        blur = (8 + queries.entry_cost**0.5) * precision.eps * sizes + precision.tiny / precision.eps
        if len(doubtful := (~(halves[:, count] - halves[:, count - 1] > blur)).nonzero()[:, 0]):
            positions[doubtful] = self._exact(queries.take(to_numpy(doubtful)), count, tile_size)
        return positions

    def _exact(self, queries: Samples, count: int, tile_size: int) -> Tensor:
        points = self.kernel.embed(queries, torch.float64)
        return self._lowest(points, count, tile_size, torch.float64, queries.device)[1]

    def _measured(self, queries: Samples, positions: Tensor) -> Tensor:
        """Euclidean distances, by subtracting."""
        features = (self.samples if queries.device == CPU else self.samples.to(queries.device)).features
        parts = []
        everyone = torch.arange(len(queries), device=queries.device)
        for rows in spans(len(queries), fastest_tile(queries.device) // (4 * positions.shape[1] * queries.width)):
            theirs = features.dense_rows(positions[rows].flatten())
            own = queries.features.dense_rows(everyone[rows])[:, None]
            parts.append(theirs.view(len(own), -1, queries.width).sub_(own).square_().sum(2).sqrt_())
        return torch.cat(parts)

    def _lowest(
        self, queries: Any, count: int, tile_size: int, dtype: torch.dtype, device: torch.device
    ) -> tuple[Tensor, Tensor]:
        """Half the squared distances, less a term for each query that would only blur them."""
        points, diagonal = self._place(device, dtype)
        offsets = (diagonal - diagonal.min()) / 2
        lowest = torch.full((len(queries), count), torch.inf, dtype=dtype, device=device)
        positions = torch.zeros_like(lowest, dtype=torch.int64)
        for rows, columns, values in tiles(self.kernel.tile, points, queries, tile_size):
            ops.keep_lowest(lowest[columns], positions[columns], values.contiguous(), offsets[rows], rows.start)
        if dtype == torch.float64 and not lowest.isfinite().all():
            raise ValueError("The distances are not finite, because the kernel's values overflow. Scale X down.")
        return _in_order(lowest, positions)

    def _runs(self, queries: Samples, count: int, cache_size: float | None) -> Iterator[tuple[Samples, int]]:
        size = len(self.samples) * len(queries)
        tile_size = Budget.of(cache_size, torch.float64, queries.device, matrix_size=size).tile
        longest = max(isqrt(tile_size), int(16 * tile_size / max(count, queries.entry_cost)))
        return ((queries.take(rows), tile_size) for rows in spans(len(queries), longest))

    def _place(self, device: torch.device, dtype: torch.dtype) -> tuple[Any, Tensor]:
        if (device, dtype) not in self._placed:
            points = self.kernel.embed(self.samples.to(device), dtype)
            if self.diagonal is None:
                own = self.kernel.diagonal(points)
            else:
                own = torch.tensor(self.diagonal, device=device)
            self._placed[device, dtype] = points, own
        return self._placed[device, dtype]


def _in_order(values: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
    positions, order = positions.sort(1)
    values, order = values.gather(1, order).sort(dim=1, stable=True)
    return values, positions.gather(1, order)
