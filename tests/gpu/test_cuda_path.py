"""What only the stand-in for CUDA can show. Every test that takes `device` runs on it too."""

import numpy as np
import pytest
import torch

from tests.support.reference import blobs
from torchsvm import SVC
from torchsvm_ops import host


def test_the_stand_in_catches_a_misplaced_tensor(pose):
    with pytest.raises(RuntimeError, match="both cuda and cpu"):
        torch.ones(2, device="cuda") + torch.ones(2)


def test_auto_takes_the_gpu_only_for_a_large_job(pose):
    assert SVC().fit(*blobs(100)).device_ == "cpu"
    assert SVC().fit(*blobs(3000, 600)).device_ == "cuda"


def test_synchronisations_do_not_grow_with_the_number_of_machines(pose):
    counts = []
    for classes in (3, 24):
        pose.syncs.clear()
        SVC(device="cuda").fit(*blobs(1200, classes=classes))
        counts.append(pose.syncs.total())
    assert counts[1] <= counts[0] < 60


@pytest.mark.parametrize("cache_size", [None, 0.01])
def test_a_whole_fit_runs_on_the_interpreted_triton_ops(cache_size, pose):
    pytest.importorskip("triton")
    from torchsvm_ops import cuda

    pose.ops = cuda
    X, y = blobs(36, classes=3)
    options = {"decision_function_shape": "ovo", "cache_size": cache_size}
    scores = SVC(device="cuda", **options).fit(X, y).decision_function(X)
    np.testing.assert_allclose(scores, SVC(device="cpu", **options).fit(X, y).decision_function(X), atol=5e-3)


def test_a_whole_fit_runs_on_a_gpu_without_triton(pose, monkeypatch):
    monkeypatch.setattr("torchsvm_ops.backend", lambda device_type: host)
    X, y = blobs(700, classes=2)
    scores = SVC(device="cuda", tol=1e-6).fit(X, y).decision_function(X)
    monkeypatch.undo()
    np.testing.assert_allclose(scores, SVC(device="cpu", tol=1e-6).fit(X, y).decision_function(X), atol=1e-5)
