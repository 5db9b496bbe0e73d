"""10x Genomics' files and h5ad, written here, read back as the values, ids and labels that went in."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from torchsvm import read

COUNTS = np.random.default_rng(0).poisson(0.9, (4, 5))  # (cells, genes)
COUNTS[1, 2] = 70_001  # More than 16 bits hold.
BARCODES = ["TTGA-1", "AACG-1", "GGTC-1", "CATG-2"]
SYMBOLS = ["TP53", "NA", "CD4", "MYC", "ACTB"]
GENE_IDS = [f"ENSG{number:011}" for number in (50, 10, 40, 20, 30)]
ALL_GENES = ["Gene Expression"] * 5
ONE_ANTIBODY = ["Gene Expression", "Gene Expression", "Antibody Capture", "Gene Expression", "Gene Expression"]


def write_10x_folder(version, *, ending="", prefix="", kinds=ALL_GENES):
    """Cell Ranger 2 lists genes in two columns, and Cell Ranger 3 features in three."""
    entries = [f"{gene + 1} {cell + 1} {COUNTS[cell, gene]}" for cell, gene in np.argwhere(COUNTS)]
    files = {
        "matrix.mtx": ["%%MatrixMarket matrix coordinate integer general", "%", f"5 4 {len(entries)}", *entries],
        "barcodes.tsv": BARCODES,
    }
    if version == 2:
        files["genes.tsv"] = map("\t".join, zip(GENE_IDS, SYMBOLS, strict=True))
    else:
        files["features.tsv"] = map("\t".join, zip(GENE_IDS, SYMBOLS, kinds, strict=True))
    Path("cells").mkdir(exist_ok=True)
    for name, lines in files.items():
        content = "".join(f"{line}\n" for line in lines).encode()
        if ending == ".gz":
            content = gzip.compress(content)
        Path("cells", prefix + name + ending).write_bytes(content)
    return "cells"


def write_10x_hdf5(version, *, kinds=ALL_GENES):
    """Cell Ranger 2 names its one group after the genome."""
    import h5py

    if version == 2:
        group_name = "GRCh38"
        names = {"genes": GENE_IDS, "gene_names": SYMBOLS}
    else:
        group_name = "matrix"
        names = {"features/id": GENE_IDS, "features/name": SYMBOLS, "features/feature_type": kinds}
    by_cell = sparse.csr_array(COUNTS.astype(np.int32))
    with h5py.File("cells.h5", "w") as file:
        group = file.create_group(group_name)
        group.update(data=by_cell.data, indices=by_cell.indices, indptr=by_cell.indptr, shape=[5, 4])
        for name, words in {"barcodes": BARCODES, **names}.items():
            group[name] = np.array(words, "S")
    return "cells.h5"


def write_h5ad(container=sparse.csr_matrix):
    """Logged values of three genes, with their counts in a layer and all five genes' in `.raw`."""
    import anndata

    cells = pd.DataFrame({"type": pd.Categorical(["T", "B", "T", "NK"]), "depth": COUNTS.sum(1)}, _index(BARCODES))
    genes = pd.DataFrame({"number": range(5)}, _index(SYMBOLS))
    data = anndata.AnnData(container(np.log1p(COUNTS[:, :3])), cells, genes[:3])
    data.layers["counts"] = container(COUNTS[:, :3])
    data.raw = anndata.AnnData(container(COUNTS), cells, genes)
    data.write_h5ad("cells.h5ad")
    return "cells.h5ad"


def _index(names):
    return pd.Index(names, dtype=object)  # anndata does not write pandas' own type of string unless it is told to.


def assert_holds(data, values, cells=BARCODES, genes=SYMBOLS):
    np.testing.assert_array_equal(data.to_df(), values)
    assert list(data.obs_names) == cells
    assert list(data.var_names) == genes


@pytest.mark.parametrize("ending", ["", ".gz"])
@pytest.mark.parametrize("version", [2, 3])
def test_a_10x_folder(version, ending):
    data = read(write_10x_folder(version, ending=ending))
    assert_holds(data, COUNTS)
    assert list(data.var["gene_ids"]) == GENE_IDS
    assert sparse.issparse(data.X)


@pytest.mark.parametrize("version", [2, 3])
def test_a_10x_hdf5_file(version):
    data = read(write_10x_hdf5(version))
    assert_holds(data, COUNTS)
    assert list(data.var["gene_ids"]) == GENE_IDS
    assert sparse.issparse(data.X)


@pytest.mark.parametrize("write", [write_10x_folder, write_10x_hdf5])
def test_features_that_are_no_genes_are_dropped(write):
    data = read(write(3, kinds=ONE_ANTIBODY))
    assert_holds(data, np.delete(COUNTS, 2, axis=1), genes=["TP53", "NA", "MYC", "ACTB"])
    assert "Dropped 'CD4': they are not Gene Expression." in data.uns["notes"]


def test_one_of_several_matrices_in_a_folder_has_to_be_named():
    write_10x_folder(3, prefix="GSM1_", kinds=ONE_ANTIBODY)
    write_10x_folder(3, prefix="GSM2_", ending=".gz")
    with pytest.raises(ValueError, match="several matrices"):
        read("cells")
    assert_holds(read("cells/GSM2_matrix.mtx.gz"), COUNTS)


@pytest.mark.parametrize(
    ("name", "message"),
    [("matrix.mtx", "not a whole"), ("barcodes.tsv", "3 barcodes are listed"), ("features.tsv", "4 genes and")],
)
def test_a_10x_folder_with_a_file_cut_short_is_refused(name, message):
    path = Path(write_10x_folder(3), name)
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
    with pytest.raises(ValueError, match=message):
        read("cells")


def test_labels_join_sparse_cells_by_barcode():
    Path("types.csv").write_text("barcode,type\nCATG-2,NK\nTTGA-1,T\nGGTC-1,B\n")
    with pytest.warns(UserWarning, match="Dropped 1 samples.*'AACG-1'"):
        data = read(write_10x_folder(3), "types.csv")
    assert_holds(data, COUNTS[[0, 2, 3]], cells=["TTGA-1", "GGTC-1", "CATG-2"])
    assert list(data.obs["type"]) == ["T", "B", "NK"]


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix, sparse.csc_matrix])
def test_an_h5ad_file_and_its_layers(container):
    path = write_h5ad(container)
    data = read(path)
    assert_holds(data, np.log1p(COUNTS[:, :3]), genes=SYMBOLS[:3])
    assert data.obs.to_dict("list") == {"type": ["T", "B", "T", "NK"], "depth": COUNTS.sum(1).tolist()}
    assert sparse.issparse(data.X) == (container is not np.array)
    assert_holds(read(path, layer="counts"), COUNTS[:, :3], genes=SYMBOLS[:3])
    assert_holds(read(path, layer="raw"), COUNTS)


def test_an_unknown_layer_is_answered_with_those_that_there_are():
    with pytest.raises(ValueError, match=r"--layer.*'counts', 'raw'"):
        read(write_h5ad(), layer="spliced")


@pytest.mark.parametrize("write", [write_h5ad, lambda: write_10x_hdf5(3)], ids=["h5ad", "10x"])
def test_an_hdf5_file_that_is_cut_short_is_refused(write):
    Path("cut").write_bytes(Path(write()).read_bytes()[:-500])
    with pytest.raises(ValueError, match="neither a whole h5ad file nor Cell Ranger's"):
        read("cut")
