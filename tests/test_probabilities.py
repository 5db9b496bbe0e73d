import numpy as np
import pytest
from scipy.special import logit, softmax
from scipy.stats import multivariate_normal
from sklearn.datasets import load_iris

from tests.support.reference import blobs
from torchsvm import SVC, NuSVC
from torchsvm.kernels import RBF


@pytest.mark.parametrize("kind", [SVC, NuSVC])
@pytest.mark.parametrize(("classes", "multiclass"), [(2, "ovo"), (4, "ovo"), (4, "ovr")])
def test_all_methods_agree_and_the_machines_are_unchanged(kind, classes, multiclass, device):
    X, y = blobs(160, classes=classes, spread=2)
    options = {"multiclass": multiclass, "tol": 1e-7, "device": device} | ({"nu": 0.4} if kind is NuSVC else {})
    model, Z = kind(probability=True, **options).fit(X, y), blobs(500, seed=1)[0]
    p = model.predict_proba(Z)
    np.testing.assert_allclose(p.sum(1), 1)
    np.testing.assert_array_equal(model.predict(Z), p.argmax(1))
    np.testing.assert_allclose(model.predict_log_proba(Z), np.log(p))
    np.testing.assert_allclose(model.decision_function(Z), logit(p[:, 1] if classes == 2 else p), atol=1e-7)
    np.testing.assert_allclose(model.dual_coef_, kind(**options).fit(X, y).dual_coef_, atol=1e-4)


def test_pair_scores_are_log_ratios():
    X, y = blobs(90, classes=3)
    model = SVC(probability=True, decision_function_shape="ovo").fit(X, y)
    log_p = model.predict_log_proba(X)
    np.testing.assert_allclose(model.decision_function(X), log_p[:, [0, 0, 1]] - log_p[:, [1, 2, 2]])


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_probabilities_approach_the_true_ones(class_weight, device):
    random, centres, shares = np.random.default_rng(0), np.array([[0, 0], [2, 0], [0, 2]]), [0.6, 0.3, 0.1]
    y = random.choice(3, 2000, p=shares)
    X = centres[y] + random.normal(size=(2000, 2))
    log_priors = 0 if class_weight else np.log(shares)
    true = softmax(np.transpose([multivariate_normal(c).logpdf(X) for c in centres]) + log_priors, axis=1)
    model = SVC(kernel="linear", probability=True, class_weight=class_weight, solver="smo", device=device).fit(X, y)
    assert np.abs(model.predict_proba(X) - true).mean() < 0.02


def test_random_labels_get_no_confidence(device):
    X, y = blobs(200, 300, spread=0)
    p = SVC(C=100, probability=True, device=device).fit(X, y).predict_proba(blobs(200, 300, spread=0, seed=1)[0])
    assert np.abs(p - 0.5).max() < 0.2


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("seed", range(4))
def test_four_points_favour_their_own_classes(seed, kernel, device):
    X, y = [[0], [1], [2], [3]], ["A", "A", "B", "B"]
    model = SVC(kernel=kernel, probability=True, random_state=seed, device=device).fit(X, y)
    assert list(model.predict(X)) == y
    assert list(model.predict_proba(X)[:, 1] > 0.5) == [False, False, True, True]


@pytest.mark.parametrize("rows", [slice(101), [0, 100]])
def test_a_class_of_one_sample_is_named(rows, device):
    X, y = load_iris(return_X_y=True)
    X, y = X[rows], np.array(["setosa", "versicolor", "virginica"])[y[rows]]
    with pytest.warns(UserWarning, match="'virginica'.* one sample"):
        model = SVC(kernel="linear", probability=True, device=device).fit(X, y)
    assert model.score(X, y) >= 100 / 101
    assert np.isfinite(model.predict_log_proba(X)).all()


def test_the_folds_share_the_fits_kernel_values(monkeypatch):
    entries, tile = [], RBF.tile
    monkeypatch.setattr(RBF, "tile", lambda self, a, b: entries.append(len(a) * len(b)) or tile(self, a, b))
    SVC(probability=True, device="cpu").fit(*blobs(2000, classes=4))
    assert sum(entries) < 0.6 * 2000**2


def test_a_small_cache_gives_the_same_probabilities(device):
    X, y = blobs(500, classes=3)
    small, large = (SVC(probability=True, tol=1e-6, cache_size=size, device=device).fit(X, y) for size in (1, None))
    np.testing.assert_allclose(small.predict_proba(X), large.predict_proba(X), atol=1e-3)


def test_balanced_weights_keep_a_rare_class_found():
    random = np.random.default_rng(0)
    y = random.random(4000) < 0.05
    X = random.normal(size=(4000, 4)) + 0.7 * y[:, None]
    model = SVC(kernel="linear", class_weight="balanced", probability=True).fit(X[:1000], y[:1000])
    assert 0.6 < model.predict(X[1000:])[y[1000:]].mean() < 0.9
