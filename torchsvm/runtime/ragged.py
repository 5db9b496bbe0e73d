"""Many arrays of unequal length, end to end. Half a million class pairs are too many to visit one by one."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray


class Ragged(Sequence[NDArray]):
    """Array i is `values[starts[i]:starts[i + 1]]`."""

    def __init__(self, values: NDArray, starts: NDArray[np.int64]) -> None:
        self.values = values
        self.starts = starts

    @classmethod
    def of(cls, arrays: Sequence[NDArray]) -> Self:
        return cls(np.concatenate(arrays), starts_of([len(array) for array in arrays]))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, key: Any) -> Any:
        entries, starts = located(self.starts, key)
        if isinstance(key, slice):
            return type(self)(self.values[entries], starts)
        return self.values[entries]


def starts_of(sizes: Any) -> NDArray[np.int64]:
    """Where each array of these sizes starts, and then where the last one ends."""
    return np.concatenate([[0], np.cumsum(sizes)])


def located(starts: NDArray[np.int64], key: int | slice) -> tuple[slice, NDArray[np.int64]]:
    """The entries of one array or of a run of them, and where each starts among those entries."""
    chosen = range(len(starts) - 1)[key]
    if isinstance(chosen, int):
        chosen = range(chosen, chosen + 1)
    if chosen.step != 1:
        raise ValueError("A slice of arrays that lie end to end cannot have a step.")
    edges = starts[chosen.start : chosen.start + len(chosen) + 1]
    return slice(edges[0], edges[-1]), edges - edges[0]


def entries_of(starts: NDArray[np.int64], chosen: NDArray[np.int64]) -> NDArray[np.int64]:
    """The positions of the chosen arrays' entries, array after array."""
    sizes = starts[chosen + 1] - starts[chosen]
    new_starts = starts_of(sizes)
    return np.repeat(starts[chosen] - new_starts[:-1], sizes) + np.arange(new_starts[-1])


def by_size(starts: NDArray[np.int64]) -> Iterator[NDArray[np.int64]]:
    """For each size that occurs, the positions (arrays, size) of the entries of all the arrays that have it."""
    sizes = np.diff(starts)
    for size in np.unique(sizes):
        yield starts[:-1][sizes == size, None] + np.arange(size)
