from types import SimpleNamespace

import pytest
import torch

from torchsvm_ops import cpu, host


@pytest.fixture(params=["numba", "host", pytest.param("triton", marks=pytest.mark.gpu_check)])
def twin(request):
    """An implementation of the ops, and its device. With no GPU, Triton runs in its interpreter."""
    device = "cuda" if torch.cuda.is_available() and request.param != "numba" else "cpu"
    if request.param == "triton":
        pytest.importorskip("triton")
        from torchsvm_ops import cuda

        return SimpleNamespace(ops=cuda, device=device)
    return SimpleNamespace(ops=cpu if request.param == "numba" else host, device=device)
