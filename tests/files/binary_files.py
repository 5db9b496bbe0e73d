"""One small matrix in each binary format, written without its reader's help, and ways to damage such files."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from torchsvm import read

COUNTS = np.random.default_rng(0).poisson(1.5, (4, 5))  # (cells, genes)
CELLS = [f"{bases * 4}-1" for bases in ("TTGA", "AACG", "GGTC", "CATG")]
GENES = ["TP53", "NA", "CD4", "MYC", "ACTB"]


def assert_holds(data, values=COUNTS, cells=CELLS, genes=GENES):
    np.testing.assert_array_equal(data.to_df(), values)
    assert list(data.obs_names) == cells
    assert list(data.var_names) == genes


def write_hdf5(name, datasets):
    import h5py

    with h5py.File(name, "w") as file:
        for path, values in datasets.items():
            values = np.asarray(values)
            file[path] = np.char.encode(values) if values.dtype.kind == "U" else values
    return name


def genome(group, counts=COUNTS, cells=CELLS, genes=GENES):
    """A group as Cell Ranger 2 writes it."""
    by_cell = sparse.csr_array(counts)
    datasets = {"data": by_cell.data, "indices": by_cell.indices, "indptr": by_cell.indptr, "shape": counts.shape[::-1]}
    datasets |= {"barcodes": cells, "genes": [f"id-{gene}" for gene in genes], "gene_names": genes}
    return {f"{group}/{name}": values for name, values in datasets.items()}


def cellbender():
    features = {"matrix/features/id": GENES, "matrix/features/name": GENES}
    latents = {"droplet_latents/cell_probability": [1, 1, 1, 0.9], "metadata/barcodes_analyzed": CELLS}
    return write_hdf5("cells.h5", genome("matrix") | features | latents)


def loom():
    attributes = {"row_attrs/Gene": GENES, "col_attrs/CellID": CELLS, "col_attrs/type": ["T", "γδ", "T", "B"]}
    others = {"col_attrs/tSNE": np.ones((4, 2)), "layers/spliced": 2 * COUNTS.T}
    return write_hdf5("cells.loom", {"matrix": COUNTS.T} | attributes | others)


def gctx():
    about = {"0/META/ROW/id": GENES, "0/META/COL/id": CELLS, "0/META/COL/dose": [1, -666, 3, 4]}
    return write_hdf5("cells.gctx", {"0/DATA/0/matrix": COUNTS.astype("f4")} | about)


def h5ad():
    import anndata

    data = anndata.AnnData(
        sparse.csr_matrix(COUNTS, dtype="f4"),
        pd.DataFrame(index=pd.Index(CELLS, dtype=object)),
        pd.DataFrame(index=pd.Index(GENES, dtype=object)),
    )
    data.raw = data
    data.write_h5ad("cells.h5ad")
    return "cells.h5ad"


def parquet():
    pd.DataFrame(COUNTS, CELLS, GENES).T.rename_axis("gene").to_parquet("cells.parquet")
    return "cells.parquet"


HDF5_WRITERS = {"CellBender": cellbender, "loom": loom, "gctx": gctx, "h5ad": h5ad}
WRITERS = HDF5_WRITERS | {"parquet": parquet}


def check(name):
    """Reading gives a sound result, or one message of our own. Returns whether it was refused."""
    try:
        with warnings.catch_warnings(action="ignore"):
            data = read(name)
    except (ValueError, MemoryError) as error:
        assert name in str(error), error  # noqa: PT017
        return True
    assert data.obs_names.is_unique
    assert data.var_names.is_unique
    assert data.to_df().to_numpy().dtype.kind in "biuf"
    return False


def check_bytes(whole, seed):
    """With a few bytes changed, or its end lost."""
    random = np.random.default_rng(seed)
    content = np.frombuffer(whole, np.uint8).copy()
    content[random.integers(len(content), size=random.integers(1, 4))] = random.integers(256)
    if random.random() < 0.1:
        content = content[: random.integers(len(content))]
    Path("damaged").write_bytes(content.tobytes())
    return check("damaged")


def check_structure(whole, seed):
    """With one of an HDF5 file's groups or datasets lost, or replaced by something else."""
    import h5py

    random = np.random.default_rng(seed)
    Path("damaged").write_bytes(whole)
    with h5py.File("damaged", "a") as file:
        paths = []
        file.visit(paths.append)
        path = paths[random.integers(len(paths))]
        old = file[path][()] if isinstance(file[path], h5py.Dataset) else np.arange(3)
        attributes = dict(file[path].attrs)
        del file[path]
        replacements = [old[:-1], old[:0], old[::-1], old[None], np.full(old.shape, -7), np.full(old.shape, b"x"), 3]
        choice = random.integers(len(replacements) + 3)
        if choice < len(replacements):
            file[path] = replacements[choice]
        elif choice == len(replacements):
            file.create_group(path)
        elif choice == len(replacements) + 1:
            file.create_dataset(path, (10**13 // 10 ** (7 * old.ndim - 7), 10**7)[: old.ndim], "f4", chunks=True)
        if path in file:
            file[path].attrs.update(attributes)
    return check("damaged")
