import pickle

import numpy as np
import pytest
from sklearn import svm
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import torchsvm
from bench import data
from tests.support.reference import binary_gap
from tests.support.words import strings
from torchsvm import SVC, KernelLogisticRegression
from torchsvm.kernels import GappedKmer, Mismatch, Spectrum
from torchsvm.search import held_out_scores

X, Z = strings(90), strings(15, seed=1)
CLASSES = np.array([x.count("AC") + x.count("GG") for x in X]) % 3


def scores_of(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("solver", ["smo", "projected_gradient"])
@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
@pytest.mark.parametrize(
    "kernel",
    [GappedKmer(6, 4, 2), Spectrum(4).normalized() + 0.01 * Mismatch(4, 1), GappedKmer(5, 4, 1, 5)],
    ids=["gapped", "sum", "rbf"],
)
def test_every_svm_matches_scikit_learn_on_the_same_matrix(kernel, name, solver, device):
    ours = getattr(torchsvm, name)(kernel=kernel, tol=1e-7, solver=solver, device=device).fit(X, CLASSES)
    theirs = getattr(svm, name)(kernel="precomputed", tol=1e-7).fit(kernel(X), CLASSES)
    np.testing.assert_allclose(scores_of(ours, Z), scores_of(theirs, kernel(Z, X)), atol=2e-4)
    np.testing.assert_allclose(scores_of(pickle.loads(pickle.dumps(ours)), Z), scores_of(ours, Z), atol=1e-12)


@pytest.fixture(scope="module")
def many():
    return data.planted(2500, 60, 300, real=False)


def test_logistic_regression_through_the_table_is_that_on_the_matrix(device, monkeypatch):
    kernel = GappedKmer(5, 4, 1)
    direct = KernelLogisticRegression(kernel="precomputed", tol=1e-7).fit(kernel(X), CLASSES)
    monkeypatch.setattr("torchsvm.solvers.primal.span.has_cheaper_products", lambda *_: True)
    ours = KernelLogisticRegression(kernel=kernel, tol=1e-7, device=device).fit(X, CLASSES)
    np.testing.assert_allclose(ours.predict_proba(Z), direct.predict_proba(kernel(Z, X)), atol=1e-5)


def test_the_gap_of_a_float32_table_fit_is_true(many, device):
    model = SVC(kernel=GappedKmer(), solver="projected_gradient", C=10, device=device).fit(many.X, many.y)
    assert model._expansion.dtype.itemsize == 4
    K = GappedKmer(method="convolution")(many.X)
    assert binary_gap(model, K, many.y) == pytest.approx(model.kkt_gap_, abs=2e-5)
    expected = K[:50, model.support_] @ model.dual_coef_[0] + model.intercept_
    np.testing.assert_allclose(model.decision_function(many.X[:50]), expected, atol=1e-5)


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR"])
def test_folds_that_carry_the_metric_are_those_fitted_alone(name, device):
    model = getattr(torchsvm, name)(kernel=GappedKmer(6, 4, 2), solver="projected_gradient", tol=1e-7, device=device)
    y, folds = CLASSES % 2, [np.arange(start, len(X), 3) for start in range(3)]
    scores = held_out_scores(model, X, y, folds)
    for fold in folds:
        alone = clone(model).set_params(solver="smo").fit(np.delete(X, fold), np.delete(y, fold))
        np.testing.assert_allclose(scores[fold], scores_of(alone, np.take(X, fold)), atol=1e-5)


def test_two_sequences_are_enough():
    assert SVC(kernel=GappedKmer()).fit(X[:2], ["a", "b"]).predict(X[:2]).tolist() == ["a", "b"]


@pytest.mark.parametrize("kernel", [GappedKmer(), Spectrum(13), Mismatch(3, 1).normalized()], ids=repr)
def test_a_tube_so_wide_that_no_sequence_supports_it(kernel):
    model = torchsvm.SVR(kernel=kernel, epsilon=9).fit(X, CLASSES)
    assert (len(model.support_), model.predict(Z).tolist()) == (0, [1] * len(Z))


def test_a_short_sequence_is_refused_at_prediction_too():
    with pytest.raises(ValueError, match="row 1"):
        SVC(kernel=GappedKmer()).fit(X, CLASSES).predict([X[0], "ACGT"])


def test_nanog_scores_as_published():
    nanog = data.sequences("nanog")
    published = torchsvm.read_lsgkm(data.located("sequences/nanog/published_t2.model.txt.gz"))
    fresh = SVC(kernel=GappedKmer()).fit(nanog.X, nanog.y)
    for model in (published, fresh):
        assert roc_auc_score(nanog.y_test, model.decision_function(nanog.X_test)) == pytest.approx(0.8306, abs=1e-4)


def test_zzz3_reaches_ls_gkms_objective():
    zzz3 = data.sequences("zzz3")
    model = SVC(kernel=GappedKmer(unknown="A")).fit(zzz3.X, zzz3.y)
    assert 2 / model.margin_[0] ** 2 - np.abs(model.dual_coef_).sum() == pytest.approx(-1328.4436, abs=2e-3)
    assert model.intercept_[0] == pytest.approx(-0.38286, abs=1e-3)


def test_remote_homologues_are_found_by_mismatches():
    scop = data.sequences("scop-3.33")
    model = SVC(kernel=Mismatch(5, 1).normalized()).fit(scop.X, scop.y)
    assert roc_auc_score(scop.y_test, model.decision_function(scop.X_test)) > 0.9
