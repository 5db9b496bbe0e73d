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
    """A folder's matrix, or the path itself if it is one."""
    if path.is_dir():
        found = sorted(path.glob("*matrix.mtx*"))
    else:
        found = [path] * (".mtx" in path.suffixes)
    if len({each.name.removesuffix(".gz") for each in found}) > 1:
        raise ValueError(f"{path} holds several matrices: {listed(each.name for each in found)}. Name one of them.")
    return next(iter(found), None)


def read_mtx(path: Path) -> Matrix:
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
    ids = genes[0].to_numpy()
    symbols = genes[min(1, genes.shape[1] - 1)].to_numpy()
    return _of_genes("10x folder", entries.tocsc(), ids, symbols, genes.get(2), barcodes[0])


def read_hdf5(path: Path, layer: str | None) -> Matrix:
    import h5py

    try:
        with h5py.File(path) as file:
            if "obs" in file:
                return _h5ad(path, layer)
            return _cell_ranger(path, list(file.values()))
    except (OSError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is neither a whole h5ad file nor Cell Ranger's: {error}") from error


def _cell_ranger(path: Path, groups: list[Any]) -> Matrix:
    if len(groups) != 1 or "barcodes" not in getattr(groups[0], "keys", tuple)():
        raise KeyError("it should hold one group, with the barcodes of one genome")
    [group] = groups
    names: tuple[str, ...]
    if "features" in group:
        names = ("features/id", "features/name", "features/feature_type")
    else:
        names = ("genes", "gene_names")
    ids, symbols, *kinds = (group[name].asstr()[:] for name in names)
    arrays = (group["data"].astype(np.float32)[:], group["indices"][:], group["indptr"][:])
    values = sparse.csc_array(arrays, shape=tuple(group["shape"]))
    values.check_format()
    return _of_genes("10x HDF5 file", values, ids, symbols, next(iter(kinds), None), group["barcodes"].asstr()[:])


def _h5ad(path: Path, layer: str | None) -> Matrix:
    import anndata

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* names are not unique")
        data = anndata.read_h5ad(path)
    layers = [name for name in data.layers if name] + ["raw"] * (data.raw is not None)
    if (layer is None and data.X is None) or layer not in (None, *layers):
        raise ValueError(f"Name one of the layers of {path} (--layer). It has {layers}.")
    if layer == "raw" and layer not in data.layers:
        source = data.raw
    else:
        source = data
    matrix = Matrix(
        "h5ad file", data.layers[layer] if layer in data.layers and layer else source.X, data.obs, source.var, "rows"
    )
    if sparse.issparse(matrix.values):
        matrix.values.check_format()  # Compiled loops will trust these indices.
    if layers and layer is None:
        matrix.notes.append(f"Took .X. It also has the layers {listed(layers)} (--layer).")
    return matrix


def _beside(matrix: Path, *names: str) -> pd.DataFrame:
    if "matrix.mtx" in matrix.name:
        prefix = matrix.name.partition("matrix.mtx")[0]
    else:
        prefix = ""
    for path in (matrix.with_name(f"{prefix}{name}.tsv{ending}") for name in names for ending in ("", ".gz")):
        if path.exists():
            with reading(path) as file:
                return pd.read_table(file, header=None, dtype=str, keep_default_na=False)
    raise ValueError(f"There is no {prefix}{names[0]}.tsv beside {matrix}.")


def _of_genes(format: str, values: Any, ids: Any, symbols: Any, kinds: Any, barcodes: Any) -> Matrix:
    matrix = Matrix(format, values, named(symbols, gene_ids=ids), named(barcodes), "columns")
    if kinds is not None and np.any(is_gene := np.asarray(kinds) == _GENES):
        matrix.keep_rows(is_gene, f"they are not {_GENES}")
    return matrix
