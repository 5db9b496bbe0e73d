"""Logistic regression, with and without a kernel, and `LinearSVC`."""

import numpy as np
import pytest
import torch
from scipy import sparse
from scipy.special import softmax
from sklearn import linear_model, svm
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

from tests.support.reference import blobs
from torchsvm import KernelLogisticRegression, LinearSVC, LogisticRegression
from torchsvm.datasets import make_cells
from torchsvm.kernels import RBF, Linear

TALL_AND_WIDE = pytest.mark.parametrize("shape", [(150, 6), (30, 70)], ids=["tall", "wide"])


def logistic_violation(model, X, y, weights):
    """The largest entry of the smallest subgradient of the mean objective, from the formula."""
    W, scores = model.coef_.astype(float), X @ model.coef_.T.astype(float) + model.intercept_
    logits = np.c_[np.zeros(len(y)), scores] if len(W) == 1 else scores
    errors = (weights[:, None] * (softmax(logits, axis=1) - (y[:, None] == model.classes_)))[:, -len(W) :]
    l1, gradient = model.l1_ratio / model.C, (X.T @ errors).T + (1 - model.l1_ratio) / model.C * W
    violation = np.where(W == 0, np.maximum(np.abs(gradient) - l1, 0), np.abs(gradient + l1 * np.sign(W)))
    return max(violation.max(), np.abs(errors.sum(0)).max() * model.fit_intercept) / weights.sum()


@pytest.mark.parametrize("seed", range(24))
def test_random_logistic_problems_meet_the_optimality_conditions(seed, device):
    random = np.random.default_rng(seed)
    n, columns = [(200, 8), (40, 150), (120, 60)][seed % 3]
    X, y = blobs(n, columns, classes=random.integers(2, 6), seed=seed)
    X = X * 10.0 ** random.uniform(-1, 1, columns) + random.normal(size=columns)
    X = sparse.csr_array(X * (random.random(X.shape) < 0.2)) if random.random() < 0.4 else X
    weights = random.uniform(0.2, 3, n)
    options = {"C": 10.0 ** random.uniform(-2, 2), "l1_ratio": [0, 0, 0.4, 1][seed % 4], "fit_intercept": seed % 5 > 0}
    model = LogisticRegression(tol=1e-7, device=device, **options).fit(X, y, weights)
    assert logistic_violation(model, X, y, weights) <= 1.01e-7


@pytest.mark.parametrize("l1_ratio", [0, 0.5])
@pytest.mark.parametrize("data", ["sparse", "dense", "offset", "wide"])
def test_float32_products_leave_the_optimum_where_it_is(data, l1_ratio, device):
    X, y, *_ = make_cells(3000, 800, 4)
    if data != "sparse":
        X, y = blobs(*((500, 9000) if data == "wide" else (3000, 100)), classes=3)
        X += 300 * (data == "offset")
    tol = 1e-4 if data == "wide" else 1e-8
    model = LogisticRegression(l1_ratio=l1_ratio, tol=tol, device=device).fit(X, y)
    assert logistic_violation(model, X, y, np.ones(len(y))) <= 1.01 * tol


def test_a_working_set_that_does_not_fit_takes_turns(monkeypatch):
    monkeypatch.setattr("torchsvm.solvers.primal.lasso_model._SMALL_MATRIX", 0)
    monkeypatch.setattr("torchsvm.solvers.primal.lasso_model.free_bytes", lambda _: 32 * 400 * 12)
    X, y = blobs(400, 30)
    model = LogisticRegression(l1_ratio=1, tol=1e-7).fit(X, y)
    assert np.count_nonzero(model.coef_) > 12
    assert logistic_violation(model, X, y, np.ones(400)) <= 1e-7


@TALL_AND_WIDE
@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (2, {"solver": "newton-cg"}),
        (3, {"solver": "newton-cg", "class_weight": "balanced", "C": 5}),
        (3, {"solver": "saga", "l1_ratio": 0.5}),
        (2, {"solver": "liblinear", "intercept_scaling": 0.5, "class_weight": {0: 4}}),
        (2, {"solver": "liblinear", "l1_ratio": 1}),
    ],
    ids=str,
)
def test_logistic_regression_matches_scikit_learn(shape, classes, options, device):
    X, y = blobs(*shape, classes=classes)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    ours = LogisticRegression(tol=1e-9, device=device, **options).fit(X, y, weights)
    theirs = linear_model.LogisticRegression(tol=1e-8, max_iter=100_000, **options).fit(X, y, weights)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-4)
    np.testing.assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)


@TALL_AND_WIDE
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {"class_weight": {0: 3, 1: 0.5}},
        {"penalty": "l1", "intercept_scaling": 5},
        {"loss": "hinge", "C": 0.3},
        {"loss": "hinge", "fit_intercept": False, "class_weight": "balanced"},
        {"multi_class": "crammer_singer", "C": 0.1},
    ],
    ids=str,
)
def test_linear_svc_matches_scikit_learn(shape, classes, options, device):
    X, y = blobs(*shape, classes=classes)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    ours = LinearSVC(tol=1e-8, device=device, **options).fit(X + 0.5, y, weights)
    theirs = svm.LinearSVC(tol=1e-8, max_iter=1_000_000, random_state=0, **options).fit(X + 0.5, y, weights)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, torch.tensor])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_linear_svc_on_large_wide_float32_data(loss, container, device):
    X, y, *_ = make_cells(700, 3000, 3)
    ours = LinearSVC(loss=loss, device=device).fit(container(X.toarray().astype(np.float32)), y)
    theirs = svm.LinearSVC(loss=loss, tol=1e-7, max_iter=100_000).fit(X, y)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)


@pytest.mark.parametrize(
    "model", [LogisticRegression(), LogisticRegression(l1_ratio=1), LinearSVC(), LinearSVC(loss="hinge")], ids=repr
)
def test_the_defaults_converge_on_unscaled_data(model):
    X, y = load_breast_cancer(return_X_y=True)
    assert model.fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize("options", [{"C": np.inf}, {"penalty": None}])
def test_separable_classes_with_no_penalty_are_named(options, device):
    X, y = load_iris(return_X_y=True)
    with pytest.warns(ConvergenceWarning, match=r"Classes \[0\] are perfectly separable"):
        LogisticRegression(device=device, **options).fit(X, y)
    with pytest.warns(ConvergenceWarning, match=r"Classes \[0, 1\] are perfectly separable"):
        LogisticRegression(device=device, **options).fit(X[:100], y[:100])
    ours = LogisticRegression(device=device, tol=1e-9, **options).fit(X[50:], y[50:])
    theirs = linear_model.LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10).fit(X[50:], y[50:])
    np.testing.assert_allclose(ours.coef_, theirs.coef_, rtol=1e-5)


@pytest.mark.parametrize("kind", [LogisticRegression, LinearSVC, KernelLogisticRegression])
def test_max_iter_is_kept_and_reported(kind, device):
    with pytest.warns(ConvergenceWarning, match="failed to converge in 2 iterations.*Increase max_iter"):
        assert kind(max_iter=2, tol=1e-12, device=device).fit(*load_iris(return_X_y=True)).n_iter_ == 2


@TALL_AND_WIDE
@pytest.mark.parametrize("l1_ratio", [0, 0.5])
def test_a_warm_start_saves_steps_and_ends_in_the_same_place(shape, l1_ratio, device):
    X, y = blobs(*shape, classes=3)
    options = {"l1_ratio": l1_ratio, "tol": 1e-8, "device": device}
    warm = LogisticRegression(warm_start=True, **options).fit(X, y).set_params(C=1.05).fit(X, y)
    cold = LogisticRegression(C=1.05, **options).fit(X, y)
    assert warm.n_iter_ < cold.n_iter_
    np.testing.assert_allclose(warm.coef_, cold.coef_, atol=1e-5)
    with pytest.raises(ValueError, match="same columns and classes"):
        warm.fit(X[:, :3], y)


@pytest.mark.parametrize("cache_size", [None, 0.12])  # The second is just too small to store the kernel matrix.
@pytest.mark.parametrize("classes", [2, 3])
def test_kernel_logistic_regression_is_linear_in_the_kernels_features(classes, cache_size, device):
    X, y = blobs(130, classes=classes)
    K = rbf_kernel(X, gamma=0.2) + 0.1 * X[:, :2] @ X[:, :2].T
    values, vectors = np.linalg.eigh(K)
    features = vectors * np.sqrt(values.clip(0))
    theirs = linear_model.LogisticRegression(C=5, solver="newton-cg", tol=1e-10).fit(features[:90], y[:90])
    kernel = RBF(0.2) + 0.1 * Linear().on([0, 1])
    for given, data in [(kernel, X), ("precomputed", K[:, :90]), (lambda A, B: kernel(A, B, device="cpu"), X)]:
        ours = KernelLogisticRegression(C=5, kernel=given, tol=1e-9, cache_size=cache_size, device=device)
        ours.fit(data[:90], y[:90])
        np.testing.assert_allclose(ours.predict_proba(data[90:]), theirs.predict_proba(features[90:]), atol=1e-6)


@pytest.mark.parametrize("options", [{"C": 1}, {"C": 1e4, "gamma": 1e-4}])  # The second outgrows float32.
def test_a_large_kernel_logistic_fit_is_optimal(options, device):
    X, y = blobs(3000, 100, classes=3, dtype=np.float32)
    model = KernelLogisticRegression(device=device, **options).fit(X, y)
    K = rbf_kernel(X.astype(float), gamma=model.kernel_.gamma)
    scores = K @ model.dual_coef_.T + model.intercept_
    residual = softmax(scores, axis=1) - np.eye(3)[y] + model.dual_coef_.T / model.C
    assert np.sqrt(np.sum(residual * (K @ residual), axis=0).max()) <= 3000 * model.tol
    np.testing.assert_allclose(model.decision_function(X), scores, atol=1e-3)


@pytest.mark.parametrize("options", [{"gamma": 0.2, "coef0": 0}, {"gamma": 1, "coef0": -1}])
def test_an_indefinite_kernel_is_penalised_by_its_absolute_value(options, device):
    X, y = blobs(100, classes=3)
    values, vectors = np.linalg.eigh(np.tanh(options["gamma"] * X @ X.T + options["coef0"]))
    features = vectors * np.sqrt(np.abs(values))
    theirs = linear_model.LogisticRegression(solver="newton-cg", tol=1e-10).fit(features, y)
    ours = KernelLogisticRegression(kernel="sigmoid", tol=1e-7, device=device, **options).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(features), atol=1e-5)
