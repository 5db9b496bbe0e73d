"""GEO's characteristics, and its SOFT files."""

import numpy as np
import pandas as pd
import pytest

from tests.files.test_tool_layouts import GENES, GEO, VALUES, assert_holds, gene_rows, write
from torchsvm import read

ACCESSIONS = ["GSM3", "GSM1", "GSM2"]


def series_with(*lines):
    return write("series_matrix.txt", [*GEO[:3], *lines, *GEO[5:]])


def test_no_characteristic_overwrites_another():
    path = series_with(
        ["!Sample_characteristics_ch1", "treatment: drug", "treatment: none", "title: Dr"],
        ["!Sample_characteristics_ch1", "treatment: 24h", "treatment: 48h", "treatment: drug"],
        ["!Sample_characteristics_ch2", *["treatment: pool"] * 3],
        ["!Sample_characteristics_ch2", *["dye: Cy3"] * 3],
    )
    assert read(path).obs.fillna("").to_dict("list") == {
        "title": ["first", "second", "third"],
        "treatment": ["drug", "none", "drug"],
        "treatment_2": ["24h", "48h", ""],
        "treatment_ch2": ["pool"] * 3,
        "dye": ["Cy3"] * 3,
        "title_2": ["", "", "Dr"],
    }


def test_labels_join_by_the_samples_titles():
    labels = pd.Series({"third": "c", "first": "a", "second": "b"}, name="outcome")
    assert read(series_with(), labels).obs["outcome"].tolist() == ["a", "b", "c"]


def subset(kind, description, samples):
    fields = {"description": description, "sample_id": samples, "type": kind}
    return [["^SUBSET = GDS1_1"], *([f"!subset_{name} = {value}"] for name, value in fields.items())]


DATA_SET = [
    ["^DATABASE = Geo"],
    ["^DATASET = GDS1"],
    *subset("disease state", "tumour", "GSM3"),
    *subset("disease state", "normal", "GSM1,GSM2"),
    ["^DATASET = GDS1"],
    ["#ID_REF = Platform reference identifier"],
    ["!dataset_table_begin"],
    ["ID_REF", "IDENTIFIER", *ACCESSIONS, "GI"],
    *([*row, 4711] for row in gene_rows("X")),
    ["!dataset_table_end"],
]


def sample(accession, probes, values, platform="GPL1"):
    return [
        [f"^SAMPLE = {accession}"],
        [f"!Sample_characteristics_ch1 = tissue: of {accession}"],
        [f"!Sample_platform_id = {platform}"],
        ["#VALUE = MAS5 signal"],
        ["!sample_table_begin"],
        ["ID_REF", "ABS_CALL", "VALUE", "DETECTION P-VALUE"],
        *([probe, "P", value, 0.01] for probe, value in zip(probes, values, strict=True)),
        ["!sample_table_end"],
    ]


FAMILY = [
    ["^SERIES = GSE1"],
    *([f"!Series_sample_id = {accession}"] for accession in ACCESSIONS),
    ["^PLATFORM = GPL1"],
    ["!platform_table_begin"],
    ["ID", "Title", "Gene Symbol"],
    *([gene, '"Unclosed', gene.lower()] for gene in GENES[::-1]),
    ["!platform_table_end"],
    *sample("GSM3", GENES, VALUES[:, 0]),
    *sample("GSM1", GENES[::-1], VALUES[::-1, 1]),
]


def test_a_data_set_takes_its_labels_from_its_subsets():
    data = read(write("GDS1.soft.gz", DATA_SET))
    assert_holds(data, samples=ACCESSIONS)
    assert data.obs.to_dict("list") == {"disease state": ["tumour", "normal", "normal"]}


def test_a_familys_samples_are_matched_by_probe():
    data = read(write("family.soft", [*FAMILY, *sample("GSM2", GENES[1:], VALUES[1:, 2])]))
    expected = VALUES.copy()
    expected[0, 2] = np.nan
    assert_holds(data, expected, ACCESSIONS)
    assert data.obs["tissue"].tolist() == [f"of {accession}" for accession in ACCESSIONS]
    assert data.var["symbol"].tolist() == [gene.lower() for gene in GENES]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (DATA_SET[:-1], "cut short"),
        (FAMILY, "lacks the samples 'GSM2'"),
        ([*FAMILY, *sample("GSM2", GENES, VALUES[:, 2], "GPL2")], "several platforms, 'GPL1', 'GPL2'"),
        (FAMILY[4:12], "describes a platform"),
        (sample("GSM1", [], [])[:3], "supplementary file"),
    ],
    ids=["no end", "a sample short", "two platforms", "only a platform", "RNA-seq"],
)
def test_a_soft_file_that_gives_no_whole_matrix_says_why(rows, message):
    with pytest.raises(ValueError, match=message):
        read(write("a.soft", rows))
