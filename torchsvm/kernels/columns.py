"""Finds the columns that `kernel.on(...)` names."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchsvm.features import Samples, to_numpy
from torchsvm.features.names import positions as names_at


def column_positions(columns: Any, samples: Samples, *, as_matrix: bool) -> int | NDArray[np.int64]:
    """The positions that names, positions, a slice or a mask select. A single key gives an int, unless `as_matrix`."""
    if len(getattr(samples.data, "shape", ())) != 2:
        raise ValueError(f".on({columns!r}) needs X to be a table, with a row for each sample.")
    all_positions = np.arange(samples.width)
    if isinstance(columns, slice):
        keys = all_positions[columns]
    else:
        keys = np.asarray(to_numpy(columns))
    if keys.size == 0 or (keys.dtype == bool and not keys.any()):
        raise ValueError(f".on({columns!r}) selects no column.")
    if keys.dtype.kind in "biu":
        try:
            positions = np.atleast_1d(all_positions[keys])
        except IndexError as error:
            raise ValueError(f".on(...) does not fit the {samples.width} columns of X: {error}.") from error
    else:
        positions = _positions_of_names(np.atleast_1d(keys).tolist(), samples)
    if as_matrix or keys.ndim:
        return positions
    return int(positions[0])


def _positions_of_names(names: list[Any], samples: Samples) -> NDArray[np.int64]:
    if samples.column_names is None:
        raise ValueError(f".on(...) names {names[0]!r}, but X has no column names. Pass a DataFrame, or positions.")
    counts = Counter(samples.column_names)
    missing = [name for name in names if not counts[name]]
    if missing:
        raise ValueError(f".on(...) names {len(missing)} column(s) that X lacks, such as {missing[:5]}.")
    repeated = [name for name in names if counts[name] > 1]
    if repeated:
        raise ValueError(f".on(...) names {repeated[:5]}, which X has more than once. Make the names unique.")
    return names_at(names, samples.column_names)
