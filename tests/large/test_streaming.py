"""Data on disk, data too large for its device, and a device that runs out of memory."""

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel

import torchsvm as t
from tests.support.reference import binary_gap, blobs
from torchsvm.features import on_disk as stored
from torchsvm.features import samples, streamed
from torchsvm.gram import cached
from torchsvm.kernels import RBF, Exponential, Linear
from torchsvm.runtime import memory

MODELS = [
    t.SVC(),
    t.SVC(cache_size=0.1),
    t.SVC(kernel="linear", solver="projected_gradient"),
    t.SVC(kernel=Exponential().on(slice(5)) + Linear().on([7, 6]).normalized()),
    t.SVC(kernel=RBF().nystroem(20), solver="projected_gradient"),
    t.SVR(),
    t.LogisticRegression(),
    t.LogisticRegression(l1_ratio=0.5),
    t.LinearSVC(),
]
X, Y = blobs(300, 12, 3, spread=3)
X[X < 0.5] = 0


@pytest.fixture
def loads(monkeypatch):
    """Pieces are of about 40 rows. The list has the length of each that was read."""
    monkeypatch.setattr(stored, "_ALWAYS_LOADED", 0)
    monkeypatch.setattr(streamed, "_LEAST_ROWS", 1)
    monkeypatch.setattr(streamed, "piece_entries", lambda device: 480)
    lengths, load = [], stored.DiskMatrix.load
    monkeypatch.setattr(stored.DiskMatrix, "load", lambda self: lengths.append(len(self)) or load(self))
    return lengths


def on_disk(values, how, folder):
    if how == "memmap":
        np.save(folder / "X.npy", values)
        return np.load(folder / "X.npy", mmap_mode="r")
    anndata = pytest.importorskip("anndata")
    anndata.AnnData(sparse.csr_matrix(values) if how == "sparse" else values).write_h5ad(folder / "X.h5ad")
    return anndata.read_h5ad(folder / "X.h5ad", backed="r")


def scores(model, data):
    return getattr(model, "decision_function", model.predict)(data)


@pytest.mark.parametrize("how", ["memmap", "dense", "sparse"])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_data_on_disk_gives_the_same_model_and_is_never_loaded_whole(model, how, loads, tmp_path):
    model, data = clone(model).set_params(tol=1e-7), on_disk(X, how, tmp_path)
    expected = scores(model.fit(X, Y), X)
    np.testing.assert_allclose(scores(model.fit(data, Y), data), expected, atol=1e-4)
    n_kept = len(getattr(model, "support_", ()))
    assert 0 < max(length for length in loads if length != n_kept) < 0.6 * len(X)
    t.save(model, tmp_path / "model.tsvm")


@pytest.mark.parametrize(
    "model", [t.LinearSVC(), t.LogisticRegression(), t.KNeighborsClassifier(), t.FisherDiscriminant()], ids=repr
)
def test_wide_whole_numbers_on_disk(model, loads, tmp_path):
    values, y = np.random.default_rng(0).integers(3, size=(40, 90), dtype=np.int8), np.arange(40) % 2
    expected = clone(model).fit(values, y)
    method = "predict_proba" if hasattr(model, "predict_proba") else "decision_function"
    found = clone(model).fit(on_disk(values, "memmap", tmp_path), y)
    new = values + np.random.default_rng(1).normal(size=values.shape)
    np.testing.assert_allclose(getattr(found, method)(new), getattr(expected, method)(new), atol=1e-3)


@pytest.mark.parametrize("model", [t.SVC(), t.LogisticRegression()], ids=repr)
def test_a_search_on_a_view_of_a_backed_file(model, loads, tmp_path):
    rows = np.flatnonzero(np.arange(300) % 7)
    search = t.GridSearchCV(model, {"C": [0.1, 1]}, cv=2)
    expected = search.fit(X[rows], Y[rows]).cv_results_["mean_test_score"]
    found = search.fit(on_disk(X, "sparse", tmp_path)[rows], Y[rows]).cv_results_["mean_test_score"]
    np.testing.assert_allclose(found, expected)


def test_a_nan_on_disk_is_located(loads, tmp_path):
    values = X.copy()
    values[217, 3] = np.nan
    with pytest.raises(ValueError, match="NaN at row 217, column 3"):
        t.SVC().fit(on_disk(values, "memmap", tmp_path), Y)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("model", [t.SVC(cache_size=0.5), t.LogisticRegression()], ids=repr)
def test_data_that_does_not_fit_on_the_device_streams_from_the_host(model, container, loads, pose, monkeypatch):
    monkeypatch.setattr(samples, "free_bytes", lambda device: 20_000)
    model = clone(model).set_params(tol=1e-6)
    expected = model.fit(X, Y).decision_function(X)
    np.testing.assert_allclose(
        model.set_params(device="cuda").fit(container(X), Y).decision_function(X), expected, atol=1e-3
    )
    assert loads


class Greedy(RBF):
    def tile(self, left, right):
        if len(left) * len(right) > 3000:
            raise torch.OutOfMemoryError("out of memory")
        return super().tile(left, right)


@pytest.mark.parametrize("kind", [t.SVC, t.KernelLogisticRegression])
def test_running_out_of_memory_shrinks_the_tiles(kind, device):
    expected = kind(tol=1e-7).fit(X, Y).decision_function(X)
    found = kind(kernel=Greedy(), tol=1e-7, device=device).fit(X, Y).decision_function(X)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_what_cannot_fit_is_refused_with_its_size(monkeypatch):
    monkeypatch.setattr(memory, "free_bytes", lambda device: 2**30)
    tall, y = np.zeros((400_000, 1)), np.arange(400_000) % 2
    with pytest.raises(MemoryError, match=r"400,000 x 400,000 kernel matrix needs 1,192\.1 GB on cpu, where 1\.0 are"):
        RBF()(tall)
    with pytest.raises(MemoryError, match=r"Rank 2,000 on 400,000 samples needs 3\.1 GB"):
        t.SVC(kernel=RBF().nystroem(2000)).fit(tall, y)


@pytest.mark.parametrize("seed", range(3))
def test_a_crowded_cache_focuses_and_the_fit_is_still_exact(seed, device, monkeypatch):
    X, y = blobs(1500, 20, seed=seed)
    in_focus, focus = [], cached.CachedGram.focus
    monkeypatch.setattr(
        cached.CachedGram, "focus", lambda self, mask: in_focus.append(int(mask.sum())) or focus(self, mask)
    )
    model = t.SVC(gamma=0.05, cache_size=1.5, device=device).fit(X, y)
    assert min(in_focus) < 700
    assert binary_gap(model, rbf_kernel(X, gamma=0.05), y) <= model.kkt_gap_ + 1e-9 <= 1e-3


def test_class_pairs_that_do_not_fit_together_take_turns(device):
    X, y = blobs(900, 8, 6)
    options = {"tol": 1e-6, "probability": True, "device": device}
    expected = t.SVC(**options).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(t.SVC(cache_size=0.5, **options).fit(X, y).predict_proba(X), expected, atol=1e-4)
