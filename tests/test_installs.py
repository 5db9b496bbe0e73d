"""What differs between users' machines: libraries' versions, permissions, code pages and threads."""

import errno
import os
import shutil
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pytest
import sklearn.linear_model
import sklearn.model_selection
import torch

import torchsvm
from tests.support.reference import ROOT, blobs, run_python
from torchsvm_ops.cpu import lanes, thin_product

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX's modes and pipes")


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return torchsvm.SVC().fit([[0.0], [1.0]], ["γδ T", "B"])


@pytest.mark.parametrize("alpha", [0.02, 30])
def test_logistic_regressions_alpha_is_one_over_c(alpha):
    X, y = blobs(80, classes=3)
    if "alpha" in sklearn.linear_model.LogisticRegression().get_params():
        strength = {"alpha": alpha}
    else:
        strength = {"C": 1 / alpha}
    expected = sklearn.linear_model.LogisticRegression(**strength, tol=1e-10, max_iter=2000).fit(X, y)
    found = torchsvm.LogisticRegression(alpha=alpha, tol=1e-10).fit(X, y)
    np.testing.assert_allclose(found.coef_, expected.coef_, atol=1e-5)
    with pytest.raises(ValueError, match="either 'alpha' or 'C'"):
        found.set_params(C=2).fit(X, y)


def test_a_search_over_alpha_gives_the_scores_of_separate_fits():
    X, y = blobs(40, columns=300)
    arguments = (torchsvm.LogisticRegression(tol=1e-9), {"alpha": [50, 1, 0.01, 3]})
    scores = [
        search(*arguments, scoring="neg_log_loss", cv=2).fit(X, y).cv_results_["mean_test_score"]
        for search in (torchsvm.GridSearchCV, sklearn.model_selection.GridSearchCV)
    ]
    np.testing.assert_allclose(*scores, atol=1e-5)


@posix_only
@pytest.mark.parametrize(("umask", "mode"), [(0o022, 0o644), (0o002, 0o664)])
def test_a_new_model_file_follows_the_umask_and_an_old_one_keeps_its_mode(umask, mode, model):
    path = Path("model.tsvm")
    previous = os.umask(umask)
    try:
        torchsvm.save(model, path)
    finally:
        os.umask(previous)
    assert stat.S_IMODE(path.stat().st_mode) == mode
    path.chmod(0o640)
    torchsvm.save(model, path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


@posix_only
def test_a_pipe_is_written_to_and_not_replaced(model):
    pipe = Path("pipe")
    os.mkfifo(pipe)
    end = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)  # The pipe has room for so small a model.
    torchsvm.save(model, pipe)
    Path("copy.tsvm").write_bytes(os.read(end, 1 << 16))
    os.close(end)
    assert pipe.is_fifo()
    assert torchsvm.load("copy.tsvm").predict([[0.1]]).tolist() == ["γδ T"]


@pytest.mark.parametrize(
    ("step", "code"), [("write_bytes", errno.ENOSPC), ("replace", errno.EACCES)], ids=["a full disk", "a file in use"]
)
def test_a_failure_to_write_is_an_oserror_and_the_old_file_stays(step, code, model, monkeypatch):
    def fail(*_):
        raise OSError(code, os.strerror(code))

    Path("model.tsvm").write_text("old")
    monkeypatch.setattr(Path, step, fail)
    with pytest.raises(OSError, match=os.strerror(code)):
        torchsvm.save(model, "model.tsvm")
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"model.tsvm": "old"}


def test_redirected_output_is_utf8_whatever_the_code_page(model):
    for package in ("anndata", "bs4", "xopen"):
        pytest.importorskip(package)
    torchsvm.save(model, "model.tsvm")
    Path("new.csv").write_text("sample,x\nS1,0.1\nS2,0.9\n")
    arguments = ("-m", "torchsvm", "predict", "model.tsvm", "new.csv")
    run = run_python(*arguments, env={"PYTHONIOENCODING": "cp1252"}, encoding="utf-8")
    assert "γδ T" in run.stdout, run.stderr


def test_the_ops_run_where_nothing_can_be_written(tmp_path):
    """Files stand where Numba would make its folders, since permissions do not bind an administrator."""
    package = tmp_path / "torchsvm_ops"
    shutil.copytree(ROOT / "kernels/torchsvm_ops", package, ignore=shutil.ignore_patterns("__pycache__"))
    home = tmp_path / "home"
    for blocked in (home, package / "cpu/__pycache__"):
        blocked.touch()
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= {"HOME": str(home), "XDG_CACHE_HOME": str(home), "PYTHONPATH": str(tmp_path)}
    program = "import torch, torchsvm_ops.cpu as cpu; x = torch.ones(1, 3)"
    program += "; print(cpu.__file__, cpu.thin_product(x, x.T))"
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, env=environment, cwd=tmp_path)
    assert run.stdout.split() == [str(package / "cpu/__init__.py"), "tensor([[3.]])"], run.stderr


def test_on_macos_lanes_need_no_threading_layer_of_numbas(monkeypatch):
    monkeypatch.setattr(lanes, "_USES_PYTHONS_THREADS", True)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 3)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    monkeypatch.delattr(numba, "set_num_threads")
    random = np.random.default_rng(0)
    matrix = random.normal(size=(1001, 300))
    vectors = random.normal(size=(4, 300, 2))
    with ThreadPoolExecutor(2) as callers:
        found = list(callers.map(lambda part: thin_product(torch.tensor(matrix), torch.tensor(part)), vectors))
    np.testing.assert_allclose(torch.stack(found), matrix @ vectors, atol=1e-11)
