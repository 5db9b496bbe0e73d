"""Our search against scikit-learn's, over scikit-learn's estimators where they exist."""

import pickle
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn import linear_model, model_selection, svm
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import torchsvm
from bench import data
from tests.support.reference import blobs
from tests.support.words import strings
from torchsvm import SVC, GridSearchCV, KernelLogisticRegression, SelectGenes
from torchsvm.gram import profiled
from torchsvm.kernels import RBF, GappedKmer, Linear, Spectrum

X, Y = blobs(75, 8, 3)
X = X * np.linspace(0.5, 2, 75)[:, None]  # So that each fold has a scale of its own.


def assert_same_search(ours, theirs, X, y, *, atol=1e-9, **fit_params):
    ours.fit(X, y, **fit_params), theirs.fit(X, y, **fit_params)
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for name, values in theirs.cv_results_.items():
        if name.startswith(("split", "mean_t")):
            np.testing.assert_allclose(ours.cv_results_[name], values, atol=atol, err_msg=name)
    if theirs.refit is True:
        assert theirs.cv_results_["mean_test_score"][ours.best_index_] == pytest.approx(theirs.best_score_, abs=atol)


def both(ours, theirs, grid, **options):
    return GridSearchCV(ours, grid, **options), model_selection.GridSearchCV(theirs, grid, **options)


def test_every_kernel_and_fold_scores_as_in_scikit_learn(device):
    grid = [
        {"kernel": ["rbf"], "gamma": ["scale", "auto", 0.02], "C": [0.5, 20]},
        {"kernel": ["poly"], "degree": [2, 3], "coef0": [1], "class_weight": [None, "balanced"]},
        {"kernel": ["linear"], "C": [0.01, 1]},
    ]
    ours, theirs = both(SVC(tol=1e-8, device=device), svm.SVC(tol=1e-8), grid, return_train_score=True, cv=3)
    assert_same_search(ours, theirs, X, Y)
    assert ours.best_params_ == theirs.best_params_
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(ours)).predict(X), theirs.predict(X))
    np.testing.assert_array_equal(ours.best_estimator_.support_, theirs.best_estimator_.support_)


@pytest.mark.parametrize(
    ("name", "grid"), [("SVR", {"C": [1, 5], "epsilon": [0.1, 0.5]}), ("NuSVR", {"nu": [0.3, 0.6]})]
)
def test_gamma_scale_is_each_folds_own(name, grid, device):
    """A regression's score shows the slightest change in the kernel."""
    searches = both(getattr(torchsvm, name)(tol=1e-8, device=device), getattr(svm, name)(tol=1e-8), grid)
    assert_same_search(*searches, X, X[:, 0] + Y, atol=1e-5, sample_weight=1 + np.arange(75) % 3)


@pytest.mark.parametrize("container", [sparse.csr_matrix, pd.DataFrame, np.ndarray.tolist])
def test_containers_groups_and_several_scorers(container):
    options = {"scoring": ["roc_auc", "f1"], "refit": "f1", "cv": model_selection.GroupKFold(3)}
    ours, theirs = both(torchsvm.NuSVC(tol=1e-8), svm.NuSVC(tol=1e-8), {"nu": [0.3, 0.5]}, **options)
    assert_same_search(ours, theirs, container(X), Y > 0, groups=np.arange(75) // 5)
    assert (ours.best_index_, ours.multimetric_, set(ours.scorer_)) == (theirs.best_index_, True, {"roc_auc", "f1"})


def test_tensors_and_anndata_are_searched_as_arrays(device):
    anndata = pytest.importorskip("anndata")
    for model, name in ((SVC(), "C"), (Pipeline([("genes", SelectGenes(4)), ("svc", SVC())]), "svc__C")):
        search = GridSearchCV(model, {name: [0.1, 1]}, cv=3)
        expected = search.fit(X, Y).cv_results_["mean_test_score"]
        for held, y in ((torch.tensor(X, device=device), torch.tensor(Y, device=device)), (anndata.AnnData(X), Y)):
            np.testing.assert_allclose(search.fit(held, y).cv_results_["mean_test_score"], expected)


def test_a_precomputed_matrix_is_cut_on_both_sides():
    models = (kind(kernel="precomputed", tol=1e-8) for kind in (SVC, svm.SVC))
    assert_same_search(*both(*models, {"C": [0.01, 1]}), X @ X.T, Y)


@pytest.mark.parametrize("model", [SVC(probability=True, tol=1e-8), KernelLogisticRegression(tol=1e-9)], ids=repr)
def test_probabilities_are_those_of_separate_fits(model, device):
    model = model.set_params(device=device)
    assert_same_search(
        *both(model, model, {"C": [1, 9], "gamma": ["scale", 0.1]}, scoring="neg_log_loss", cv=2), X, Y, atol=1e-4
    )


def test_kernel_objects_and_their_parameters_are_searchable(device):
    frame = pd.DataFrame(X[:, :2], columns=["a", "b"]).assign(bases=strings(75))
    model = torchsvm.SVR(kernel=RBF().on(["a", "b"]) + Spectrum().normalized().on("bases"), tol=1e-8, device=device)
    grid = [
        {"kernel__k1__kernel__gamma": ["scale", 0.3], "kernel__k2__kernel__kernel__k": [2, 4]},
        {
            "kernel": [GappedKmer(5, 3, 1).on("bases"), Linear().on("a")],
            "C": [0.1, 1],
            "solver": ["projected_gradient"],
        },
    ]
    assert_same_search(*both(model, model, grid, cv=3), frame, X[:, 0] + Y, atol=1e-5)


@pytest.mark.parametrize("columns", [8, 400])
def test_the_logistic_path_reaches_each_optimum(columns, device):
    X, y = blobs(60, columns, 3)
    grid, tight = {"C": [10, 0.01, 1], "fit_intercept": [True, False]}, {"tol": 1e-8, "max_iter": 5000}
    models = (
        torchsvm.LogisticRegression(device=device, **tight),
        linear_model.LogisticRegression(solver="newton-cg", **tight),
    )
    ours, theirs = both(*models, grid, scoring="neg_log_loss", cv=3)
    assert_same_search(ours, theirs, X + 3, y, atol=1e-4)
    assert ours.best_estimator_.coef_.shape == (3, columns)


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (torchsvm.LogisticRegression(tol=1e-9), {"C": [0.3, 3], "l1_ratio": [0, 0.5]}),
        (torchsvm.LinearSVC(tol=1e-8), {"C": [0.01, 1], "penalty": ["l1", "l2"]}),
    ],
    ids=["logistic", "svc"],
)
def test_an_l1_penalty_keeps_the_real_columns(model, grid):
    assert_same_search(*both(model, model, grid, scoring="roc_auc", cv=3), *blobs(40, 200))


@pytest.mark.parametrize("selector", [SelectKBest(), SelectGenes()], ids=repr)
def test_a_pipeline_fits_each_distinct_beginning_once_a_fold(selector):
    def pipeline(select, last):
        return Pipeline([("scale", StandardScaler(copy=False)), ("select", select), ("last", last)])

    grid = {"scale": [StandardScaler(copy=False), PCA(6), "passthrough"], "select__k": [2, 5], "last__C": [0.1, 10]}
    models = pipeline(selector, SVC(tol=1e-8)), pipeline(SelectKBest(), svm.SVC(tol=1e-8))
    ours, theirs = both(*models, grid, cv=3, refit=False)
    assert_same_search(ours, theirs, X, Y)
    with mock.patch.object(type(selector), "fit", autospec=True, side_effect=type(selector).fit) as fit:
        ours.fit(X, Y)
    assert fit.call_count == 3 * 3


def test_one_matrix_of_dot_products_serves_the_search_and_the_refit():
    with mock.patch.object(profiled, "fill_symmetric", side_effect=profiled.fill_symmetric) as fill:
        GridSearchCV(SVC(), {"C": [1, 10], "gamma": ["scale", 0.1], "kernel": ["rbf", "linear"]}).fit(X, Y)
    assert fill.call_count == 1


def test_a_small_cache_and_workers_change_nothing():
    grid = {"C": [1, 10], "gamma": [0.01, 0.1]}
    expected = GridSearchCV(SVC(tol=1e-8), grid).fit(X, Y).cv_results_["mean_test_score"]
    for search in (GridSearchCV(SVC(tol=1e-8, cache_size=0.02), grid), GridSearchCV(SVC(tol=1e-8), grid, n_jobs=2)):
        np.testing.assert_array_equal(search.fit(X, Y).cv_results_["mean_test_score"], expected)


@pytest.mark.filterwarnings("ignore:One or more of the test scores")
@pytest.mark.parametrize("grid", [{"nu": [0.99, 0.3]}, {"nu": [-1, 0.3]}, {"gamma": ["wide", 0.3]}])
def test_a_candidate_that_fails_fails_alone(grid):
    search = GridSearchCV(torchsvm.NuSVC(), grid)
    with pytest.warns(FitFailedWarning, match="5 fits failed"):
        search.fit(X, Y > 0)
    assert np.isnan(search.cv_results_["mean_test_score"]).tolist() == [True, False]
    with pytest.raises(ValueError, match=r"nu|gamma"):
        search.set_params(error_score="raise").fit(X, Y > 0)


@pytest.mark.parametrize("model", [SVC(), torchsvm.LogisticRegression()], ids=repr)
def test_bad_data_is_named(model):
    with pytest.raises(ValueError, match="NaN at row"):
        GridSearchCV(model, {"C": [1, 2]}).fit(np.where(X > 4, np.nan, X), Y)


def test_other_estimators_and_scorers_go_to_scikit_learn():
    tree = DecisionTreeClassifier(random_state=0)
    assert_same_search(*both(tree, tree, {"max_depth": [1, 3]}), X, Y)
    searches = both(SVC(tol=1e-8), svm.SVC(tol=1e-8), {"C": [1, 9]}, scoring=lambda model, X, y: -len(model.support_))
    assert_same_search(*searches, X, Y)


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("name", ["golub", "khan", "cervical", "mixology", *data.TUMOUR_SETS, "heart_scale"])
def test_the_shared_sets_get_scikit_learns_scores(name):
    load = data.tumours if name in data.TUMOUR_SETS else data.svmlight if name == "heart_scale" else None
    X, y, *_ = load(name) if load else getattr(data, name)()
    X = X.toarray() if sparse.issparse(X) else X[:, :3000]
    grid = [{"C": [1, 100], "gamma": ["scale", 0.1 / (X.shape[1] * X.var())]}, {"kernel": ["linear"]}]
    assert_same_search(*both(SVC(tol=1e-6), svm.SVC(tol=1e-6), grid, cv=3), X, y)
