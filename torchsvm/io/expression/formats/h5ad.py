"""AnnData's files."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from torchsvm.features.on_disk import DiskMatrix, is_worth_streaming
from torchsvm.features.stored_rows import StoredRows
from torchsvm.io.expression import hdf5
from torchsvm.io.expression.cells import CELL_NAMES, GENE_NAMES, indexed_by
from torchsvm.io.expression.matrix import Matrix
from torchsvm.io.expression.source import Source
from torchsvm.io.limits import require_room

FORMAT = "h5ad file"
_PROBES = 10
_ENTRIES_IN_A_PROBE = 10_000


def recognises(source: Source) -> bool:
    return "obs" in source.hdf5_names


def read(source: Source) -> Matrix:
    with hdf5.opened(source.file, source.seekable) as root:
        if "mod" in root:
            raise ValueError(f"{source.file} seems to be a MuData file. Save its RNA as h5ad: data['rna'].write(...).")
        with warnings.catch_warnings():
            warnings.filterwarnings(
                "ignore", ".* names are not unique|Transforming to str index|.* without encoding metadata"
            )
            if _has_its_parts_apart(root):
                return _matrix(source, *_read_parts(source, root))
            require_room(source.file, hdf5.size_of(root))
            return _matrix(source, *_read_whole(source))


def is_centred(path: Path) -> bool:
    """Whether a file's `.X` has negative values, as after `scanpy.pp.scale`. Only a little of it is read."""
    with hdf5.opened(path, path) as root:
        values = root.get("X/data", root.get("X"))
        if not hasattr(values, "dtype") or values.dtype.kind not in "if" or not values.size:
            return False
        length = max(_ENTRIES_IN_A_PROBE * len(values) // values.size, 1)
        firsts = np.unique(np.linspace(0, len(values) - 1, _PROBES).astype(int))
        return any((values[first : first + length] < 0).any() for first in firsts)


def _has_its_parts_apart(root: Any) -> bool:
    """Whether every table says how it is encoded. Older files, and other programs', take anndata's whole reader."""
    names = ["obs", "var"]
    if "raw/X" in root:
        names.append("raw/var")
    are_tables = all(name in root and root[name].attrs.get("encoding-type") == "dataframe" for name in names)
    return are_tables and root.attrs.get("encoding-type") == "anndata"


def _read_parts(source: Source, root: Any) -> tuple[Any, pd.DataFrame, pd.DataFrame, list[str]]:
    """The matrix that is wanted, its two tables, and the layers' names. No other layer or embedding is read."""
    from anndata.io import read_elem

    places: dict[str | None, str] = {name: f"layers/{name}" for name in root.get("layers", ()) if name}
    if "raw/X" in root:
        places.setdefault("raw", "raw/X")
    layers = [str(name) for name in places]
    has_default = "X" in root and root["X"].attrs.get("encoding-type") != "null"
    hdf5.check_layer(source.file, source.options.layer, layers, has_default=has_default)
    place = places.get(source.options.layer, "X")
    node = root[place]
    tables = (root["obs"], root["raw/var" if place == "raw/X" else "var"])

    can_stay = source.options.backed and isinstance(source.seekable, Path) and StoredRows.can_read(node)
    stays = can_stay and source.options.transcripts is None and is_worth_streaming(len(node["data"]))
    read_now = tables if stays else (*tables, node)
    require_room(source.file, sum(map(hdf5.size_of, read_now)))
    obs, var = map(read_elem, tables)
    values = StoredRows(source.seekable, place) if stays else read_elem(node)
    if values.shape != (len(obs), len(var)):
        raise TypeError(f"its matrix has the shape {values.shape}, for {len(obs)} samples and {len(var)} genes")
    if stays:
        values = DiskMatrix.of(values)
    return values, obs, var, layers


def _read_whole(source: Source) -> tuple[Any, pd.DataFrame, pd.DataFrame, list[str]]:
    import anndata

    layer = source.options.layer
    data = anndata.read_h5ad(source.seekable)
    layers = [name for name in data.layers if name]
    if data.raw is not None:
        layers.append("raw")
    hdf5.check_layer(source.file, layer, layers, has_default=data.X is not None)
    if layer is None:
        return data.X, data.obs, data.var, layers
    if layer in data.layers:
        return data.layers[layer], data.obs, data.var, layers
    return data.raw.X, data.obs, data.raw.var, layers


def _matrix(source: Source, values: Any, obs: pd.DataFrame, var: pd.DataFrame, layers: list[str]) -> Matrix:
    if not isinstance(values, DiskMatrix):
        hdf5.check_numbers(values)
    if sparse.issparse(values):
        values.check_format()  # Compiled loops will trust these indices.

    obs = _with_names(obs, CELL_NAMES)
    var = _with_names(var, GENE_NAMES)
    if _is_numbered(var) and len(source.options.genes):
        raise ValueError(
            f"The genes of {source.file} have numbers and no names, so they cannot be matched with a model's. "
            "Set its var_names."
        )
    return Matrix(FORMAT, values, obs, var, "rows", hdf5.notes_on_layers(".X", source.options.layer, layers))


def _with_names(table: pd.DataFrame, headings: tuple[str, ...]) -> pd.DataFrame:
    """Converters from Seurat leave the names in a column, such as `_index`, and anndata then numbers the rows."""
    if _is_numbered(table):
        renamed = indexed_by(table, headings)
        if renamed is not None:
            return renamed
    return table


def _is_numbered(table: pd.DataFrame) -> bool:
    return all(str(name) == str(number) for number, name in enumerate(table.index))
