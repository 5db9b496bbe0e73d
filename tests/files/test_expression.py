"""The expression model: its accuracy on published studies, and each way in which such studies go wrong."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.svm import SVC

from bench import data
from torchsvm import ExpressionClassifier, evaluate, read
from torchsvm.datasets import make_cells
from torchsvm.expression import preparation
from torchsvm.expression.scales import recognise

pytestmark = pytest.mark.filterwarnings("ignore::torchsvm.estimators.base.warnings.UnusualSampleWarning")


def golub(part):
    return read(data.located(f"golub/data_set_ALL_AML_{part}.txt.gz"), data.located("golub/samples.tsv"))


def n_right(model, X, y):
    return int(np.sum(model.predict(X) == np.asarray(y)))


def test_golub_and_its_traps():
    train, test = golub("train"), golub("independent")
    model, frame, y = ExpressionClassifier().fit(train, "label"), test.to_df(), test.obs["label"]
    assert model.scale_ == "intensities"
    assert n_right(model, test, y) >= 32
    expected = model.predict_proba(test)
    np.testing.assert_allclose(model.predict_proba(frame.iloc[:, ::-1].rename(columns=str.lower)), expected)
    np.testing.assert_allclose(model.predict_proba(frame[y == "AML"]), expected[y == "AML"])
    halves = (frame.sample(frac=0.5, axis=1, random_state=seed) for seed in range(6))
    with pytest.warns(UserWarning, match="3,565 of the model's 7,129 genes are absent"):
        assert np.mean([n_right(model, half, y) for half in halves]) >= 30
    with pytest.raises(ValueError, match="needs 30%"):
        model.predict(frame.iloc[:, ::4])
    logged = np.log2(frame.clip(lower=100))
    with pytest.raises(ValueError, match="seem to have been logged"):
        model.predict(logged)

    on_logs = ExpressionClassifier().fit(np.log2(train.to_df().clip(lower=100)), train.obs["label"])
    assert (on_logs.scale_, n_right(on_logs, logged, y) >= 32) == ("log", True)
    for wrong, message in ((frame, "not have been logged"), (np.log2(logged), "logged again")):
        with pytest.raises(ValueError, match=message):
            on_logs.predict(wrong)


def test_khan_is_classified_and_its_strangers_are_flagged():
    khan = read(data.located("khan/khan_ratios.tsv.gz"), data.located("khan/samples.tsv"))
    is_training = khan.obs["split"] == "train"
    model, test = ExpressionClassifier().fit(khan[is_training], "label"), khan[~is_training]
    table, is_stranger = model.predict_table(test), test.obs["label"] == "non-SRBCT"
    assert np.sum(table["prediction"] == test.obs["label"]) >= 19
    assert table["unusual"][is_stranger].all()
    assert table["novelty"][~is_stranger].median() > 0.05
    with pytest.warns(UserWarning, match="unlike any.*'TEST-9'"):
        model.predict(test)


def test_mixology_across_platforms():
    first, second = (
        read(*(data.located(f"mixology/sc_{name}.{part}.csv.gz") for part in ("count", "metadata")))
        for name in ("celseq2", "dropseq")
    )
    model = ExpressionClassifier().fit(first, "cell_line_demuxlet")
    with pytest.warns(UserWarning, match="genes are absent"):
        assert model.score(second, "cell_line_demuxlet") >= 0.96


def test_tumours_that_are_sorted_by_class_and_labelled_by_their_header():
    result = evaluate(ExpressionClassifier(), read(data.located("tumours/ramaswamy-2001_database.txt.gz")), "label")
    assert result.accuracy > 0.78
    assert result.balanced_accuracy < result.accuracy


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda logs, counts: counts, "counts"),
        (lambda logs, counts: sparse.csr_array(counts), "counts"),
        (lambda logs, counts: counts * 1e6 / counts.sum(1, keepdims=True), "counts"),
        (lambda logs, counts: np.log1p(counts), "log"),
        (lambda logs, counts: logs + 9, "log"),
        (lambda logs, counts: logs, "log"),
        (lambda logs, counts: counts > 3, "log"),
        (lambda logs, counts: np.exp(logs + 5).round() + 1, "intensities"),
        (lambda logs, counts: np.exp(logs + 5) - 30, "intensities"),
        (lambda logs, counts: np.exp(logs - 1), "intensities"),
    ],
)
def test_the_scale_is_recognised(make, expected):
    random = np.random.default_rng(0)
    logs = random.normal(0, 1.3, (20, 300))
    assert recognise(make(logs, random.poisson(np.exp(logs + 1))) * 1.0) == expected


def test_with_its_choices_fixed_it_is_scikit_learns_svm_on_log_counts(device):
    X, y, X_test, _ = make_cells(80, 300, 2, n_test=30)
    X, X_test = X.expm1().rint(), X_test.expm1().rint()
    depth = np.median(X.toarray().sum(1))
    logs, test_logs = (np.log1p(own.toarray() * depth / own.toarray().sum(1, keepdims=True)) for own in (X, X_test))
    expected = SVC(kernel="linear", C=3 / logs.var(0).sum(), tol=1e-7).fit(logs, y).decision_function(test_logs)
    for held in (X, X.toarray()):
        scores = (
            ExpressionClassifier(n_genes="all", standardize=False, C=3, device=device)
            .fit(held, y)
            .decision_function(X_test)
        )
        np.testing.assert_allclose(scores / scores.std(), expected / expected.std(), atol=5e-3)


@pytest.mark.parametrize("options", [{}, {"model": "logistic"}, {"kernel": "rbf", "n_genes": 20}], ids=str)
def test_probabilities_explanations_and_missing_values(options, study):
    X, y = study
    holed = X.mask(np.random.default_rng(0).random(X.shape) < 0.03)
    model = ExpressionClassifier(**options).fit(holed, y.sample(frac=1, random_state=0))
    assert model.score(holed, y) == 1
    np.testing.assert_array_equal(model.classes_[model.predict_proba(X).argmax(1)], model.predict(X))
    assert any("missing values are filled" in note for note in model.notes_)
    markers = {f"GENE{g}": ["basal", "luminal", "normal"][g % 3] for g in range(9)}
    assert model.genes_["direction"].head(5).to_dict().items() <= markers.items()
    assert model.explain(X, top=1)["gene"].isin(markers).mean() > 0.8


def test_a_linear_models_contributions_add_up_to_its_logit(study):
    X, y = study
    model = ExpressionClassifier().fit(X, y)
    logits, at_mean = model.decision_function(X), model.decision_function(X.mean().to_frame().T)
    totals = model.explain(X, top=120).groupby("sample")["contribution"].sum()
    np.testing.assert_allclose(totals, (logits - at_mean)[np.arange(36), logits.argmax(1)])


def test_a_numeric_target_gets_a_regression(study):
    X, _ = study
    ages = (50 + 3 * (X["GENE0"] - X["GENE1"])).round().astype(int)
    model = ExpressionClassifier().fit(X, ages)
    assert (model.task_, hasattr(model, "predict_proba")) == ("regression", False)
    assert model.score(X, ages) > 0.9
    assert evaluate(ExpressionClassifier(n_genes=10), X, ages, cv=3).r2 > 0.5
    assert ExpressionClassifier().fit(X, ages // 30).task_ == "classification"


@pytest.mark.parametrize(
    ("rename", "message"),
    [(lambda name: f"ENSG{name[4:]:0>11}", "data uses Ensembl ids"), (str.capitalize, "another species")],
)
def test_too_few_shared_genes_are_refused_with_the_likely_cause(rename, message, study):
    with pytest.raises(ValueError, match=message):
        ExpressionClassifier(C=1).fit(*study).predict(study[0].rename(columns=rename))


def test_genes_are_found_under_their_other_names(study):
    import anndata

    X, y = study
    ids = [f"ENSG{g:011}" for g in range(120)]
    model = ExpressionClassifier(C=1).fit(X.set_axis(ids, axis=1), y)
    cells = anndata.AnnData(X.to_numpy(), var=pd.DataFrame({"gene_ids": [f"{own}.7" for own in ids]}, X.columns))
    assert model.score(cells, y.to_numpy()) == 1


def test_many_samples_are_tuned_on_a_subsample_and_stay_sparse(monkeypatch):
    X, y, X_test, y_test = make_cells(900, 600, 3, n_test=200)
    monkeypatch.setattr(preparation, "MOST_SAMPLES", 300)
    model = ExpressionClassifier(n_genes="all").fit(X, y)
    assert any("stratified subsample of 29" in note for note in model.notes_)
    assert all(sparse.issparse(rows.values) for rows in model._scored(X_test)[0].runs())
    probabilities = model.predict_proba(X_test)
    accuracy = np.mean(probabilities.argmax(1) == y_test)
    assert accuracy > 0.75
    assert probabilities.max(1).mean() == pytest.approx(accuracy, abs=0.1)


def test_permutations_of_the_stacked_search_are_those_of_whole_fits(study, monkeypatch):
    X, y = study
    model, options = ExpressionClassifier(C=10, random_state=0), {"cv": 2, "permutations": 4}
    stacked = evaluate(model, X, y, **options)
    monkeypatch.setattr("torchsvm.search.stacked.Study.among", lambda *_, **__: None)
    np.testing.assert_allclose(evaluate(model, X, y, **options).permutation_scores, stacked.permutation_scores)
    assert stacked.observed_score == pytest.approx(stacked.balanced_accuracy)


@pytest.mark.parametrize("y", [["a", "b"], ["a", "a", "b"], ["a", "b", "a", "b", "c"]])
def test_a_handful_of_samples_still_fit(y, study):
    X = study[0].iloc[: len(y)]
    model = ExpressionClassifier().fit(X, y)
    assert model.predict(X).tolist() == y
    assert np.isfinite(model.predict_proba(X)).all()
