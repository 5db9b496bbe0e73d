import numpy as np
import pytest
import torch
from sklearn.metrics.pairwise import rbf_kernel

from tests.support.reference import blobs, optimality_gap
from torchsvm_ops import cpu

SIZES = [13, 2, 21]


def solve(ops, device, dtype, n_groups, *, C=1.0, max_steps=10_000):
    """Three problems, padded with NaN. Returns each one's K, coefficients, other terms and steps."""
    q = max(SIZES)
    blocks, linear, lower, upper, start = np.full((3, q, q), np.nan, dtype), *np.full((4, 3, q), np.nan)
    group = np.zeros((3, q), np.int64)
    for p, size in enumerate(SIZES):
        X, y = blobs(size, seed=p)
        signs = 2.0 * y - 1
        blocks[p, :size, :size] = rbf_kernel(X, gamma=0.3)
        linear[p, :size], start[p, :size] = -signs, signs * 0.3 * (n_groups - 1)
        lower[p, :size], upper[p, :size] = np.minimum(0, C * signs), np.maximum(0, C * signs)
        group[p, :size] = y * (n_groups - 1)
    gradient = np.einsum("pij,pj->pi", np.nan_to_num(blocks), np.nan_to_num(start)) + linear
    tensors = [torch.tensor(a, device=device) for a in (blocks, SIZES, start, gradient, lower, upper, group)]
    limits = [torch.tensor(np.full(3, value), device=device) for value in (1e-3, max_steps)]
    steps = ops.smo(*tensors, n_groups, *limits).tolist()
    coef = tensors[2].cpu().numpy()
    for p, size in enumerate(SIZES):
        assert np.isnan(coef[p, size:]).all()
        terms = [values[p, :size] for values in (linear, lower, upper, group)]
        assert np.bincount(terms[3], coef[p, :size] - start[p, :size]) == pytest.approx(0, abs=1e-12)
        yield blocks[p, :size, :size].astype(float), coef[p, :size], terms, steps[p]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n_groups", "C"), [(1, 1.0), (1, np.inf), (2, 1.0)])
def test_every_twin_reaches_the_same_optimum(twin, dtype, n_groups, C):
    ours, theirs = solve(twin.ops, twin.device, dtype, n_groups, C=C), solve(cpu, "cpu", dtype, n_groups, C=C)
    for (K, coef, terms, _), (_, expected, _, _) in zip(ours, theirs, strict=True):
        assert optimality_gap(K, coef, *terms) < 1.02e-3
        np.testing.assert_allclose(K @ coef, K @ expected, atol=5e-3)


def test_it_stops_at_the_step_limit(twin):
    assert [steps for *_, steps in solve(twin.ops, twin.device, np.float32, 1, max_steps=3)] == [3, 1, 3]
