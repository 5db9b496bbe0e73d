"""Loom files: a dense matrix of genes by cells in HDF5, with the attributes of each."""

from typing import Any

import numpy as np
from scipy import sparse

from torchsvm.io.expression import hdf5
from torchsvm.io.expression.cells import CELL_NAMES, GENE_NAMES, indexed_by
from torchsvm.io.expression.matrix import Matrix, named
from torchsvm.io.expression.source import Source
from torchsvm.io.limits import check_columns, require_room
from torchsvm.runtime import spans

_ENTRIES_AT_ONCE = 1 << 24
_LEAST_DENSITY = 0.01  # Of real cells. It gives the least memory that a matrix of some shape will need.


def recognises(source: Source) -> bool:
    return {"matrix", "row_attrs"} <= source.hdf5_names


def read(source: Source) -> Matrix:
    layer = source.options.layer
    with hdf5.opened(source.file, source.seekable) as root:
        layers = list(root.get("layers", {}).keys())
        hdf5.check_layer(source.file, layer, layers)
        dataset = root["matrix"] if layer is None else root["layers"][layer]
        hdf5.check_numbers(dataset)
        n_genes, n_cells = dataset.shape
        check_columns(source.file, max(n_genes, n_cells))
        require_room(source.file, _LEAST_DENSITY * 8 * dataset.size)
        genes = indexed_by(hdf5.annotations(source.file, root["row_attrs"], n_genes), GENE_NAMES)
        if genes is None:
            raise ValueError(f"{source.file} does not name its genes: it has no row attribute such as Gene.")
        about_cells = hdf5.annotations(source.file, root["col_attrs"], n_cells)
        cells = indexed_by(about_cells, CELL_NAMES)
        notes = hdf5.notes_on_layers("the main matrix", layer, layers)
        if cells is None:
            cells = named(range(1, n_cells + 1), **{name: column.to_numpy() for name, column in about_cells.items()})
            notes.append("The cells have no ids, so they are numbered from 1.")
        return Matrix("loom file", _as_sparse(source, dataset), genes, cells, "columns", notes)


def _as_sparse(source: Source, dataset: Any) -> sparse.csc_array:
    """Read a few cells at a time, since the zeros of all would not fit in memory."""
    n_genes, n_cells = dataset.shape
    _, cells_in_a_chunk = dataset.chunks or (1, 1)
    require_room(source.file, n_genes * cells_in_a_chunk * dataset.dtype.itemsize)
    blocks = []
    n_entries = 0
    for cells in spans(n_cells, _ENTRIES_AT_ONCE // n_genes, unit=cells_in_a_chunk):
        blocks.append(sparse.csc_array(dataset[:, cells].astype(np.float32, copy=False)))
        n_entries += blocks[-1].nnz
        require_room(source.file, 8 * n_entries)  # Joining the blocks takes as much again as they hold.
    return sparse.hstack(blocks, "csc")
