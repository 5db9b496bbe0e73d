import gzip
from pathlib import Path

import numpy as np
import pytest

import torchsvm
from tests.files import fuzzing
from tests.files.released import cases
from tests.support.reference import run_python
from torchsvm.io import limits


@pytest.mark.parametrize("name", fuzzing.FILES)
def test_a_damaged_file_is_read_soundly_or_named_in_one_message(name):
    content, read = fuzzing.FILES[name]
    Path(name).write_bytes(content)
    read(name)
    for seed in range(30):
        fuzzing.check_text(name, seed)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("table.tsv.gz", gzip.compress(b"gene\ta\n" * 99, mtime=0)[:12] + b"\xff" * 40),
        ("edges.tsv", b"source\ttarget\tweight\n" + b"a\tb\t1\n" * 3 + b"c\n"),
        ("features.tsv", b"ENSG0\n" + b"ENSG1\tMYC\tGene Expression\n" * 5),
        ("v2.gct", b"#1.2\n" + b"9" * 5000 + b"\t2\nName\ta\nx\t1\n"),
        ("data.svm", b"1 1:2\n" + b"9" * 5000 + b"x 1:2\n"),
        ("model.txt", fuzzing.FILES["model.txt"][0].replace(b"c_svc", b"c" * 5000)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_fuzzing_has_found(name, content):
    assert fuzzing.check(name, content)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["table.tsv", "v2.gct", "labels.csv"])
def test_training_on_a_damaged_file_gives_a_sound_model_or_none(name):
    messages = [fuzzing.check_training(name, seed) for seed in range(8)]
    assert None in messages


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", cases())
def test_a_forged_model_loads_or_is_named(name):
    refusals = []
    for seed in range(20):
        fuzzing.forge(name, seed)
        try:
            torchsvm.load("forged.tsvm")
        except ValueError as error:
            refusals.append(str(error))
    assert refusals
    assert all(message.startswith("forged.tsvm is damaged") for message in refusals)


@pytest.mark.parametrize("harm", ["table", "bias"])
def test_what_would_crash_or_score_nan_is_refused(harm):
    model = torchsvm.SVC(kernel=torchsvm.kernels.Spectrum(4)).fit(fuzzing.DNA, [0, 1] * 3)
    if harm == "table":
        model.kernel_.table.length = 10**9
    else:
        model.intercept_[0] = np.nan
    torchsvm.save(model, "model.tsvm")
    with pytest.raises(ValueError, match=r"do not fit together|is not finite"):
        torchsvm.load("model.tsvm")


def test_a_model_that_fails_in_use_gives_no_traceback():
    model = torchsvm.SVC().fit(fuzzing.VALUES.T, fuzzing.CLASSES)
    model._scheme = None
    torchsvm.save(model, "model.tsvm")
    Path("table.tsv").write_bytes(fuzzing.FILES["table.tsv"][0])
    run = run_python("-m", "torchsvm", "predict", Path("model.tsvm").resolve(), Path("table.tsv").resolve())
    assert run.returncode == 1
    assert run.stderr.splitlines()[-1].startswith("torchsvm: this input led to AttributeError")


@pytest.mark.parametrize("read", [torchsvm.read, torchsvm.read_fasta, torchsvm.read_lsgkm, torchsvm.read_network])
def test_a_small_file_that_unpacks_without_end_is_refused(read, monkeypatch):
    monkeypatch.setattr(limits, "LONGEST_LINE", 1 << 21)
    monkeypatch.setattr(limits, "free_bytes", lambda device: 1 << 26)
    Path("line.gz").write_bytes(gzip.compress(b"A" * (1 << 20)) * 5000)
    with pytest.raises(ValueError, match="a line of over 2 MB"):
        read("line.gz")
    Path("lines.gz").write_bytes(gzip.compress(b"\n" * (1 << 20)) * 5000)
    with pytest.raises(MemoryError, match="a third of the free memory"):
        read("lines.gz")


def test_too_many_columns_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "MOST_COLUMNS", 7)
    Path("table.tsv").write_bytes(fuzzing.FILES["table.tsv"][0])
    with pytest.raises(ValueError, match="over 7 columns"):
        torchsvm.read("table.tsv")
