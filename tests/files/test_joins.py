"""Headers, missing marks and ids as users' files have them."""

import numpy as np
import pytest

from tests.files.test_tool_layouts import COUNTS, GCT_2, GENES, LABELS, SAMPLES, VALUES, assert_holds, gene_rows, write
from torchsvm import read


def matrix(samples=SAMPLES):
    return write("matrix.tsv", [["gene", *samples], *gene_rows()])


@pytest.mark.parametrize(
    "rows",
    [
        gene_rows(values=COUNTS),
        gene_rows(values=COUNTS, genes=GENES[::-1]),
        gene_rows(values=COUNTS, genes=[7157, 4609, 1956, 60]),
        gene_rows("a symbol", values=COUNTS),
        [["TP53", 4, "NA", 6], *gene_rows()],
        [["Actb", 4, 0, 6], *gene_rows()],
    ],
    ids=["counts", "a gene with no digit", "Entrez ids", "two ids", "a missing value", "whole numbers first"],
)
def test_a_tables_first_gene_never_names_the_samples(rows):
    with pytest.raises(ValueError, match="has no header"):
        read(write("a.txt", rows), samples="columns")


@pytest.mark.parametrize("header", [["gene", 31, 7, 12], ["", 31, 7, 12], ["Name", 31, 7, 12], ["miRNA", 1, 2, 3]])
def test_samples_may_go_by_numbers(header):
    data = read(write("a.txt", [header, *gene_rows(values=COUNTS)]), samples="columns")
    assert_holds(data, COUNTS, list(map(str, header[1:])))


@pytest.mark.parametrize("corner", ["sample", "sampleID"])
def test_xenas_corner_says_nothing_of_which_way_round_a_matrix_is(corner):
    barcodes = [f"TCGA-A1-A0S{letter}-01" for letter in "DEH"]
    assert_holds(read(write("a", [[corner, *barcodes], *gene_rows()])), samples=barcodes)
    turned = gene_rows(values=VALUES.T, genes=barcodes)
    assert_holds(read(write("a", [[corner, *GENES], *turned])), samples=barcodes)
    with pytest.raises(ValueError, match="--samples rows, or --samples columns"):
        read(write("a", [[corner, "HeLa", "K562", "A549"], *gene_rows()]))


@pytest.mark.parametrize("mark", ["[Not Available]", "[Not Applicable]", "[Unknown]", "'--", "not reported", "#N/A"])
def test_a_clinical_tables_marks_are_missing(mark):
    rows = [["sample", "er", "age"], ["S3", "pos", 61], ["S1", mark, mark], ["S2", "-", 48]]
    obs = read(matrix(), write("labels.tsv", rows)).obs
    assert obs["er"].fillna("missing").tolist() == ["pos", "missing", "-"]
    np.testing.assert_array_equal(obs["age"], [61, np.nan, 48])


def test_a_spreadsheets_errors_are_missing_values_and_no_comments():
    data = read(write("a.tsv", [["gene", "a", "b"], ["TP53", "#VALUE!", 2], ["#N/A", 3, "#DIV/0!"]]))
    np.testing.assert_array_equal(data.X, [[np.nan, 3], [2, np.nan]])


def test_a_cls_file_that_genepattern_and_gsea_read_differently():
    files = (write("a.gct", GCT_2), write("classes.txt", [["3 2 1"], ["# tumour normal"], ["1 0 0"]]))
    with pytest.raises(ValueError, match=r"1 is 'normal' to GenePattern.* 'tumour' to GSEA.*--cls"):
        read(*files)
    assert read(*files, cls="gsea").obs["label"].tolist() == ["tumour", "normal", "normal"]
    assert read(*files, cls="genepattern").obs["label"].tolist() == ["normal", "tumour", "tumour"]


def test_lanes_that_agree_are_one_sample():
    rows = [["sample", "fastq_1", "condition"]]
    rows += [
        [name, f"{name}_L{lane}.fq.gz", label] for lane in "12" for name, label in zip(SAMPLES, LABELS, strict=True)
    ]
    assert read(matrix(), write("sheet.csv", rows, ",")).obs.to_dict("list") == {"condition": LABELS}
    rows[-1][-1] = "tumour"
    with pytest.raises(ValueError, match=r"same id: 'S2'\. They differ in 'condition'"):
        read(matrix(), write("sheet.csv", rows, ","))


@pytest.mark.parametrize("name", ["/data/{}Aligned.sortedByCoord.out.bam", "{}_sorted.bam", "C:\\runs\\{}.markdup.bam"])
def test_an_aligners_suffix_is_overlooked_on_either_side(name):
    long_names = list(map(name.format, SAMPLES))
    for in_matrix, in_labels in [(long_names, SAMPLES), (SAMPLES, long_names)]:
        labels = write("labels.tsv", [["sample", "kind"], *sorted(zip(in_labels, LABELS, strict=True))])
        assert read(matrix(in_matrix), labels).obs["kind"].tolist() == LABELS


@pytest.mark.parametrize(
    ("heading", "patients"), [("PATIENT_ID", ["P1", "P10"]), ("submitter_id", ["TCGA-A1-A0SD", "TCGA-A1-A0SE"])]
)
def test_a_patients_row_serves_their_samples(heading, patients):
    first, second = patients
    labels = write("patients.tsv", [[heading, "status"], [first, "living"], [second, "deceased"]])
    obs = read(matrix([f"{second}-01", f"{first}-01A-11R", f"{second}-06"]), labels).obs
    assert obs.to_dict("list") == {heading: [second, first, second], "status": ["deceased", "living", "deceased"]}


def test_a_samples_row_does_not_serve_others_that_start_alike():
    with pytest.raises(ValueError, match="No id in"):
        read(matrix(["A-1", "A-2", "B-1"]), write("labels.tsv", [["sample", "kind"], ["A", "x"], ["B", "y"]]))
