"""A data matrix of which each process of a team holds a run of the rows."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchsvm.features.base import Features, Rows
from torchsvm.features.pieces import Pieces
from torchsvm.runtime.team import Held, Team, task


class Shareable(Protocol):
    """What this module needs of `Samples`, which in turn needs this module."""

    @property
    def team(self) -> Team | None: ...
    @property
    def row_numbers(self) -> NDArray[np.int64]: ...
    @property
    def device(self) -> torch.device: ...
    @property
    def width(self) -> int: ...
    @property
    def row_entries(self) -> int: ...
    @property
    def is_sparse(self) -> bool: ...
    @property
    def is_float32(self) -> bool: ...
    def __len__(self) -> int: ...
    def alone(self) -> Self: ...
    def take(self, rows: Any) -> Self: ...
    def to(self, device: torch.device) -> Self: ...
    def with_origin(self) -> Self: ...
    def placed(self) -> Features: ...


class WithTeam(NamedTuple):
    """The leader's X, and its team. Every process has the same data as `Samples`, in its team's `given`."""

    X: Any
    team: Team


def everyones(samples: Shareable) -> Held:
    """A handle to the same samples in each process of their team, on its own device."""
    assert samples.team
    return samples.team.make(_matching_samples, samples.team.given, samples.row_numbers, samples.device)


class ShardedFeatures(Pieces):
    def __init__(self, samples: Shareable, held: Held | None = None, dtype: torch.dtype | None = None) -> None:
        assert samples.team
        self.samples = samples.alone()
        self.team = samples.team
        self.shape = (len(samples), samples.width)
        self.is_sparse = samples.is_sparse
        self._whole = samples
        self._held = held or self.team.make(_make_shard, self.team.itself, everyones(samples))
        if dtype is None:
            dtype = torch.float32 if samples.is_float32 else torch.float64
        self._dtype = dtype
        self._steps: tuple[tuple[str, tuple], ...] = ()  # The methods that `mapped` has applied, and their arguments.

    @property
    def dtype(self) -> torch.dtype:
        return self._dtype

    @property
    def device(self) -> torch.device:
        return self.samples.device

    @property
    def n_entries(self) -> int:
        return len(self) * self.samples.row_entries

    def take(self, rows: Rows) -> Features:
        """The rows come from the leader's own X, so no other process takes part."""
        host_rows = rows if isinstance(rows, slice) else rows.cpu().numpy()
        taken = self.samples.take(host_rows).placed()
        for method, arguments in self._steps:
            taken = getattr(taken, method)(*arguments)
        return taken

    def stacked(self, function: Callable[..., Tensor], *arguments: Any) -> Tensor:
        return self.team.stacked(_on_shard, self._held, "stacked", function, *arguments)

    def summed(self, function: Callable[..., Tensor], *arguments: Any) -> Tensor:
        return self.team.summed(_on_shard, self._held, "summed", function, *arguments)

    def mapped(self, method: str, dtype: torch.dtype, *arguments: Any) -> Self:
        mapped = type(self)(self._whole, self.team.make(_mapped_shard, self._held, method, *arguments), dtype)
        mapped._steps = (*self._steps, (method, arguments))
        return mapped


@task
def _matching_samples(given: Shareable, row_numbers: NDArray[np.int64], device: torch.device) -> Shareable:
    """This process's samples with those row numbers, where -1 is a last sample at the origin."""
    rows = row_numbers[row_numbers >= 0]
    samples = given
    if not np.array_equal(rows, given.row_numbers):
        samples = given.take(rows)
    if len(rows) < len(row_numbers):
        samples = samples.with_origin()
    return samples.to(device)


@task
def _make_shard(team: Team, samples: Shareable) -> tuple[Features, slice]:
    """This process's piece, and the slice of the rows that it holds."""
    rows = team.share(len(samples))
    return samples.take(rows).placed(), rows


@task
def _on_shard(shard: tuple[Features, slice], method: str, function: Callable[..., Tensor], *arguments: Any) -> Tensor:
    """A shard that is streamed has pieces of its own, which that method of `Pieces` combines."""
    piece, rows = shard
    if not isinstance(piece, Pieces):
        return function(piece, rows, *arguments)

    def on_part(part: Features, within: slice) -> Tensor:
        return function(part, slice(rows.start + within.start, rows.start + within.stop), *arguments)

    return getattr(piece, method)(on_part)


@task
def _mapped_shard(shard: tuple[Features, slice], method: str, *arguments: Any) -> tuple[Features, slice]:
    piece, rows = shard
    return getattr(piece, method)(*arguments), rows
