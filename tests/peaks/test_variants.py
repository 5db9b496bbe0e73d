import gzip
from pathlib import Path

import numpy as np
import pytest

from tests.peaks.study import write_vcf
from tests.support.words import strings, words_of
from torchsvm import SVC, score_variants
from torchsvm.io.genomes.vcf import read_variants
from torchsvm.kernels import GappedKmer, Spectrum
from torchsvm.sequences import scoring

X = strings(12, longest=20)
KERNELS = {
    "first": GappedKmer(5, 3, 2),
    "shorter": GappedKmer(4, 3, 1),
    "second": GappedKmer(5, 3, 2),
    "rbf": GappedKmer(4, 3, 1, 3),
    "spectrum": Spectrum(2),
}


def fitted(name):
    labels = np.arange(12) % len(name) < 2
    return SVC(kernel=KERNELS[name]).fit(X, np.where(labels, "bound", "unbound"))


def word_sum(model, bases):
    length = getattr(model.kernel, "l", 2)
    return np.sum(model.decision_function(words_of(bases.upper(), length, "ACGT")) - model.intercept_)


def test_scores_are_the_change_in_the_words_of_the_whole_neighbourhood(chromosomes, monkeypatch):
    monkeypatch.setattr(scoring, "_VARIANTS_AT_ONCE", 3)
    bases = chromosomes["chr1"]
    # Both ends of the chromosome, a place beside N, a masked one, and an indel of each kind. They are out of order.
    changes = [(len(bases) - 1, 1, "AC"), (0, 1, "G"), (401, 1, "T"), (2500, 1, "a"), (900, 11, "C"), (700, 2, "GGTCA")]
    write_vcf([("1", at + 1, ".", bases[at : at + size].upper(), alt) for at, size, alt in changes])
    Path("variants.gz").write_bytes(gzip.compress(Path("variants.vcf").read_bytes()))
    models = {name: fitted(name) for name in KERNELS}
    scores = score_variants(models, "variants.gz", "genome.fa")
    assert list(scores.columns) == ["chrom", "pos", "id", "ref", "alt", *models]
    assert scores.attrs["positive_class"]["rbf"] == "unbound"
    for name, model in models.items():
        expected = []
        for at, size, alt in changes:
            left = bases[max(at - 20, 0) : at]
            right = bases[at + size : at + size + 20]
            expected.append(word_sum(model, left + alt + right) - word_sum(model, left + bases[at : at + size] + right))
        np.testing.assert_allclose(scores[name], expected, atol=2e-5)


def test_no_row_is_lost_and_each_empty_score_is_explained(chromosomes):
    rows = [("chr1", 1501, "a", "C", "A,<DEL>,*,T"), ("chr1", 1501, "b", "G", "A"), ("chr7", 5, "c", "C", "A")]
    write_vcf([*rows, ("chr1", 10**9, "d", "C", "A"), ("MT", 1501, "e", "C", "C]chr2:5]"), ("MT", 1501, "f", "C", "G")])
    with pytest.warns(UserWarning, match="no score") as caught:
        scores = score_variants(fitted("first"), "variants.vcf", "genome.fa")
    assert "".join(scores["id"]) == "aaaabcdef"
    assert scores["alt"][scores["score"].notna()].tolist() == ["A", "T", "G"]
    mismatched, absent, symbolic = (str(warning.message) for warning in caught)
    assert mismatched.startswith("2 variant(s)")
    assert "at chr1:1501, REF is G and the genome has C" in mismatched
    assert "'chr7'" in absent
    assert symbolic.startswith("3 variant(s)")


def test_another_build_is_refused_but_swapped_alleles_are_not(chromosomes):
    bases = chromosomes["chr1"]
    others = dict(zip("ACGT", "CGTA", strict=True))
    write_vcf([("chr1", at + 8, ".", bases[at], others[bases[at]]) for at in range(6000, 6200)])
    with pytest.raises(ValueError, match="wrong build"):
        score_variants(fitted("first"), "variants.vcf", "genome.fa")
    write_vcf([("chr1", at + 1, ".", others[bases[at]], bases[at]) for at in range(6000, 6200)])
    with pytest.warns(UserWarning, match="For 200 of them ALT matches"):
        score_variants(fitted("first"), "variants.vcf", "genome.fa")


def test_an_empty_vcf_has_no_rows_and_another_file_is_refused(chromosomes):
    write_vcf([])
    assert score_variants(fitted("first"), "variants.vcf", "genome.fa").shape == (0, 6)
    with pytest.raises(ValueError, match=r"Line 1 of factor\.bed must begin with CHROM"):
        score_variants(fitted("first"), "factor.bed", "genome.fa")


_AS_SAVED = {
    "title": "Variants of study 7\n\n#CHROM\tPOS\tID\tREF\tALT\nchr1\t100000\trs1\tA\tG,T\n",
    "commas": '#CHROM,POS,ID,REF,ALT,INFO\nchr1,100000,rs1,A,"G,T",a b c d e\n',
    "semicolons": "chrom;pos;id;ref;alt\nchr1;100000;rs1;A;G,T\n",
    "from R": '"chr1" 1e+05 "rs1" "A" "G,T"\n',
    "with a point": "chr1\t100000.0\trs1\tA\tG,T\n",
}


@pytest.mark.parametrize("form", _AS_SAVED)
def test_a_vcf_from_a_spreadsheet_or_a_script_reads_the_same(form, tmp_path):
    (tmp_path / "list.txt").write_text(_AS_SAVED[form])
    [table] = read_variants(tmp_path / "list.txt", 10)
    assert table.to_numpy().tolist() == [["chr1", 100_000, "rs1", "A", "G"], ["chr1", 100_000, "rs1", "A", "T"]]


@pytest.mark.parametrize("row", ["\t12\trs1\tA\tG", "chr1\t1.200\trs1\tA\tG", "chr1\t-5\trs1\tA\tG"])
def test_a_variant_with_no_clear_place_is_refused(row, tmp_path):
    (tmp_path / "list.txt").write_text(f"A title\n#CHROM\tPOS\tID\tREF\tALT\n{row}\n")
    with pytest.raises(ValueError, match="Line 3 of"):
        list(read_variants(tmp_path / "list.txt", 10))
