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
    """The leader's X. Each of the team has the same as `Samples`, as its `given`."""

    X: Any
    team: Team


def everyones(samples: Shareable) -> Held:
    """The same samples in each process of their team, on its own device."""
    assert samples.team
    return samples.team.make(_same, samples.team.given, samples.row_numbers, samples.device)


class ShardedFeatures(Pieces):
    def __init__(self, samples: Shareable, held: Held | None = None, dtype: torch.dtype | None = None) -> None:
        assert samples.team
        self.samples = samples.alone()
        self.team = samples.team
        self.shape = (len(samples), samples.width)
        self.is_sparse = samples.is_sparse
        self._whole = samples
        self._held = held or self.team.make(_own_features, self.team.itself, everyones(samples))
        self._dtype = dtype or (torch.float32 if samples.is_float32 else torch.float64)
        self._steps: tuple[tuple[str, tuple], ...] = ()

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
        """From the leader's own X."""
        taken = self.samples.take(rows if isinstance(rows, slice) else rows.cpu().numpy()).placed()
        for method, arguments in self._steps:
            taken = getattr(taken, method)(*arguments)
        return taken

    def stacked(self, function: Callable[..., Tensor], *arguments: Any) -> Tensor:
        return self.team.stacked(_on_own, self._held, function, *arguments)

    def summed(self, function: Callable[..., Tensor], *arguments: Any) -> Tensor:
        return self.team.summed(_on_own, self._held, function, *arguments)

    def mapped(self, method: str, dtype: torch.dtype, *arguments: Any) -> Self:
        mapped = type(self)(self._whole, self.team.make(_mapped, self._held, method, *arguments), dtype)
        mapped._steps = (*self._steps, (method, arguments))
        return mapped


@task
def _same(given: Shareable, row_numbers: NDArray[np.int64], device: torch.device) -> Shareable:
    rows = row_numbers[row_numbers >= 0]
    if np.array_equal(rows, given.row_numbers):
        samples = given
    else:
        samples = given.take(rows)
    return (samples.with_origin() if len(rows) < len(row_numbers) else samples).to(device)


@task
def _own_features(team: Team, samples: Shareable) -> tuple[Features, slice]:
    return samples.take(rows := team.share(len(samples))).placed(), rows


@task
def _on_own(own: tuple[Features, slice], function: Callable[..., Tensor], *arguments: Any) -> Tensor:
    return function(*own, *arguments)


@task
def _mapped(own: tuple[Features, slice], method: str, *arguments: Any) -> tuple[Features, slice]:
    return getattr(own[0], method)(*arguments), own[1]
