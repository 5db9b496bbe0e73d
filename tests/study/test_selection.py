import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import feature_selection, svm
from sklearn.base import is_regressor
from sklearn.feature_selection import f_classif, f_regression
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.support.reference import blobs
from torchsvm import ExpressionClassifier, SelectGenes
from torchsvm.runtime import thresholds

X, Y = blobs(45, 30, 3)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, lambda X: X + 1e6, np.float32])
def test_f_statistics_are_scikit_learns(container, device):
    kept = X * (np.abs(X) > 1.3)
    selector = SelectGenes(5, device=device).fit(container(kept), Y)
    np.testing.assert_allclose(selector.scores_, feature_selection.f_classif(kept, Y)[0], rtol=1e-5)
    np.testing.assert_array_equal(selector.get_support(), feature_selection.SelectKBest(k=5).fit(kept, Y).get_support())
    np.testing.assert_array_equal(selector.direction_, pd.DataFrame(kept).groupby(Y).mean().idxmax())


@pytest.mark.parametrize(("y", "method"), [(X[:, 0] - X[:, 1], "f"), (np.arange(45), "correlation")])
def test_a_numeric_target_is_ranked_by_regression(y, method, device):
    selector = SelectGenes(method=method, device=device).fit(X, y)
    np.testing.assert_allclose(selector.scores_, feature_selection.f_regression(X, y)[0])
    np.testing.assert_array_equal(selector.direction_, np.sign(feature_selection.r_regression(X, y)))


def test_a_constant_gene_is_last_and_a_perfect_one_first():
    selector = SelectGenes(1).fit(np.c_[np.full(45, 0.1), X, Y * 0.7], Y)
    assert (selector.ranking_[0], selector.ranking_[-1]) == (32, 1)


@pytest.mark.parametrize("is_stacked", [True, False])
@pytest.mark.parametrize("y", [Y, Y > 0, X[:, 0] + np.sin(np.arange(45))], ids=["classes", "binary", "numeric"])
def test_one_elimination_gives_scikit_learns_genes_for_every_k(y, is_stacked, device, monkeypatch):
    monkeypatch.setattr(thresholds, "MOST_SAMPLES_TO_STACK", 512 * is_stacked)
    selector = SelectGenes(method="rfe", step=4, C=0.1, device=device).fit(X, y)
    model = (svm.SVR if y.dtype == float else svm.SVC)(kernel="linear", C=0.1, tol=1e-7)
    for k in (1, 7, 18):
        expected = feature_selection.RFE(model, n_features_to_select=k, step=4).fit(X, y)
        np.testing.assert_array_equal(selector.set_params(k=k).transform(X), expected.transform(X))


def test_names_follow_the_chosen_genes():
    frame = pd.DataFrame(X).add_prefix("gene")
    selector = SelectGenes(3).set_output(transform="pandas").fit(frame, Y)
    pd.testing.assert_frame_equal(selector.transform(frame), frame.loc[:, selector.ranking_ <= 3])


@parametrize_with_checks([SelectGenes(2), SelectGenes(1, method="rfe")])
def test_it_is_a_scikit_learn_transformer(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("y", "is_numeric"),
    [
        (np.arange(700) % 45 + 30, True),  # Ages.
        (np.arange(40) % 18 + 50, True),
        (np.arange(30) % 3 / 2, True),
        (np.arange(30) % 2 / 2, False),
        (np.arange(3000) % 90, False),  # Cell types.
        (np.arange(190) % 14 + 1.0, False),
        (np.arange(700) % 5 * 10, False),
        (pd.Series(np.arange(700) % 45 + 30, dtype="category"), False),
    ],
)
def test_one_rule_tells_a_numeric_target_from_classes(y, is_numeric):
    X = np.random.default_rng(0).normal(size=(len(y), 4))
    expected = f_regression(X, y)[0] if is_numeric else f_classif(X, y)[0]
    np.testing.assert_allclose(SelectGenes().fit(X, y).scores_, expected, rtol=1e-6)
    assert is_regressor(ExpressionClassifier()._for_folds(y)) == is_numeric
