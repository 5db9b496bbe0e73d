"""Shapes far from the usual: very many classes, near copies, few columns, and fits side by side."""

import multiprocessing
import os
import tracemalloc
from multiprocessing.pool import ThreadPool

import numpy as np
import psutil
import pytest
import torch
from joblib.externals.loky import ProcessPoolExecutor
from scipy.spatial.distance import cdist
from sklearn import svm

from tests.support.reference import blobs
from torchsvm import SVC, FisherDiscriminant, KNeighborsClassifier, LogisticRegression, NuSVC
from torchsvm.gram import budget
from torchsvm.runtime import CPU, memory
from torchsvm.runtime.ragged import Ragged, entries_of
from torchsvm.solvers import working_set


def classes_of_three(n_classes):
    random = np.random.default_rng(0)
    y = random.permutation(3 * n_classes) // 3
    return random.normal(size=(n_classes, 5))[y] + 0.3 * random.normal(size=(len(y), 5)), y


@pytest.mark.parametrize(("ours", "theirs"), [(SVC, svm.SVC), (NuSVC, svm.NuSVC)])
def test_many_small_classes_get_scikit_learns_answers(ours, theirs):
    X, y = classes_of_three(40)
    found = ours(tol=1e-7, decision_function_shape="ovo", device="cpu").fit(X, y)
    expected = theirs(tol=1e-7, decision_function_shape="ovo").fit(X, y)
    # A machine with no free coefficient has a range of optimal biases.
    scores = [model.decision_function(X + 0.2) - model.intercept_ for model in (found, expected)]
    np.testing.assert_allclose(*scores, atol=1e-4)
    np.testing.assert_array_equal(found.predict(X + 0.2), expected.predict(X + 0.2))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SVC(), "200,000 classes.* 19,999,900,000 pairs"),
        (SVC(multiclass="ovr"), "200,000 classes"),
        (FisherDiscriminant(), "200,000 classes"),
        (LogisticRegression(), "200,000 classes"),
    ],
)
def test_ids_in_place_of_labels_are_refused(model, message, monkeypatch):
    monkeypatch.setattr(memory, "free_bytes", lambda device: 1 << 36)
    ids = np.arange(200_000)
    with pytest.raises(MemoryError, match=message):
        model.fit(ids[:, None] / 1e5, ids)


def test_predicting_many_classes_stays_within_the_cache():
    X, y = classes_of_three(100)
    model = SVC(cache_size=4, device="cpu").fit(X, y)
    expected = model.predict(X)
    tracemalloc.start()  # The scores are NumPy's memory, and all of them together are 12 MB.
    found = model.predict(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 8 * len(model.intercept_) < peak < 2 * 2**20
    np.testing.assert_array_equal(found, expected)


def test_threads_of_one_pool_share_the_default_cache(monkeypatch):
    monkeypatch.setattr(budget, "free_bytes", lambda device: 1 << 34)

    def n_bytes(_=None):
        found = budget.Budget.of(None, torch.float64, CPU, matrix_size=1 << 40)
        return 8 * (found.rows + found.blocks + found.for_tiles)

    with ThreadPool(4) as pool:
        assert sum(pool.map(n_bytes, range(4))) == n_bytes()


def test_processes_of_one_pool_count_each_other(monkeypatch):
    """This process poses as one of the workers, since a real one would take seconds to import torch."""
    others = [child for child in psutil.Process().children() if "resource_tracker" not in " ".join(child.cmdline())]
    with ProcessPoolExecutor(3) as pool:
        pool.submit(int).result()
        assert memory.n_sharing_memory(CPU) == 1
        with monkeypatch.context() as posing:
            posing.setattr(multiprocessing, "parent_process", multiprocessing.current_process)
            posing.setattr(os, "getppid", os.getpid)
            assert 3 <= memory.n_sharing_memory(CPU) <= 3 + len(others)


def test_repeated_rows_take_few_rounds(monkeypatch):
    random = np.random.default_rng(1)
    X = random.integers(2, size=(3000, 4)).astype(float)
    y = random.integers(2, size=3000)
    rounds = []
    choose = working_set.choose
    monkeypatch.setattr(working_set, "choose", lambda *args, **kw: rounds.append(1) or choose(*args, **kw))
    model = SVC(device="cpu").fit(X, y)
    assert len(rounds) < 70
    np.testing.assert_allclose(
        model.decision_function(X[:50]), svm.SVC().fit(X, y).decision_function(X[:50]), atol=5e-3
    )


@pytest.mark.parametrize("n_levels", [2, 12, 10**9], ids=["too many ties", "ties", "no ties"])
def test_neighbours_in_few_columns_are_those_of_every_pair(n_levels):
    random = np.random.default_rng(2)
    X = random.integers(n_levels, size=(2600, 2)).astype(float)
    Z = random.integers(n_levels, size=(60, 2)).astype(float)
    model = KNeighborsClassifier(4, device="cpu").fit(X, np.arange(len(X)) % 3)
    distances, rows = model.kneighbors(Z)
    expected = cdist(Z, X).argsort(1, kind="stable")[:, :4]
    assert "_tree" in vars(model._neighbours)
    np.testing.assert_array_equal(rows, expected)
    np.testing.assert_allclose(distances, np.take_along_axis(cdist(Z, X), expected, 1), atol=1e-7)
    np.testing.assert_allclose(model.predict_proba(Z), np.eye(3)[expected % 3].mean(1))


@pytest.mark.parametrize("cache_size", [None, 6], ids=["stored", "cached"])
@pytest.mark.parametrize("n_classes", [2, 7])
def test_workers_give_scikit_learns_answers_and_the_same_twice(n_classes, cache_size):
    X, y = blobs(1100, 70, classes=n_classes, spread=0.3)
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        model = SVC(tol=1e-6, cache_size=cache_size, decision_function_shape="ovo", device="cpu")
        first, second = (model.fit(X, y).decision_function(X[:400]) for _ in range(2))
    finally:
        torch.set_num_threads(before)
    np.testing.assert_array_equal(first, second)
    expected = svm.SVC(tol=1e-6, decision_function_shape="ovo").fit(X, y).decision_function(X[:400])
    np.testing.assert_allclose(first, expected, atol=1e-4)


def test_ragged_arrays_act_as_a_list():
    arrays = [np.arange(size) + 10 * size for size in (2, 0, 3, 1)]
    ragged = Ragged.of(arrays)
    for key in (slice(None), slice(1, 3), slice(2, 2), slice(-1, None)):
        assert [part.tolist() for part in ragged[key]] == [part.tolist() for part in arrays[key]]
    assert ragged.values[entries_of(ragged.starts, np.array([3, 1, 0]))].tolist() == [10, 20, 21]
