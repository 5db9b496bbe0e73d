"""Shares out the memory that kernel values may take."""

import gc
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeVar

import torch

from torchsvm.kernels.tiles import fastest_tile
from torchsvm.runtime import free_bytes
from torchsvm.runtime.memory import n_sharing_memory

_SHARE_OF_FREE_MEMORY = 0.5
_TILES_ALIVE = 8  # A tile, and the temporaries that a composite kernel makes on the way to it.
_SMALLEST_TILE = 256
_SMALL_MATRIX = 1 << 20  # Asking what is free would take longer than working on this one.
_ASSUMED_FREE_BYTES = 1 << 29  # For such a matrix.
_LEAST_MEGABYTES = 0.1
Result = TypeVar("Result")


@dataclass(frozen=True)
class Budget:
    """Numbers of kernel values: in one tile, in the working sets' blocks, and in stored rows."""

    tile: int
    blocks: int
    rows: int
    dtype: torch.dtype

    @property
    def for_tiles(self) -> int:
        """The values that are set aside for a tile and its temporaries."""
        return _TILES_ALIVE * self.tile

    @classmethod
    def of(cls, megabytes: float | None, dtype: torch.dtype, device: torch.device, *, matrix_size: int) -> Self:
        """The budget for work on a kernel matrix of `matrix_size` entries."""
        if matrix_size > _SMALL_MATRIX:
            free = free_bytes(device) // n_sharing_memory(device)
        else:
            free = _ASSUMED_FREE_BYTES
        if megabytes is None:
            n_bytes = _SHARE_OF_FREE_MEMORY * free
        else:
            n_bytes = min(megabytes * 2**20, 0.9 * free)
        total = int(n_bytes) // dtype.itemsize
        tile = max(min(fastest_tile(device), total // (4 * _TILES_ALIVE)), _SMALLEST_TILE)
        blocks = max(min(total // 4, 64 * fastest_tile(device)), _SMALLEST_TILE)
        rows = max(total - blocks - _TILES_ALIVE * tile, 0)
        return cls(tile, blocks, rows, dtype)


def shrinking(job: Callable[[float | None], Result], megabytes: float | None, device: torch.device) -> Result:
    """Run a job with this cache and, each time that the device runs out of memory, again with a quarter of it."""
    while True:
        try:
            return job(megabytes)
        except torch.OutOfMemoryError as error:
            reason = str(error)  # The error's frames hold the tensors, so the retry waits until it is gone.
        gc.collect()
        available = _SHARE_OF_FREE_MEMORY * free_bytes(device) / 2**20
        megabytes = min(megabytes or math.inf, available) / 4
        if megabytes < _LEAST_MEGABYTES:
            raise MemoryError(f"{device} has too little memory for this job, even in the smallest tiles. {reason}")
