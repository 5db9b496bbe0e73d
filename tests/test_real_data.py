"""On public data, which is read in place. These skip where it is absent."""

from functools import cache, partial

import numpy as np
import pytest
from sklearn import svm
from sklearn.metrics.pairwise import linear_kernel, rbf_kernel

from bench import data
from bench.quality import dense
from torchsvm import SVC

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
