"""Old cards, forked children, torch's deterministic mode, and what is too large for one op."""

import json

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel
from typer.testing import CliRunner

import torchsvm as t
from bench.posing import PosingBackend
from tests.support.reference import binary_gap, blobs
from torchsvm.cli import app
from torchsvm.datasets import make_sequences
from torchsvm.kernels import RBF, GappedKmer, Linear
from torchsvm.kernels.strings import base, words
from torchsvm.runtime import devices

LARGE = blobs(1800, 1600, dtype=np.float32)  # Enough for "auto" to take a GPU.
X, Y = blobs(600, 8, 3)
DNA = make_sequences(60, 30)


@pytest.fixture
def dropped_card(pose, monkeypatch):
    call = pose.call

    def refusing(function, *arguments, to_gpu, **options):
        if to_gpu:
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore advice.")
        return call(function, *arguments, to_gpu=to_gpu, **options)

    monkeypatch.setattr(pose, "call", refusing)
    devices._runs_code.cache_clear()
    yield
    devices._runs_code.cache_clear()


@pytest.mark.parametrize("asked", ["auto", "cuda"])
def test_a_card_that_torch_has_dropped_gets_one_warning_and_the_cpu(asked, dropped_card):
    with pytest.warns(RuntimeWarning, match="cannot run on cuda.*no kernel image") as caught:  # noqa: PT031
        model = t.SVC(device=asked).fit(*LARGE)
        model.predict(LARGE[0])
    assert (len(caught), model.device_) == (1, "cpu")


def test_a_child_forked_after_cuda_was_used_takes_the_cpu(pose, monkeypatch):
    fitted = t.SVC(device="cuda").fit(X, Y)
    expected = fitted.predict(X)
    monkeypatch.setattr(torch.cuda, "_is_in_bad_fork", lambda: True)
    pose.syncs.clear()
    assert t.SVC().fit(*LARGE).device_ == "cpu"
    np.testing.assert_array_equal(fitted.predict(X), expected)
    assert not pose.syncs
    with pytest.raises(ValueError, match=r"forked after.*'spawn'"):
        t.SVC(device="cuda").fit(X, Y)


@pytest.mark.parametrize(
    ("model", "data", "y"),
    [
        (t.SVC(probability=True), X, Y),
        (t.SVC(cache_size=0.5), sparse.csr_array(X * (X > 1)), Y),
        (t.NuSVR(), X, X[:, 0]),
        (t.SVC(kernel=GappedKmer(6, 4, 2), solver="projected_gradient"), DNA.X, DNA.y),
        (t.LogisticRegression(l1_ratio=1), X, Y),
        (t.LinearSVC(multi_class="crammer_singer"), X, Y),
        (t.KernelLogisticRegression(), X, Y),
        (t.FisherDiscriminant(), X, Y),
    ],
    ids=lambda value: repr(value) if hasattr(value, "fit") else "",
)
def test_torchs_deterministic_mode_fits_and_the_same_way_twice(model, data, y, device, monkeypatch):
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    model = clone(model).set_params(device=device)
    scores = "decision_function" if hasattr(model, "decision_function") else "predict"
    usual = getattr(model.fit(data, y), scores)(data)
    torch.use_deterministic_algorithms(True)
    try:
        first, second = (getattr(model.fit(data, y), scores)(data) for _ in range(2))
    finally:
        torch.use_deterministic_algorithms(False)
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(first, usual, atol=5e-3)


@pytest.mark.parametrize("cache_size", [None, 3])
@pytest.mark.parametrize("model", [t.SVC(C=10, gamma=0.3), t.NuSVC(gamma=0.3)], ids=repr)
def test_working_sets_in_pieces_reach_the_same_optimum(model, cache_size, pose, monkeypatch):
    monkeypatch.setattr(PosingBackend, "LARGEST_BLOCK", 100)
    data, y = blobs(901, 8, 3)
    model = clone(model).set_params(tol=1e-6, cache_size=cache_size, decision_function_shape="ovo")
    expected = model.set_params(device="cpu").fit(data, y).decision_function(data)
    np.testing.assert_allclose(
        model.set_params(device="cuda").fit(data, y).decision_function(data), expected, atol=1e-4
    )


@pytest.mark.parametrize(
    "options", [{"decision_function_shape": "ovo"}, {"multiclass": "ovr"}, {"probability": True}], ids=str
)
@pytest.mark.parametrize("kernel", [RBF(), RBF() + 0.01 * Linear()], ids=["one op", "tiles"])
def test_a_cached_float32_fit_of_many_problems_is_the_stored_one(kernel, options, device, monkeypatch):
    monkeypatch.setattr("torchsvm.runtime.thresholds.LEAST_WORK_FOR_FLOAT32", 0)
    data, y = blobs(560, 130, 3, dtype=np.float32)  # Over 512 samples, a problem is solved in working sets.
    options = {"kernel": kernel, "tol": 2e-4, "device": device, **options}
    cached, stored = (t.SVC(cache_size=size, **options).fit(data, y).decision_function(data) for size in (1.0, None))
    np.testing.assert_allclose(cached, stored, atol=5e-3)


@pytest.mark.gpu_check
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_working_set_larger_than_the_op_on_a_real_gpu():
    data, y = blobs(9000, 20)
    model = t.SVC(C=10, gamma=0.2, device="cuda").fit(data, y)
    assert np.sum(np.abs(model.dual_coef_) < 10) > 4096
    assert binary_gap(model, rbf_kernel(data, gamma=0.2), y) <= model.tol


def test_a_diagonal_takes_a_bounded_number_of_bases_at_once(device, monkeypatch):
    sequences, sizes = make_sequences(40, 90).X + ["ACGT" * 200], []  # noqa: RUF005
    expected = GappedKmer(6, 4, 2)(sequences[:3], sequences)
    doubled = words.Words.with_other_strand
    monkeypatch.setattr(base, "_LETTERS_AT_ONCE", 500)
    monkeypatch.setattr(
        words.Words, "with_other_strand", lambda own, n: sizes.append(len(own.letters)) or doubled(own, n)
    )
    found = GappedKmer(6, 4, 2, method="convolution")(sequences[:3], sequences, device=device)
    np.testing.assert_allclose(found, expected, atol=1e-12)
    assert sorted(sizes)[-2:] == [450, 800]


def test_the_bench_command_prints_what_the_checks_found(pose, monkeypatch):
    faults = {"smo": None, "match_words": "does not build or run here (no compiler)"}
    monkeypatch.setattr("torchsvm_ops.check_all", lambda device: faults)
    monkeypatch.setattr("torchsvm.benchmark.scaling.measure", lambda *arguments, **options: [])
    monkeypatch.setattr("torchsvm.benchmark.scaling.remember", lambda *arguments: None)
    said = CliRunner().invoke(app, ["bench"]).stdout
    assert "cuda:0: 1 of 2 ops agree" in said
    assert "match_words does not build or run here (no compiler), so its host twin stands in" in said
    assert json.loads(CliRunner().invoke(app, ["bench", "--json"]).stdout)["ops"]["cuda:0"]["faults"] == faults
