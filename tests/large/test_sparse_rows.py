"""Linear models on many long sparse rows: the products, dual coordinate descent, and fits in few passes."""

from unittest import mock

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn import linear_model, svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from torchsvm import LinearSVC, LinearSVR, LogisticRegression
from torchsvm.features import streamed
from torchsvm.features.on_disk import DiskMatrix
from torchsvm.features.placing import place
from torchsvm.runtime import CPU, thresholds
from torchsvm.solvers.primal import driver, dual_descent


def cells(n_cells=900, n_genes=400, n_types=3, seed=0):
    """Logged counts, a fifth of them not zero, sorted by type. The last type is rare, and one cell is empty."""
    random = np.random.default_rng(seed)
    shares = np.r_[np.ones(n_types - 1), 0.1]
    y = np.sort(random.choice(n_types, n_cells, p=shares / shares.sum()))
    rates = random.gamma(0.5, 0.5, n_genes) * random.lognormal(0, 0.4, (n_types, n_genes))
    counts = random.poisson(rates[y])
    counts[5] = 0
    return sparse.csr_array(np.log1p(counts).astype(np.float32)), y


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr(thresholds, "LEAST_ENTRIES_TO_SKIP_ROWS", 0)
    monkeypatch.setattr(thresholds, "ENTRIES_FOR_A_HESSIAN", 30_000)
    monkeypatch.setattr(streamed, "piece_entries", lambda device: 20_000)


def refuse(*_):
    raise AssertionError("This fit should not have come to another method.")


@pytest.mark.parametrize("n_outputs", [1, 7, 17])  # No packs; part of one; and one more than a whole number of them.
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-3), (torch.float64, 1e-11)])
def test_products_match_scipy_with_no_transposed_copy(n_outputs, dtype, tolerance):
    X, _ = cells(301)
    features = place(X, CPU)
    generator = torch.Generator().manual_seed(n_outputs)
    weights = torch.randn(X.shape[1], n_outputs, dtype=dtype, generator=generator)
    factors = torch.randn(X.shape[0], n_outputs, dtype=dtype, generator=generator)
    is_wanted = factors > 1.5
    expected = X @ weights.double().numpy()
    assert features.can_skip_rows
    np.testing.assert_allclose(features.times(weights), expected, atol=tolerance)
    np.testing.assert_allclose(features.times_where(weights, is_wanted)[is_wanted], expected[is_wanted], atol=tolerance)
    for some in (factors, factors * is_wanted):
        np.testing.assert_allclose(features.transposed_times(some), X.T @ some.double().numpy(), atol=tolerance)
    assert "_transposed" not in vars(features)


def test_moments_norms_and_rows_match_numpy():
    X, _ = cells()
    features = place(X, CPU)
    dense = X.toarray().astype(float)
    rows = torch.tensor([7, 5, 7, 899])
    np.testing.assert_allclose(features.column_moments(), [dense.mean(0), dense.var(0)], atol=1e-12)
    np.testing.assert_allclose(features.squared_norms, np.square(dense).sum(1), rtol=1e-6)
    np.testing.assert_array_equal(features.take(rows).to_dense(), dense[rows])


@pytest.mark.parametrize(
    "options",
    [
        {"C": 1e-6},
        {"C": 0.01, "class_weight": "balanced"},
        {"C": 10.0, "intercept_scaling": 5.0},
        {"C": 0.05, "loss": "hinge", "fit_intercept": False},
        {"C": 1e-5, "loss": "hinge"},
    ],
    ids=str,
)
@pytest.mark.parametrize("n_cells", [300, 900])  # Fewer than the genes, and more.
def test_dual_descent_finds_liblinears_optimum(options, n_cells, as_if_large, monkeypatch):
    X, y = cells(n_cells)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    expected = svm.LinearSVC(**options, dual=True, tol=1e-9, max_iter=100_000).fit(X.astype(float), y, weights)
    monkeypatch.setattr(driver, "minimise", refuse)
    monkeypatch.setattr(driver, "fit_wide", refuse)
    monkeypatch.setattr(dual_descent, "_MOST_SLOW_ROUNDS", 100)
    model = LinearSVC(**options, tol=1e-7, device="cpu").fit(X, y, weights)
    assert model.kkt_gap_ <= 1e-7
    np.testing.assert_allclose(model.decision_function(X), expected.decision_function(X), atol=1e-5)


@pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])
def test_dual_descent_fits_regressions(loss, as_if_large, monkeypatch):
    X, y = cells()
    target = 3.0 * y + np.random.default_rng(2).normal(size=len(y))
    options = {"loss": loss, "C": 0.003, "epsilon": 0.5}
    expected = svm.LinearSVR(**options, dual=True, tol=1e-9, max_iter=100_000).fit(X.astype(float), target)
    monkeypatch.setattr(driver, "minimise", refuse)
    model = LinearSVR(**options, tol=1e-7, device="cpu").fit(X, target)
    np.testing.assert_allclose(model.predict(X), expected.predict(X), atol=1e-5)


def test_newtons_method_finishes_what_dual_descent_finds_hard(as_if_large):
    X, y = cells(1500, n_types=2)
    noise = np.random.default_rng(3).integers(2, size=len(y))
    expected = svm.LinearSVC(C=30, dual=False, tol=1e-10, max_iter=10_000).fit(X.astype(float), noise)
    with mock.patch.object(driver, "minimise", wraps=driver.minimise) as newton:
        model = LinearSVC(C=30, tol=1e-8, device="cpu").fit(X, noise)
    assert newton.called
    np.testing.assert_allclose(model.decision_function(X), expected.decision_function(X), atol=1e-3)


def test_dual_descent_keeps_to_max_iter(as_if_large):
    with pytest.warns(ConvergenceWarning, match="Increase max_iter"):
        model = LinearSVC(max_iter=1, device="cpu").fit(*cells())
    assert model.n_iter_ == 1


def test_a_thinned_hessian_leaves_the_logistic_optimum_as_it_is(as_if_large):
    X, y = cells()
    expected = linear_model.LogisticRegression(C=0.1, solver="newton-cg", tol=1e-10).fit(X.astype(float), y)
    model = LogisticRegression(C=0.1, tol=1e-8, device="cpu").fit(X, y)
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-5)


@pytest.mark.parametrize(
    "model",
    [
        LinearSVC(C=0.003, class_weight="balanced"),
        LinearSVC(C=0.003, fit_intercept=False),
        LogisticRegression(C=0.03),
        LinearSVR(C=0.001, loss="squared_epsilon_insensitive", epsilon=0.1),
    ],
    ids=str,
)
def test_a_streamed_fit_takes_few_passes_to_the_same_optimum(model, device, as_if_large, monkeypatch):
    X, y = cells(1500)
    expected = clone(model).set_params(tol=1e-8, device="cpu").fit(X, y)
    passes = []
    results = streamed.StreamedFeatures._results

    def counted(*arguments):
        passes.append(1)
        return results(*arguments)

    monkeypatch.setattr(streamed.StreamedFeatures, "_results", counted)
    found = clone(model).set_params(tol=1e-6, device=device).fit(DiskMatrix.of(X), y)
    np.testing.assert_allclose(found.coef_, expected.coef_, atol=2e-4)
    assert 2 < len(passes) < 25


@pytest.mark.parametrize("model", [LinearSVC(C=0.01, device="cpu"), LogisticRegression(device="cpu")], ids=str)
def test_the_callers_default_device_changes_nothing(model, as_if_large):
    X, y = cells()
    expected = clone(model).fit(X, y).coef_
    with torch.device("meta"):
        np.testing.assert_array_equal(clone(model).fit(X, y).coef_, expected)
