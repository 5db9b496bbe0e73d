"""Turns a `device=` argument into a device."""

from typing import Any

import torch

CPU = torch.device("cpu")
DeviceLike = str | int | torch.device

# Multiply-adds that two CPU cores do in about 50 ms. An estimate: the break-even has not been measured on a GPU.
_LEAST_WORK_FOR_CUDA = 5e9


def choose_device(requested: DeviceLike, *, work: float, data_device: torch.device = CPU) -> torch.device:
    """The device for a job of `work` multiply-adds. With "auto", data that is on a GPU already stays there."""
    if requested == "auto":
        if data_device.type == "cuda":
            return data_device
        return torch.device("cuda") if work >= _LEAST_WORK_FOR_CUDA and torch.cuda.is_available() else CPU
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


def _parse(requested: DeviceLike) -> torch.device:
    try:
        return torch.device("cuda", requested) if isinstance(requested, int) else torch.device(requested)
    except (RuntimeError, TypeError) as error:
        raise ValueError(f"device={requested!r} names no device. Use 'auto', 'cpu', 'cuda' or 'cuda:1'.") from error
