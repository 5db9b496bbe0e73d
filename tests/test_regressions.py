"""`LinearSVR` and `KernelRidge`, against scikit-learn's."""

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn import kernel_ridge, svm
from sklearn.metrics.pairwise import rbf_kernel

from torchsvm import KernelRidge, LinearSVR, write_libsvm
from torchsvm.kernels import RBF, Linear


def problem(n, columns, n_targets=None, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, columns))
    y = X @ random.normal(size=(columns, n_targets or 1)) / columns**0.5 + 0.3 * random.normal(size=(n, 1)) + 2
    return X, y if n_targets else y[:, 0], random.integers(0, 4, n)


def objective(model, X, y, weights):
    outside = np.maximum(np.abs(y - model.predict(X)) - model.epsilon, 0)
    losses = outside**2 if model.loss.startswith("squared") else outside
    bias = np.sum(model.intercept_) / model.intercept_scaling
    return model.C * weights @ losses + (model.coef_ @ model.coef_ + bias**2) / 2


@pytest.mark.parametrize("shape", [(150, 7), (31, 90)], ids=["tall", "wide"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"epsilon": 0.2, "C": 5, "intercept_scaling": 3},
        {"fit_intercept": False, "C": 0.05},
        {"loss": "squared_epsilon_insensitive"},
        {"loss": "squared_epsilon_insensitive", "epsilon": 0.3, "C": 0.1},
    ],
    ids=str,
)
def test_linear_svr_reaches_liblinears_optimum(options, shape, device):
    X, y, weights = problem(*shape)
    theirs = svm.LinearSVR(tol=1e-10, max_iter=10**6, **options).fit(X, y, weights)
    ours = LinearSVR(tol=1e-10, device=device, **options).fit(X, y, weights)
    assert objective(ours, X, y, weights) <= objective(theirs, X, y, weights) * (1 + 1e-7)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)


@pytest.mark.parametrize("unit", [1e-4, 1, 1e4])
def test_linear_svr_is_near_the_optimum_at_the_default_tolerance_in_any_unit(unit):
    X, y, _ = problem(2000, 20)
    X = sparse.csr_array(X * (X > 0))
    loose, tight = (LinearSVR(C=unit, epsilon=0.1 * unit, tol=tol).fit(X, unit * y) for tol in (1e-4, 1e-9))
    ones = np.ones(len(y))
    assert objective(loose, X, unit * y, ones) <= objective(tight, X, unit * y, ones) * (1 + 1e-5)


@pytest.mark.parametrize("n_targets", [None, 1, 4])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kernel": "rbf", "alpha": 0.01},
        {"kernel": "poly", "gamma": 0.3, "degree": 2},
        {"kernel": "polynomial", "degree": 1.5},
        {"kernel": "laplacian"},
        {"kernel": "chi2", "gamma": 0.5},
        {"kernel": "cosine"},
        {"kernel": lambda x, z, power: (x @ z) ** power, "kernel_params": {"power": 2}},
    ],
    ids=lambda options: str(options.get("kernel"))[:10],
)
def test_kernel_ridge_is_scikit_learns(options, n_targets, device):
    X, y, weights = problem(41, 5, n_targets)
    X, new = np.abs(X), np.abs(problem(9, 5, seed=1)[0])
    theirs = kernel_ridge.KernelRidge(**options).fit(X, y, weights)
    ours = KernelRidge(device=device, **options).fit(X, y, weights)
    assert (ours.dual_coef_.shape, ours.predict(new).shape) == (theirs.dual_coef_.shape, theirs.predict(new).shape)
    np.testing.assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-8)
    np.testing.assert_allclose(ours.predict(new), theirs.predict(new), atol=1e-9)
    np.testing.assert_array_equal(ours.X_fit_, X)


@pytest.mark.parametrize(
    ("kernel", "cache_size", "n"), [("rbf", None, 300), ("rbf", 0.3, 300), ("linear", None, 6000)], ids=str
)
def test_each_target_has_its_own_alpha_whether_it_factors_or_iterates(kernel, cache_size, n, device):
    X, y, weights = problem(n, 4, 3)
    y, alpha = y * [1, 1e3, 1e-3], [0.1, 5, 0.1]
    ours = KernelRidge(alpha, kernel=kernel, cache_size=cache_size, device=device).fit(X, y, weights)
    if kernel == "rbf":
        expected = kernel_ridge.KernelRidge(alpha, kernel=kernel).fit(X, y, weights).predict(X)
    else:
        normal = (X.T * weights) @ X
        solved = [np.linalg.solve(normal + a * np.eye(4), X.T @ (weights * t)) for a, t in zip(alpha, y.T, strict=True)]
        expected = X @ np.transpose(solved)
    np.testing.assert_allclose(ours.predict(X) / [1, 1e3, 1e-3], expected / [1, 1e3, 1e-3], atol=1e-6)
    np.testing.assert_allclose(
        ours.dual_coef_ * alpha / y.std(0), weights[:, None] * (y - expected) / y.std(0), atol=1e-5
    )


def test_kernel_ridge_takes_kernel_objects_matrices_and_tensors():
    X, y, _ = problem(50, 4, 2)
    K = rbf_kernel(X, gamma=0.2) + X @ X.T
    expected = K @ np.linalg.solve(K + np.eye(50), y)
    np.testing.assert_allclose(KernelRidge(kernel="precomputed").fit(K, y).predict(K), expected, atol=1e-10)
    model = KernelRidge(kernel=RBF(0.2) + Linear()).fit(torch.tensor(X), torch.tensor(y))
    np.testing.assert_allclose(model.predict(torch.tensor(X)), expected, atol=1e-10)
    np.testing.assert_allclose(model.to_module()(torch.tensor(X)), expected, atol=1e-10)


def test_a_singular_system_gets_the_least_squares_solution():
    X, y, _ = problem(30, 4)
    with pytest.warns(UserWarning, match="Singular matrix"):
        model = KernelRidge(alpha=0).fit(X, y)
    np.testing.assert_allclose(model.predict(X), X @ np.linalg.lstsq(X, y)[0], atol=1e-8)


def test_bad_parameters_are_named(tmp_path):
    X, y, _ = problem(30, 4, 2)
    with pytest.raises(ValueError, match="one for each of 2"):
        KernelRidge([1, 2, 3]).fit(X, y)
    with pytest.raises(ValueError, match="Unsupported set of arguments"):
        LinearSVR(dual=False).fit(X, y[:, 0])
    with pytest.raises(ValueError, match="one target"):
        write_libsvm(KernelRidge().fit(X, y), tmp_path / "model")


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_skipping_the_samples_off_the_tubes_edge_changes_nothing(container, device, monkeypatch):
    X, y, _ = problem(1000, 30)
    X = container(X * (X > 1))
    expected = LinearSVR(epsilon=0.1, tol=1e-7).fit(X, y).coef_
    monkeypatch.setattr("torchsvm.runtime.thresholds.LEAST_ENTRIES_TO_SKIP_ROWS", 0)
    np.testing.assert_allclose(LinearSVR(epsilon=0.1, tol=1e-7, device=device).fit(X, y).coef_, expected, atol=1e-5)
