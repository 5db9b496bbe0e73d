from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import torchsvm
from bench import data
from tests.peaks.study import SITE, write_vcf
from tests.support.words import reverse_complement
from torchsvm.cli import app

SMALL = "--genome genome.fa --width 50 -l 7 -k 5 -d 2 -o out"


def run(line, exit_code=0):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == exit_code, result.stderr
    return result


def holds(consensus, site):
    return site in consensus or reverse_complement(site) in consensus


def summary():
    return pd.read_table("out/summary.tsv", index_col="name")


def write_fasta(path, sequences):
    Path(path).write_text("".join(f">s{i}\n{bases}\n" for i, bases in enumerate(sequences)))


def test_each_file_gets_a_model_and_motifs_and_a_bad_one_stops_no_other(chromosomes):
    from Bio import motifs

    Path("bad.bed").write_text("chr1\t9\t5\n")
    Path("<b>.narrowPeak").write_text("".join(Path("factor.bed").read_text().splitlines(keepends=True)[:15]))
    said = run(f"peaks train bad.bed factor.bed missing.bed <b>.narrowPeak {SMALL} --report out/r.html", 1).stderr
    table = summary()
    assert table["error"].notna().to_dict() == {"bad": True, "factor": False, "missing": True, "<b>": False}
    assert "Line 1 of bad.bed" in said
    assert table["held_out"].dropna().tolist() == ["chromosomes", "stretches"]
    assert table.loc["factor", "roc_auc"] > 0.9
    assert table.loc["factor", "gc_background"] == pytest.approx(table.loc["factor", "gc_peaks"], abs=0.005)
    assert torchsvm.load("out/factor.tsvm").classes_.tolist() == ["background", "peak"]
    with Path("out/motifs.meme").open() as file:
        first = motifs.parse(file, "minimal")[0]
    assert first.name == "factor_1"
    assert holds(str(first.consensus), SITE)
    page = Path("out/r.html").read_text()
    assert f"{table.loc['factor', 'roc_auc']:.3f}" in page
    assert "<use " in page
    assert "<b>" not in page


def test_random_windows_that_are_rich_in_gc_score_as_noise(chromosomes):
    random = np.random.default_rng(0)
    windows = [(name, at) for name in chromosomes for at in random.integers(500, 23_000, 400)]
    gc = [sum(map(chromosomes[name][at - 25 : at + 25].upper().count, "GC")) for name, at in windows]
    chosen = [windows[i] for i in np.argsort(gc)[-150:]]
    Path("rich.bed").write_text("".join(f"{name}\t{at}\t{at}\n" for name, at in chosen))
    run(f"peaks train rich.bed {SMALL}")
    assert summary().loc["rich", "gc_peaks"] > 0.63
    assert summary().loc["rich", "roc_auc"] == pytest.approx(0.5, abs=0.12)


def test_substitutions_score_as_in_gkm_delta_and_broken_sites_below_zero(chromosomes):
    run(f"peaks train factor.bed {SMALL}")
    write_vcf([("chr2", at + 1, "=1+1", "C", "T") for at in range(1500, 9000, 1500)] + [("2", 1501, "a,b", "C", "*")])
    said = run("peaks score variants.vcf out --genome genome.fa -o scores.csv").stderr
    assert "favours the class 'peak'" in said
    scores = pd.read_csv("scores.csv")
    assert scores["id"].tolist() == ["'=1+1"] * 5 + ["a,b"]
    assert Path("scores.csv").read_text().endswith("C,*,\n")
    assert (scores["factor"][:5] < 0).all()

    references = [chromosomes["chr2"][at - 6 : at + 7] for at in range(1500, 9000, 1500)]
    write_fasta("ref.fa", references)
    write_fasta("alt.fa", [bases[:6] + "T" + bases[7:] for bases in references])
    run("gkm delta ref.fa alt.fa out/factor.tsvm delta.txt")
    np.testing.assert_allclose(scores["factor"][:5], np.loadtxt("delta.txt", usecols=1), atol=1e-9)


def test_every_gkm_command_takes_our_models_under_any_name(chromosomes):
    run(f"peaks train factor.bed {SMALL}")
    model = torchsvm.load("out/factor.tsvm")
    Path("out/factor.tsvm").rename("ours.model.txt")
    torchsvm.write_lsgkm(model, "theirs.tsvm")
    sequences = [chromosomes["chr1"][at : at + 30] for at in (1485, 7000)]
    write_fasta("test.fa", sequences)
    for command in ("predict test.fa", "explain test.fa", "weights"):
        scores = []
        for name in ("ours.model.txt", "theirs.tsvm"):
            run(f"gkm {command} {name} out.txt")
            scores.append(np.loadtxt("out.txt", usecols=1))
        np.testing.assert_allclose(*scores, atol=1e-5)

    run("gkm explain test.fa ours.model.txt scores.npz")
    one_hot = np.load("scores.onehot.npz")["arr_0"]
    assert ["".join("ACGT"[i] for i in row) for row in one_hot.argmax(1)] == sequences
    np.testing.assert_allclose(np.load("scores.npz")["arr_0"].mT, torchsvm.hypothetical_scores(model, sequences))

    torchsvm.save(torchsvm.SVC().fit([[0.0], [1.0]], [0, 1]), "numbers.tsvm")
    with pytest.raises(ValueError, match="no fitted model of sequences"):
        run("gkm predict test.fa numbers.tsvm out.txt")


def test_files_of_one_name_are_told_apart_by_their_folders(chromosomes):
    for folder in ("a", "b"):
        Path(folder).mkdir()
        Path(folder, "peaks.bed").write_text(Path("factor.bed").read_text())
    run(f"peaks train a/peaks.bed b/peaks.bed {SMALL}")
    assert sorted(path.name for path in Path("out").glob("*.tsvm")) == ["a_peaks.tsvm", "b_peaks.tsvm"]


def test_two_planted_sites_become_two_motifs_with_the_commoner_first():
    random = np.random.default_rng(0)
    background = ["".join(bases) for bases in random.choice(list("ACGT"), (300, 40))]
    sites = ["GATAAGAT", reverse_complement("GATAAGAT"), "CCGCGTCC"] * 50
    peaks = [
        bases[:at] + site + bases[at + 8 :]
        for bases, site, at in zip(background, sites, [0, 9, 20, 32] * 38, strict=False)
    ]
    model = torchsvm.SVC(kernel=torchsvm.kernels.GappedKmer(7, 5, 2)).fit(
        peaks + background[150:], [1] * 150 + [0] * 150
    )
    first, second = torchsvm.motifs(model, peaks, count=2)
    assert holds(first.consensus, "GATAAGAT")
    assert holds(second.consensus, "CCGCGTCC")
    assert (first.n_sites, second.n_sites) == pytest.approx((100, 50), abs=10)
    np.testing.assert_allclose(first.matrix.sum(1), 1)


def test_cbf1_in_yeast_reaches_the_reference_and_finds_its_site():
    folder = data.located("yeast-chip")
    run(f"peaks train {folder}/Cbf1.bed --genome {folder}/sacCer3.fa.gz -o out")
    assert summary().loc["Cbf1", "roc_auc"] > 0.85
    assert "CACGTG" in summary().loc["Cbf1", "motifs"].split()[0]
