"""The ops that compute kernel values, multiply sparse rows and descend, against formulas."""

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

from tests.ops.test_rows import guarded
from torchsvm.features import segments
from torchsvm.features.dense import DenseFeatures
from torchsvm.features.half import HalfFeatures
from torchsvm.features.placing import place
from torchsvm_ops import Formula

X = np.random.default_rng(0).normal(size=(50, 37)).astype(np.float32)
KERNELS = {
    "rbf": (Formula(True, 0.02), rbf_kernel(X.astype(float), gamma=0.02)),
    "polynomial": (Formula(False, 0.02, 1.0, 3), polynomial_kernel(X.astype(float), degree=3, gamma=0.02, coef0=1)),
}
ERRORS = {0: 5e-6, 1: 5e-3, 3: 5e-6}


def operands(formula, n_passes, device):
    features = DenseFeatures(torch.tensor(X, device=device))
    if not n_passes:
        return features.values[:, None], features.squared_norms, formula
    half = HalfFeatures.of(features, n_passes)
    return half.parts, half.squared_norms, formula._replace(dot_scale=half.scale**-2)


@pytest.mark.parametrize("n_passes", ERRORS)
@pytest.mark.parametrize("kernel", KERNELS)
def test_computed_rows_are_stored_where_they_are_named(twin, kernel, n_passes):
    (formula, K), random = KERNELS[kernel], np.random.default_rng(1)
    samples, columns = random.integers(-1, 50, (2, 65)), random.integers(-1, 50, (2, 129))
    samples[1, :64] = -1  # A whole tile to skip.
    slots, expected = random.permutation(140)[:130].reshape(2, 65), np.full((140, 129), 9, np.float32)
    out, edges_are_intact = guarded(expected, twin.device)
    for p in range(2):
        is_named = np.outer(samples[p] >= 0, columns[p] >= 0)
        expected[slots[p]] = np.where(is_named, K[np.ix_(samples[p], columns[p])], 9)

    indices = (torch.tensor(array, device=twin.device) for array in (slots, samples, columns))
    twin.ops.compute_rows(out, *indices, *operands(formula, n_passes, twin.device))
    np.testing.assert_allclose(out.cpu(), expected, atol=ERRORS[n_passes] * K.max())
    assert edges_are_intact()


@pytest.mark.parametrize("n_passes", ERRORS)
@pytest.mark.parametrize("kernel", KERNELS)
def test_computed_rows_are_added_where_they_are_named(twin, kernel, n_passes):
    (formula, K), random = KERNELS[kernel], np.random.default_rng(2)
    samples, columns = random.integers(-1, 50, (2, 65)), random.integers(-1, 50, (2, 129))
    places, weights = np.stack([random.permutation(135)[:129] for _ in range(2)]), random.normal(size=(2, 65))
    expected = random.normal(size=(2, 135))
    out, edges_are_intact = guarded(expected, twin.device)
    for p in range(2):
        expected[p, places[p]] += (
            (weights[p] * (samples[p] >= 0)) @ K[np.ix_(samples[p], columns[p])] * (columns[p] >= 0)
        )

    arguments = (torch.tensor(array, device=twin.device) for array in (places, samples, weights, columns))
    twin.ops.add_computed_rows(out, *arguments, *operands(formula, n_passes, twin.device))
    np.testing.assert_allclose(out.cpu(), expected, atol=3 * ERRORS[n_passes] * K.max())
    assert edges_are_intact()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [1, 9, 130])
def test_every_twin_multiplies_sparse_rows(twin, dtype, width):
    matrix = sparse.csr_array(np.tril(np.random.default_rng(3).normal(size=(140, 140)), -1)[::20].astype(np.float32))
    dense = np.random.default_rng(4).normal(size=(140, width)).astype(dtype)
    arrays = (matrix.indptr.astype(np.int64), matrix.indices, matrix.data, dense)
    product = twin.ops.sparse_product(*(torch.tensor(array, device=twin.device) for array in arrays))
    np.testing.assert_allclose(product.cpu(), matrix.astype(float) @ dense, atol=400 * np.finfo(dtype).eps)


@pytest.mark.parametrize("seed", range(6))
def test_products_in_segments_match_scipy(seed, device, monkeypatch):
    """Segments of 4 take three levels here, and rows end on a cut, before it and after it."""
    monkeypatch.setattr(segments, "LONGEST_SEGMENT", 4)
    monkeypatch.setattr(segments, "_SORTED_AT_ONCE", 97)
    random = np.random.default_rng(seed)
    shares = random.choice([0, 0.05, 1], (30, 1)) * random.choice([0, 0.3, 1], 70)
    matrix = sparse.csr_array(random.normal(size=shares.shape) * (random.random(shares.shape) < shares))
    features = place(matrix, torch.device(device))
    right, left = random.normal(size=(70, 3)), random.normal(size=(30, 3))
    np.testing.assert_allclose(features.times(torch.tensor(right, device=device)).cpu(), matrix @ right, atol=1e-12)
    found = features.transposed_times(torch.tensor(left, device=device))
    np.testing.assert_allclose(found.cpu(), matrix.T @ left, atol=1e-12)
    np.testing.assert_allclose(features.dots(features).cpu(), (matrix @ matrix.T).toarray(), atol=1e-12)


def test_greedy_descent_meets_the_lassos_conditions(twin):
    random = np.random.default_rng(5)
    columns = random.normal(size=(40, 13)) + random.normal(size=(40, 1))
    hessian, start, slope = (
        columns.T @ columns,
        random.normal(size=13) * (np.arange(13) < 4),
        30 * random.normal(size=13),
    )
    l1 = np.r_[0, np.full(12, 20.0)]
    tensors = [torch.tensor(array, device=twin.device) for array in (hessian, start, slope, l1, np.array([1e-6]))]
    assert int(twin.ops.greedy_descent(*(tensor.clone() for tensor in tensors), 3)) == 3
    twin.ops.greedy_descent(*tensors, 10_000)
    weights = tensors[1].cpu().numpy()
    gradient = slope + hessian @ (weights - start)
    assert 1 < np.count_nonzero(weights) < 13
    assert np.all(np.where(weights == 0, np.abs(gradient) - l1, np.abs(gradient + l1 * np.sign(weights))) < 1.01e-6)
