import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn import neighbors

from tests.support.reference import blobs
from tests.support.words import strings
from torchsvm import KNeighborsClassifier
from torchsvm.kernels import RBF, Polynomial, Spectrum


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("count", [1, 4, 77])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_it_is_scikit_learns_in_the_linear_kernel(weights, count, container, device):
    X, y = blobs(77, 6, 3)
    Z = np.r_[blobs(40, 6, seed=1)[0], X[:3]]
    ours = KNeighborsClassifier(count, weights=weights, cache_size=0.01, device=device).fit(container(X), y)
    theirs = neighbors.KNeighborsClassifier(count, weights=weights, algorithm="kd_tree").fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(container(Z)), theirs.predict_proba(Z), atol=1e-12)
    np.testing.assert_array_equal(ours.predict(Z), theirs.predict(Z))
    for query in (Z, None):
        for found, expected in zip(ours.kneighbors(query, 5), theirs.kneighbors(query, 5), strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-10)


def test_float32_never_changes_who_the_neighbours_are(device):
    random = np.random.default_rng(0)
    X = np.repeat(100 * random.normal(size=(40, 300)), 50, 0) + 1e-2 * random.normal(size=(2000, 300))
    X[:1000] = random.normal(size=(1000, 300))
    Z, y = X + 1e-3 * random.normal(size=X.shape), random.integers(9, size=2000)
    distances = torch.cdist(torch.tensor(Z), torch.tensor(X), compute_mode="donot_use_mm_for_euclid_dist").numpy()
    model, expected = KNeighborsClassifier(3, device=device).fit(X, y), distances.argsort(1)[:, :3]
    np.testing.assert_array_equal(model.kneighbors(Z)[1], expected)
    np.testing.assert_allclose(model.predict_proba(Z), np.eye(9)[y[expected]].mean(1))


def test_of_equal_distances_the_earlier_sample_wins(device):
    X = np.tile([[1.0], [-1.0], [3.0], [-3.0]], (40, 1))
    model = KNeighborsClassifier(5, cache_size=0.001, device=device).fit(X, np.arange(160) % 2)
    assert model.kneighbors(np.zeros((50, 1)))[1].tolist() == [[0, 1, 4, 5, 8]] * 50


@pytest.mark.parametrize(
    ("kernel", "X"), [(RBF(0.3), blobs(60)[0]), (Polynomial(2, 1.0, 1), blobs(60)[0]), (Spectrum(2), strings(60))]
)
def test_distances_are_the_kernels(kernel, X, device):
    K, y = kernel(X), np.arange(40) % 3
    squares = (np.diag(K)[:, None] + np.diag(K) - 2 * K)[40:, :40]
    model = KNeighborsClassifier(kernel=kernel, device=device).fit(X[:40], y)
    np.testing.assert_allclose(model.kneighbors(X[40:])[0] ** 2, np.sort(squares)[:, :5], atol=1e-9)
    given = KNeighborsClassifier(kernel="precomputed", device=device).fit(K[:40, :40], y)
    np.testing.assert_array_equal(given.predict_proba(K[40:, :40]), model.predict_proba(X[40:]))


def test_too_many_neighbours():
    with pytest.raises(ValueError, match="from 1 to 4"):
        KNeighborsClassifier().fit(*blobs(4)).predict(blobs(4)[0])
