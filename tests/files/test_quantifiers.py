"""One sample a file, in each quantifier's layout, read back as the values that went in."""

import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.files.test_tool_layouts import write
from torchsvm import read

IDS = [f"ENST{number:011}.{number % 3 + 1}" for number in (5, 1, 4, 2, 3)]
OWNERS = ["B", "A", "B", "C", "A"]
SAMPLES = ["S1", "S2", "S3"]
COUNTS = np.random.default_rng(0).integers(1000, size=(3, 5))  # (samples, transcripts)
TPM = np.random.default_rng(1).gamma(2, 50, (3, 5)).round(3)
RSEM = ["length", "effective_length", "expected_count", "TPM", "FPKM"]
GDC = ["gene_id", "gene_name", "gene_type", "unstranded", "stranded_first", "stranded_second", "tpm_unstranded"]

# Each tool's file name, first lines, and row for an id, a count and a TPM.
TOOLS = {
    "salmon": (
        "{}/quant.sf",
        [["Name", "Length", "EffectiveLength", "TPM", "NumReads"]],
        lambda name, count, tpm: [name, 900, 750.5, tpm, count],
    ),
    "kallisto": (
        "{}/abundance.tsv",
        [["target_id", "length", "eff_length", "est_counts", "tpm"]],
        lambda name, count, tpm: [name, 900, 750.5, count, tpm],
    ),
    "RSEM's genes": (
        "{}.genes.results",
        [["gene_id", "transcript_id(s)", *RSEM]],
        lambda name, count, tpm: [name, "T1,T2", 900, 750.5, count, tpm, 3],
    ),
    "RSEM's isoforms": (
        "{}.isoforms.results.gz",
        [["transcript_id", "gene_id", *RSEM, "IsoPct"]],
        lambda name, count, tpm: [name, "G", 900, 750.5, count, tpm, 3, 50],
    ),
    "GDC": (
        "folder-of-{0}/{0}.rna_seq.augmented_star_gene_counts.tsv",
        [["# gene-model: GENCODE v36"], GDC, ["N_unmapped", "", "", 9, 9, 9, ""]],
        lambda name, count, tpm: [name, "TP53", "protein_coding", count, 1, 2, tpm],
    ),
    "featureCounts": (
        "{}.featureCounts.txt",
        [["# Program:featureCounts"], ["Geneid", "Chr", "Start", "End", "Strand", "Length", "{}.markdup.sorted.bam"]],
        lambda name, count, tpm: [name, "1;1", "5;9", "8;20", "+;+", 100, count],
    ),
    "GDC's miRNA": (
        "{}.txt",
        [["miRNA_ID", "read_count", "reads_per_million_miRNA_mapped", "cross-mapped"]],
        lambda name, count, tpm: [name, count, tpm, "N"],
    ),
    "StringTie": (
        "{}.tab",
        [["Gene ID", "Gene Name", "Reference", "Strand", "Start", "End", "Coverage", "FPKM", "TPM"]],
        lambda name, count, tpm: [name, "TP53", "chr1", "+", 5, 900, 1.5, 2.5, count],
    ),
    "two columns": ("{}.txt", [], lambda name, count, tpm: [name, count]),
    "two columns and a header": ("{}_counts.tsv.gz", [["gene", "count"]], lambda name, count, tpm: [name, count]),
}


def write_study(tool, ids=IDS):
    name, first_lines, row = TOOLS[tool]
    paths = []
    for sample, counts, tpm in zip(SAMPLES, COUNTS, TPM, strict=True):
        header = [[str(cell).format(sample) for cell in line] for line in first_lines]
        paths.append(write("study/" + name.format(sample), [*header, *map(row, ids, counts, tpm)]))
    return paths


def assert_holds(data, values=COUNTS, samples=SAMPLES, genes=IDS):
    np.testing.assert_allclose(data.X, values, rtol=1e-15)
    assert list(data.obs_names) == samples
    assert list(data.var_names) == genes


@pytest.mark.parametrize("tool", TOOLS)
def test_a_file_a_list_a_folder_and_an_archive(tool):
    paths = write_study(tool)
    assert_holds(read(paths[1]), COUNTS[[1]], ["S2"])
    assert_holds(read(paths[::-1]), COUNTS[::-1], SAMPLES[::-1])
    assert_holds(read("study"))
    for kind in ("zip", "gztar"):
        assert_holds(read(shutil.make_archive("packed", kind, ".", "study")))


@pytest.mark.parametrize("tool", list(TOOLS)[:5])
def test_tpm_if_it_is_asked_for(tool):
    write_study(tool)
    assert_holds(read("study", quantity="tpm"), TPM)


def test_a_quantity_that_is_not_there_is_refused():
    write_study("featureCounts")
    with pytest.raises(ValueError, match="holds counts, and no TPM"):
        read("study", quantity="tpm")
    with pytest.raises(ValueError, match="quantity='fpkm' must be one of 'counts', 'tpm'"):
        read("study", quantity="fpkm")


def test_what_else_salmon_and_its_user_leave_in_a_folder_is_passed_over():
    write_study("salmon")
    for sample in SAMPLES:
        write(f"study/{sample}/aux_info/ambig_info.tsv", [["UniqueCount", "AmbigCount"], [1, 2], [3, 4]])
        write(f"study/{sample}/cmd_info.json", [['{"index": "human"}']])
        Path(f"study/{sample}/aux_info/fld.gz").write_bytes(bytes(400))
    write("study/README.txt", [["Quantified in March"]])
    labels = write("study/samples.csv", [["sample", "dose"], *zip(SAMPLES, [5, 6, 7], strict=True)], ",")
    Path("study/S1/loop").symlink_to("..")
    assert_holds(read("study"))
    assert_holds(read([f"study/{sample}" for sample in SAMPLES[1:]]), COUNTS[1:], SAMPLES[1:])
    assert read("study", labels).obs["dose"].tolist() == [5, 6, 7]


@pytest.mark.parametrize("tool", ["salmon", "featureCounts", "two columns"])
@pytest.mark.parametrize("n_lines", [0, 2, -1], ids=["empty", "nearly empty", "a line short"])
@pytest.mark.parametrize("sample", [0, 2])
def test_a_sample_whose_file_is_not_whole_is_never_left_out(tool, n_lines, sample):
    path = Path(write_study(tool)[sample])
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:n_lines]))
    with pytest.raises(ValueError, match=SAMPLES[sample]):
        read("study")


def test_a_file_that_a_spreadsheet_sorted_summed_and_saved_is_matched_by_id():
    path = write_study("salmon")[1]
    table = pd.read_table(path).sort_values("Name")
    table.loc[5] = ["Total", *table.iloc[:, 1:].sum()]
    table.to_csv(path, sep=";", decimal=",", index=False, encoding="utf-16", lineterminator="\r\n")
    assert_holds(read("study"))


def test_the_output_of_two_tools_is_not_mixed():
    write_study("salmon")
    write_study("kallisto")
    with pytest.raises(ValueError, match=r"both kallisto output.* and salmon output"):
        read("study")


def test_rsems_genes_are_taken_unless_there_is_a_table_of_transcripts():
    write_study("RSEM's genes", list("VWXYZ"))
    write_study("RSEM's isoforms")
    assert_holds(read("study"), genes=list("VWXYZ"))
    assert list(read("study", transcripts=dict(zip(IDS, OWNERS, strict=True))).var_names) == ["B", "A", "C"]


def test_featurecounts_files_of_several_samples_each():
    header = ["Geneid", "Chr", "Start", "End", "Strand", "Length"]
    for name, part in {"first": slice(2), "second": slice(2, 3)}.items():
        rows = [[gene, 1, 5, 8, "+", 4, *counts] for gene, counts in zip(IDS, COUNTS[part].T, strict=True)]
        write(f"study/{name}.txt", [header + [f"{sample}/Aligned.out.bam" for sample in SAMPLES[part]], *rows])
    assert_holds(read("study"))


def test_gdcs_sample_sheet_joins_by_file_name():
    names = [Path(path).name for path in write_study("GDC")]
    sheet = pd.DataFrame({"File Name": names, "Sample Type": ["Tumor", "Normal", "Tumor"]})[::-1]
    assert read("study", sheet).obs["Sample Type"].tolist() == ["Tumor", "Normal", "Tumor"]


def test_stars_strand_is_never_one_that_loses_a_sample():
    for sample, forward in zip(SAMPLES, [9000, 9000, 0], strict=True):
        write(f"study/{sample}_ReadsPerGene.out.tab", [["N_unmapped", 1, 1, 1], ["g", forward + 50, forward, 50]])
        write(f"study/{sample}_SJ.out.tab", [["chr1", 10, 90, 1, 1, 0, 3, 0, 20]])
    assert_holds(read("study"), [[9050], [9050], [50]], genes=["g"])


UNVERSIONED = [name.partition(".")[0] for name in IDS]
PAIRS = list(zip(IDS, OWNERS, strict=True))
TABLES = {
    "tximport's": [["TXNAME", "GENEID"], *PAIRS],
    "no header": PAIRS,
    "genes first": [pair[::-1] for pair in PAIRS],
    "R's row numbers": [["TXNAME", "GENEID"], *([number, *pair] for number, pair in enumerate(PAIRS, 1))],
    "BioMart's": [
        ["Transcript stable ID", "Transcript name", "Gene stable ID"],
        *zip(UNVERSIONED, "vwxyz", OWNERS, strict=True),
    ],
    "with more, and a row twice": [*PAIRS, PAIRS[0], ["ENST99999999999.1", "D"]],
}


@pytest.mark.parametrize("table", TABLES)
def test_transcripts_are_summed_to_genes(table):
    write_study("salmon")
    expected = pd.DataFrame(COUNTS.T).groupby(OWNERS, sort=False).sum().T
    assert_holds(read("study", transcripts=write("tx2gene.tsv", TABLES[table])), expected, genes=["B", "A", "C"])


def test_a_matrix_of_transcripts_is_summed_too_and_loses_no_read():
    pd.DataFrame(COUNTS, SAMPLES, IDS).to_csv("matrix.csv")
    data = read("matrix.csv", transcripts=pd.Series(dict(PAIRS[1:])))
    assert list(data.var_names) == [IDS[0], "A", "B", "C"]
    np.testing.assert_array_equal(data.X.sum(1), COUNTS.sum(1))


def test_gencodes_long_names_are_cut_to_the_transcript():
    write_study(
        "salmon", [f"{name}|ENSG000000{j}.1|-|-|X-201|{gene}|763|lncRNA|" for j, (name, gene) in enumerate(PAIRS)]
    )
    assert_holds(read("study"))
    assert read("study").var["gene_name"].tolist() == OWNERS
    assert list(read("study", transcripts=dict(PAIRS)).var_names) == ["B", "A", "C"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [([["x", "A"], ["y", "B"]], "No id in map.tsv is one of the"), ([*PAIRS, [IDS[0], "Z"]], "several genes for")],
)
def test_a_table_of_transcripts_that_does_not_fit_is_refused(rows, message):
    write_study("salmon")
    with pytest.raises(ValueError, match=message):
        read("study", transcripts=write("map.tsv", rows))


def test_many_files_take_little_more_memory_than_their_matrix(monkeypatch):
    monkeypatch.setattr("torchsvm.io.expression.formats.quantifiers._MOST_THREADS", 1)
    write("study/0/quant.sf", [*TOOLS["salmon"][1], *([f"T{j}", 900, 750.5, 1.5, j] for j in range(8000))])
    for sample in range(1, 150):
        shutil.copytree("study/0", f"study/{sample}")
    read("study/0")  # Imports take memory too.
    tracemalloc.start()
    data = read("study")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    np.testing.assert_array_equal(data.X, np.tile(np.arange(8000), (150, 1)))
    assert peak < 1.7 * data.X.nbytes


def test_the_commands_train_on_a_folder_and_predict_a_file(study, torchsvm_command):
    table, labels = study
    for sample, values in np.exp2(table).iterrows():
        rows = [[f"{gene}-{part}", 900, 750, 1, value / 2] for gene, value in values.items() for part in "ab"]
        write(f"study/{sample}/quant.sf", [*TOOLS["salmon"][1], *rows])
    write("map.tsv", [[f"{gene}-{part}", gene] for gene in table for part in "ab"])
    labels.to_csv("labels.csv")
    torchsvm_command("train study --labels labels.csv --transcripts map.tsv -o model.tsvm")
    _, line = torchsvm_command("predict model.tsvm study/S-07/quant.sf --transcripts map.tsv").stdout.splitlines()
    assert line.split("\t")[:2] == ["S-07", labels["S-07"]]
