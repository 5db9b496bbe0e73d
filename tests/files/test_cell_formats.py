"""Matrix Market folders as each tool lays them out, and the binary formats."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from tests.files import binary_files
from tests.files.binary_files import CELLS, COUNTS, GENES, assert_holds, genome, write_hdf5
from tests.files.test_tool_layouts import quoted, write
from torchsvm import read

GENE_ROWS = [[f"id-{gene}", gene] for gene in GENES]
CELL_ROWS = [[cell] for cell in CELLS]


def entries(matrix):
    rows = [[f"{i + 1} {j + 1} {matrix[i, j]}"] for i, j in np.argwhere(matrix)]
    sizes = f"{matrix.shape[0]} {matrix.shape[1]} {len(rows)}"
    return [["%%MatrixMarket matrix coordinate integer general"], [sizes], *rows]


def write_10x(prefix, counts=COUNTS, cells=CELLS, genes=GENES):
    write(f"cells/{prefix}matrix.mtx", entries(counts.T))
    write(f"cells/{prefix}genes.tsv", [[f"id-{gene}", gene] for gene in genes])
    write(f"cells/{prefix}barcodes.tsv", [[cell] for cell in cells])


FOLDERS = {
    "GEO": {"GSE1_counts.mtx.gz": entries(COUNTS.T), "GSE1_genes.tsv.gz": GENE_ROWS, "GSE1_barcodes.tsv.gz": CELL_ROWS},
    "GEO, with shared features": {
        "GSM1_a-matrix.mtx": entries(COUNTS.T),
        "GSE1_features.tsv": GENE_ROWS,
        "GSM1_a-barcodes.tsv": CELL_ROWS,
        "GSM2_b-barcodes.tsv": CELL_ROWS[::-1],
    },
    "kb": {
        "cells_x_genes.mtx": entries(COUNTS),
        "cells_x_genes.genes.txt": [row[:1] for row in GENE_ROWS],
        "cells_x_genes.genes.names.txt": [row[1:] for row in GENE_ROWS],
        "cells_x_genes.barcodes.txt": CELL_ROWS,
    },
    "R's write.csv": {
        "counts.mtx": entries(COUNTS.T),
        "gene_names.csv": [['"","x"'], *([f'"{number}","{gene}"'] for number, gene in enumerate(GENES, 1))],
        "metadata_cells.csv": [['"","type"'], *([f'"{cell}","T"'] for cell in CELLS)],
    },
    "R's write.table": {
        "counts.mtx": entries(COUNTS.T),
        "rownames.txt": [['"x"'], *([f'"{number}" "{gene}"'] for number, gene in enumerate(GENES, 1))],
        "colnames.txt": [[cell] for cell in quoted(["x", *CELLS])],
    },
    "alevin": {
        "quants_mat.mtx": entries(COUNTS),
        "quants_mat_cols.txt": [[gene] for gene in GENES],
        "quants_mat_rows.txt": CELL_ROWS,
    },
    "a genome's subfolder": {
        "hg19/matrix.mtx": entries(COUNTS.T),
        "hg19/genes.tsv": GENE_ROWS,
        "hg19/barcodes.tsv": CELL_ROWS,
    },
}


@pytest.mark.parametrize("files", FOLDERS.values(), ids=FOLDERS)
def test_a_matrix_market_folder_its_matrix_and_its_archive(files):
    matrix, *_ = (write(f"cells/{name}", rows) for name, rows in files.items())
    for path in ("cells", matrix, shutil.make_archive("packed", "zip", "cells")):
        assert_holds(read(path))


def test_endings_on_which_scipys_parser_would_crash():
    write_10x("")
    path = Path("cells/matrix.mtx")
    whole = path.read_bytes()
    path.write_bytes(whole.rstrip() + b" ")
    assert_holds(read("cells"))
    path.write_bytes(whole.rstrip() + b"\0\n")
    with pytest.raises(ValueError, match="binary data"):
        read("cells")


def test_a_square_matrix_is_the_way_round_that_its_tool_writes():
    write_10x("", COUNTS[:, :4], genes=GENES[:4])
    assert_holds(read("cells"), COUNTS[:, :4], genes=GENES[:4])
    Path("cells/matrix.mtx").rename("cells/cells_x_genes.mtx")
    assert_holds(read("cells"), COUNTS[:, :4].T, genes=GENES[:4])


def test_the_samples_of_a_geo_series_are_joined():
    write_10x("GSM1_a_", COUNTS[:3], CELLS[:3])
    write_10x("GSM2_b_", COUNTS[3:], CELLS[3:])
    samples = ["GSM1_a"] * 3 + ["GSM2_b"]
    data = read("cells")
    assert_holds(data, cells=[f"{sample}_{cell}" for sample, cell in zip(samples, CELLS, strict=True)])
    assert data.obs["sample"].tolist() == samples


def test_filtered_cells_are_taken_and_two_counts_of_the_same_cells_are_refused():
    write_10x("filtered_feature_bc_matrix/")
    write_10x("raw_feature_bc_matrix/", 2 * COUNTS)
    assert_holds(read("cells"))
    write_10x("spliced/")
    with pytest.raises(ValueError, match="several matrices"):
        read("cells")


def test_a_sample_does_not_borrow_anothers_barcodes():
    write_10x("GSM1_")
    write("cells/GSM2_matrix.mtx", entries(COUNTS.T))
    write("cells/GSM2_genes.tsv", GENE_ROWS)
    with pytest.raises(ValueError, match="no barcodes"):
        read("cells/GSM2_matrix.mtx")


def test_several_genomes_are_joined_by_barcode():
    human = (COUNTS[:, :2], CELLS, GENES[:2])
    mouse = (COUNTS[:0:-1, 2:], CELLS[:0:-1], GENES[2:])  # It lacks the first cell.
    expected = COUNTS.copy()
    expected[0, 2:] = 0
    write_10x("hg19/", *human)
    write_10x("mm10/", *mouse)
    for path in ("cells", write_hdf5("cells.h5", genome("hg19", *human) | genome("mm10", *mouse))):
        data = read(path)
        assert_holds(data, expected)
        assert data.var["genome"].tolist() == ["hg19"] * 2 + ["mm10"] * 3


def test_unrelated_data_sets_are_not_taken_for_genomes():
    write_10x("blood/", COUNTS[:2, :2], CELLS[:2], GENES[:2])
    write_10x("liver/", COUNTS[2:, 2:], CELLS[2:], GENES[2:])
    with pytest.raises(ValueError, match="several matrices"):
        read("cells")


def test_looms_attributes_and_layers(monkeypatch):
    monkeypatch.setattr("torchsvm.io.expression.formats.loom._ENTRIES_AT_ONCE", 15)
    data = read(binary_files.loom())
    assert_holds(data)
    assert sparse.issparse(data.X)
    assert data.obs.to_dict("list") == {"type": ["T", "γδ", "T", "B"]}
    assert_holds(read("cells.loom", layer="spliced"), 2 * COUNTS)
    with pytest.raises(ValueError, match=r"--layer.*'spliced'"):
        read("cells.loom", layer="raw")


def test_gctxs_mark_for_a_missing_annotation():
    np.testing.assert_array_equal(read(binary_files.gctx()).obs["dose"], [1, np.nan, 3, 4])


def test_parquet_with_samples_in_rows_and_their_labels():
    table = pd.DataFrame(COUNTS, columns=GENES).assign(sample=CELLS, label=pd.Categorical(list("abab")))
    table = table[["sample", "label", *GENES]].astype({"TP53": "Int64", "CD4": str})
    table.loc[0, "TP53"] = pd.NA
    table.to_parquet("table")
    expected = COUNTS.astype(float)
    expected[0, 0] = np.nan
    data = read("table")
    assert_holds(data, expected)
    assert data.obs["label"].tolist() == list("abab")


def replace_raw_genes(**datasets):
    import h5py

    with h5py.File(binary_files.h5ad(), "a") as file:
        del file["raw/var"]
        file["raw"].create_group("var").update(datasets)
    return "cells.h5ad"


def test_raw_genes_in_a_bare_group_keep_their_names():
    assert_holds(read(replace_raw_genes(_index=np.array(GENES, "S")), layer="raw"))


def test_numbered_genes_are_not_matched_with_a_models():
    with pytest.raises(ValueError, match="have numbers and no names"):
        read(replace_raw_genes(mean=np.ones(5)), layer="raw", genes=list("01234"))


def test_another_hdf5_file_is_told_what_it_holds():
    with pytest.raises(ValueError, match=r"kallisto's abundance\.h5"):
        read(write_hdf5("a.h5", {"est_counts": [1.0]}))
    with pytest.raises(ValueError, match=r"is an HDF5 file.*It holds 'weights'"):
        read(write_hdf5("a.h5", {"weights": [1.0]}))


@pytest.mark.parametrize(("format", "path"), [("loom", "matrix"), ("gctx", "0/DATA/0/matrix"), ("h5ad", "X")])
def test_a_small_file_that_announces_a_huge_matrix_is_refused_at_once(format, path):
    import h5py

    name = binary_files.WRITERS[format]()
    with h5py.File(name, "a") as file:
        del file[path]
        file.create_dataset(path, (4_000_000, 4_000_000), "f4", chunks=True)
    with pytest.raises(MemoryError, match=f"Reading {name} needs"):
        read(name)


def test_a_matrix_market_file_that_announces_too_many_entries_is_refused_at_once():
    write_10x("")
    write("cells/matrix.mtx", [["%%MatrixMarket matrix coordinate integer general"], [f"5 4 {10**15}"]])
    with pytest.raises(MemoryError, match=r"matrix\.mtx needs"):
        read("cells")


@pytest.mark.parametrize("format", binary_files.HDF5_WRITERS)
def test_an_hdf5_file_with_a_wrong_part_is_read_soundly_or_named(format):
    whole = Path(binary_files.WRITERS[format]()).read_bytes()
    assert sum(binary_files.check_structure(whole, seed) for seed in range(30)) > 0


def test_a_damaged_parquet_file_is_read_soundly_or_named():
    whole = Path(binary_files.parquet()).read_bytes()
    assert sum(binary_files.check_bytes(whole, seed) for seed in range(40)) > 0
