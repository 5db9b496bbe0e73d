from itertools import permutations

import numpy as np
import pytest

from tests.support.reference import blobs
from torchsvm import SVC, GridSearchCV, TransductiveSVC, evaluate
from torchsvm.estimators.svm.assignment import exchange


def long_clusters(seed):
    """The labels are at opposite ends."""
    random, truth = np.random.default_rng(seed), np.repeat([0, 1], 100)
    X = np.c_[np.sort(random.uniform(-10, 10, (2, 100))).ravel(), random.normal(3 * truth, 0.3)]
    return X, truth, np.where((np.arange(200) < 2) | (np.arange(200) >= 198), truth, -1)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("seed", range(3))
def test_it_finds_the_gap_that_the_labels_hide(kernel, seed, device):
    X, truth, y = long_clusters(seed)
    assert SVC(kernel=kernel).fit(X[y >= 0], y[y >= 0]).score(X, truth) < 0.7
    model = TransductiveSVC(kernel=kernel, device=device).fit(X, y)
    assert model.score(X, truth) > 0.95
    np.testing.assert_array_equal(model.transduction_, truth)


@pytest.mark.parametrize("priors", [None, [1, 2, 6]])
def test_the_balance_is_held_and_given_labels_stay(priors):
    X, codes = blobs(105, 4, 3)
    y = np.array(["a", "b", "c"], object)[codes]
    is_open = np.ones(105, bool)
    is_open[[row for label in range(3) for row in np.flatnonzero(codes == label)[:5]]] = False
    found = TransductiveSVC(priors=priors).fit(X, np.where(is_open, None, y)).transduction_
    np.testing.assert_array_equal(found[~is_open], y[~is_open])
    assert np.unique_counts(found[is_open]).counts.tolist() == ([10, 20, 60] if priors else [30, 30, 30])


def test_with_every_label_it_is_an_svc():
    X, y = blobs(60, 4, 3)
    expected = SVC(C=10, multiclass="ovr").fit(X, y).decision_function(X)
    np.testing.assert_allclose(TransductiveSVC().fit(X, y).decision_function(X), expected)
    with pytest.raises(ValueError, match="-1 and None mean no label"):
        TransductiveSVC().fit(X, np.where(y, 1, -1))


def test_two_classes_get_the_cheapest_labels():
    costs, labels = np.random.default_rng(0).random((7, 2)), np.array([0, 0, 0, 1, 1, 1, 1])
    least = min(costs[range(7), own].sum() for own in set(permutations(labels)))
    assert costs[range(7), exchange(costs, labels)].sum() == pytest.approx(least)


def test_only_labelled_samples_are_scored():
    X, truth, _ = long_clusters(0)
    y = np.where(np.arange(200) % 10 == 0, truth, -1)
    results = evaluate([TransductiveSVC(), SVC()], X, y, cv=2, permutations=1)
    assert results["TransductiveSVC"].accuracy == 1
    assert [len(own.predictions) for own in results.values()] == [20, 20]
    assert GridSearchCV(TransductiveSVC(), {"C": [1, 10]}, cv=2).fit(X, y).score(X, y) == 1
