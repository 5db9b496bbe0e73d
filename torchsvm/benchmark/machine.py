"""What a figure was measured on."""

import platform
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil

import torchsvm

_LIBRARIES = ("torch", "triton", "numba", "numpy", "scipy", "scikit-learn")


def devices() -> list[str]:
    """The CPU, and each GPU that works."""
    import torch

    from torchsvm.runtime import choose_device

    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    return ["cpu", *(gpu for gpu in gpus if choose_device(gpu, work=0).type == "cuda")]


def check_ops(gpu: str) -> dict[str, Any]:
    """Whether each op works on this GPU, with the reason for any that does not, and the passes of its tensor cores."""
    import torch

    import torchsvm_ops as ops

    device = torch.device(gpu)
    return {"faults": ops.check_all(device), "tensor_core_passes": list(ops.tensor_core_passes(device))}


def describe(*peers: str) -> dict[str, Any]:
    """The hardware, and the versions of those of our libraries and of these `peers` that are installed."""
    import torch

    versions = {"python": platform.python_version(), "torchsvm": torchsvm.__version__}
    for name in (*_LIBRARIES, *peers):
        for distribution in metadata.distributions(name=name):  # There is none if it is not installed.
            versions[name] = distribution.version
    return {
        "cpu": _processor(),
        "threads": torch.get_num_threads(),
        "memory_gb": round(psutil.virtual_memory().total / 2**30, 1),
        "gpus": [torch.cuda.get_device_name(device) for device in devices()[1:]],
        "system": f"{platform.system()} {platform.machine()}",
        "versions": versions,
    }


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    if listing.exists():
        for line in listing.read_text().splitlines():
            if line.startswith("model name"):
                return line.split(":")[1].strip()
    return platform.processor()
