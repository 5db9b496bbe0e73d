"""Small valid files of each format that is parsed here, ways to damage them, and what must hold of the outcome."""

import copy
import gzip
import json
import re
import warnings
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors.numpy import load_file, save_file
from typer.testing import CliRunner

import torchsvm
from torchsvm.cli import app
from torchsvm.datasets import make_sequences
from torchsvm.io.genomes.fasta import read_valued
from torchsvm.persist import file

GENES = ["TP53", "MYC", "EGFR", "ACTB", "1-Mar", "CD4"]
VALUES = np.random.default_rng(0).gamma(2, 40, (6, 8)).round(1)
IDS, CLASSES = [f"S{j}" for j in range(8)], ["ALL", "AML"] * 4
DNA = make_sequences(6, 14).X
SALMON_HEADER = ["Name", "Length", "EffectiveLength", "TPM", "NumReads"]
GDC_HEADER = ["gene_id", "gene_name", "gene_type", "unstranded", "stranded_first", "stranded_second", "tpm_unstranded"]
TOKENS = [
    *(b"", b"\t", b",", b";", b" ", b'"', b"\n", b"\r", b"\r\n", b"#", b"!", b">", b":", b"\0", b"\xff"),
    *(b"-1", b"0", b"1", b"64", b"1e999", b"1e300", b"-inf", b"nan", b"NA", b"9" * 30, b"9" * 5000, b"1,5", b"1_0"),
    *(b"label", b"gene", b"sample", b"total", b"weight", b"SV", b"S1", b"\xc2\xb2", b"\xd9\xa3", b"\x1b[2J", b"=A1"),
    b"\xef\xbb\xbf",
]  # fmt: skip


def _text(*rows, separator="\t"):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows).encode()


def _body(*extra):
    return [[gene, *extra, *row] for gene, row in zip(GENES, VALUES, strict=True)]


def read_expression(path, labels=None):
    data = torchsvm.read(path, labels)
    assert min(data.shape) > 0
    assert data.obs_names.is_unique
    assert data.var_names.is_unique
    return data


def read_labels(path):
    Path("matrix.tsv").write_bytes(FILES["table.tsv"][0])
    read_expression("matrix.tsv", path)


def read_beside_a_whole_one(path):
    """As the first of several files, and as a later one, which is read another way."""
    whole = Path("whole", path.removesuffix(".gz"))
    whole.parent.mkdir(exist_ok=True)
    whole.write_bytes(FILES[whole.name][0])
    read_expression([whole, path])
    read_expression([path, whole])
    read_expression(path)


def read_transcripts(path):
    Path("matrix.tsv").write_bytes(FILES["table.tsv"][0])
    np.testing.assert_allclose(torchsvm.read("matrix.tsv", transcripts=path).X.sum(1), VALUES.sum(0))


def read_cells(path):
    """The file takes the place of its namesake in a whole folder."""
    folder = Path(f"{path}-folder")
    folder.mkdir(exist_ok=True)
    for name in ("matrix.mtx", "features.tsv", "barcodes.tsv"):
        (folder / name).write_bytes(FILES[name][0])
    (folder / path.removesuffix(".gz")).write_bytes(Path(path).read_bytes())
    read_expression(folder).X.check_format()


def read_network(path):
    assert np.isfinite(torchsvm.read_network(path)["weight"]).all()


def read_model(path):
    assert np.isfinite(torchsvm.read_lsgkm(path)._scores_like(["ACGT" * 20])).all()


FILES = {
    "table.tsv": (_text(["gene", *IDS], *_body()), read_expression),
    "rows.csv": (_text(["sample", *GENES, "label"], *np.c_[IDS, VALUES.T, CLASSES], separator=","), read_expression),
    "commas.csv": (_text(["A title"], ["gene", *IDS], *_body(), separator=";").replace(b".", b","), read_expression),
    "v2.gct": (_text(["#1.2"], [6, 8], ["Name", "Description", *IDS], *_body("na")), read_expression),
    "v3.gct": (
        _text(["#1.3"], [6, 8, 1, 1], ["id", "symbol", *IDS], ["class", "na", *CLASSES], *_body("x")),
        read_expression,
    ),
    "old.res": (
        _text(
            ["Description", "Accession", "S0", "", "S1"], ["", "a"], [6], *(["x", own, 5, "P", 7, "A"] for own in GENES)
        ),
        read_expression,
    ),
    "series_matrix.txt": (
        _text(
            ["!Series_title", '"A study"'],
            ["!Sample_title", *IDS],
            ["!Sample_characteristics_ch1", *(f'"type: {own}"' for own in CLASSES)],
            ["!series_matrix_table_begin"],
            ['"ID_REF"', *IDS],
            *_body(),
            ["!series_matrix_table_end"],
        ),
        read_expression,
    ),
    "htseq.txt": (_text(*([gene, 7] for gene in GENES), ["__no_feature", 9]), read_expression),
    "star.tab": (_text(["N_unmapped", 3, 3, 3], *([gene, 9, 1, 8] for gene in GENES)), read_expression),
    "quant.sf": (_text(SALMON_HEADER, *([gene, 900, 750.5, 1.5, 7.25] for gene in GENES)), read_beside_a_whole_one),
    "abundance.tsv": (
        _text(["target_id", "length", "eff_length", "est_counts", "tpm"], *([gene, 9, 7.5, 1, 2] for gene in GENES)),
        read_expression,
    ),
    "gdc.tsv": (
        _text(
            ["# gene-model"],
            GDC_HEADER,
            ["N_unmapped", "", "", 4, 4, 4, ""],
            *([g, g, "x", 9, 1, 8, 2.5] for g in GENES),
        ),
        read_beside_a_whole_one,
    ),
    "featureCounts.txt": (
        _text(
            ["Geneid", "Chr", "Start", "End", "Strand", "Length", *(f"{name}.bam" for name in IDS)],
            *_body(1, 5, 9, "+", 4),
        ),
        read_beside_a_whole_one,
    ),
    "pairs.txt": (_text(*([gene, 7.5] for gene in GENES)), read_beside_a_whole_one),
    "ReadsPerGene.out.tab": (
        _text(["N_unmapped", 3, 3, 3], *([gene, 9, 1, 8] for gene in GENES)),
        read_beside_a_whole_one,
    ),
    "tx2gene.csv": (_text(["TXNAME", "GENEID"], *zip(GENES, "AABBCC", strict=True), separator=","), read_transcripts),
    "GDS.soft": (
        b"^SUBSET = 1\n!subset_description = ALL\n!subset_sample_id = GSM0,GSM2\n!subset_type = disease\n"
        b"^DATASET = GDS1\n!dataset_table_begin\n"
        + _text(["ID_REF", "IDENTIFIER", *(f"GSM{j}" for j in range(8))], *_body("x"), ["!dataset_table_end"]),
        read_expression,
    ),
    "family.soft": (
        b"^PLATFORM = GPL1\n!platform_table_begin\nID\tGene Symbol\n1_at\tTP53\n!platform_table_end\n"
        + b"".join(
            b"^SAMPLE = GSM%d\n!Sample_characteristics_ch1 = type: ALL\n!Sample_platform_id = GPL1\n"
            b"!sample_table_begin\nID_REF\tVALUE\n1_at\t2.5\n2_at\t7\n!sample_table_end\n" % j
            for j in range(2)
        ),
        read_expression,
    ),
    "matrix.mtx": (b"%%MatrixMarket matrix coordinate integer general\n%\n6 8 3\n1 1 5\n6 8 2\n3 2 1\n", read_cells),
    "features.tsv": (_text(*([f"ENSG{j}", gene, "Gene Expression"] for j, gene in enumerate(GENES))), read_cells),
    "barcodes.tsv": (_text(*([name] for name in IDS)), read_cells),
    "lanes.csv": (
        _text(
            ["sample", "fastq_1", "type"],
            *([name, f"{name}_{lane}.fq", "ALL"] for name in IDS for lane in "12"),
            separator=",",
        ),
        read_labels,
    ),
    "edges.sif": (b"TP53 pp MYC EGFR\nMYC pd CD4\nACTB\nCD4 pp TP53\n", read_network),
    "data.svm": (b"1 1:0.5 3:2\n-1 2:1 3:4\n1 1:3\n", read_expression),
    "labels.csv": (_text(["sample", "type"], *zip(IDS, CLASSES, strict=True), separator=","), read_labels),
    "labels.cls": (b"8 2 1\n# ALL AML\n0 1 0 1 0 1 0 1\n", read_labels),
    "edges.tsv": (_text(["source", "target", "weight"], *zip(GENES, GENES[1:], VALUES[0], strict=False)), read_network),
    "edges.txt": (_text(*pairwise(GENES), separator=" "), read_network),
    "peaks.fa": (_text(*([f">{i}\n{own}"] for i, own in enumerate(DNA))), torchsvm.read_fasta),
    "valued.tsv": (_text(*zip(DNA, VALUES[0], strict=False)), read_valued),
    "model.txt": (
        b"svm_type c_svc\nkernel_type wgkmrbf\nL 6\nk 4\nd 2\nnorc 0\ngamma 1\nM 50\nH 50\nnr_class 2\ntotal_sv 6\n"
        b"rho 0.1\nlabel 1 -1\nnr_sv 3 3\nSV\n" + _text(*zip([1, 1, 1, -1, -1, -1], DNA, strict=True), separator=" "),
        read_model,
    ),
}


def damaged(whole, random):
    """With a few of its cells, lines or bytes replaced, repeated or lost."""
    for _ in range(random.integers(1, 4)):
        parts = re.split(random.choice([rb"([\t,; \n])", rb"(\n)", rb"(?s)(.)"], p=[0.6, 0.25, 0.15]), whole)
        at, other = (random.integers(len(parts)) >> random.integers(3) for _ in range(2))
        token = TOKENS[random.integers(len(TOKENS))]
        edits = ([token], [token], [token, parts[at]], [], [parts[other]], parts[at : at + 3] * 3)
        parts[at : at + 1] = edits[random.integers(len(edits))]
        whole = b"".join(parts[: at + 1] if random.random() < 0.08 else parts)
    return whole


def check(name, content):
    """Reading gives a sound result, or one message of our own. Returns whether it was refused."""
    Path(name).write_bytes(content)
    try:
        with warnings.catch_warnings(action="ignore"):
            FILES[name.removesuffix(".gz")][1](name)
    except ValueError as error:
        is_clear = any(word in str(error) for word in (name, "matrix.tsv", "2 files")) and len(str(error)) < 1000
        assert is_clear, (content, error)  # noqa: PT017
        return True
    return False


def check_training(name, seed):
    """A damaged table gives a model whose answers are finite, or one message and no file."""
    random, output = np.random.default_rng(seed), Path("model.tsvm")
    for each in ("table.tsv", "labels.csv"):
        Path(each).write_bytes(FILES[each][0])
    Path(name).write_bytes(damaged(FILES[name][0], random))
    data, labels = ["table.tsv", name] if name.startswith("labels") else [name, "labels.csv"]
    model = str(random.choice(["svm", "svm", "logistic", "fisher", "knn", "tree"]))
    output.unlink(missing_ok=True)
    outcome = CliRunner().invoke(app, ["train", data, "--labels", labels, "--model", model, "-o", str(output)])
    if isinstance(outcome.exception, ValueError):
        assert not output.exists()
        assert not list(Path().glob(".partial*"))
        return str(outcome.exception)
    if outcome.exception:
        raise outcome.exception
    outcome = CliRunner().invoke(
        app, ["predict", str(output), data, "--json", "--no-check-scale"], catch_exceptions=False
    )
    assert "null" not in outcome.stdout
    assert "RuntimeWarning" not in outcome.stderr
    return None


def check_text(name, seed):
    random = np.random.default_rng(seed)
    if seed % 10:
        check(name, damaged(FILES[name][0], random))
    else:
        check(f"{name}.gz", damaged(gzip.compress(FILES[name][0], mtime=0), random))


@cache
def _saved(name):
    from tests.files.released import cases

    model, X, y = cases()[name]
    torchsvm.save(model.fit(X, y), "whole.tsvm")
    return load_file("whole.tsvm"), X


def forge(name, seed):
    """A model file that is wrong within, and has a checksum to match. Returns samples for it."""
    (arrays, X), random = _saved(name), np.random.default_rng(seed)
    arrays, tree = dict(arrays), json.loads(arrays["tree"].tobytes())
    if seed % 3:
        places = list(_places(tree))
        (parent, key), (other, other_key) = (places[i] for i in random.integers(len(places), size=2))
        values = [None, -1, 0, 10**12, float("nan"), "x", [], {}, copy.deepcopy(other[other_key])]
        parent[key] = values[random.integers(len(values))]
        if random.random() < 0.15:
            del parent[key]
    else:
        own = arrays[key := str(random.integers(len(arrays) - 1))]
        edits = (own[:-1], own.ravel(), own * 100, ~own if own.dtype.kind != "f" else own * np.nan, own.astype("f2"))
        arrays[key] = np.ascontiguousarray(edits[random.integers(len(edits))])
    arrays["tree"] = np.frombuffer(json.dumps(tree).encode(), np.uint8)
    save_file(
        arrays, "forged.tsvm", {"format": "torchsvm", "version": str(file.VERSION), "crc32": file._checksum(arrays)}
    )
    return X.copy() if isinstance(X, pd.DataFrame) else X


def _places(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from _places(node[key])
