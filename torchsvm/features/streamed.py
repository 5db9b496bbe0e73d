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
from torchsvm.runtime import free_bytes, spans

_LEAST_ROWS = 512  # A tile's narrow side is used again and again, so it is always placed.


def piece_entries(device: torch.device) -> int:
    """How many entries of the data are on the device at a time."""
    if device.type == "cpu":
        return 1 << 22
    return min(1 << 26, free_bytes(device) // 256)


class StreamedFeatures(Pieces):
    def __init__(self, matrix: DiskMatrix, device: torch.device) -> None:
        self.matrix = matrix
        self.shape = matrix.shape
        self.is_sparse = matrix.is_sparse
        self._device = device
        if matrix.dtype == "float32":
            self._dtype = torch.float32
        else:
            self._dtype = torch.float64
        self._steps: tuple[tuple[str, tuple], ...] = ()  # The methods to apply to each piece, and their arguments.
        self._piece_rows = max(piece_entries(device) // matrix.row_entries, 1)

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
        """A few rows are loaded onto the device now. More stay streamed."""
        host_rows = rows if isinstance(rows, slice) else rows.cpu().numpy()
        taken = self._with_matrix(self.matrix[host_rows])
        if len(taken) <= max(self._piece_rows, _LEAST_ROWS):
            return taken._piece(slice(None))
        return taken

    def in_one_piece(self) -> Features:
        return self._piece(slice(None))

    def stacked(self, function: Callable[..., Tensor], *arguments: Any) -> Tensor:
        return torch.cat(list(self._results(function, arguments)))

    def summed(self, function: Callable[..., Tensor], *arguments: Any) -> Tensor:
        return reduce(torch.add, self._results(function, arguments))

    def mapped(self, method: str, dtype: torch.dtype, *arguments: Any) -> Self:
        mapped = self._with_matrix(self.matrix)
        mapped._steps = (*self._steps, (method, arguments))
        mapped._dtype = dtype
        return mapped

    def _results(self, function: Callable[..., Tensor], arguments: tuple) -> Iterator[Tensor]:
        return (function(self._piece(rows), rows, *arguments) for rows in spans(len(self), self._piece_rows))

    def _piece(self, rows: slice) -> Features:
        piece = self.matrix[rows].placed(self.device)
        for method, arguments in self._steps:
            piece = getattr(piece, method)(*arguments)
        return piece

    def _with_matrix(self, matrix: DiskMatrix) -> Self:
        """A copy that streams another matrix, without what has been cached about this one."""
        streamed = copy(self)
        for name, value in vars(Pieces).items():
            if isinstance(value, cached_property):
                vars(streamed).pop(name, None)
        streamed.matrix = matrix
        streamed.shape = matrix.shape
        return streamed
