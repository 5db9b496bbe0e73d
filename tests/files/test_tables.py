"""A table reads the same however it was saved, or else the message names the cause."""

import datetime
import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from torchsvm import read

CLEAN = "gene\t007\tS-2\tS3\nTP53\t1.5\t-2\t3e2\nNA\t4\t\t6.25\nMYC\t7\t8.125\tNA\n"
VALUES = [[1.5, 4, 7], [-2, np.nan, 8.125], [300, 6.25, np.nan]]
LABELS = "id,kind\nS3,b\nother,c\n007,a\nS-2,a\n"
SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "classic mac": CLEAN.replace("\n", "\r"),
    "commas": CLEAN.replace("\t", ","),
    "commas and spaces": CLEAN.replace("\t", ", "),
    "semicolons and decimal commas": CLEAN.replace("\t", ";").replace(".", ","),
    "quoted decimal commas": '"' + CLEAN.replace("\t", '","').replace(".", ",").strip().replace("\n", '"\n"') + '"',
    "spaces": CLEAN.replace("\t\t", "\tNA\t").replace("\t", "  "),
    "a title": "Batch 2, normalised\n\n" + CLEAN,
    "a padded title": "Batch 2,,,\n,,,\n" + CLEAN.replace("\t", ","),
    "a title with a comma": "Batch 2, normalised, March\n" + CLEAN.replace("\t", ","),
    "blank rows and comments": "# Made in March\n" + CLEAN.replace("\n", "\n\t\t\t\n\n# a remark\n"),
    "a commented header": "#" + CLEAN,
    "trailing separators": CLEAN.replace("\n", "\t\n"),
    "an empty first column": "\t" + CLEAN.replace("\n", "\n\t"),
    "R's short header": CLEAN.removeprefix("gene\t"),
    "a total": CLEAN + "Total\t12.5\t6.125\t306.25\n",
    "more annotations": "Description\tgene\tEntrez_Gene_Id\t007\tS-2\tS3\twidth\n"
    + "".join(
        f"a protein\t{line.replace(chr(9), chr(9) + '12' + chr(9), 1)}\t900\n" for line in CLEAN.splitlines()[1:]
    ),
    "numbered rows": "".join(
        f"{number}\t{line}\n" for number, line in zip(["", 0, 1, 2], CLEAN.splitlines(), strict=True)
    ),
    "ids last": "007\tS-2\tS3\tgene\n1.5\t-2\t300\tTP53\n4\t\t6.25\tNA\n7\t8.125\tNA\tMYC\n",
    "a row of dashes": CLEAN.replace("\nTP53", "\n\t-\t-\t-\nTP53"),
    "turned": "sample\tTP53\tNA\tMYC\n007\t1.5\t4\t7\nS-2\t-2\t\t8.125\nS3\t300\t6.25\tnan\n",
}


def write(name, text):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def assert_is_the_clean_table(data):
    np.testing.assert_array_equal(data.X, VALUES)
    assert (list(data.obs_names), list(data.var_names)) == (["007", "S-2", "S3"], ["TP53", "NA", "MYC"])
    assert list(data.obs["kind"]) == ["a", "a", "b"]


@pytest.mark.parametrize("form", SAVED)
def test_every_form_reads_as_the_clean_one(form):
    assert_is_the_clean_table(read(write("data.txt", SAVED[form]), write("labels.csv", LABELS)))


def test_compressed_files_and_spreadsheets():
    pytest.importorskip("openpyxl")
    assert_is_the_clean_table(read(write("data.gz", gzip.compress(CLEAN.encode())), write("labels.csv", LABELS)))
    table = pd.DataFrame(VALUES, ["007", "S-2", "S3"], ["TP53", "NA", "MYC"]).T
    table.to_excel("data.xlsx", startrow=2, startcol=1)
    pd.read_csv("labels.csv", dtype=str).to_excel("labels.xlsx", index=False)
    assert_is_the_clean_table(read("data.xlsx", "labels.xlsx"))

    with pd.ExcelWriter("two.xlsx") as book:
        table.to_excel(book, sheet_name="old")
        table.set_axis([datetime.date(2020, 3, 1)] * 2 + ["MYC"]).to_excel(book, sheet_name="new")
    with pytest.raises(ValueError, match=r"--sheet.*'old', 'new'"):
        read("two.xlsx")
    dated = read("two.xlsx", "labels.csv", sheet="new")
    assert list(dated.var_names) == ["1-Mar", "1-Mar#1", "MYC"]
    assert "into dates" in dated.uns["notes"][-1]


@pytest.mark.parametrize(
    "labels",
    [
        "Samples, by kind\nid,kind\n\ns3,b\n007,a\ns-2,a\n",
        "kind;patient;id\nb;p1;S3\na;p1;007\na;p2;S-2\na;p2;S-2\n",
        "kind\tage\nS3\tb\t4\nX007\ta\t5\nS.2\ta\t6\n",
        "id\t007\tS-2\tS3\nkind\ta\ta\tb\n",
    ],
    ids=["a title and another case", "ids last and a row twice", "as R writes them", "turned"],
)
def test_labels_join_by_id_in_any_form(labels):
    assert_is_the_clean_table(read(write("data.txt", CLEAN), write("labels.txt", labels)))


def test_labels_without_a_header_or_in_memory():
    write("data.txt", CLEAN)
    assert list(read("data.txt", write("labels.txt", "S3\t2\n007\t1\nS-2\t1\n")).obs["label"]) == [1, 1, 2]
    assert_is_the_clean_table(read("data.txt", pd.Series({"S3": "b", "S-2": "a", "007": "a"}, name="kind")))


def test_row_numbers_do_not_pass_for_ids_that_are_numbers():
    write("data.txt", "gene\t1\t2\t3\ng1\t0.5\t1\t2\ng2\t4\t5\t6\n")
    labels = ",{},kind\n1,3,c\n2,1,a\n3,2,b\n"
    assert list(read("data.txt", write("labels.csv", labels.format("Sample_ID"))).obs["kind"]) == ["a", "b", "c"]
    with pytest.raises(ValueError, match="either of '', 'chip'"):
        read("data.txt", write("labels.csv", labels.format("chip")))


def test_what_did_not_match_is_said():
    with pytest.warns(UserWarning, match=r"Dropped 1 samples that labels\.csv lacks: '007'"):
        data = read(write("data.txt", CLEAN), write("labels.csv", LABELS.replace("007", "7")))
    assert "2 of its ids have no sample: 'other', '7'." in data.uns["notes"]


def test_orientation_never_comes_from_the_shape():
    write("tall.csv", ",a,b\n" + "".join(f"r{i},{i}.5,1\n" for i in range(50)))
    with pytest.raises(ValueError, match="--samples rows, or --samples columns"):
        read("tall.csv")
    assert read("tall.csv", samples="rows").shape == read("tall.csv", genes=["b", "a"]).shape == (50, 2)
    assert read("tall.csv", genes=["r1"]).shape == read("tall.csv", pd.Series({"a": 1, "b": 2})).shape == (2, 50)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("id,g1,Class,g2\na,1.5,x,2\nb,3,y,4\n", "Class"),
        ("g1,g2,label\n1.5,2,0\n3,4,1\n", "label"),
        ("id,a,b\nage,61,70\ng1,1.5,3\ng2,2,4\n", "age"),
        ("gene,a,b\ng1,1.5,3\ng2,2,4\nkind,x,y\n", "kind"),
    ],
)
def test_labels_in_the_file_are_no_genes(text, name):
    data = read(write("data.csv", text), annotations=["age"])
    assert (data.X.tolist(), list(data.var_names), data.obs[name].nunique()) == ([[1.5, 2], [3, 4]], ["g1", "g2"], 2)


def test_a_comma_that_could_be_either_is_asked_about():
    write("data.txt", "gene\ta\tb\ng1\t1,234\t5\ng2\t2\t7\n")
    with pytest.raises(ValueError, match=r"'1,234' may have a decimal comma"):
        read("data.txt")
    assert [read("data.txt", decimal=mark).X[0, 0] for mark in ",."] == [1.234, 1234]


@pytest.mark.parametrize(
    ("text", "labels", "message"),
    [
        (CLEAN.replace("6.25", "high"), LABELS, r"row 'NA', column 'S3' holds 'high'"),
        (CLEAN[:-4], LABELS, "'MYC' has 3 cells, where the others have 4"),
        (CLEAN.split("\n", 1)[1], None, "no header"),
        ("gene\ta\tb\n", None, "no rows"),
        ("\n\n", None, "is empty"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], None, "cannot be read"),
        (CLEAN, "id,kind\nx,a\ny,b\n", "No id in labels.csv is a sample's"),
        (CLEAN, LABELS + "S3,a\n", "different rows for the same id: 'S3'"),
    ],
)
def test_bad_tables_are_named(text, labels, message):
    with pytest.raises(ValueError, match=message):
        read(write("data.txt", text), labels and write("labels.csv", labels))


@pytest.mark.parametrize("seed", range(6))
def test_random_tables_come_back_as_pandas_wrote_them(seed, monkeypatch):
    monkeypatch.setattr("torchsvm.io.numbers._BYTES_AT_ONCE", 900)
    random = np.random.default_rng(seed)
    values = random.normal(size=random.integers(2, 40, 2)) * 10.0 ** random.integers(-9, 9)
    values[1:][random.random(values[1:].shape) < 0.1] = np.nan
    table = pd.DataFrame(values).add_prefix('a "b", c;').add_prefix("é ", axis=0)
    table.to_csv("data.txt", sep="\t;,"[seed % 3], decimal="," if seed % 3 == 1 else ".")
    found = read("data.txt", samples="columns").to_df().T
    pd.testing.assert_frame_equal(found, table, check_exact=True, check_index_type=False, check_column_type=False)
