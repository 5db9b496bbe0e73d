import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble, tree

import torchsvm
from tests.support.reference import blobs
from torchsvm import SVC, DecisionTreeClassifier, GridSearchCV, RandomForestClassifier
from torchsvm.kernels import Forest

X, Y = blobs(300, 8, 3)
Z = blobs(203, 8, seed=1)[0]


@pytest.mark.parametrize("options", [{}, {"criterion": "entropy", "max_depth": 4, "class_weight": {0: 3}}], ids=str)
@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "RandomForestClassifier"])
@pytest.mark.parametrize(
    "form", [np.asarray, lambda X: sparse.csr_array(X * (X > 1)), lambda X: np.where(X > 1, np.nan, X)]
)
def test_they_predict_as_scikit_learns_do(name, options, form):
    theirs = getattr(tree if "Tree" in name else ensemble, name)(random_state=1, **options).fit(form(X), Y)
    ours = getattr(torchsvm, name)(random_state=1, **options).fit(form(X), Y)
    for method in ("predict", "predict_proba", "apply"):
        np.testing.assert_array_equal(getattr(ours, method)(form(Z)), getattr(theirs, method)(form(Z)))
    np.testing.assert_array_equal(ours.feature_importances_, theirs.feature_importances_)


def test_the_rules_read_as_the_tree_decides():
    frame = pd.DataFrame({"TP53": [1, 2, 5, 6, 7, 8], "MYC": [0, 9, 1, 2, 8, 9.0]})
    model = DecisionTreeClassifier(random_state=0).fit(frame, ["low", "low", "mid", "mid", "top", "top"])
    assert model.rules().splitlines()[:3] == ["if TP53 <= 3.5:", "    low (100% of 2)", "else:"]
    assert model.rules().count("100% of 2") == 3
    assert DecisionTreeClassifier().fit([[1], [1], [1]], list("aab")).rules() == "a (67% of 3)"


def test_a_file_whose_trees_lead_nowhere_is_refused(tmp_path):
    model = DecisionTreeClassifier().fit(X, Y)
    model.trees_.nodes[0, 1] = 10**6
    torchsvm.save(model, tmp_path / "model.tsvm")
    with pytest.raises(ValueError, match="damaged"):
        torchsvm.load(tmp_path / "model.tsvm")


@pytest.mark.parametrize(
    "kind", [RandomForestClassifier, ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier]
)
def test_the_kernel_is_the_share_of_shared_leaves(kind, device):
    forest = kind(7, min_samples_leaf=5, random_state=0).fit(X, Y)
    expected = np.mean(forest.apply(Z)[:, None] == forest.apply(X), 2)
    np.testing.assert_allclose(Forest(forest)(Z, X, device=device), expected, atol=1e-12)
    search = GridSearchCV(SVC(kernel=Forest(forest), device=device), {"C": [1, 2]}, cv=2).fit(X, Y)
    assert search.score(X, Y) > 0.7


def test_a_forest_that_is_not_fitted_is_grown_inside_each_fold():
    noise, forest = np.random.default_rng(0).permutation(Y), RandomForestClassifier(15, random_state=0)
    assert torchsvm.evaluate(SVC(kernel=Forest(forest)), X, noise).accuracy < 0.42
    assert GridSearchCV(SVC(kernel=Forest(forest)), {"C": [1]}).fit(X, noise).best_score_ < 0.42
    with pytest.raises(ValueError, match="not fitted"):
        Forest(forest)(X)
    with pytest.warns(UserWarning, match="has seen the held-out labels"):
        assert torchsvm.evaluate(SVC(kernel=Forest(forest.fit(X, noise))), X, noise).accuracy > 0.6
