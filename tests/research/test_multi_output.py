import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn import linear_model, model_selection, multioutput, svm
from sklearn.base import clone, is_classifier
from sklearn.metrics import get_scorer, r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import torchsvm
from tests.research.panels import labels, samples, values, with_gaps, wrapped
from tests.support.words import strings
from torchsvm import SVC, SVR, GridSearchCV, KernelLogisticRegression, KernelRidge, NuSVC, NuSVR, kernels
from torchsvm import MultiOutputClassifier as Classifiers
from torchsvm import MultiOutputRegressor as Regressors

X = samples()
NEW = samples(7, seed=1)
TIGHT = {"gamma": 0.2, "tol": 1e-9}
INNER = [
    SVC(**TIGHT),
    SVC(kernel="linear", multiclass="ovr", class_weight="balanced", tol=1e-9),
    SVC(probability=True, random_state=0, **TIGHT),
    NuSVC(nu=0.2, **TIGHT),
    SVC(kernel=kernels.Forest(torchsvm.RandomForestClassifier(2, random_state=0))),
    KernelLogisticRegression(**TIGHT),
    torchsvm.LogisticRegression(),
    SVR(**TIGHT),
    NuSVR(kernel="linear", tol=1e-9),
    KernelRidge(kernel="rbf"),
    KernelRidge(kernel="rbf", cache_size=0.01),
    KernelRidge(),
]


def targets_for(inner):
    return labels(X) if is_classifier(inner) else values(X)


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def columns(answer):
    return answer if isinstance(answer, list) else list(answer.T)


@pytest.mark.parametrize("inner", INNER, ids=repr)
def test_each_target_is_a_fit_to_its_own_samples(inner, tmp_path):
    Y = with_gaps(targets_for(inner))
    weights = np.arange(len(X)) % 7 / 3
    model = wrapped(inner).fit(X, Y, weights)
    torchsvm.save(model, tmp_path / "model.tsvm")
    for copy in (model, torchsvm.load(tmp_path / "model.tsvm"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict(NEW), model.predict(NEW))
        assert len(copy.estimators_) == 3
    for target, (y, found) in enumerate(zip(Y.T, columns(scores(model, NEW)), strict=True)):
        known = ~np.isnan(y)
        alone = clone(inner).fit(X[known], y[known], weights[known])
        np.testing.assert_allclose(found, scores(alone, NEW), atol=1e-5)
        np.testing.assert_allclose(scores(copy.estimators_[target], NEW), found, atol=1e-9)
        np.testing.assert_allclose(model.predict(NEW)[:, target], alone.predict(NEW), atol=1e-5)
        assert copy.estimators_[target].get_params().keys() == inner.get_params().keys()
        if hasattr(inner, "predict_proba"):
            np.testing.assert_allclose(model.predict_proba(NEW)[target], alone.predict_proba(NEW), atol=1e-5)


def test_the_answers_are_scikit_learns(device):
    Y = labels(X)
    ours = Classifiers(SVC(tol=1e-9, device=device)).fit(X, Y)
    theirs = multioutput.MultiOutputClassifier(svm.SVC(tol=1e-9)).fit(X, Y)
    np.testing.assert_array_equal(ours.predict(NEW), theirs.predict(NEW), strict=True)
    assert ours.score(X, Y) == theirs.score(X, Y)
    for model, reference in zip(ours.estimators_, theirs.estimators_, strict=True):
        np.testing.assert_array_equal(model.support_, reference.support_)
        np.testing.assert_array_equal(model.support_vectors_, reference.support_vectors_)
        np.testing.assert_allclose(model.dual_coef_, reference.dual_coef_, atol=1e-5)

    Y = values(X)
    ours = Regressors(SVR(tol=1e-9)).fit(torch.tensor(X, device=device), torch.tensor(Y, device=device))
    theirs = multioutput.MultiOutputRegressor(svm.SVR(tol=1e-9)).fit(X, Y)
    predicted = ours.predict(torch.tensor(NEW, device=device))
    assert predicted.device.type == device
    np.testing.assert_allclose(predicted.cpu(), theirs.predict(NEW), atol=1e-5)
    assert ours.score(X, Y) == pytest.approx(theirs.score(X, Y), abs=1e-5)


@pytest.mark.parametrize("kind", [SVR, KernelRidge])
def test_more_targets_take_no_more_kernel_values_or_support_vectors(kind):
    counts = []

    def counted(A, B):
        counts.append(len(A) * len(B))
        return (A @ B.T + 1) ** 2 / 30

    def work(Y):
        counts.clear()
        model = Regressors(kind(kernel=kernels.Function(counted))).fit(X, Y)
        model.predict(NEW)
        return sum(counts)

    assert work(with_gaps(np.tile(values(X), 4))) <= 1.1 * work(values(X))
    wide = np.tile(X, 200)
    assert len(pickle.dumps(Regressors(kind(kernel="rbf")).fit(wide, values(X)))) < 1.2 * wide.nbytes


def test_the_kernel_learns_from_the_samples_that_have_any_value():
    Y = with_gaps(values(X))
    Y[:9] = np.nan
    model = Regressors(SVR()).fit(X, Y)
    gamma = 1 / (X.shape[1] * X[~np.isnan(Y).all(1)].var())
    assert [part.kernel_.gamma for part in model.estimators_[:]] == pytest.approx([gamma] * 3)


@pytest.mark.parametrize("kind", [SVR, KernelRidge, svm.SVR])
def test_a_precomputed_kernel_with_gaps(kind):
    Y = with_gaps(values(X))
    model = Regressors(kind(kernel="precomputed")).fit(X @ X.T, Y)
    expected = Regressors(kind(kernel="linear")).fit(X, Y).predict(NEW)
    np.testing.assert_allclose(model.predict(NEW @ X.T), expected, atol=2e-2)


def test_sequences_and_sparse_samples():
    Y = with_gaps(values(X))
    for data, kernel in ((strings(len(X), longest=20), kernels.Spectrum(2)), (sparse.csr_array(X), "linear")):
        model = Regressors(SVR(kernel=kernel, C=0.1, tol=1e-8)).fit(data, Y)
        alone = SVR(kernel=kernel, C=0.1, tol=1e-8).fit(data, np.nan_to_num(Y[:, 1]), ~np.isnan(Y[:, 1]))
        np.testing.assert_allclose(model.predict(data)[:, 1], alone.predict(data), atol=1e-5)


def test_any_table_of_labels():
    Y = labels(X)
    is_gap = np.isnan(with_gaps(Y))
    expected = Classifiers(SVC()).fit(X, with_gaps(Y)).predict(NEW).astype(int)
    for table in (
        np.ma.array(Y, mask=is_gap),
        np.where(is_gap, None, Y).tolist(),
        pd.DataFrame(Y).astype("Int64").mask(is_gap),
    ):
        np.testing.assert_array_equal(Classifiers(SVC()).fit(X, table).predict(NEW), expected)

    names = np.array(["low", "mid", "top"])
    frame = pd.DataFrame({"a": Y[:, 0] > 0, "b": Y[:, 1], "c": pd.Categorical(names[Y[:, 2]])}).mask(is_gap)
    model = Classifiers(SVC()).fit(pd.DataFrame(X).add_prefix("g"), frame)
    new = pd.DataFrame(NEW).add_prefix("g")
    assert model.predict(new).tolist() == [[a, b, names[c]] for a, b, c in expected]
    assert model.target_names_.tolist() == ["a", "b", "c"]
    assert model.score(new, pd.DataFrame(model.predict(new), columns=["a", "b", "c"])[["c", "a", "b"]]) == 1
    with pytest.raises(ValueError, match="feature names"):
        model.predict(new.iloc[:, ::-1])
    indicators = sparse.csr_array(Y[:, :2])
    assert Classifiers(SVC()).fit(X, indicators).decision_function(NEW).shape == (7, 2)


def test_scikit_learns_estimators_take_gaps_and_keywords():
    Y = with_gaps(values(X))
    inner = make_pipeline(StandardScaler(), linear_model.Ridge())
    weights = 1.0 + np.arange(len(X))
    model = Regressors(inner).fit(X, Y, ridge__sample_weight=weights)
    known = ~np.isnan(Y[:, 2])
    alone = clone(inner).fit(X[known], Y[known, 2], ridge__sample_weight=weights[known])
    np.testing.assert_allclose(model.predict(NEW)[:, 2], alone.predict(NEW))
    by_target = [r2_score(y[y == y], found[y == y]) for y, found in zip(Y.T, model.predict(X).T, strict=True)]
    assert model.score(X, Y) == pytest.approx(np.mean(by_target))

    online = Classifiers(linear_model.SGDClassifier()).partial_fit(X, labels(X), [[0, 1], [0, 1], [0, 1, 2]])
    assert online.predict(NEW).shape == (7, len(online.classes_))


def test_errors_name_the_target():
    Y = pd.DataFrame(labels(X), columns=["a", "b", "c"])
    model = Classifiers(SVC()).fit(X, Y)
    refusals = {
        "Target 'b', with 45 samples: y has only one class": Y.assign(b=1),
        "No sample has a value for the targets 'c'": Y.assign(c=np.nan),
        "Target 'a' contains infinity at row 0": Y.assign(a=np.inf),
        "repeats the names 'a'": Y.set_axis(["a", "a", "c"], axis=1),
        "use the estimator on its own": Y["a"],
        "X has 45, but y has 44": Y[1:],
    }
    for message, table in refusals.items():
        with pytest.raises(ValueError, match=message):
            model.fit(X, table)
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize(
    ("inner", "scoring"),
    [(SVC(tol=1e-9), None), (SVC(tol=1e-9), "balanced_accuracy"), (SVR(tol=1e-9), "r2"), (svm.SVR(), "r2")],
    ids=str,
)
def test_a_search_scores_as_separate_fits_do(inner, scoring):
    Y = with_gaps(targets_for(inner))
    Y[:4] = np.nan

    def score(model, rows):
        if scoring is None:
            return model.score(X[rows], Y[rows])
        pairs = [(part, y) for part, y in zip(model.estimators_, Y[rows].T, strict=True)]
        return np.mean([get_scorer(scoring)(part, X[rows][y == y], y[y == y]) for part, y in pairs])

    search = GridSearchCV(wrapped(inner), {"estimator__C": [0.3, 5]}, scoring=scoring, cv=2).fit(X, Y)
    for fold, (train, test) in enumerate(model_selection.KFold(2).split(X)):
        models = [wrapped(clone(inner).set_params(C=C)).fit(X[train], Y[train]) for C in (0.3, 5)]
        expected = [score(model, test) for model in models]
        np.testing.assert_allclose(search.cv_results_[f"split{fold}_test_score"], expected, atol=1e-6)
    assert search.score(X, Y) == pytest.approx(score(search.best_estimator_, slice(None)))


def test_a_search_of_a_pipeline_is_scikit_learns_and_saves(tmp_path):
    Y = labels(X)[:, :2]
    pipeline = make_pipeline(StandardScaler(), Classifiers(SVC(tol=1e-9)))
    options = {"scoring": ["roc_auc", "f1_macro"], "refit": "roc_auc", "cv": 2}
    grid = {"multioutputclassifier__estimator__gamma": [0.01, "scale"]}
    ours = GridSearchCV(pipeline, grid, **options).fit(X, Y)
    theirs = model_selection.GridSearchCV(pipeline, grid, **options).fit(X, Y)
    for name in ("mean_test_roc_auc", "mean_test_f1_macro"):
        np.testing.assert_allclose(ours.cv_results_[name], theirs.cv_results_[name])
    torchsvm.save(ours, tmp_path / "search.tsvm")
    np.testing.assert_array_equal(torchsvm.load(tmp_path / "search.tsvm").predict(NEW), theirs.predict(NEW))
    assert 0.5 < ours.score(X, with_gaps(Y)) <= 1


def test_a_file_holds_the_columns_names_once_for_all_the_targets(tmp_path):
    names = [f"a rather long name for gene {gene}" for gene in range(500)]
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 500)), columns=names)
    model = Classifiers(torchsvm.LogisticRegression()).fit(table, table.iloc[:, :6].to_numpy() > 0)
    torchsvm.save(model, tmp_path / "model.tsvm")
    assert (tmp_path / "model.tsvm").read_bytes().count(names[-1].encode()) == 1
    loaded = torchsvm.load(tmp_path / "model.tsvm")
    assert [list(part.feature_names_in_) for part in loaded.estimators_] == [names] * 6
    np.testing.assert_array_equal(loaded.predict(table), model.predict(table))
