"""A data matrix that stays on the host or on disk, and passes through the device a run of rows at a time."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import cached_property, reduce
from typing import Any, Self

import torch
from torch import Tensor

from torchsvm.features.base import Features, Rows
from torchsvm.features.on_disk import DiskMatrix
from torchsvm.features.pieces import Pieces
from torchsvm.features.placing import place
from torchsvm.runtime import free_bytes, spans

_LEAST_ROWS = 512  # A tile's narrow side is used again and again, so it is always placed.


def piece_entries(device: torch.device) -> int:
    return 1 << 22 if device.type == "cpu" else min(1 << 26, free_bytes(device) // 256)


class StreamedFeatures(Pieces):
    def __init__(self, matrix: DiskMatrix, device: torch.device) -> None:
        self.matrix, self.shape, self.is_sparse, self._device = matrix, matrix.shape, matrix.is_sparse, device
        self._dtype = torch.float32 if matrix.dtype == "float32" else torch.float64
        self._steps: tuple[tuple[str, tuple], ...] = ()
        self._run = max(piece_entries(device) // matrix.row_entries, 1)

    @property
    def dtype(self) -> torch.dtype:
        return self._dtype

    @property
    def device(self) -> torch.device:
        return self._device

    @property
    def n_entries(self) -> int:
        return len(self) * self.matrix.row_entries

    def take(self, rows: Rows) -> Features:
        """Few rows are placed at once."""
        taken = self._like(self.matrix[rows if isinstance(rows, slice) else rows.cpu().numpy()])
        return taken._piece(slice(None)) if len(taken) <= max(self._run, _LEAST_ROWS) else taken

    def stacked(self, function: Callable[..., Tensor], *arguments: Any) -> Tensor:
        return torch.cat(list(self._results(function, arguments)))

    def summed(self, function: Callable[..., Tensor], *arguments: Any) -> Tensor:
        return reduce(torch.add, self._results(function, arguments))

    def mapped(self, method: str, dtype: torch.dtype, *arguments: Any) -> Self:
        mapped = self._like(self.matrix)
        mapped._steps, mapped._dtype = (*self._steps, (method, arguments)), dtype
        return mapped

    def _results(self, function: Callable[..., Tensor], arguments: tuple) -> Iterator[Tensor]:
        return (function(self._piece(rows), rows, *arguments) for rows in spans(len(self), self._run))

    def _piece(self, rows: slice) -> Features:
        piece = place(self.matrix[rows].load(), self.device)
        for method, arguments in self._steps:
            piece = getattr(piece, method)(*arguments)
        return piece

    def _like(self, matrix: DiskMatrix) -> Self:
        like = copy(self)
        for name, value in vars(Pieces).items():
            if isinstance(value, cached_property):
                vars(like).pop(name, None)
        like.matrix, like.shape = matrix, matrix.shape
        return like
