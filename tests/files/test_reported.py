"""The files of users' reports, against the plainest reading of each."""

import numpy as np
import pandas as pd
import pytest
from scipy import io

from bench.data import located
from torchsvm import read, read_fasta, read_network


def reported(name):
    return located(f"reported/{name}")


def table(name, **options):
    return pd.read_table(reported(name), index_col=0, **options)


def dataset(name, path):
    import h5py

    with h5py.File(reported(name)) as file:
        return file[path][:]


def entries(name):
    return io.mmread(reported(name), spmatrix=False).toarray()


EXPECTED = {  # (genes, samples)
    "salmon": lambda: np.transpose([table(f"salmon/Sample_{number}/quant.sf")["NumReads"] for number in "123"]),
    "gdc_star_counts.tsv.gz": lambda: table("gdc_star_counts.tsv.gz", skiprows=1)[["unstranded"]][4:],
    "fcs": lambda: table("x.tsv").iloc[:, :3],
    "xena_matrix": lambda: table("xena_matrix"),
    "gene_count.xls": lambda: table("gene_count.xls").iloc[:, :8],
    "GDS507.soft.gz": lambda: table("GDS507.soft.gz", skiprows=103).iloc[:-1, 1:],
    "example.loom": lambda: dataset("example.loom", "matrix"),
    "mini.gctx": lambda: dataset("mini.gctx", "0/DATA/0/matrix").T,
    "value.gct": lambda: table("value.gct", skiprows=2, na_values="#VALUE!").iloc[:, 1:],
    "mtx_T": lambda: entries("mtx_T/matrix.mtx").T,
    "mtx_counts": lambda: entries("mtx_counts/GSE1_counts.mtx"),
    "mtx_shared_features": lambda: entries("mtx_shared_features/GSM1_a-matrix.mtx"),
    "filtered_gene_bc_matrices": lambda: entries("filtered_gene_bc_matrices/hg19_chr21/matrix.mtx"),
    **dict.fromkeys(["x.parquet", "x.zip", "x.h5ad.gz", "x_utf16.txt"], lambda: table("x.tsv")),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_the_values(name):
    np.testing.assert_allclose(read(reported(name)).to_df().T, EXPECTED[name](), rtol=1e-12)


def test_cellbenders_counts():
    data = read(reported("cellbender.h5"))
    assert data.shape == (100, 100)
    assert data.X.sum() == dataset("cellbender.h5", "matrix/data").sum()


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize(
    ("name", "labels", "column", "first"),
    [
        ("geo_repeated_key.txt", None, "treatment", ["drug", "none"]),
        ("geo_repeated_key.txt", None, "treatment_2", ["24h", "24h", "24h", "48h"]),
        ("geo_two_channel.txt", None, "tissue", ["tumour", "normal"]),
        ("geo_two_channel.txt", None, "tissue_ch2", ["reference pool"]),
        ("GDS507.soft.gz", None, "disease state", ["RCC"] * 9 + ["normal"] * 8),
        ("geo_shift.txt", "by_title.csv", "outcome", ["a", "b"]),
        ("x.tsv", "lab_na.tsv", "group", ["pos", "neg", "", ""]),
        ("x.tsv", "lab_cp1252_unused.csv", "note", ["10 µM"]),
        ("x.tsv", "lab_nfcore.csv", "condition", ["a", "b"]),
        ("fc.txt", "lab.csv", "group", ["tumeur", "témoin"]),
        ("data_expression_median.txt", "data_clinical_patients.txt", "PATIENT_ID", ["TCGA-A1-A0SK", "TCGA-A2-A04P"]),
    ],
)
def test_the_labels(name, labels, column, first):
    obs = read(reported(name), labels and reported(labels)).obs
    assert obs[column].fillna("").tolist()[: len(first)] == first


@pytest.mark.parametrize(
    ("name", "edges"), [("multi.sif", "AB AC BD BE CF CG"), ("sif.txt", "AB BC CE"), ("hdr.tsv", "AB BC")]
)
def test_the_edges(name, edges):
    found = read_network(reported(name))
    assert (found["source"] + found["target"]).tolist() == edges.split()


@pytest.mark.parametrize(
    ("reader", "names", "message"),
    [
        (read, ["htseq_multi.txt"], "has no header"),
        (read, ["g.gct", "cls10.cls"], "GenePattern.*GSEA"),
        (read_fasta, ["joined.fa"], "Line 2"),
    ],
)
def test_the_refusals(reader, names, message):
    with pytest.raises(ValueError, match=message):
        reader(*map(reported, names))
