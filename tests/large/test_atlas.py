"""`ExpressionClassifier`, `evaluate` and the commands on many sparse cells, in memory and from a file."""

import json

import anndata
import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_selection import f_classif, f_regression

from tests.files.conftest import in_an_empty_folder, torchsvm_command  # noqa: F401
from tests.large.atlases import COUNTS, TYPES, atlas, small_limits
from torchsvm import ExpressionClassifier, LinearSVR, evaluate, load, read
from torchsvm.expression import choosing, classifier, preparation
from torchsvm.features.on_disk import BackedRows

FIXED = {"n_genes": 60, "standardize": True, "C": 1}


@pytest.fixture(autouse=True)
def limits(monkeypatch):
    for name in ("to_memory", "copy"):
        monkeypatch.setattr(BackedRows, name, lambda self: pytest.fail("the counts were loaded"))
    with small_limits():
        yield


def fitted(X, y="type", **options):
    return ExpressionClassifier(**FIXED | options).fit(X, y)


@pytest.mark.parametrize("options", [{}, {"model": "logistic", "genes": [f"G{gene}" for gene in range(0, 240, 2)]}])
@pytest.mark.parametrize("X", [COUNTS, COUNTS.log1p()], ids=["counts", "logged"])
def test_views_give_the_model_that_a_dense_copy_gives(X, options):
    found = fitted(atlas(X), **options)
    expected = fitted(atlas(X.toarray()), **options)
    assert found.notes_ == expected.notes_
    assert list(found.genes_.index.sort_values()) == list(expected.genes_.index.sort_values())
    np.testing.assert_allclose(found.predict_proba(atlas(X)), expected.predict_proba(atlas(X.toarray())), atol=5e-3)
    assert np.abs(found.novelty(atlas(X)) - expected.novelty(atlas(X.toarray()))).mean() < 0.005  # They are ranks.


@pytest.mark.parametrize("way", ["gzip", "columns", "layer", "raw", "centred", "anndata's view"])
def test_a_file_gives_the_model_that_memory_gives(way):
    data = atlas()
    data.obs.loc[data.obs_names[::9], "type"] = np.nan
    expected = fitted(data[5:].copy())
    if way == "columns":
        data.X = COUNTS.tocsc()
    if way in ("layer", "raw", "centred"):
        data.layers["counts"] = COUNTS
        data.raw = data.copy()
        data.X = COUNTS.toarray() - 0.5
    data.write_h5ad("atlas.h5ad", compression="gzip" if way == "gzip" else None)

    if way in ("gzip", "columns", "layer"):
        stored = read("atlas.h5ad", layer="counts" if way == "layer" else None, backed=True)[5:]
    else:
        stored = anndata.read_h5ad("atlas.h5ad", backed="r")[5:]
    if way == "raw":
        stored = stored.raw
    found = fitted(stored)
    np.testing.assert_array_equal(found._fitted.weights, expected._fitted.weights)
    assert found.predict_table(stored).equals(expected.predict_table(atlas()[5:]))


@pytest.mark.parametrize("is_numeric", [False, True])
def test_genes_are_ranked_as_scikit_learn_ranks_them(is_numeric, monkeypatch):
    fits = []
    fit = LinearSVR.fit
    monkeypatch.setattr(LinearSVR, "fit", lambda self, X, y, *_: fits.append(len(y)) or fit(self, X, y))
    dense = COUNTS.toarray().astype(float)
    logged = np.log1p(np.median(dense.sum(1)) * dense / dense.sum(1, keepdims=True))
    y = logged[:, logged.var(0).argsort()[-5:]].sum(1) if is_numeric else TYPES
    model = fitted(COUNTS, y, n_genes=20)
    is_seen = logged.any(0)
    scores = (f_regression if is_numeric else f_classif)(logged[:, is_seen], y)[0]
    assert set(model.genes_.index) == set(np.flatnonzero(is_seen)[scores.argsort()[-20:]])
    if is_numeric:
        assert fits[-1] == 700
        assert model.score(COUNTS, y) > 0.9


def test_missing_values_are_filled_in_and_infinity_is_located():
    X = COUNTS.copy()
    X.data[X.indptr[651]] = np.nan
    model = fitted(X, TYPES)
    np.testing.assert_allclose(model.predict_proba(X), fitted(X.toarray(), TYPES).predict_proba(X.toarray()), atol=1e-6)
    X.data[X.indptr[651]] = np.inf
    for call in (model.predict, lambda X: fitted(X, TYPES)):
        with pytest.raises(ValueError, match=f"infinity at row 651, column {X.indices[X.indptr[651]]}"):
            call(X)


def test_streamed_samples_are_converted_checked_and_adjusted_as_others_are(monkeypatch):
    model = fitted(atlas())
    logged = atlas(sparse.csr_matrix(COUNTS.multiply(1e4 / COUNTS.sum(1)).log1p()))[:, ::-1][:, 20:]

    def answers():
        with pytest.warns(UserWarning, match="converted|absent"):
            tables = [own.predict_table(logged).iloc[:, 1:-1] for own in (model, model.adjusted_to(logged))]
        with pytest.raises(ValueError, match="700 of these 700 samples are on another scale"):
            model.predict(atlas(-COUNTS))
        return tables

    found = answers()
    monkeypatch.setattr(preparation, "MOST_SAMPLES", 5000)
    np.testing.assert_allclose(found, answers(), atol=1e-6)


def test_the_subsample_keeps_rare_types():
    y = np.repeat([0, 1, 2, 3], [100_000, 200, 31, 4])
    assert np.bincount(y[choosing._subsample(y, has_classes=True, seed=0)]).tolist() == [299, 30, 30, 4]


def test_folds_are_views_and_score_as_copies_do(monkeypatch):
    expected = evaluate(ExpressionClassifier(n_genes="all", C=1), COUNTS.toarray(), TYPES, cv=2)
    sources = []
    fit = classifier.Preparation.fit
    monkeypatch.setattr(
        classifier.Preparation, "fit", lambda X, *more, **options: sources.append(X.source) or fit(X, *more, **options)
    )
    found = evaluate(ExpressionClassifier(n_genes="all", C=1), COUNTS, TYPES, cv=2)
    assert [source is COUNTS for source in sources] == [True, True]
    np.testing.assert_allclose(found.held_out.probabilities, expected.held_out.probabilities, atol=5e-3)


def test_the_commands_stream_a_file(torchsvm_command):  # noqa: F811
    data = atlas(COUNTS.toarray() - 0.5, obsm={"umap": np.ones((700, 2))})
    data.raw = atlas()
    data.obs.loc[data.obs_names[:7], "type"] = np.nan
    data.obs["prediction"] = np.arange(700) % 5 > 0
    data.write_h5ad("atlas.h5ad")
    study = "atlas.h5ad --target type --where prediction=True"
    options = "--genes 60 --standardize -C 1"

    torchsvm_command(f"train {study} {options} -o model.tsvm")
    expected = fitted(data[data.obs["prediction"]])
    np.testing.assert_allclose(load("model.tsvm")._fitted.weights, expected._fitted.weights, atol=1e-9)
    for command in (f"evaluate {study} {options} --folds 3", f"validate model.tsvm {study}"):
        assert any(".raw" in line for line in torchsvm_command(command).stderr.splitlines())
    assert len(json.loads(torchsvm_command("predict model.tsvm atlas.h5ad --json").stdout)) == 700

    run = torchsvm_command("predict model.tsvm atlas.h5ad --min-probability 0.6 --flag-unusual -o calls.h5ad")
    assert "'prediction' already" in run.stderr
    calls = anndata.read_h5ad("calls.h5ad")
    table = expected.predict_table(data)
    assert list(calls.obs) == ["type", *table]
    assert "umap" in calls.obsm
    assert (calls.raw.X != COUNTS).nnz == 0
    is_sure = table.filter(like="p(").max(axis=1) >= 0.6
    assert calls.obs["prediction"].tolist() == table["prediction"].where(is_sure, "Unassigned").tolist()
    np.testing.assert_allclose(calls.obs["p(NK)"], table["p(NK)"])
