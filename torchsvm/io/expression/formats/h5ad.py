"""AnnData's files."""

import warnings

import pandas as pd
from scipy import sparse

from torchsvm.io.expression import hdf5
from torchsvm.io.expression.cells import CELL_NAMES, GENE_NAMES, indexed_by
from torchsvm.io.expression.matrix import Matrix
from torchsvm.io.expression.source import Source
from torchsvm.io.limits import require_room

FORMAT = "h5ad file"


def recognises(source: Source) -> bool:
    return "obs" in source.hdf5_names


def read(source: Source) -> Matrix:
    with hdf5.opened(source.file, source.seekable) as root:
        if "mod" in root:
            raise ValueError(f"{source.file} seems to be a MuData file. Save its RNA as h5ad: data['rna'].write(...).")
        require_room(source.file, hdf5.size_of(root))
        return _read(source)


def _read(source: Source) -> Matrix:
    import anndata

    layer = source.options.layer
    with warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", ".* names are not unique|Transforming to str index|.* without encoding metadata"
        )
        data = anndata.read_h5ad(source.seekable)
    layers = [name for name in data.layers if name]
    if data.raw is not None:
        layers.append("raw")
    hdf5.check_layer(source.file, layer, layers, has_default=data.X is not None)
    var = data.var
    if layer is None:
        values = data.X
    elif layer in data.layers:
        values = data.layers[layer]
    else:  # It is "raw", which has genes of its own.
        values = data.raw.X
        var = data.raw.var
    hdf5.check_numbers(values)
    if sparse.issparse(values):
        values.check_format()  # Compiled loops will trust these indices.

    obs = _with_names(data.obs, CELL_NAMES)
    var = _with_names(var, GENE_NAMES)
    if _is_numbered(var) and len(source.options.genes):
        raise ValueError(
            f"The genes of {source.file} have numbers and no names, so they cannot be matched with a model's. "
            "Set its var_names."
        )
    return Matrix(FORMAT, values, obs, var, "rows", hdf5.notes_on_layers(".X", layer, layers))


def _with_names(table: pd.DataFrame, headings: tuple[str, ...]) -> pd.DataFrame:
    """Converters from Seurat leave the names in a column, such as `_index`, and anndata then numbers the rows."""
    if _is_numbered(table):
        renamed = indexed_by(table, headings)
        if renamed is not None:
            return renamed
    return table


def _is_numbered(table: pd.DataFrame) -> bool:
    return all(str(name) == str(number) for number, name in enumerate(table.index))
