"""Turns a `device=` argument into a device."""

import os
import re
from pathlib import Path
from typing import Any

import torch

CPU = torch.device("cpu")
DeviceLike = str | int | torch.device

# Multiply-adds that two CPU cores do in about 50 ms. It stands until `torchsvm bench` has measured the break-even.
_LEAST_WORK_FOR_CUDA = 5e9
_NEVER_WORTH_CUDA = 1e7  # Asking for the GPU's name would take longer.


def choose_device(requested: DeviceLike, *, work: float, data_device: torch.device = CPU) -> torch.device:
    """The device for a job of `work` multiply-adds. With "auto", data that is on a GPU already stays there."""
    if requested == "auto":
        if data_device.type == "cuda":
            return data_device
        is_worth_it = work > _NEVER_WORTH_CUDA and torch.cuda.is_available() and work >= _threshold()
        return torch.device("cuda") if is_worth_it else CPU
    device = _parse(requested)
    if not is_present(device):
        raise ValueError(f"device={requested!r} is not available on this machine. Use 'cpu', or 'auto'.")
    if device.type == "mps":
        raise ValueError("device='mps' has no float64, which the solvers need. Use 'cpu'.")
    return CPU if device.type == "cpu" else device


def is_present(requested: DeviceLike) -> bool:
    if requested == "auto":
        return True
    device = _parse(requested)
    if device.type == "cpu":
        return True
    module: Any = getattr(torch, device.type, None)
    return hasattr(module, "device_count") and module.is_available() and (device.index or 0) < module.device_count()


def remember_threshold(work: float) -> Path:
    """From now on, and in later processes, "auto" takes this model of GPU for so much work or more."""
    (path := _threshold_file()).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{work:g}\n")
    return path


def _threshold() -> float:
    try:
        return float(_threshold_file().read_text())
    except (OSError, ValueError):
        return _LEAST_WORK_FOR_CUDA


def _threshold_file() -> Path:
    """Named after the hardware, since a cluster's machines share a home folder."""
    name = re.sub(r"\W+", "-", f"{torch.cuda.get_device_name()} {os.cpu_count()} cores")
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "torchsvm", f"{name}.txt").expanduser()


def _parse(requested: DeviceLike) -> torch.device:
    try:
        return torch.device("cuda", requested) if isinstance(requested, int) else torch.device(requested)
    except (RuntimeError, TypeError) as error:
        raise ValueError(f"device={requested!r} names no device. Use 'auto', 'cpu', 'cuda' or 'cuda:1'.") from error
