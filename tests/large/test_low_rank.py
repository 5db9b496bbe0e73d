import numpy as np
import pytest
from sklearn import svm
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression

from tests.support.reference import blobs
from torchsvm import SVC, GridSearchCV, KernelLogisticRegression
from torchsvm.datasets import make_sequences
from torchsvm.kernels import RBF, Linear, Spectrum, landmarks

X, Y = blobs(200, 6, 3)
Z = blobs(50, 6, seed=1)[0]


def features_of(model):
    """scikit-learn's, on the same landmarks."""
    chosen = model.kernel_.landmarks.samples.data
    return Nystroem(gamma=0.2, n_components=len(chosen)).fit(chosen).transform


@pytest.mark.parametrize("solver", ["smo", "projected_gradient"])
@pytest.mark.parametrize("held_as", ["float64", "float32"])
def test_an_svm_is_the_linear_one_on_nystroems_features(solver, held_as, device, monkeypatch):
    monkeypatch.setattr(landmarks, "_MOST_IN_FLOAT64", 0 if held_as == "float32" else 10**9)
    options = {"tol": 1e-7, "decision_function_shape": "ovo"}
    model = SVC(kernel=RBF(0.2).nystroem(33), solver=solver, device=device, **options).fit(X, Y)
    features = features_of(model)
    expected = svm.SVC(kernel="linear", **options).fit(features(X), Y).decision_function(features(Z))
    np.testing.assert_allclose(model.decision_function(Z), expected, atol=1e-4)


def test_so_is_logistic_regression(device):
    model = KernelLogisticRegression(kernel=RBF(0.2).nystroem(33), tol=1e-8, device=device).fit(X, Y)
    features = features_of(model)
    expected = LogisticRegression(tol=1e-10).fit(features(X), Y).predict_proba(features(Z))
    np.testing.assert_allclose(model.predict_proba(Z), expected, atol=1e-5)


def test_it_is_exact_at_full_rank(device):
    np.testing.assert_allclose(RBF().nystroem(999)(Z, device=device), RBF()(Z), atol=1e-7)
    np.testing.assert_allclose(
        Linear().nystroem(20).normalized()(Z, X, device=device), Linear().normalized()(Z, X), atol=1e-9
    )


def test_the_rank_is_searchable_and_strings_work():
    search = GridSearchCV(SVC(kernel=RBF().nystroem(1)), {"kernel__rank": [1, 60]}, cv=2).fit(X, Y)
    assert search.best_params_ == {"kernel__rank": 60}
    data = make_sequences(300, 30, n_test=100)
    assert SVC(kernel=Spectrum(5).normalized().nystroem(80)).fit(data.X, data.y).score(data.X_test, data.y_test) > 0.85
