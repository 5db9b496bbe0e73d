"""`SVC` among the caller's settings, processes and torch code."""

import pickle
import signal

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

from tests.support.reference import blobs, run_python
from torchsvm import SVC
from torchsvm.kernels import RBF, Exponential, Linear


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kernel": "linear"},
        {"kernel": "poly", "multiclass": "ovr"},
        {"kernel": "sigmoid", "decision_function_shape": "ovo"},
        {"kernel": (RBF().on([0, 1]) * Exponential() + Linear() ** 2).normalized()},
    ],
    ids=str,
)
def test_the_module_gives_the_scores_and_their_gradient(options, classes, device):
    X, y = blobs(60, classes=classes)
    model = SVC(device=device, **options).fit(X, y)
    module = model.to_module()
    np.testing.assert_allclose(module(torch.tensor(X)), model.decision_function(X), atol=1e-9)
    assert torch.autograd.gradcheck(module, torch.tensor(blobs(3, seed=1)[0], requires_grad=True))
    on_support = torch.tensor(X[model.support_], requires_grad=True)
    module(on_support).sum().backward()
    assert on_support.grad.isfinite().all()


def test_the_module_moves_and_casts_like_any_other(device):
    X, y = blobs(60, 40)
    X[X < 1] = 0
    model = SVC().fit(sparse.csr_array(X), y)
    module = pickle.loads(pickle.dumps(model.to_module())).to(device).float()
    scores = module(torch.tensor(X, dtype=torch.float32, device=device))
    assert (scores.dtype, scores.device.type) == (torch.float32, device)
    np.testing.assert_allclose(scores.cpu(), model.decision_function(X), atol=1e-4)


def test_the_module_of_a_precomputed_kernel_takes_kernel_rows():
    X, y = blobs(40)
    model = SVC(kernel="precomputed").fit(X @ X.T, y)
    np.testing.assert_allclose(model.to_module()(torch.tensor(X[:5] @ X.T)), model.decision_function(X[:5] @ X.T))


def test_the_callers_settings_change_nothing_and_are_left_as_found(device):
    X, y = blobs(3000, 100, dtype=np.float32)
    expected = SVC(device=device).fit(X, y).decision_function(X)
    threads, torch_state = torch.get_num_threads(), torch.get_rng_state()
    numpy_state = pickle.dumps(np.random.get_state())  # noqa: NPY002
    torch.set_float32_matmul_precision("medium")
    torch.set_default_dtype(torch.float16)
    try:
        with torch.autocast("cpu"), torch.autocast(device), torch.inference_mode():
            model = SVC(device=device).fit(X, y)
            np.testing.assert_array_equal(model.decision_function(X), expected)
            assert torch.is_autocast_enabled(device)
            assert torch.is_inference_mode_enabled()
        assert (torch.get_float32_matmul_precision(), torch.get_default_dtype()) == ("medium", torch.float16)
    finally:
        torch.set_float32_matmul_precision("highest")
        torch.set_default_dtype(torch.float32)
    np.testing.assert_array_equal(model.decision_function(X), expected)
    assert torch.get_num_threads() == threads
    assert torch.equal(torch.get_rng_state(), torch_state)
    assert pickle.dumps(np.random.get_state()) == numpy_state  # noqa: NPY002


def test_a_pickle_works_on_a_machine_with_no_gpu(device, tmp_path):
    X, y = blobs(90, classes=3)
    models = [SVC(kernel=k, device=device).fit(torch.tensor(X, device=device), y) for k in ("linear", RBF().on([0, 2]))]
    (tmp_path / "models").write_bytes(pickle.dumps((X, [(model, model.decision_function(X)) for model in models])))
    script = """if True:
        import pickle, numpy, torch
        X, models = pickle.load(open("models", "rb"))
        for model, expected in models:
            assert numpy.allclose(model.decision_function(X), expected)
            assert numpy.allclose(model.to_module()(torch.tensor(X)), expected)
            assert len(model.predict(X)) == 90
    """
    run = run_python("-c", script, cwd=tmp_path, env={"CUDA_VISIBLE_DEVICES": ""})
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_folds_run_in_parallel(backend):
    from joblib import parallel_config

    X, y = blobs(2000, classes=3)
    with parallel_config(backend):
        scores = cross_val_score(clone(SVC(tol=1e-6)), X, y, n_jobs=2)
    np.testing.assert_array_equal(scores, cross_val_score(SVC(tol=1e-6), X, y))


def test_a_forked_child_can_fit_and_the_thread_count_is_kept():
    script = """if True:
        import multiprocessing, torch
        from tests.support.reference import blobs
        from torchsvm import SVC
        def score(seed):
            return SVC(device="cpu").fit(*blobs(3000, 200, seed=seed)).score(*blobs(3000, 200, seed=seed))
        torch.set_num_threads(3)
        expected = score(0)
        assert torch.get_num_threads() == 3
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.map(score, [0]) == [expected]
    """
    run = run_python("-c", script, timeout=240)
    assert run.returncode == 0, run.stderr


def test_a_signal_interrupts_a_long_fit():
    def interrupt(*_):
        raise KeyboardInterrupt

    model, previous = SVC(C=1e6, gamma=1, device="cpu"), signal.signal(signal.SIGALRM, interrupt)
    SVC().fit(*blobs(3000))
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(*blobs(20_000, 3))
    finally:
        signal.signal(signal.SIGALRM, previous)
    with pytest.raises(Exception, match="not fitted"):
        model.predict(np.zeros((1, 3)))
