"""Samples in the form that a kernel computes on."""

from typing import Any, Protocol, Self

from torch import Tensor

from torchsvm.features import Rows


class Points(Protocol):
    """What `embed` returns. Only the kernel looks inside: the engine counts the points, and takes some of them."""

    def __len__(self) -> int: ...

    def take(self, rows: Rows) -> Self: ...


class PointsPair:
    """The same samples twice over, once for each operand of a sum or a product."""

    def __init__(self, first: Any, second: Any) -> None:
        self.first = first
        self.second = second

    def __len__(self) -> int:
        return len(self.first)

    def take(self, rows: Rows) -> Self:
        return type(self)(self.first.take(rows), self.second.take(rows))


class PointValues:
    """One number for each point."""

    def __init__(self, values: Tensor) -> None:
        self.values = values

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Rows) -> Self:
        return type(self)(self.values[rows])
