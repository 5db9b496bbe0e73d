"""The commands against what LS-GKM, gkmexplain and deltasvm.pl wrote. Their own faults are expected to differ."""

import re
from pathlib import Path

import numpy as np
import pytest

import torchsvm
from bench.data import located

FLAGS = {
    **{f"t{t}": f"-t {t}" for t in (0, 1, 2, 4)},
    **{f"t{t}": f"-t {t} -c 10 -g 2" for t in (3, 5, 6)},
    **{f"t{t}_l10k6": f"-t {t} -l 10 -k 6 -d 3" for t in (0, 1, 2)},
    "t0_l10k6d4": "-t 0 -l 10 -k 6 -d 4",
    "t2_l6k5d1": "-t 2 -l 6 -k 5 -d 1",
    "t2_l12k8d4": "-t 2 -l 12 -k 8 -d 4",
    "t2_R": "-t 2 -R",
    "t2_w3_c05": "-t 2 -w 3 -c 0.5",
    "t4_M20_H12": "-t 4 -M 20 -H 12.5",
    "t5_R": "-t 5 -R -c 10 -g 0.5 -l 8 -k 5 -d 2",
    "svr_t2": "-c 1",
}


def golden(name):
    return located(f"gkm-golden/{name}")


def assert_same(ours, theirs, but=(), within=1e-5):
    """The same words and separators, and the same numbers to `within`."""
    lines = [
        [line for line in Path(path).read_text().splitlines() if not line.startswith(but)] for path in (ours, theirs)
    ]
    number = re.compile(r"(?<![\w.])-?\d[\d.]*(?:e[-+]\d+)?")
    assert [number.sub("#", line) for line in lines[0]] == [number.sub("#", line) for line in lines[1]]
    values = [np.array(number.findall("\n".join(own)), float) for own in lines]
    np.testing.assert_allclose(*values, rtol=0, atol=within * 1.0001)


@pytest.mark.parametrize("name", FLAGS)
def test_scores_from_their_model_and_from_a_fresh_fit(name, gkm):
    command = ["train-svr", golden("svr.tsv")] if "svr" in name else ["train", golden("pos.fa"), golden("neg.fa")]
    gkm(*command, "fresh", "-e", "1e-6", *FLAGS[name].split())
    # Their float32 cache shows in the coefficients more than in the scores.
    assert_same("fresh.model.txt", golden(f"{name}.model.txt"), but=("norc",) if name == "t6" else (), within=2e-5)
    for model in (golden(f"{name}.model.txt"), "fresh.model.txt"):
        gkm("predict", golden("test.fa"), model, "scores.txt")
        assert_same("scores.txt", golden(f"{name}.pred.txt"), but=("long2400",))  # They cut it at 2,047 bases.


def test_the_wrap_at_255_is_all_that_differs_there(gkm, monkeypatch):
    from torchsvm.kernels.strings.gapped import GappedSums

    profile = GappedSums.profile
    monkeypatch.setattr(GappedSums, "profile", lambda self, n: profile(self, n) * (np.arange(n) != n // 2))
    gkm("predict", golden("test.fa"), golden("t4_M255.model.txt"), "scores.txt")
    assert_same("scores.txt", golden("t4_M255.pred.txt"), but=("long2400",))


@pytest.mark.parametrize(
    ("flags", "name"), [("-x 5 -r 1", "t2_x5_r1.cvpred.txt"), ("-x 3 -r 7 -i 2", "t2_x3_r7.cvpred.2.txt")]
)
def test_cross_validation(flags, name, gkm):
    assert "Held-out AUC" in gkm("train", "-e", "1e-6", *flags.split(), golden("pos.fa"), golden("neg.fa"), name[:8])
    assert_same(name, golden(name))
    assert [path.name for path in Path().iterdir()] == [name]


@pytest.mark.parametrize("t", range(6))
def test_matrix(t, gkm):
    files = golden("matrix_pos.fa"), golden("matrix_neg.fa")
    gkm("matrix", "-t", t, *files, "all.txt")
    assert_same("all.txt", golden(f"t{t}.matrix.txt"))
    gkm("matrix", "-t", t, "-L", *files, "last.txt")
    assert Path("last.txt").read_text().splitlines() == Path("all.txt").read_text().splitlines()[-1:]


@pytest.mark.parametrize("mode", range(6))
@pytest.mark.parametrize("t", range(7))
def test_explain(t, mode, gkm):
    gkm("explain", "-m", mode, golden("explain.fa"), golden(f"t{t}.model.txt"), "out.txt")
    assert_same("out.txt", golden(f"t{t}.explain_m{mode}.txt"))


def test_weights_and_variants(gkm):
    model, weights = golden("t2_l6k5d1.model.txt"), golden("t2_l6k5d1.kmer_weights.txt")
    gkm("weights", model, "weights.txt")
    assert_same("weights.txt", weights)
    Path("right.txt").write_text(golden("delta_scores.deltasvm_pl.txt").read_text().replace("1.075301", "0.257535"))
    for source in (weights, model):  # Their script drops the first weight, which v2 needs.
        gkm("delta", golden("delta_ref.fa"), golden("delta_alt.fa"), source, "out.txt")
        assert_same("out.txt", "right.txt")


@pytest.mark.parametrize("name", ["t5", "svr_t2"])
def test_a_model_is_written_as_it_was_read(name, gkm):
    torchsvm.write_lsgkm(torchsvm.read_lsgkm(golden(f"{name}.model.txt")), "copy.txt")
    assert Path("copy.txt").read_text() == golden(f"{name}.model.txt").read_text()
