"""Copies of one sample share a fold, and samples that are only alike are left alone."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.model_selection import KFold
from typer.testing import CliRunner

from bench import data
from torchsvm import SVC, SVR, GridSearchCV, evaluate
from torchsvm.cli import app
from torchsvm.datasets import make_cells, make_expression
from torchsvm.evaluation.replicates import Replicates
from torchsvm.kernels import Spectrum

PAIRS = [[i, i + 30] for i in range(30)]


def split_into_lanes(counts, share=0.5):
    lane = np.random.default_rng(1).binomial(counts, share)
    return np.r_[lane, counts - lane]


def libraries():
    random = np.random.default_rng(0)
    return random.poisson(np.exp(random.normal(4, 1.5, 600) + random.normal(0, 0.7, (30, 600))))


def sets_in(X, labels=None):
    found = Replicates.among(X, labels)
    return found.named(pd.RangeIndex(np.shape(X)[0])) if found else []


def other_strand(sequence):
    return "".join({"A": "T", "C": "G", "G": "C", "T": "A"}[base] for base in reversed(sequence))


def random_dna(count):
    return ["".join(row) for row in np.random.default_rng(0).choice(list("ACGT"), (count, 40))]


@pytest.mark.parametrize("share", [0.5, 0.15])
@pytest.mark.parametrize("held", [np.asarray, np.log1p, pd.DataFrame, sparse.csr_array, torch.from_numpy])
def test_lanes_are_found_at_any_depth_and_in_any_container(held, share):
    assert sets_in(held(split_into_lanes(libraries(), share))) == PAIRS


def test_missing_values_and_more_than_two_copies():
    random = np.random.default_rng(0)
    patients = np.repeat(np.arange(12), [1, 2, 3, 6] * 3)
    X = random.normal(size=(12, 400))[patients] + random.normal(0, 0.2, (36, 400))
    X[random.random(X.shape) < 0.03] = np.nan
    assert sets_in(X) == [np.flatnonzero(patients == p).tolist() for p in range(12) if p % 4]


def test_lanes_with_random_labels_score_at_chance_and_are_named():
    X = pd.DataFrame(np.log1p(split_into_lanes(libraries()))).add_prefix("lane", axis=0)
    labellings = [np.tile(np.random.default_rng(seed).permutation(30) % 2, 2) for seed in range(8)]
    results = [evaluate(SVC(kernel="linear"), X, y) for y in labellings]
    assert abs(np.mean([result.accuracy for result in results]) - 0.5) < 0.1
    assert results[0].replicates[0] == ["lane0", "lane30"]
    assert "'lane0 = lane30'" in str(results[0])
    assert results[0].by_group is None
    assert (results[0].table.groupby(results[0].held_out.rows % 30)["fold"].nunique() == 1).all()


@pytest.mark.parametrize("own_way", [{"cv": KFold(5, shuffle=True)}, {"groups": np.arange(60)}], ids=["cv", "groups"])
def test_the_users_splits_are_kept_with_a_caution(own_way):
    X = np.log1p(split_into_lanes(libraries()))
    result = evaluate(SVC(kernel="linear"), X, np.arange(60) % 2, **own_way)
    assert result.accuracy > 0.8
    assert any("part them" in caution for caution in result.cautions)


def test_a_searchs_inner_folds_keep_them_together_too():
    X = np.log1p(split_into_lanes(libraries()))
    result = evaluate(GridSearchCV(SVC(kernel="linear"), {"C": [1, 2]}), X, np.arange(60) % 2, cv=3)
    assert result.search["mean_test_score"].max() < 0.7


def test_what_is_only_alike_is_no_replicate():
    random = np.random.default_rng(0)
    assert not sets_in(make_cells(400, 2000, 8).X)
    assert not sets_in(make_expression(80, 500, 4).X)
    assert not sets_in(random.integers(2, size=(300, 5)))  # Few columns leave few rows to choose from.
    assert not sets_in(np.eye(200)[random.integers(200, size=300)])
    tissues = np.repeat(np.arange(6), 4)
    assert not sets_in(random.normal(size=(6, 300))[tissues] + random.normal(0, 0.2, (24, 300)), tissues)


def test_equal_rows_are_found_among_many_cells():
    X = make_cells(6000, 1000, 4).X
    assert sets_in(sparse.vstack([X, X[[7, 5000]]], format="csr")) == [[7, 6000], [5000, 6001]]


def test_real_lanes_are_found_and_real_cells_and_patients_are_not():
    counts = pd.read_table(data.located("cohorts/colon-counts.tsv.gz"), index_col=0).to_numpy(int).T
    assert sets_in(split_into_lanes(counts[:30])) == PAIRS
    for X in (counts, data.mixology().X, data.pbmc3k().X, data.golub().X, data.cervical().X):
        assert not sets_in(X)


def test_a_sequence_shares_a_fold_with_its_other_strand_in_any_case():
    dna = random_dna(30)
    both = dna + [other_strand(sequence).lower() for sequence in dna]
    for X in (both, np.array(both), pd.Series(both), pd.DataFrame({"gc": np.arange(60.0), "sequence": both})):
        assert sets_in(X) == PAIRS
    assert sets_in(["MKVL", "mkvl", "LVKM", "MKV"]) == [[0, 1]]
    result = evaluate(SVR(kernel=Spectrum(3)), both, np.tile(np.arange(30.0), 2))
    np.testing.assert_array_equal(*result.table.sort_values("sample")["fold"].to_numpy().reshape(2, 30))


def test_gkm_cross_validation_keeps_both_strands_in_one_fold(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dna = random_dna(20)
    for name, some in (("pos", dna[:10]), ("neg", dna[10:])):
        records = [f">{name}{i}\n{bases}\n>{name}{i}\n{other_strand(bases)}\n" for i, bases in enumerate(some)]
        (tmp_path / f"{name}.fa").write_text("".join(records))
    line = "gkm train -l 6 -k 4 -d 2 -x 4 pos.fa neg.fa out"
    outcome = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    table = pd.read_table("out.cvpred.txt", header=None)
    assert (table.groupby(0)[3].nunique() == 1).all()
    assert "reverse complement" in outcome.stderr


def test_classes_that_are_only_copies_of_one_sample_are_refused_as_that():
    with pytest.raises(ValueError, match=r"20 samples are replicates.*only one class"):
        evaluate(SVC(kernel=Spectrum(3)), random_dna(2) * 10, [0, 1] * 10)
