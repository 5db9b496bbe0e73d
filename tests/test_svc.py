"""`SVC` gives scikit-learn's model."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier

from tests.support.reference import blobs
from torchsvm import SVC
from torchsvm.kernels import RBF, Exponential, Linear

TIGHT = 1e-7


def assert_same_model(ours, theirs, X):
    np.testing.assert_array_equal(ours.classes_, theirs.classes_)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=2e-4)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kernel": "linear", "C": 0.3},
        {"kernel": "poly", "degree": 2, "coef0": 1, "gamma": "auto"},
        {"kernel": "sigmoid", "gamma": 0.01, "coef0": -0.2},
        {"gamma": 0.5, "C": 20, "decision_function_shape": "ovo"},
        {"class_weight": "balanced", "break_ties": True},
        {"class_weight": {0: 3.0, 1: 0.2}},
    ],
    ids=str,
)
def test_attributes_and_scores_match(options, classes, device):
    X, y = blobs(331, classes=classes)
    keep = (y > 0) | (X[:, 0] > 0)  # Unbalanced.
    X, y, weights = X[keep], y[keep], np.random.default_rng(0).uniform(0.5, 2, keep.sum())
    ours = SVC(tol=TIGHT, device=device, **options).fit(X, y, weights)
    theirs = svm.SVC(tol=TIGHT, **options).fit(X, y, weights)
    assert_same_model(ours, theirs, blobs(400, seed=1)[0])
    for name in ("support_", "n_support_", "support_vectors_", "shape_fit_", "fit_status_", "class_weight_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-12)
    np.testing.assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=5e-3)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    assert ours.kkt_gap_ <= TIGHT
    assert ours.device_ == device


@pytest.mark.parametrize(("n", "columns", "classes"), [(6000, 40, 2), (7000, 30, 3), (900, 5000, 6)])
def test_large_float32_fits_match_at_the_default_tolerance(n, columns, classes, device):
    X, y = blobs(n + 200, columns, classes, spread=2, dtype=np.float32)
    X += 3
    ours = SVC(decision_function_shape="ovo", device=device).fit(X[:n], y[:n])
    gamma = 1 / (columns * X[:n].var(dtype=float))
    K = rbf_kernel(X.astype(float), X[:n].astype(float), gamma=gamma)
    theirs = svm.SVC(kernel="precomputed", tol=1e-6, decision_function_shape="ovo").fit(K[:n], y[:n])
    np.testing.assert_allclose(ours.decision_function(X[n:]), theirs.decision_function(K[n:]), atol=3e-3)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(("n", "classes"), [(120, 2), (120, 3), (20, 10)])  # The last has more machines than samples.
def test_linear_weights_and_margins(n, classes, container, device):
    X, y = blobs(n, classes=classes)
    X = container(X + 5)
    ours, theirs = (
        SVC(kernel="linear", tol=TIGHT, device=device).fit(X, y),
        svm.SVC(kernel="linear", tol=TIGHT).fit(X, y),
    )
    assert sparse.issparse(ours.coef_) == sparse.issparse(ours.dual_coef_) == sparse.issparse(X)
    weights = sparse.csr_array(theirs.coef_).toarray()
    np.testing.assert_allclose(sparse.csr_array(ours.coef_).toarray(), weights, atol=1e-4)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=2e-3)
    np.testing.assert_allclose(ours.margin_, 2 / np.linalg.norm(weights, axis=1), rtol=1e-3)
    assert not hasattr(SVC(device=device).fit(X, y), "coef_")


def test_a_hard_margin_is_the_distance_between_the_classes(device):
    X, y = np.array([[0, 0], [0, 5], [-4, 2], [3, 1], [9, 9]]), [0, 0, 0, 1, 1]
    model = SVC(kernel="linear", C=np.inf, tol=1e-9, device=device).fit(X, y)
    assert model.margin_ == pytest.approx([3])
    assert model.decision_function(X) == pytest.approx([-1, -1, -11 / 3, 1, 5])


def test_one_vs_rest_is_a_binary_machine_for_each_class(device):
    X, y = blobs(700, classes=4)
    ours = SVC(multiclass="ovr", tol=TIGHT, device=device).fit(X, y)
    assert_same_model(ours, OneVsRestClassifier(svm.SVC(tol=TIGHT)).fit(X, y), X)
    by_hand = RBF()(X)[:, ours.support_] @ ours.dual_coef_.T + ours.intercept_
    np.testing.assert_allclose(by_hand, ours.decision_function(X), atol=1e-9)


@pytest.mark.parametrize("n", [100, 2500])
def test_objects_functions_and_precomputed_matrices_agree(n, device):
    X, y = blobs(n, classes=3)
    Z, kernel, weights = blobs(50, seed=1)[0], Exponential(0.3) + 0.1 * Linear().on([0, 1]), np.arange(n) % 5 > 0
    options = {"tol": TIGHT, "decision_function_shape": "ovo"}
    expected = svm.SVC(kernel="precomputed", **options).fit(kernel(X[weights]), y[weights])
    expected = expected.decision_function(kernel(Z, X[weights]))
    for given, train, test in [(kernel, X, Z), ("precomputed", kernel(X), kernel(Z, X))]:
        model = SVC(kernel=given, device=device, **options).fit(train, y, weights)
        np.testing.assert_allclose(model.decision_function(test), expected, atol=2e-4)
    ours = SVC(kernel=laplacian_kernel, device=device, **options).fit(X, y)
    assert_same_model(ours, svm.SVC(kernel=laplacian_kernel, **options).fit(X, y), Z)


def test_a_function_may_compare_any_objects(device):
    def shared_letters(A, B):
        return [[len(set(a) & set(b)) for b in B] for a in A]

    model = SVC(kernel=shared_letters, device=device).fit(
        ["aab", "abc", "xyz", "yyx"], ["early", "early", "late", "late"]
    )
    assert list(model.predict(["cab", "zzy"])) == ["early", "late"]


def test_it_works_in_scikit_learns_searches(device):
    X, y = blobs(90, classes=3)
    ours = GridSearchCV(SVC(kernel=RBF(), tol=TIGHT, device=device), {"kernel__gamma": [0.01, 3]}, cv=3).fit(X, y)
    theirs = GridSearchCV(svm.SVC(tol=TIGHT), {"gamma": [0.01, 3]}, cv=3).fit(X, y)
    np.testing.assert_array_equal(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    scores = cross_val_score(SVC(kernel="precomputed", tol=TIGHT, device=device), rbf_kernel(X, gamma=3), y, cv=3)
    assert scores.mean() == pytest.approx(theirs.cv_results_["mean_test_score"][1])


@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed"])
def test_dense_data_that_is_mostly_zeros(kernel):
    X, y = blobs(1100, 200)
    X[X < 2.5] = 0
    X = X @ X.T if kernel == "precomputed" else X
    assert_same_model(SVC(kernel=kernel, tol=TIGHT).fit(X, y), svm.SVC(kernel=kernel, tol=TIGHT).fit(X, y), X)
