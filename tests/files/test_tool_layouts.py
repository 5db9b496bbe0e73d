"""One small matrix in the layout of each tool of the field, read back as the values, ids and labels that went in."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

from torchsvm import read, read_network

GENES = ["TP53", "MYC", "EGFR", "ACTB"]
SAMPLES = ["S3", "S1", "S2"]  # Out of order, so that sorting or joining by position shows.
LABELS = ["tumour", "normal", "normal"]
VALUES = np.random.default_rng(0).normal(100, 200, (4, 3)).round(2)  # (genes, samples)
COUNTS = np.random.default_rng(1).integers(1000, size=(4, 3))
HTSEQ_SUMMARIES = ["__no_feature", "__ambiguous", "__too_low_aQual", "__not_aligned", "__alignment_not_unique"]
STAR_SUMMARIES = ["N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"]


def write(name, rows, separator="\t"):
    content = "".join(separator.join(map(str, row)) + "\n" for row in rows).encode()
    if name.endswith(".gz"):
        content = gzip.compress(content)
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content)
    return name


def gene_rows(*annotations, values=VALUES, genes=GENES):
    return [[gene, *annotations, *row] for gene, row in zip(genes, values, strict=True)]


def quoted(cells):
    return [f'"{cell}"' for cell in cells]


def each_followed_by(cells, extra):
    return [item for cell in cells for item in (cell, extra)]


def rows_with_calls():
    """A description, the id, and then each sample's value and Affymetrix's call of present or absent."""
    return [[f"{gene} mRNA", gene, *each_followed_by(row, "P")] for gene, *row in gene_rows()]


def assert_holds(data, values=VALUES, samples=SAMPLES, genes=GENES):
    np.testing.assert_array_equal(data.X, np.transpose(values))
    assert list(data.obs_names) == samples
    assert list(data.var_names) == genes


GCT_2 = [["#1.2", "", "", "", ""], [4, 3, "", "", ""], ["Name", "Description", *SAMPLES], *gene_rows("a gene")]
GCT_3 = [
    ["#1.3"],
    [4, 3, 2, 2],
    ["id", "family", "mass", *SAMPLES],
    ["tissue", "na", "na", *LABELS],
    ["dose", "na", "na", 0.5, 10, 2],
    *gene_rows("kinase", 53.5),
]
RES = [
    ["Description", "Accession", *each_followed_by(SAMPLES, "")[:-1]],
    ["", *each_followed_by(["chip 1", "chip 2/scale factor=1.1", "chip 3"], "")],
    [4],
    *rows_with_calls(),
]
GEO_SAMPLES = [
    ["!Series_title", '"Three biopsies"'],
    [],
    ["!Sample_title", *quoted(["first", "second", "third"])],
    ["!Sample_characteristics_ch1", *quoted(["tissue: tumour", "age: 70", "tissue: normal"])],
    ["!Sample_characteristics_ch1", *quoted(["age: 61", "tissue: normal", "age: 48"])],
    ["!series_matrix_table_begin"],
    quoted(["ID_REF", *SAMPLES]),
]
GEO_END = ["!series_matrix_table_end"]
GEO = [*GEO_SAMPLES, *gene_rows(genes=quoted(GENES)), GEO_END]
CLINICAL = [
    ["#Patient", "Sample", "Tissue"],
    ["#Who gave it", "Its barcode", "What it is"],
    ["#STRING", "STRING", "STRING"],
    ["#1", 1, 1],
    ["PATIENT_ID", "SAMPLE_ID", "TISSUE"],
    ["P1", "S1", "normal"],
    ["P2", "S2", "normal"],
    ["P1", "S3", "tumour"],
]


@pytest.mark.parametrize(("name", "rows"), [("a.gct", GCT_2), ("a.gct.gz", GCT_2), ("a.res", RES)])
def test_genepattern_files_take_their_labels_by_position(name, rows):
    data = read(write(name, rows), write("a.cls", [["3 2 1"], ["# tumour normal"], ["0 1 1"]]))
    assert_holds(data)
    assert list(data.obs["label"]) == LABELS


def test_a_gct_files_annotations_are_no_values_even_if_they_are_numbers():
    data = read(write("a.gct", GCT_3))
    assert_holds(data)
    assert data.obs.to_dict("list") == {"tissue": LABELS, "dose": [0.5, 10, 2]}
    assert list(data.var) == ["family", "mass"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3 2 1\n# tumour normal\n0 1 1", {"label": LABELS}),
        ("3 2 1\n#normal tumour\ntumour normal normal", {"label": LABELS}),
        ("3 2 1\n# tumour normal\nT N N", {"label": LABELS}),
        ("3 2 1\n1 0 0", {"label": [1, 0, 0]}),
        ("#numeric\n#age\n61 70.5 48", {"age": [61, 70.5, 48]}),
    ],
    ids=["numbered", "named", "in order of appearance", "no names", "numeric"],
)
def test_each_form_of_cls_file(text, expected):
    assert read(write("a.gct", GCT_2), write("a.cls", [[text]])).obs.to_dict("list") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2 2 1\n# a b\n0 1", "2 labels, but there are 3 samples"),
        ("3 2 1\n# a b\n0 1", "announces '3' samples, but holds 2"),
        ("3 2 1\n# a b\n0 1 2", "names 2 classes, but its samples have 3"),
    ],
)
def test_a_cls_file_that_does_not_fit_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        read(write("a.gct", GCT_2), write("a.cls", [[text]]))


def test_a_table_with_a_call_after_each_sample_and_numbers_for_ids():
    """As Golub et al. published theirs, with a stray last cell in the header."""
    header = ["Gene Description", "Gene Accession Number", *each_followed_by([3, 1, 2], "call"), 4]
    labels = write("labels.tsv", [["sample", "label"], [1, "normal"], [2, "normal"], [3, "tumour"]])
    data = read(write("a.txt", [header, *rows_with_calls()]), labels)
    assert_holds(data, samples=["3", "1", "2"])
    assert list(data.obs["label"]) == LABELS


def test_a_header_that_repeats_holds_the_labels():
    data = read(write("a.txt", [["GENES", "a", "a", "b", "a"], *gene_rows(values=np.c_[VALUES, COUNTS[:, 0]])]))
    assert_holds(data, np.c_[VALUES, COUNTS[:, 0]], samples=["a_1", "a_2", "b_1", "a_3"])
    assert list(data.obs["label"]) == ["a", "a", "b", "a"]


@pytest.mark.parametrize("name", ["series_matrix.txt", "series_matrix.txt.gz"])
def test_a_geo_series_matrix_whose_samples_list_their_characteristics_in_any_order(name):
    data = read(write(name, GEO))
    assert_holds(data)
    assert data.obs.to_dict("list") == {"title": ["first", "second", "third"], "tissue": LABELS, "age": [61, 70, 48]}


def test_featurecounts_names_samples_after_their_alignments():
    alignments = [f"mapped/{sample}.bam" for sample in SAMPLES]
    rows = [
        ['# Program:featureCounts; Command:"featureCounts" "-a" "genes.gtf"'],
        ["Geneid", "Chr", "Start", "End", "Strand", "Length", *alignments],
        *gene_rows(7, 100, 950, "+", 851, values=COUNTS),
    ]
    data = read(write("counts.txt", rows))
    assert_holds(data, COUNTS)
    assert list(data.obs["file"]) == alignments


@pytest.mark.parametrize("header", [[], [["feature", "count"]]], ids=["no header", "a header"])
def test_htseq_counts_alone_and_in_a_list(header):
    summaries = [[name, 5000] for name in HTSEQ_SUMMARIES]
    paths = [
        write(f"{sample}.htseq.txt", [*header, *gene_rows(values=COUNTS[:, [column]]), *summaries])
        for column, sample in enumerate(SAMPLES)
    ]
    assert_holds(read(paths[0]), COUNTS[:, :1], samples=SAMPLES[:1])
    assert_holds(read(paths), COUNTS)


def test_htseq_counts_that_were_joined_into_a_table_lose_their_summaries():
    summaries = [[name, 5000, 6000, 7000] for name in HTSEQ_SUMMARIES]
    assert_holds(read(write("counts.tsv", [["gene", *SAMPLES], *gene_rows(values=COUNTS), *summaries])), COUNTS)


def test_counts_of_different_genes_are_not_joined():
    first = write("a.txt", gene_rows(values=COUNTS[:, :1]))
    second = write("b.txt", gene_rows(values=COUNTS[:, :1], genes=[*GENES[:3], "CD4"]))
    with pytest.raises(ValueError, match="do not list the same genes"):
        read([first, second])


@pytest.mark.parametrize(("forward_share", "column"), [(0.5, 0), (0.95, 1), (0.05, 2)])
def test_star_counts_are_those_of_the_strand_that_the_reads_are_on(forward_share, column):
    forward = (COUNTS * forward_share).astype(int)
    by_strand = np.stack([COUNTS, forward, COUNTS - forward], axis=2)
    summaries = [[name, 9000, 9000, 9000] for name in STAR_SUMMARIES]
    paths = [
        write(f"{sample}/ReadsPerGene.out.tab", [*summaries, *gene_rows(values=by_strand[:, place])])
        for place, sample in enumerate(SAMPLES)
    ]
    assert_holds(read(paths), by_strand[:, :, column])
    np.testing.assert_array_equal(read(paths[0]).X, [by_strand[:, 0, column]])


def test_cbioportals_matrix_joins_its_clinical_file_by_sample():
    rows = [["Hugo_Symbol", "Entrez_Gene_Id", *SAMPLES], *gene_rows(7157)]
    data = read(write("data_mrna.txt", rows), write("data_clinical_sample.txt", CLINICAL))
    assert_holds(data)
    assert data.obs.to_dict("list") == {"PATIENT_ID": ["P1", "P1", "P2"], "TISSUE": LABELS}


def test_cbioportals_repeated_and_missing_symbols_keep_their_rows():
    rows = [["Hugo_Symbol", "Entrez_Gene_Id", *SAMPLES], *gene_rows("", genes=["TP53", "NA", "TP53", ""])]
    rows[1][1] = 7157
    rows.insert(2, ["# A remark"])
    assert_holds(read(write("data_mrna.txt", rows)), genes=["TP53", "NA", "TP53#1", "NA#1"])


def test_xena_has_samples_in_rows_each_named_twice_and_some_empty():
    rows = [[sample, sample, *values] for sample, values in zip(SAMPLES, VALUES.T, strict=True)]
    rows.insert(1, ["S9", "S9", "", "", "", ""])
    data = read(write("xena.tsv", [["sample", "samples", *GENES], *rows]))
    assert_holds(data)
    assert "Dropped 1 empty row(s), headed 'S9'." in data.uns["notes"]


@pytest.mark.parametrize(("separator", "corner"), [("\t", []), (" ", []), (",", ['""'])], ids=["tabs", "spaces", "csv"])
def test_rs_tables_with_their_quotes_and_row_names(separator, corner):
    values = np.c_[COUNTS, [900, 1200, 750, 3100]]
    counts = [corner + quoted([*SAMPLES, "width"]), *gene_rows(values=values, genes=quoted(GENES))]
    design = [
        corner + quoted(["tissue", "age"]),
        ['"S1"', '"normal"', 70],
        ['"S2"', '"normal"', "NA"],
        ['"S3"', '"tumour"', 61],
    ]
    data = read(write("counts.txt", counts, separator), write("design.txt", design, separator))
    assert_holds(data, COUNTS)
    assert list(data.obs["tissue"]) == LABELS
    np.testing.assert_array_equal(data.obs["age"], [61, 70, np.nan])


@pytest.mark.parametrize(("first_index", "targets"), [(0, [2, -1, 2]), (1, [0.25, -1.5, 3])])
def test_svmlight_as_scikit_learn_writes_it(first_index, targets):
    values = np.where(COUNTS > 300, VALUES, 0)
    dump_svmlight_file(values.T, targets, "data.svm", zero_based=first_index == 0, comment="Three samples")
    data = read("data.svm")
    np.testing.assert_allclose(data.X.toarray(), values.T, rtol=1e-15)
    assert list(data.var_names) == [str(first_index + column) for column in range(4)]
    assert data.obs["label"].to_dict() == dict(zip(["1", "2", "3"], targets, strict=True))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (GCT_2, "announces 4 x 3 values, but holds 3 x 3"),
        (GCT_3, "announces 4 x 3 values, but holds 3 x 3"),
        (RES, "announces 4 x 3 values, but holds 3 x 3"),
        (GEO, "cut short"),
    ],
    ids=["GCT 1.2", "GCT 1.3", "RES", "GEO"],
)
def test_a_file_that_lacks_its_last_line_is_refused(rows, message):
    with pytest.raises(ValueError, match=message):
        read(write("cut", rows[:-1]))


STRING = [
    ["#node1", "node2", "node1_string_id", "node2_string_id", "homology", "coexpression", "combined_score"],
    ["TP53", "MYC", "9606.P1", "9606.P2", 0, 0.25, 0.75],
    ["MYC", "EGFR", "9606.P2", "9606.P3", 0.125, 0.5, 0.625],
]
OLD_STRING = [
    [
        *("#node1", "node2", "node1_string_internal_id", "node2_string_internal_id"),
        *("node1_external_id", "node2_external_id", "coexpression", "combined_score"),
    ],
    ["TP53", "MYC", 11, 12, "9606.P1", "9606.P2", 0.25, 0.75],
    ["MYC", "EGFR", 12, 13, "9606.P2", "9606.P3", 0.5, 0.625],
]
BIOGRID_IDS = ["Entrez Gene", "Systematic Name", "Official Symbol"]
BIOGRID = [
    ["#BioGRID Interaction ID", *(f"{kind} Interactor {end}" for kind in BIOGRID_IDS for end in "AB"), "Score"],
    [901, 11, 12, "YAA001W", "YAA002C", "ONE1", "TWO2", "-"],
    [902, 12, 13, "YAA002C", "-", "TWO2", "TRE3", -4.5],
]


@pytest.mark.parametrize("rows", [STRING, OLD_STRING], ids=["new", "old"])
def test_strings_edges_have_its_combined_score_and_go_by_the_ids_that_are_asked_for(rows):
    path = write("string.tsv", rows)
    assert read_network(path).to_numpy().tolist() == [["TP53", "MYC", 0.75], ["MYC", "EGFR", 0.625]]
    by_id = read_network(path, nodes=["9606.P3"])
    assert by_id.to_numpy().tolist() == [["9606.P1", "9606.P2", 0.75], ["9606.P2", "9606.P3", 0.625]]


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ([], [["ONE1", "TWO2", 1], ["TWO2", "TRE3", 1]]),
        (["yaa001w"], [["YAA001W", "YAA002C", 1]]),
        ([11, 13], [["11", "12", 1], ["12", "13", 1]]),
    ],
    ids=["symbols", "systematic names, of which one is missing", "Entrez ids"],
)
def test_biogrids_edges_all_weigh_one(nodes, expected):
    assert read_network(write("biogrid.txt.gz", BIOGRID), nodes=nodes).to_numpy().tolist() == expected


@pytest.mark.parametrize(
    ("name", "rows", "message"),
    [
        ("series_matrix.txt", [*GEO_SAMPLES, GEO_END], "supplementary file"),
        ("string.tsv", STRING, "edges of a network"),
        ("biogrid.txt", BIOGRID, "edges of a network"),
        ("a.cls", [["3 2 1"], ["# a b"], ["0 1 1"]], "holds labels"),
        ("clinical.txt", CLINICAL, "--labels"),
        ("peaks.fa", [[">a"], ["ACGT"]], "holds sequences"),
    ],
    ids=["GEO's RNA-seq", "STRING", "BioGRID", "CLS", "clinical data", "FASTA"],
)
def test_a_file_that_holds_no_matrix_is_told_what_it_holds(name, rows, message):
    with pytest.raises(ValueError, match=message):
        read(write(name, rows))
