"""10x Genomics' folders and HDF5 files, and h5ad."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import io, sparse

from torchsvm.features.names import listed
from torchsvm.io.expression.matrix import Matrix, named
from torchsvm.io.files import reading, reading_bytes

_GENES = "Gene Expression"


def find_mtx(path: Path) -> Path | None:
    """A folder's Matrix Market file, or the path itself if it is one, or else None."""
    if not path.is_dir():
        return path if ".mtx" in path.suffixes else None
    found = sorted(path.glob("*matrix.mtx*"))
    if len({file.name.removesuffix(".gz") for file in found}) > 1:
        raise ValueError(f"{path} holds several matrices: {listed(file.name for file in found)}. Name one of them.")
    return next(iter(found), None)


def read_mtx(path: Path) -> Matrix:
    """Read a 10x matrix of genes by cells, with the lists of genes and barcodes that lie beside it."""
    genes = _beside(path, "features", "genes")
    barcodes = _beside(path, "barcodes")
    with reading_bytes(path, is_kept=False) as file:
        try:
            entries = sparse.coo_array(io.mmread(file))
        except (ValueError, OverflowError) as error:
            raise ValueError(f"{path} is not a whole Matrix Market file: {error}") from error
    if entries.shape != (len(genes), len(barcodes)):
        raise ValueError(
            f"{path} is {entries.shape}, but {len(genes):,} genes and {len(barcodes):,} barcodes are listed."
        )
    entries.data = entries.data.astype(np.float32)
    # The columns are the id, the symbol and the type of feature. The last two may be absent.
    ids = genes[0].to_numpy()
    symbols = genes.get(1, genes[0]).to_numpy()
    kinds = genes.get(2)
    return _gene_expression("10x folder", entries.tocsc(), ids, symbols, kinds, barcodes[0])


def read_hdf5(path: Path, layer: str | None) -> Matrix:
    """Read an h5ad file or one of Cell Ranger's, whichever it is."""
    import h5py

    try:
        with h5py.File(path) as file:
            if "obs" in file:
                return _h5ad(path, layer)
            return _cell_ranger(path, list(file.values()))
    except (OSError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is neither a whole h5ad file nor Cell Ranger's: {error}") from error


def _cell_ranger(path: Path, groups: list[Any]) -> Matrix:
    is_one_group = len(groups) == 1 and hasattr(groups[0], "keys")  # An HDF5 dataset has no keys.
    if not is_one_group or "barcodes" not in groups[0]:
        raise KeyError("it should hold one group, with the barcodes of one genome")
    [group] = groups

    def strings(name: str) -> Any:
        return group[name].asstr()[:]

    if "features" in group:
        ids = strings("features/id")
        symbols = strings("features/name")
        kinds = strings("features/feature_type")
    else:  # The layout before Cell Ranger 3.
        ids = strings("genes")
        symbols = strings("gene_names")
        kinds = None
    arrays = (group["data"].astype(np.float32)[:], group["indices"][:], group["indptr"][:])
    values = sparse.csc_array(arrays, shape=tuple(group["shape"]))
    values.check_format()
    return _gene_expression("10x HDF5 file", values, ids, symbols, kinds, strings("barcodes"))


def _h5ad(path: Path, layer: str | None) -> Matrix:
    import anndata

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* names are not unique")
        data = anndata.read_h5ad(path)
    layers = [name for name in data.layers if name]
    if data.raw is not None:
        layers.append("raw")
    if (layer is None and data.X is None) or layer not in (None, *layers):
        raise ValueError(f"Name one of the layers of {path} (--layer). It has {layers}.")
    var = data.var
    if layer is None:
        values = data.X
    elif layer in data.layers:
        values = data.layers[layer]
    else:  # It is "raw", which has genes of its own.
        values = data.raw.X
        var = data.raw.var
    matrix = Matrix("h5ad file", values, data.obs, var, samples="rows")
    if sparse.issparse(matrix.values):
        matrix.values.check_format()  # Compiled loops will trust these indices.
    if layers and layer is None:
        matrix.notes.append(f"Took .X. It also has the layers {listed(layers)} (--layer).")
    return matrix


def _beside(matrix: Path, *names: str) -> pd.DataFrame:
    """Read the first table of these names that is in the matrix's folder, and has the same prefix."""
    prefix = ""
    if "matrix.mtx" in matrix.name:
        prefix = matrix.name.partition("matrix.mtx")[0]
    for name in names:
        for suffix in (".tsv", ".tsv.gz"):
            path = matrix.with_name(prefix + name + suffix)
            if path.exists():
                with reading(path) as file:
                    return pd.read_table(file, header=None, dtype=str, keep_default_na=False)
    raise ValueError(f"There is no {prefix}{names[0]}.tsv beside {matrix}.")


def _gene_expression(format: str, values: Any, ids: Any, symbols: Any, kinds: Any, barcodes: Any) -> Matrix:
    """A matrix of `values` (features, cells). If some features are genes, the others, such as antibodies, go."""
    matrix = Matrix(format, values, named(symbols, gene_ids=ids), named(barcodes), samples="columns")
    if kinds is not None:
        is_gene = np.asarray(kinds) == _GENES
        if np.any(is_gene):
            matrix.keep_rows(is_gene, f"they are not {_GENES}")
    return matrix
