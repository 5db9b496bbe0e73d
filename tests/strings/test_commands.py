"""The gkm commands on files as users have them."""

import gzip
import textwrap
from pathlib import Path

import numpy as np
import pytest

import torchsvm
from tests.support.words import strings
from torchsvm import SVC
from torchsvm.kernels import GappedKmer, Spectrum

X = strings(24)
SMALL = ("-l", 6, "-k", 4, "-d", 2)


def fasta(name, sequences):
    Path(name).write_text("".join(f">s{i} a description\n{x}\n" for i, x in enumerate(sequences)))
    return name


def scores_in(name):
    return np.loadtxt(name, usecols=1, ndmin=1)


@pytest.fixture
def trained(gkm):
    gkm("train", "-z", "-m", 100, "-s", *SMALL, fasta("pos.fa", X[:12]), fasta("neg.fa", X[12:]), "m")
    return "m.model.txt.gz"


def test_the_commands_give_the_estimators_scores(gkm, trained, device):
    assert gzip.decompress(Path(trained).read_bytes()).startswith(b"svm_type c_svc\n")
    assert gkm("predict", "-v", 0, "--device", device, "pos.fa", trained, "out.txt") == ""
    expected = SVC(kernel=GappedKmer(6, 4, 2)).fit(X, np.repeat([1, -1], 12)).decision_function(X[:12])
    np.testing.assert_allclose(scores_in("out.txt"), expected, atol=1e-5)


def test_a_long_record_is_read_whole_however_it_is_saved(gkm, trained):
    [long] = strings(1, shortest=10_000, longest=10_000)
    wrapped = "\ufeff>s0\r\n\r\n" + "\r\n".join(textwrap.wrap(long.lower(), 60))
    Path("untidy.fa").write_bytes(gzip.compress(wrapped.encode()))
    assert torchsvm.read_fasta("untidy.fa") == (["s0"], [long.lower()])
    gkm("predict", "untidy.fa", trained, "out.txt")
    whole, cut = torchsvm.read_lsgkm(trained).decision_function([long, long[:2047]])
    assert scores_in("out.txt")[0] == pytest.approx(whole, abs=1e-5)
    assert abs(whole - cut) > 1e-3


def test_many_unknown_letters_get_one_message(gkm, trained):
    said = gkm("predict", "-v", 1, fasta("n.fa", [X[0] + "N" * 700, "nn" + X[1]]), trained, "out.txt")
    assert said == "702 letters are not A, C, G or T. As in LS-GKM, they count as A.\n"


@pytest.mark.parametrize("layout", ["{}\t{}\n", "{} {}\r\n\n", '"{}";{}\n', "{},{}\n"])
def test_targets_are_read_in_any_layout(layout, gkm):
    targets = np.linspace(-1, 1, 24).round(3)
    rows = "".join(
        layout.format(x, str(y).replace(".", "," if ";" in layout else ".")) for x, y in zip(X, targets, strict=True)
    )
    Path("data.txt").write_text("Activity, run 2\n" + layout.format("sequence", "target") + rows)
    gkm("train-svr", *SMALL, "-x", 99, "data.txt", "m")
    np.testing.assert_array_equal(np.loadtxt("m.cvpred.txt", usecols=2), targets)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b">a\nACGTACGT\n>stub\nACG\n", "shorter than l=6, such as 'stub'"),
        (b"", "no '>' line"),
        (b"ACGTACGT\n>a\nACGTACGT\n", "a sequence comes before"),
        (b">a\nMKVLWEEPLLFH\n", "not among ACGT"),
        (b">a\n\x00\xfe", "binary data"),
        (gzip.compress(b">a\n" + b"ACGT" * 99, mtime=0)[:-12], "cannot be read"),
        (None, "No such file"),
    ],
)
def test_bad_sequences_are_refused_and_the_old_output_stays(content, message, gkm, trained):
    if content is not None:
        Path("bad.fa").write_bytes(content)
    Path("out.txt").write_text("old")
    with pytest.raises(ValueError, match=message):
        gkm("predict", "bad.fa", trained, "out.txt")
    assert Path("out.txt").read_text() == "old"
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: text.rindex("\n", 0, -1)], "announces"),
        (lambda text: text.replace("L 6", "L six"), "six"),
        (lambda text: text.replace("k 4\n", ""), "lacks the lines k"),
        (lambda text: text.replace("d 2", "d 5"), "d=5"),
        (lambda text: text.replace("c_svc", "one_class"), "one_class"),
        (lambda text: text.replace("rho", "rho -nan\n#", 1).replace("\n#", "\nlabel"), "NaN"),
        (lambda text: ">a\nACGT\n", "line 1"),
    ],
)
def test_a_damaged_model_is_refused(damage, message, trained):
    Path("bad.txt").write_text(damage(gzip.decompress(Path(trained).read_bytes()).decode()))
    with pytest.raises(ValueError, match=f"bad.txt is not a usable LS-GKM model.*{message}"):
        torchsvm.read_lsgkm("bad.txt")


@pytest.mark.filterwarnings("ignore:.*are skipped")
@pytest.mark.parametrize(("kernel", "message"), [(Spectrum(3), "GappedKmer kernel"), (GappedKmer(), "unknown='A'")])
def test_a_model_that_ls_gkm_would_score_otherwise_is_not_written(kernel, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        torchsvm.write_lsgkm(SVC(kernel=kernel).fit([x + "N" for x in X], np.arange(24) % 2), tmp_path / "m.txt")


def test_variants_in_another_order_or_number_are_refused(gkm, trained):
    Path("swapped.fa").write_text(f">s1\n{X[1]}\n>s0\n{X[0]}\n")
    with pytest.raises(ValueError, match="another order"):
        gkm("delta", fasta("ref.fa", X[:2]), "swapped.fa", trained, "out.txt")
    with pytest.raises(ValueError, match="2 reference sequences, but 12"):
        gkm("delta", "ref.fa", "pos.fa", trained, "out.txt")
