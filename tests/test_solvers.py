from unittest import mock

import numpy as np
import pytest
import torch
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

from tests.support.reference import blobs, optimality_gap
from torchsvm.features import Samples
from torchsvm.gram import SharedDots, profiled
from torchsvm.kernels import RBF, Linear, Polynomial, Sigmoid
from torchsvm.solvers import Dual, Status, opening, solve_duals

KERNELS = [
    (RBF(0.3), lambda X: rbf_kernel(X, gamma=0.3)),
    (Linear(), lambda X: X @ X.T),
    (Polynomial(2, 0.2, 1), lambda X: polynomial_kernel(X, degree=2, gamma=0.2, coef0=1)),
]


def solve(kernel, X, duals, device, **options):
    samples = Samples.of(X, numeric=True).to(torch.device(device))
    return solve_duals(kernel.adapted(samples), samples, duals, **options)


def random_dual(random, n_samples):
    """Any size, with repeated samples, uneven boxes, a start inside them, and one or two groups."""
    size = random.choice([2, 30, 200, 700])
    upper = random.choice([0, 0.1, 1], size)
    lower = upper - random.choice([0.1, 1, 3], size)
    start = np.where(random.random(size) < 0.3, random.uniform(lower, upper), np.clip(0, lower, upper))
    group = random.integers(random.choice([1, 2]), size=size)
    ridge = random.random(size) * (random.random() < 0.25)
    return Dual(random.integers(n_samples, size=size), random.normal(size=size), lower, upper, start, group, ridge)


@pytest.mark.parametrize("solver", ["smo", "projected_gradient"])
@pytest.mark.parametrize("seed", range(9))
def test_random_batches_meet_the_optimality_conditions(seed, solver, device):
    random = np.random.default_rng(seed)
    X, _ = blobs(random.integers(20, 900), random.integers(2, 9), seed=seed)
    (kernel, formula), tol = KERNELS[seed % 3], random.choice([1e-2, 1e-3, 1e-6])
    duals = [random_dual(random, len(X)) for _ in range(4)]
    result = solve(
        kernel, X, duals, device, tol=tol, solver=solver, cache_size=random.choice([None, 3]), support_share=0.1
    )

    assert np.all(result.status == Status.CONVERGED)
    for dual, coef, reported, norm in zip(duals, result.coefs, result.gap, result.squared_norm, strict=True):
        K = formula(X[dual.sample]) + np.diag(dual.ridge)
        gap = max(optimality_gap(K, coef, dual.linear, dual.lower, dual.upper, dual.group), 0)
        assert gap <= tol
        assert reported == pytest.approx(gap, abs=1e-8)
        assert norm == pytest.approx(coef @ K @ coef, abs=1e-7)
        assert np.bincount(dual.group, coef - dual.start) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("n_samples", [800, 2000], ids=["whole rows", "gathered rows"])
@pytest.mark.parametrize("is_sorted", [False, True], ids=["as given", "sorted by stratum"])
def test_the_opening_on_a_stored_gram_meets_the_optimality_conditions(n_samples, is_sorted, monkeypatch):
    random = np.random.default_rng(3)
    X, _ = blobs(n_samples, 5)
    kernel, formula = KERNELS[0]
    duals = []
    for size in (700, 650, 530) * torch.get_num_threads():
        upper = random.choice([0, 1.0], size)
        start = np.where(random.random(size) < 0.1, upper - 0.5, 0)
        group = random.integers(2, size=size)
        duals.append(
            Dual(random.permutation(n_samples)[:size], random.normal(size=size), upper - 1, upper, start, group)
        )
    monkeypatch.setattr(profiled, "_LEAST_TO_SORT", 0 if is_sorted else np.inf)
    options = {"tol": 1e-4, "solver": "smo", "dots": SharedDots(), "strata": np.arange(n_samples) % 3}
    with mock.patch.object(opening, "improve", wraps=opening.improve) as improve:
        result = solve(kernel, X, duals, "cpu", **options)
        assert improve.called
        assert solve(kernel, X, duals, "cpu", max_steps=7, **options).steps.tolist() == [7] * len(duals)
    for dual, coef in zip(duals, result.coefs, strict=True):
        assert optimality_gap(formula(X[dual.sample]), coef, dual.linear, dual.lower, dual.upper, dual.group) <= 1e-4
        assert np.bincount(dual.group, coef - dual.start) == pytest.approx(0, abs=1e-9)


def hard_problem(name):
    X, y = blobs(400, 6)
    kernel, formula = KERNELS[1]
    if name == "duplicates":
        X = X[np.arange(400) % 25]
    if name == "large entries":
        X = X * np.logspace(-2, 3, 6)
    if name == "indefinite":
        kernel, formula = Sigmoid(0.5, -1), lambda X: np.tanh(0.5 * X @ X.T - 1)
    bounds = (2.0 * y - 1) * (1e5 if name == "large C" else 10)
    return X, kernel, formula(X), Dual(np.arange(400), -np.sign(bounds), np.minimum(bounds, 0), np.maximum(bounds, 0))


@pytest.mark.parametrize("solver", ["auto", "projected_gradient"])
@pytest.mark.parametrize("name", ["large C", "duplicates", "large entries", "indefinite"])
def test_hard_problems_are_solved(name, solver, device):
    X, kernel, K, dual = hard_problem(name)
    result = solve(kernel, X, [dual], device, tol=1e-3, solver=solver)
    assert result.status[0] == Status.CONVERGED
    assert optimality_gap(K, result.coefs[0], dual.linear, dual.lower, dual.upper) <= 1e-3
    assert result.steps[0] < (300 if solver == "projected_gradient" else 1_000_000)


def test_the_metric_forgets_when_it_is_full(monkeypatch, device):
    monkeypatch.setattr("torchsvm.solvers.projected_gradient._MOST_ROWS", 12)
    X, _, _, dual = hard_problem("as it is")
    result = solve(RBF(0.3), X, [dual], device, tol=1e-5, solver="projected_gradient")
    assert result.steps[0] > 12
    assert optimality_gap(rbf_kernel(X, gamma=0.3), result.coefs[0], dual.linear, dual.lower, dual.upper) <= 1e-5


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_tall_linear_data_forms_no_kernel_values(container, device, monkeypatch):
    monkeypatch.setattr(Linear, "tile", lambda *_: pytest.fail("a tile was computed"))
    X, y = blobs(5000, 30, dtype=np.float32)
    X[X < 1] = 0
    signs = 2.0 * y - 1
    dual = Dual(np.arange(5000), -signs, np.minimum(signs, 0), np.maximum(signs, 0))
    [coef] = solve(Linear(), container(X), [dual], device, tol=1e-4).coefs
    K = aslinearoperator(X.astype(float)) @ aslinearoperator(X.T.astype(float))
    assert optimality_gap(K, coef, dual.linear, dual.lower, dual.upper) <= 1e-4
