"""On public data, which is read in place. These skip where it is absent."""

from functools import cache, partial

import numpy as np
import pytest
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import linear_kernel, rbf_kernel
from sklearn.model_selection import StratifiedShuffleSplit

from bench import data
from bench.quality import dense
from torchsvm import SVC, LinearSVC, LogisticRegression

SETS = {
    "golub": data.golub,
    "khan": data.khan,
    "cervical": data.cervical,
    "mixology": data.mixology,
    "pbmc3k": data.pbmc3k,
    **{name: partial(data.tumours, name) for name in data.TUMOUR_SETS},
    **{name: partial(data.svmlight, name) for name in ("heart_scale", "a1a", "splice")},
}


@cache
def with_expected_scores(name, kernel):
    """scikit-learn is given the kernel matrix, which it would take minutes over on the wide sets."""
    X, y, X_test, _ = SETS[name]()
    X_test = X_test[:1000]
    formula = linear_kernel if kernel == "linear" else partial(rbf_kernel, gamma=1 / (X.shape[1] * dense(X).var()))
    reference = svm.SVC(kernel="precomputed", tol=1e-6, decision_function_shape="ovo").fit(formula(X), y)
    return X, y, X_test, reference.decision_function(formula(X_test, X))


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("name", SETS)
def test_scores_match_scikit_learns(name, kernel, device):
    X, y, X_test, expected = with_expected_scores(name, kernel)
    model = SVC(kernel=kernel, tol=1e-6, decision_function_shape="ovo", device=device).fit(X, y)
    np.testing.assert_allclose(model.decision_function(X_test), expected, atol=1e-3)


def test_golub_gets_33_of_34(device):
    X, y, X_test, y_test = data.golub()
    assert np.sum(SVC(kernel="linear", device=device).fit(X, y).predict(X_test) == y_test) == 33


@pytest.mark.parametrize(("name", "accuracy"), [("a1a", 0.835864), ("splice", 0.902)])
def test_libsvms_accuracies(name, accuracy, device):
    X, y, X_test, y_test = data.svmlight(name)
    assert SVC(gamma="auto", device=device).fit(X, y).score(X_test, y_test) == pytest.approx(accuracy, abs=5e-4)


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("name", ["golub", *data.TUMOUR_SETS])
def test_probabilities_beat_scikit_learns_and_cost_no_accuracy(name, kernel):
    X, y, X_test, y_test = SETS[name]()
    X, y = np.r_[X, X_test], np.r_[y, y_test]
    options = {"kernel": kernel, "gamma": 1 / (X.shape[1] * X.var())}
    X = np.linalg.qr(X.T, mode="r").T  # The same dot products in far fewer columns, so that the reference is quick.
    gains = []
    for train, test in StratifiedShuffleSplit(10, test_size=0.3, random_state=1).split(X, y):
        models = (
            SVC(probability=True, **options),
            SVC(**options),
            CalibratedClassifierCV(svm.SVC(**options), ensemble=False),
        )
        ours, plain, theirs = (model.fit(X[train], y[train]) for model in models)
        losses = [log_loss(y[test], model.predict_proba(X[test]), labels=ours.classes_) for model in (theirs, ours)]
        gains.append([ours.score(X[test], y[test]) - plain.score(X[test], y[test]), losses[0] - losses[1]])
    accuracy_gain, log_loss_gain = np.mean(gains, axis=0)
    assert accuracy_gain >= -0.01
    assert log_loss_gain >= 0


@pytest.mark.parametrize("name", ["golub", "cervical", "su-2001", "a1a"])
@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        LogisticRegression(l1_ratio=0.5),
        LogisticRegression(l1_ratio=1),
        LinearSVC(),
        LinearSVC("l1"),
        LinearSVC(loss="hinge"),
    ],
    ids=repr,
)
def test_the_linear_models_converge_by_default(model, name):
    X, y, *_ = SETS[name]()
    assert model.fit(X, y).kkt_gap_ <= model.tol
