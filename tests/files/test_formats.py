"""Files as the tools of the field wrote them, against the plainest reading of each."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import io

from bench import data
from torchsvm import read


def formats(name):
    return data.located(f"formats/{name}")


def table(name, **options):
    return pd.read_table(formats(name), index_col=0, **options)


def test_golubs_published_files_join_their_labels_by_id():
    found = read(data.located("golub/data_set_ALL_AML_train.txt.gz"), data.located("golub/samples.tsv"))
    expected = data.golub()
    np.testing.assert_array_equal(found.X, expected.X)
    np.testing.assert_array_equal(found.obs["label"], expected.y)
    assert found.var_names[0] == "AFFX-BioB-5_at"


@pytest.mark.parametrize("name", ["golub_train.v12.gct", "golub_train.res"])
def test_genepattern(name):
    found, expected = (
        read(formats(name), formats("golub_train.cls")),
        table("golub_train.v12.gct", skiprows=2).iloc[:, 1:39],
    )
    np.testing.assert_allclose(found.X, expected.T, atol=1)  # The two files round differently.
    assert (list(found.obs_names), list(found.var_names)) == (list(expected.columns), list(expected.index))
    assert found.obs["label"].tolist() == ["ALL"] * 27 + ["AML"] * 11
    with pytest.raises(ValueError, match="35 labels, but there are 38"):
        read(formats(name), data.located("golub/genepattern/all_aml_test.cls"))


@pytest.mark.parametrize(
    ("name", "labels", "expected", "column"),
    [
        (
            "lincs_p100.v13.gct",
            None,
            lambda: table("lincs_p100.v13.gct", skiprows=[0, 1, *range(3, 22)]).iloc[:, 11:].T,
            "pert_iname",
        ),
        (
            "GSE14520-GPL571_series_matrix.txt.gz",
            None,
            lambda: table("GSE14520-GPL571_series_matrix.txt.gz", comment="!").T,
            "Tissue",
        ),
        ("featureCounts.txt", None, lambda: table("featureCounts.txt", skiprows=1).iloc[:, 5:].T, "file"),
        ("htseq_counts.txt", None, lambda: table("htseq_counts.txt", header=None)[:-5].T, None),
        ("htseq_counts_with_header.tsv", None, lambda: table("htseq_counts_with_header.tsv")[:-5].T, None),
        (
            "star_ReadsPerGene.out.tab",
            None,
            lambda: table("star_ReadsPerGene.out.tab", header=None).iloc[4:, [1]].T,
            None,
        ),
        (
            "r_write_table.counts.tsv",
            "r_write_table.colData.tsv",
            lambda: table("r_write_table.counts.tsv").iloc[:, :-1].T,
            "group",
        ),
        (
            "r_write_csv.gex.csv",
            "r_write_csv.subtypes.csv",
            lambda: table("r_write_csv.gex.csv", sep=",").T,
            "cms_label",
        ),
        (
            "cbioportal_data_expression_median.txt",
            "cbioportal_data_clinical_samples.txt",
            lambda: table("cbioportal_data_expression_median.txt").iloc[:, 1:].T,
            "SUBTYPE",
        ),
        (
            "cbioportal_duplicates_handwritten.txt",
            None,
            lambda: table("cbioportal_duplicates_handwritten.txt", comment="#").iloc[:, 1:].T,
            None,
        ),
        (
            "xena_denseDataOnlyDownload.tsv",
            None,
            lambda: table("xena_denseDataOnlyDownload.tsv").iloc[:, 1:].dropna(how="all"),
            None,
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_tables_of_the_field(name, labels, expected, column):
    found = read(formats(name), labels and formats(labels))
    np.testing.assert_allclose(found.X, expected(), rtol=1e-12)
    assert found.var_names.is_unique
    assert column is None or found.obs[column].nunique() > 1


def test_single_cells():
    folder, packed = read(formats("10x_v3")), read(formats("10x_v3_filtered_feature_bc_matrix.h5"))
    np.testing.assert_array_equal(
        folder.X.toarray(), io.mmread(formats("10x_v3/matrix.mtx.gz"), spmatrix=False).T.toarray()
    )
    pd.testing.assert_frame_equal(folder.to_df(), packed.to_df())
    assert folder.var["gene_ids"].iloc[0] == "ENSG00000279493"
    assert read(formats("10x_v2")).shape == (12, 343)
    logged, counts = read(formats("pbmc3k_200x300.h5ad")), read(formats("pbmc3k_200x300.h5ad"), layer="counts")
    assert (logged.X.data % 1).any()
    assert not (counts.X.data % 1).any()
    assert logged.obs["cell_type"].nunique() == 8


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("GSE99709_series_matrix.txt.gz", "supplementary file"),
        ("string_interactions.tsv", "network"),
        ("biogrid_tab3.txt", "network"),
        ("golub_train.cls", "holds labels"),
        ("cbioportal_data_clinical_samples.txt", "--labels"),
    ],
)
def test_what_is_no_matrix_is_named(name, message):
    with pytest.raises(ValueError, match=message):
        read(formats(name))


@pytest.mark.parametrize(
    "name", ["golub_train.v12.gct", "golub_train.res", "GSE14520-GPL571_series_matrix.txt.gz", "pbmc3k_200x300.h5ad"]
)
def test_a_file_that_is_cut_short_is_refused(name):
    whole = formats(name).read_bytes()
    whole = gzip.decompress(whole) if name.endswith(".gz") else whole
    Path("cut").write_bytes(whole[: whole.rindex(b"\n", 0, -3000) + 1])
    with pytest.raises(ValueError, match=r"announces|cut short|whole"):
        read("cut")


def test_a_folder_of_counts_is_one_sample_a_file():
    Path("counts").mkdir()
    for name, reverse in (("a", 90), ("b", 50)):
        rows = f"N_unmapped\t9\t9\t9\ng1\t{reverse + 1}\t1\t{reverse}\ng2\t4\t0\t4\n"
        Path(f"counts/{name}.ReadsPerGene.out.tab").write_text(rows)
    assert read("counts").to_df().to_dict("index") == {"a": {"g1": 90, "g2": 4}, "b": {"g1": 50, "g2": 4}}
    assert read("counts", strand="unstranded").X[0, 0] == 91


def test_svmlight_columns_that_a_file_never_mentions_are_zero():
    Path("data").write_text("+1 1:0.5 3:2\n-1 2:1 # a remark\n")
    found = read("data", genes=["1", "2", "3", "4"])
    assert (found.X.toarray().tolist(), found.obs["label"].tolist()) == ([[0.5, 0, 2, 0], [0, 1, 0, 0]], [1, -1])
