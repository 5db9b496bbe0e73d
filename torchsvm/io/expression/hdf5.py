"""What the readers of HDF5 files share."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from torchsvm.features.names import listed
from torchsvm.io.limits import require_room

START = b"\x89HDF"
NONE_OF_OURS = "neither a whole h5ad file nor Cell Ranger's, CellBender's, loom or gctx"
_BYTES_OF_A_STRING = 64


@contextmanager
def opened(name: object, seekable: Any) -> Iterator[Any]:
    """The file's root group. Whatever goes wrong in reading it becomes a ValueError that names it."""
    import h5py

    try:
        with h5py.File(seekable, "r") as root:
            yield root
    except Exception as error:  # h5py and anndata meet a wrong layout with errors of every type.
        if isinstance(error, ValueError | MemoryError) and str(name) in str(error):  # It is one of ours.
            raise
        if isinstance(error, MemoryError):
            raise MemoryError(f"{name} does not fit in memory: {error}") from error
        raise ValueError(f"{name} is {NONE_OF_OURS}: {error!s:.300}") from error


def size_of(node: Any) -> int:
    """The bytes that a dataset, or all those under a group, will take. A small file can announce any number."""
    sizes = []

    def add(_: str, item: Any) -> None:
        if hasattr(item, "dtype"):
            item_size = _BYTES_OF_A_STRING if item.dtype.kind == "O" else item.dtype.itemsize
            sizes.append((item.size or 0) * item_size)

    add("", node)
    if hasattr(node, "visititems"):
        node.visititems(add)
    return sum(sizes)


def column(dataset: Any) -> NDArray:
    """A dataset's values, with bytes decoded as text."""
    if dataset.dtype.kind in "OS":
        return dataset.asstr("utf-8", "replace")[:]
    return dataset[:]


def annotations(name: object, group: Any, length: int) -> pd.DataFrame:
    """A column for each of a group's datasets that has one plain value for each of `length` genes or samples."""
    require_room(name, size_of(group))
    columns = {}
    for key, dataset in group.items():
        if getattr(dataset, "shape", None) == (length,) and dataset.dtype.kind in "biufOS":
            columns[key] = column(dataset)
    return pd.DataFrame(columns)


def check_numbers(values: Any) -> None:
    if values.ndim != 2 or values.dtype.kind not in "biuf":
        raise TypeError("its values are not a matrix of numbers")


def check_layer(name: object, layer: str | None, layers: Collection[str], *, has_default: bool = True) -> None:
    if (layer is None and not has_default) or layer not in (None, *layers):
        raise ValueError(f"Name one of the layers of {name} (--layer). It has {list(layers)}.")


def notes_on_layers(default: str, layer: str | None, layers: Collection[str]) -> list[str]:
    if layers and layer is None:
        return [f"Took {default}. It also has the layers {listed(layers)} (--layer)."]
    return []


def as_floats(values: NDArray) -> NDArray:
    """In float32, unless they need more."""
    return values.astype(np.result_type(values.dtype, np.float32), copy=False)
