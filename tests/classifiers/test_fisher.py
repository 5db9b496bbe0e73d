import numpy as np
import pytest
from scipy import linalg, sparse
from sklearn.datasets import load_wine, make_circles
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from tests.support.reference import blobs
from tests.support.words import strings
from torchsvm import FisherDiscriminant
from torchsvm.kernels import Polynomial, Spectrum


def within(X, y):
    residuals = X - np.array([X[y == label].mean(0) for label in np.unique(y)])[y]
    return residuals.T @ residuals / len(X)


def test_the_direction_is_the_formulas_and_scikit_learns(device):
    X, y = blobs(91, 7)
    X = X @ np.random.default_rng(0).normal(size=(7, 7))
    model = FisherDiscriminant(device=device).fit(X, y)
    np.testing.assert_allclose(model.coef_[0], linalg.solve(within(X, y), X[y == 1].mean(0) - X[y == 0].mean(0)))
    np.testing.assert_allclose(model.coef_, LinearDiscriminantAnalysis(solver="lsqr").fit(X, y).coef_)
    np.testing.assert_allclose(model.decision_function(X), X @ model.coef_[0] + model.intercept_)


@pytest.mark.parametrize("shrinkage", ["auto", 0.2, 1])
@pytest.mark.parametrize("shape", [(90, 6, 2), (31, 70, 2), (50, 80, 4)])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_shrinkage_is_scikit_learns(shrinkage, shape, container, device):
    X, y = blobs(*shape, spread=0.5)
    X = X * np.geomspace(0.3, 3, X.shape[1]) * (np.arange(X.shape[1]) != 2)
    priors = np.arange(1, shape[2] + 1) / np.arange(1, shape[2] + 1).sum()
    ours = FisherDiscriminant(shrinkage=shrinkage, priors=priors, device=device).fit(container(X), y)
    theirs = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=shrinkage, priors=priors).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X / 2), theirs.predict_proba(X / 2), atol=1e-9)


def test_the_variates_are_white_within_classes_and_scikit_learns_up_to_sign():
    X, y = load_wine(return_X_y=True)
    ours, theirs = FisherDiscriminant().fit(X, y), LinearDiscriminantAnalysis(solver="eigen").fit(X, y)
    np.testing.assert_allclose(within(ours.transform(X), y), np.eye(2), atol=1e-9)
    np.testing.assert_allclose(np.abs(ours.scalings_), np.abs(theirs.scalings_[:, :2]), rtol=1e-6)
    np.testing.assert_allclose(ours.explained_variance_ratio_, theirs.explained_variance_ratio_)
    np.testing.assert_allclose(FisherDiscriminant(n_components=1).fit_transform(X, y), ours.transform(X)[:, :1])
    even = FisherDiscriminant(priors=[1, 1, 1]).fit(X, y)
    nearest = np.linalg.norm(even.transform(X / 1.1)[:, None] - even.centroids_, axis=2).argmin(1)
    np.testing.assert_array_equal(even.predict(X / 1.1), nearest)


def test_a_kernel_is_the_linear_discriminant_of_its_features(device):
    X, y = blobs(16, 4, 3)  # With as many features as samples, both shrink towards the same multiple of the identity.
    Z = blobs(9, 4, seed=1)[0]
    features, new = (np.einsum("si,sj->sij", own, own).reshape(-1, 16) for own in (X, Z))
    ours = FisherDiscriminant(kernel=Polynomial(2, 1.0), shrinkage=0.3, device=device).fit(X, y)
    theirs = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.3).fit(features, y)
    np.testing.assert_allclose(ours.predict_proba(Z), theirs.predict_proba(new), atol=1e-9)


def test_other_kernels():
    X, y = make_circles(200, noise=0.05, factor=0.5, random_state=0)
    assert FisherDiscriminant(kernel="rbf").fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.97
    dna = [own + "GATTACA" * (i % 2) for i, own in enumerate(strings(60, longest=20))]
    assert FisherDiscriminant(kernel=Spectrum(4)).fit(dna[:40], [0, 1] * 20).score(dna[40:], [0, 1] * 10) > 0.9


def test_the_default_shrinks_only_where_it_has_to():
    X, y = blobs(100, 20_000, spread=10)
    assert FisherDiscriminant().fit(X[:, :9], y).shrinkage_ == 0
    assert FisherDiscriminant().fit(X[:, [0, 1, 1]], y).shrinkage_ > 0
    assert FisherDiscriminant().fit(X[:70], y[:70]).score(X[70:], y[70:]) > 0.9
    with pytest.raises(ValueError, match="shrinkage='auto'"):
        FisherDiscriminant(shrinkage=0).fit(X, y)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("y", [[0, 1], [0, 0, 1, 1], [0, 1, 2, 2]])
def test_tiny_classes(kernel, y):
    X = blobs(len(y), 30)[0] + 5 * np.array(y)[:, None]
    assert FisherDiscriminant(kernel=kernel).fit(X, y).predict(X).tolist() == y
