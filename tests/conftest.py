import os

import pytest
import torch

HAS_CUDA = torch.cuda.is_available()
if not HAS_CUDA:
    os.environ["TRITON_INTERPRET"] = "1"  # Read when an op is defined, so it is set before any is imported.

from bench.data import Unavailable  # noqa: E402
from bench.posing import posing_as_cuda  # noqa: E402


@pytest.fixture(params=["cpu", pytest.param("cuda" if HAS_CUDA else "posing", marks=pytest.mark.gpu_check)])
def device(request):
    """The CPU, and then real CUDA or, where there is none, CPU tensors that pose as CUDA ones."""
    if request.param == "posing":
        with posing_as_cuda():
            yield "cuda"
    else:
        yield request.param


@pytest.fixture(autouse=True)
def no_measured_threshold(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def pose():
    if HAS_CUDA:
        pytest.skip("CPU tensors pose as CUDA ones only where there is no GPU")
    with posing_as_cuda() as mode:
        yield mode


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except Unavailable as reason:
        pytest.skip(str(reason))
