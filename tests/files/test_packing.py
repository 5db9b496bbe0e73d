"""A file reads the same in any encoding or archive and under any name, or is told what it seems to be."""

import bz2
import gzip
import io
import lzma
import os
import pickle
import tarfile
import threading
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.files import binary_files
from tests.files.binary_files import CELLS, COUNTS, GENES
from torchsvm import read, read_fasta, read_network
from torchsvm.io import limits


def zipped(content, name="inner/data", **others):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        for member, data in {name: content, "__MACOSX/._data": b"\0\5", "README.txt": b"Hello", **others}.items():
            file.writestr(zipfile.ZipInfo(member), data, zipfile.ZIP_DEFLATED)
    return archive.getvalue()


def tarred(content, name="data"):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as file:
        member = tarfile.TarInfo(name)
        member.size = len(content)
        file.addfile(member, io.BytesIO(content))
    return archive.getvalue()


def saved(content, name="data"):
    Path(name).write_bytes(content)
    return name


TABLE = pd.DataFrame(COUNTS, CELLS, GENES).T.rename_axis("gene")
TEXT = TABLE.to_csv().encode()
PACKINGS = {
    "plain": bytes,
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zip": zipped,
    "gzip in a zip": lambda content: zipped(gzip.compress(content)),
    "tar.gz": lambda content: gzip.compress(tarred(content)),
}


def workbook():
    pytest.importorskip("openpyxl")
    TABLE.to_excel("book.xlsx")
    return "book.xlsx"


WRITERS = {"text": lambda: saved(TEXT), "xlsx": workbook, **binary_files.WRITERS}


@pytest.mark.parametrize("format", WRITERS)
def test_every_format_in_every_packing_under_a_misleading_name(format):
    content = Path(WRITERS[format]()).read_bytes()
    for pack in PACKINGS.values():
        binary_files.assert_holds(read(saved(pack(content), "packed.xls.gz")))


def test_the_other_readers_take_archives_too():
    assert read_fasta(saved(zipped(b">a\nACGT\n"))).sequences == ["ACGT"]
    assert read_network(saved(zipped(b"A x B C\n", "net.sif")))["target"].tolist() == ["B", "C"]
    labels = pd.DataFrame({"kind": list("abcd")}, CELLS)
    for content in (labels.to_csv().encode(), labels.to_parquet()):
        assert read(saved(TEXT), saved(zipped(content), "labels")).obs["kind"].tolist() == list("abcd")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_once():
    os.mkfifo("pipe")
    threading.Thread(target=saved, args=(gzip.compress(TEXT), "pipe"), daemon=True).start()
    binary_files.assert_holds(read("pipe"))


WESTERN = ["témoin", "10 µM", "37°C", "Crohn\u2019s"]
WORLDWIDE = ["γδ T", "≥5", "肿瘤", "опухоль"]


@pytest.mark.parametrize(
    ("encoding", "words"),
    [("cp1252", WESTERN), *((name, WORLDWIDE) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-32"))],
)
def test_text_in_the_encodings_that_windows_saves(encoding, words):
    for word in words:
        labels = pd.DataFrame({"kind": [word, "a", "a", "a"]}, CELLS).to_csv(lineterminator="\r\n")
        data = read(saved(TEXT.decode().encode(encoding)), saved(labels.encode(encoding), "labels"))
        binary_files.assert_holds(data)
        assert data.obs["kind"].iloc[0] == word
    assert read_fasta(saved(f">{words[0][:2]}\nACGT\n".encode(encoding))) == ([words[0][:2]], ["ACGT"])


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_only_accent_may_come_last(encoding):
    text = "gene,a,b\n" + "".join(f"G{gene},1.5,2.5\n" for gene in range(30_000)) + "Café,1,2\n"
    assert read(saved(text.encode(encoding))).var_names[-1] == "Café"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(b"X\n\0\0\0\3\0\4\3\1\0\3\5\0"), r"an R data file.*write\.csv"),
        (lzma.compress(b"RDX3\nX\n\0\0\0\3"), r"an R data file.*write\.csv"),
        (gzip.compress(b"BAM\1\0\0\0\0"), "aligned reads"),
        (b"@read1\nACGT\n+\nIIII\n", "FASTQ"),
        (b'#!genome-build GRCh38\n1\thavana\tgene\t11\t14\t.\t+\t.\tgene_id "E1";\n', "GTF"),
        (b"<!DOCTYPE html>\n<html><body>Not found, sorry</body></html>\n", "a web page"),
        (b'[{"gene": "TP53", "S1": 4}]', "JSON"),
        (pickle.dumps(TABLE), "pickle"),
        (b"%PDF-1.7\n", "PDF"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12\n", "git lfs pull"),
        (np.random.default_rng(0).bytes(500), "binary data"),
        (zipped(b"<w/>", "word/document.xml", **{"[Content_Types].xml": b"<x/>"}), "Word"),
        (zipped(TEXT, "a.csv", **{"b.csv": TEXT}), "'a.csv', 'b.csv'. Name the one"),
        (zipped(TEXT)[:-30], "cannot be read"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_a_file_that_no_reader_takes_is_told_what_it_seems_to_be(content, message):
    with pytest.raises(ValueError, match=message) as refusal:
        read(saved(content))
    assert "cut short" not in str(refusal.value)
    assert "UTF-8" not in str(refusal.value)


def test_joined_fasta_files_are_refused_at_the_line():
    with pytest.raises(ValueError, match="Line 3 of data has a '>' inside a sequence"):
        read_fasta(saved(b">a A>G\n\nACGT>b\nGGCC\n"))


def test_an_archives_names_never_say_where_to_write():
    outside = Path("outside").absolute()
    for name in (str(outside), f"../../../..{outside}"):
        binary_files.assert_holds(read(saved(tarred(TEXT, name))))
        assert not outside.exists()


def test_an_archive_that_unpacks_to_too_much_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "free_bytes", lambda device: 1 << 26)
    for content in (zipped(b"1,2\n" * (6 << 20)), gzip.compress(b"\x89HDF") + gzip.compress(bytes(1 << 20)) * 5000):
        with pytest.raises(MemoryError, match="a third of the free memory"):
            read(saved(content))

    member = tarfile.TarInfo("huge")
    member.size = 1 << 60
    with pytest.raises(ValueError, match="over half of the space"):
        read(saved(member.tobuf(tarfile.GNU_FORMAT) + bytes(20_000)))

    monkeypatch.setattr(limits, "MOST_FILES", 2)
    with pytest.raises(ValueError, match="over 2 files"):
        read(saved(zipped(TEXT)))


@pytest.mark.parametrize("packing", ["zip", "tar.gz"])
def test_a_damaged_archive_is_read_soundly_or_named(packing):
    assert sum(binary_files.check_bytes(PACKINGS[packing](TEXT), seed) for seed in range(40)) > 0
