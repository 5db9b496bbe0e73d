"""Weights, hard problems and rounding: where other tools have gone wrong."""

import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.model_selection import cross_val_score

from tests.support.reference import binary_gap, blobs
from torchsvm import SVC

IRIS, SPECIES = load_iris(return_X_y=True)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_class_with_no_weight_is_left_out(container, device):
    for options, weights in [({}, SPECIES > 0), ({"class_weight": {0: 0}}, None)]:
        model = SVC(device=device, **options).fit(container(IRIS), SPECIES, weights)
        assert list(model.classes_) == [1, 2]
        assert model.score(container(IRIS[50:]), SPECIES[50:]) > 0.9


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_rows_with_no_weight_might_as_well_be_absent(class_weight, device):
    model = SVC(class_weight=class_weight, device=device).fit(IRIS, SPECIES, np.arange(150) >= 10)
    without = SVC(class_weight=class_weight, device=device).fit(IRIS[10:], SPECIES[10:])
    np.testing.assert_array_equal(IRIS[model.support_], model.support_vectors_)
    np.testing.assert_array_equal(model.support_, without.support_ + 10)
    np.testing.assert_allclose(model.decision_function(IRIS), without.decision_function(IRIS), atol=1e-12)


def test_class_weights_act_in_every_pair(device):
    X, y = blobs(150, classes=3)
    weights, options = {0: 0.1, 1: 10, 2: 0.5}, {"gamma": 0.2, "tol": 1e-7}
    scores = (
        SVC(class_weight=weights, decision_function_shape="ovo", device=device, **options)
        .fit(X, y)
        .decision_function(X)
    )
    for column, pair in enumerate([(0, 1), (0, 2), (1, 2)]):
        rows = np.isin(y, pair)
        alone = svm.SVC(class_weight={label: weights[label] for label in pair}, **options).fit(X[rows], y[rows])
        np.testing.assert_allclose(scores[:, column], -alone.decision_function(X), atol=1e-4)


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_a_class_of_one_sample_runs_in_folds(device):
    assert cross_val_score(SVC(device=device), IRIS[:101], SPECIES[:101], cv=5, error_score="raise").mean() > 0.98


@pytest.mark.parametrize(
    ("X", "y", "options"),
    [
        ([[1, 99999], [2, 99999]], [0, 1], {"kernel": "poly", "degree": 2}),
        ([[1, 99999], [2, 99999]], [0, 1], {"kernel": "poly", "degree": 2, "gamma": 1}),
        ([[1, 99999], [2, 99999], [3, 99999]], [0, 1, 0], {"kernel": "poly", "degree": 2, "gamma": 1}),
        (*load_breast_cancer(return_X_y=True), {"kernel": "linear"}),
    ],
)
def test_badly_scaled_data_is_solved_or_its_scale_is_named(X, y, options, device):
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = SVC(device=device, **options).fit(X, y)
    complaints = [str(warning.message) for warning in caught if warning.category is ConvergenceWarning]
    if complaints:
        assert "scale of" in complaints[0]
    else:
        assert model.kkt_gap_ <= 1e-3
        assert model.score(X, y) > 0.95


@pytest.mark.parametrize(("X", "y"), [(IRIS[50:], SPECIES[50:]), ([[1.0], [1.0], [2.0]], [0, 1, 1])])
def test_a_hard_margin_on_overlapping_classes_says_so(X, y, device):
    with pytest.warns(ConvergenceWarning, match="not separated"):
        model = SVC(kernel="linear", C=np.inf, device=device).fit(X, y)
    assert model.fit_status_ == 1


def test_max_iter_is_kept_and_reported(device):
    with pytest.warns(ConvergenceWarning, match="max_iter=7"):
        model = SVC(max_iter=7, device=device).fit(*blobs(900))
    assert list(model.n_iter_) == [7]
    assert model.kkt_gap_ > 1e-3


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_identical_samples_give_a_finite_model(kernel, device):
    model = SVC(kernel=kernel, device=device).fit(np.ones((7, 3)), [0, 0, 1, 1, 1, 1, 1])
    assert list(model.predict(np.ones((1, 3)))) == [1]


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n", [200, 3000])
def test_an_offset_changes_nothing(n, dtype, kernel, device):
    X, y = blobs(n, 100)
    shifted = (X + 1000).astype(dtype)
    X, options = shifted.astype(float) - 1000, {"kernel": kernel, "C": 1 if kernel == "rbf" else 0.01, "device": device}
    scores = SVC(**options).fit(shifted, y).decision_function(shifted)
    np.testing.assert_allclose(scores, SVC(tol=1e-7, **options).fit(X, y).decision_function(X), atol=1e-2)


def with_outliers(X):
    X[:3] *= 3000
    return X


def in_far_clusters(X):
    X[::2] += 300
    return X


@pytest.mark.parametrize(
    ("alter", "options"),
    [
        (np.asarray, {"C": 10}),
        (np.asarray, {"C": 10, "tol": 3e-5}),
        (np.asarray, {"C": 3000, "gamma": 1e-5}),
        (np.sign, {"C": 100, "gamma": 1e-3}),
        (with_outliers, {"gamma": 0.01}),
        (in_far_clusters, {"gamma": 0.01}),
        (np.asarray, {"kernel": "linear", "C": 0.05}),
        (np.abs, {"kernel": "poly", "gamma": 0.02}),
    ],
)
def test_the_reported_gap_and_the_scores_are_true(alter, options, device):
    X, y = blobs(3000, 100, dtype=np.float32)
    X = alter(X)
    model = SVC(device=device, **options).fit(X, y)
    exact = X.astype(float) - (X.mean(0) if model.kernel == "rbf" else 0)
    K = pairwise_kernels(exact, metric=model.kernel, filter_params=True, **model.kernel_.get_params())
    gap = binary_gap(model, K, y)
    assert gap <= model.tol
    assert model.kkt_gap_ == pytest.approx(gap, abs=model.tol / 4)
    expected = K[:, model.support_] @ model.dual_coef_[0] + model.intercept_
    np.testing.assert_allclose(model.decision_function(X), expected, atol=model.tol / 2)
