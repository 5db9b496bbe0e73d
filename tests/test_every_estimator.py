"""One contract, held by all estimators."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_iris
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.support.reference import blobs
from torchsvm import (
    SVC,
    SVR,
    DecisionTreeClassifier,
    FisherDiscriminant,
    KernelLogisticRegression,
    KernelRidge,
    KNeighborsClassifier,
    LinearSVC,
    LinearSVR,
    LogisticRegression,
    MultipleKernelSVC,
    NuSVC,
    NuSVR,
    OneClassSVM,
    RandomForestClassifier,
    TransductiveSVC,
)
from torchsvm.kernels import RBF, Linear

ESTIMATORS = [
    SVC(),
    SVC(probability=True),
    NuSVC(),
    SVR(),
    NuSVR(),
    OneClassSVM(),
    LinearSVR(),
    LinearSVC(),
    LogisticRegression(),
    LogisticRegression(l1_ratio=0.5),
    KernelLogisticRegression(),
    MultipleKernelSVC(),
]
OTHERS = [
    FisherDiscriminant(),
    FisherDiscriminant(kernel="rbf"),
    KNeighborsClassifier(),
    DecisionTreeClassifier(random_state=0),
    RandomForestClassifier(5, random_state=0),
    TransductiveSVC(),
]
VARIANTS = [
    SVC(kernel="linear", multiclass="ovr"),
    SVC(kernel="precomputed"),
    SVC(kernel=RBF() + Linear()),
    SVC(solver="projected_gradient"),
    KernelRidge(),
    KernelRidge(kernel="rbf"),
    KernelRidge(kernel="precomputed"),
    LinearSVR(loss="squared_epsilon_insensitive"),
    LinearSVC(loss="hinge"),
    LogisticRegression(solver="liblinear"),
]
IRIS, SPECIES = load_iris(return_X_y=True)


def expected_failures(estimator):
    """scikit-learn's own for the same class. Its logistic regression is checked at a tight tolerance, as below."""
    reason = "the solver stops at a tolerance, and gamma='scale' ignores weights"
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    checks += ["check_class_weight_classifiers"] * isinstance(estimator, NuSVC)  # Its weights make nu infeasible.
    checks += ["check_classifiers_classes"] * isinstance(estimator, TransductiveSVC)  # To it, -1 is no class.
    return {} if type(estimator) in (LogisticRegression, KernelRidge) else dict.fromkeys(checks, reason)


@pytest.mark.filterwarnings("ignore:Classes .* have one sample")
@parametrize_with_checks(ESTIMATORS + VARIANTS + OTHERS, expected_failed_checks=expected_failures)
def test_scikit_learns_estimator_checks(estimator, check):
    is_tight = "sample_weight_equivalence" in repr(check) and type(estimator) is LogisticRegression
    check(clone(estimator).set_params(tol=1e-12) if is_tight else estimator)


@pytest.fixture(params=ESTIMATORS, ids=repr)
def model(request, device):
    return clone(request.param).set_params(device=device, tol=1e-8)


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def test_containers_pickles_and_the_module_agree(model, device):
    X, y = blobs(90, 20, classes=3, spread=3)
    X[X < 0.8] = 0
    expected = scores(model.fit(X, y), X)
    assert model.device_ == device
    assert model.kkt_gap_ <= model.tol
    np.testing.assert_allclose(scores(pickle.loads(pickle.dumps(model)), X), expected)
    np.testing.assert_allclose(model.to_module()(torch.tensor(X)), expected, atol=1e-9)
    assert torch.autograd.gradcheck(model.to_module(), torch.tensor(blobs(2, 20, seed=1)[0], requires_grad=True))

    long_indices = sparse.csr_array(X)
    long_indices.indices, long_indices.indptr = long_indices.indices.astype(int), long_indices.indptr.astype(int)
    for data in (long_indices, pd.DataFrame(X).add_prefix("gene")):
        np.testing.assert_allclose(scores(clone(model).fit(data, y), data), expected, atol=1e-4)
    tensor = torch.tensor(X, device=device)
    with torch.inference_mode():
        on_device = scores(model.fit(tensor, torch.tensor(y, device=device)), tensor)
    assert on_device.device == tensor.device
    np.testing.assert_allclose(on_device.cpu(), expected, atol=1e-4)


@pytest.mark.parametrize("dropped", [10, 50])
def test_rows_with_no_weight_might_as_well_be_absent(model, dropped):
    expected = scores(clone(model).fit(IRIS[dropped:], SPECIES[dropped:]), IRIS)
    np.testing.assert_allclose(scores(model.fit(IRIS, SPECIES, np.arange(150) >= dropped), IRIS), expected, atol=1e-9)
    if hasattr(model, "support_"):
        np.testing.assert_array_equal(IRIS[model.support_], model.support_vectors_)


@pytest.mark.parametrize("model", list(filter(is_classifier, ESTIMATORS)), indirect=True, ids=repr)
def test_scores_and_probabilities_follow_the_classes(model):
    for names in (np.array(["z", "a", "m"]), np.array([True, False])):
        X, y = IRIS[: 50 * len(names)], names[SPECIES[: 50 * len(names)]]
        given = scores(model.fit(X, y), X)
        np.testing.assert_array_equal(
            model.classes_[given.argmax(1) if given.ndim > 1 else 1 * (given > 0)], model.predict(X)
        )
        assert model.score(X, y) > 0.95
        if hasattr(model, "predict_proba"):
            np.testing.assert_array_equal(model.classes_[model.predict_proba(X).argmax(1)], model.predict(X))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_offset_changes_nothing(model, dtype):
    if isinstance(model, LinearSVC | LinearSVR):
        model.set_params(intercept_scaling=1e7)  # Its intercept is penalised, as scikit-learn's is.
    X, y = blobs(150)
    shifted = (X + 1000).astype(dtype)
    X = shifted.astype(float) - 1000
    np.testing.assert_allclose(scores(model.fit(shifted, y), shifted), scores(model.fit(X, y), X), atol=1e-3)


def test_bad_input_is_located(model):
    X, y = blobs(30)
    model.fit(X, y)
    with pytest.raises(ValueError, match="X has 4 features"):
        model.predict(X[:, :4])
    X[17, 3] = np.nan
    for method in (model.predict, lambda X: model.fit(X, y)):
        with pytest.raises(ValueError, match="NaN at row 17, column 3"):
            method(X)


def test_verbose_draws_a_bar_on_standard_error(model, capsys):
    model.fit(*blobs(600))
    assert capsys.readouterr() == ("", "")
    model.set_params(verbose=True).fit(*blobs(600))
    out, err = capsys.readouterr()
    assert out == ""
    assert f"{type(model).__name__} on {model.device}" in err
    assert "100%" in err


@pytest.mark.parametrize("model", OTHERS, ids=repr)
def test_the_other_classifiers_take_every_container(model, device):
    model, (X, y) = clone(model).set_params(device=device), blobs(90, 20, classes=3, spread=3)
    method = "predict_proba" if hasattr(model, "predict_proba") else "decision_function"
    expected = getattr(model.fit(X, y), method)(X)
    np.testing.assert_allclose(getattr(pickle.loads(pickle.dumps(model)), method)(X), expected)
    if hasattr(model, "decision_function"):
        np.testing.assert_allclose(model.to_module()(torch.tensor(X)), model.decision_function(X), atol=1e-9)
    for data in (sparse.csr_array(X), pd.DataFrame(X).add_prefix("gene"), torch.tensor(X, device=device)):
        found = getattr(model.fit(data, y), method)(data)
        assert not isinstance(data, torch.Tensor) or found.device == data.device
        np.testing.assert_allclose(torch.as_tensor(found).cpu(), expected, atol=1e-6)
