"""The Connectivity Map's GCTx: GCT in HDF5."""

from typing import Any

import pandas as pd

from torchsvm.io.expression import hdf5
from torchsvm.io.expression.cells import indexed_by
from torchsvm.io.expression.matrix import Matrix
from torchsvm.io.expression.source import Source
from torchsvm.io.limits import require_room

_MISSING = (-666, "-666", "-666.0")  # In annotations.


def recognises(source: Source) -> bool:
    return "0" in source.hdf5_names


def read(source: Source) -> Matrix:
    with hdf5.opened(source.file, source.seekable) as root:
        dataset = root["0/DATA/0/matrix"]  # (samples, genes)
        hdf5.check_numbers(dataset)
        require_room(source.file, 2 * hdf5.size_of(dataset))
        n_samples, n_genes = dataset.shape
        genes = _described(source, root["0/META/ROW"], n_genes)
        samples = _described(source, root["0/META/COL"], n_samples)
        return Matrix("gctx file", hdf5.as_floats(dataset[:]).T, genes, samples, "columns")


def _described(source: Source, group: Any, length: int) -> pd.DataFrame:
    table = indexed_by(hdf5.annotations(source.file, group, length), ["id"])
    if table is None:
        raise ValueError(f"{source.file} lacks the {length:,} ids of its matrix in {group.name}.")
    table.index = table.index.str.strip()
    return table.mask(table.isin(_MISSING))
