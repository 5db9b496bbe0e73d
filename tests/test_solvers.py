import numpy as np
import pytest
import torch
from sklearn import svm
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

from tests.support.reference import blobs, optimality_gap
from torchsvm.features import Samples
from torchsvm.kernels import RBF, Linear, Polynomial
from torchsvm.solvers import Dual, Status, solve_duals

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
    return Dual(random.integers(n_samples, size=size), random.normal(size=size), lower, upper, start, group)


@pytest.mark.parametrize("seed", range(9))
def test_random_batches_meet_the_optimality_conditions(seed, device):
    random = np.random.default_rng(seed)
    X, _ = blobs(random.integers(20, 900), random.integers(2, 9), seed=seed)
    (kernel, formula), tol = KERNELS[seed % 3], random.choice([1e-2, 1e-3, 1e-6])
    duals = [random_dual(random, len(X)) for _ in range(4)]
    result = solve(kernel, X, duals, device, tol=tol, cache_size=random.choice([None, 3]))

    assert np.all(result.status == Status.CONVERGED)
    for dual, coef, reported, norm in zip(duals, result.coefs, result.gap, result.squared_norm, strict=True):
        K = formula(X[dual.sample])
        gap = max(optimality_gap(K, coef, dual.linear, dual.lower, dual.upper, dual.group), 0)
        assert gap <= tol
        assert reported == pytest.approx(gap, abs=1e-8)
        assert norm == pytest.approx(coef @ K @ coef, abs=1e-7)
        assert np.bincount(dual.group, coef - dual.start) == pytest.approx(0, abs=1e-9)


def test_regression_is_the_same_problem_with_each_sample_listed_twice(device):
    X, _ = blobs(300)
    y, signs = np.sin(X[:, 0]), np.repeat([1.0, -1.0], 300)
    dual = Dual(np.tile(np.arange(300), 2), 0.1 * signs - np.tile(y, 2), np.minimum(signs, 0), np.maximum(signs, 0))
    result = solve(RBF(0.3), X, [dual], device, tol=1e-7)
    fitted = rbf_kernel(X, gamma=0.3) @ result.by_sample([dual], 300).toarray()[0] - result.level[0, 0]
    np.testing.assert_allclose(fitted, svm.SVR(gamma=0.3, tol=1e-7).fit(X, y).predict(X), atol=1e-5)
