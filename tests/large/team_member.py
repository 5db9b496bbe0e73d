"""What each of two processes runs for test_distributed.py."""

import os
import sys
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
import torch.distributed as dist
from scipy import sparse
from sklearn.base import clone

import torchsvm as t
from tests.large.atlases import atlas, small_limits
from tests.support.reference import blobs
from torchsvm.cli import app
from torchsvm.datasets import make_sequences
from torchsvm.features.stored_rows import StoredRows
from torchsvm.kernels import RBF, GappedKmer, Linear, Spectrum

RANK = int(os.environ["RANK"])
COLUMNS = set()


class Watched(RBF):
    def tile(self, left, right):
        COLUMNS.add(len(left))
        if sys.argv[1:] == ["die", str(RANK)]:
            os._exit(9)
        return super().tile(left, right)


def cases():
    (X, y), wide, dna = blobs(601, 8, 3), blobs(41, 90, 3), make_sequences(121, 40)
    objects = [Fraction(i + 1, 9) for i in range(41)]  # No message can hold these.
    yield t.SVC(probability=True), X, y, np.arange(601) % 9 > 0
    yield t.SVC(cache_size=0.3), X + 1000, y > 0, None
    yield t.NuSVR(kernel=RBF().on([0, 1]) + Linear()), sparse.csr_array(X * (X > 1))[:99], X[:99, 0], None
    yield t.OneClassSVM(), X, None, None
    yield t.SVC(kernel="linear", solver="projected_gradient"), X, y, None
    yield t.SVC(kernel=RBF().nystroem(30), solver="projected_gradient"), X, y > 0, None
    yield t.SVC(kernel=GappedKmer(7, 5, 2), solver="projected_gradient"), dna.X, dna.y, None
    yield t.SVC(kernel=Spectrum(3) + 1, solver="smo"), dna.X, dna.y, None
    yield t.LogisticRegression(), X, y, None
    yield t.LogisticRegression(l1_ratio=0.5), sparse.csr_array(X * (X > 1)), y, None
    yield t.LogisticRegression(), *wide, None
    yield t.LinearSVC(), *wide, None
    yield t.LinearSVR(), X, X[:, 0] + y, None
    yield (
        t.SVC(kernel=lambda A, B: np.minimum.outer(*(list(map(float, own)) for own in (A, B)))),
        objects,
        y[:41] > 0,
        None,
    )
    yield t.KernelLogisticRegression(), X[:150], y[:150], None


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


class Remembering(RBF):
    def adapted(self, samples):
        kernel = super().adapted(samples)
        kernel.memory = object()
        return kernel


def pickles_nothing():
    """torch's collectives of objects all pickle through this."""
    return mock.patch.object(dist.distributed_c10d, "_object_to_tensor", side_effect=AssertionError("a pickle"))


def trains_from_a_file(folder):
    """Beyond the rows that the first process tunes on, a process reads only its own half."""
    if RANK == 0:
        atlas().write_h5ad(f"{folder}/atlas.h5ad")
    dist.barrier(dist.new_group(backend="gloo"))
    read_rows = set()
    read = StoredRows._read
    watching = mock.patch.object(StoredRows, "_read", lambda self, rows: read_rows.update(rows) or read(self, rows))
    with small_limits(), watching:
        line = f"train {folder}/atlas.h5ad --genes 60 --standardize -C 1 -o {folder}/model.tsvm"
        app(line.split(), standalone_mode=False)
        if RANK == 0:
            expected = t.ExpressionClassifier(n_genes=60, standardize=True, C=1).fit(atlas(), "type")
            found = t.load(f"{folder}/model.tsvm")
            np.testing.assert_allclose(found.predict_proba(atlas()), expected.predict_proba(atlas()), atol=1e-3)
        else:
            assert set(range(350, 700)) <= read_rows
            assert len(read_rows) <= 350 + 16  # The processes compare a few rows.


if __name__ == "__main__":
    if sys.argv[1:] == ["own group"]:
        dist.init_process_group("cuda:gloo")  # Like NCCL, it has nothing for tensors on the host.
    pickles_nothing().start()
    X, y = blobs(2000)
    t.fit_distributed(t.SVC(kernel=Watched()), X, y)
    assert max(COLUMNS) == 1000
    for model, data, target, weights in cases():
        expected = scores(clone(model.set_params(tol=1e-8)).fit(data, target, weights), data)
        found = scores(t.fit_distributed(model, data, target, weights), data)
        np.testing.assert_allclose(found, expected, atol=1e-4, err_msg=repr(model))

    trains_from_a_file(os.environ["SHARED_FOLDER"])

    with pytest.raises(ValueError, match="different X"):
        t.fit_distributed(t.SVC(), X[RANK::2], y[RANK::2])
    with pytest.raises(ValueError, match="only tensors and plain data"):
        t.fit_distributed(t.SVC(kernel=Remembering()), X, y)
    with mock.patch("torchsvm.distributed.link._current_gpu", return_value="the only one"):
        with pytest.raises(ValueError, match="2 processes but only 1 GPU"):
            t.fit_distributed(t.SVC(), X, y)
        t.fit_distributed(t.SVC(device="cpu"), X[:50], y[:50])
    X[1500, 2] = np.nan
    with pytest.raises(ValueError, match="NaN at row 1500, column 2"):
        t.fit_distributed(t.LogisticRegression(), X, y)
    print(f"Process {RANK} agrees.")
    dist.destroy_process_group()
