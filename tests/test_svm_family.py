"""The nu forms, regression and novelty detection give scikit-learn's models."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm

import torchsvm
from tests.support.reference import blobs
from torchsvm import SVR, NuSVC


@pytest.mark.parametrize("solver", ["smo", "projected_gradient"])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("NuSVC", {"nu": 0.6, "decision_function_shape": "ovo"}),
        ("SVR", {"C": 3, "epsilon": 0.2}),
        ("NuSVR", {"nu": 0.3}),
        ("OneClassSVM", {"nu": 0.2}),
    ],
)
def test_attributes_and_scores_match(name, options, kernel, solver, device):
    X, y = blobs(613, classes=3, spread=2)
    X, y = X + 0.5, (np.sin(X[:, 0]) + y if "SVR" in name else y)
    weights, options = np.random.default_rng(0).uniform(0.5, 2, len(X)), {"kernel": kernel, "tol": 1e-7, **options}
    ours = getattr(torchsvm, name)(solver=solver, device=device, **options).fit(X, y, weights)
    theirs = getattr(svm, name)(**options).fit(X, y, weights)
    for method in ("predict",) if "SVR" in name else ("decision_function", "score_samples")[: 1 + ("One" in name)]:
        np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-3)
    for attribute in ("intercept_", "n_support_", "support_", *["coef_"] * (kernel == "linear")):
        np.testing.assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), atol=1e-3)
    assert ours.dual_coef_.shape == theirs.dual_coef_.shape
    assert type(ours.n_iter_) is type(theirs.n_iter_)


@pytest.mark.parametrize("name", ["NuSVC", "SVR", "NuSVR", "OneClassSVM"])
@pytest.mark.parametrize("cache_size", [None, 8])
def test_large_float32_fits_match_at_the_default_tolerance(name, cache_size):
    X, y = blobs(3000, 100, spread=2, dtype=np.float32)
    ours, theirs = getattr(torchsvm, name)(cache_size=cache_size).fit(X, y), getattr(svm, name)(tol=1e-5).fit(X, y)
    method = "predict" if "SVR" in name else "decision_function"
    np.testing.assert_allclose(getattr(ours, method)(X[:300]), getattr(theirs, method)(X[:300]), atol=3e-3)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_tube_that_holds_everything_gives_a_constant(container, kernel, device):
    X = container(np.eye(12))
    model = SVR(kernel=kernel, epsilon=1, device=device).fit(X, np.linspace(4, 5, 12))
    assert len(model.support_) == 0
    assert model.predict(X) == pytest.approx(4.5)


def test_an_infeasible_nu_names_the_classes_and_the_limit():
    with pytest.raises(
        ValueError, match=r"'AML' \(11 samples\) against class 'ALL' \(47 samples\). Use nu below 0.379"
    ):
        NuSVC().fit(blobs(58)[0], ["AML"] * 11 + ["ALL"] * 47)


def test_class_weights_act_on_nu_svc_as_sample_weights(device):
    X, y = blobs(100)
    ours = NuSVC(nu=0.3, class_weight={0: 3}, tol=1e-7, device=device).fit(X, y)
    theirs = svm.NuSVC(nu=0.3, tol=1e-7).fit(X, y, np.where(y == 0, 3.0, 1))
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
