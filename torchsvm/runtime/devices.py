"""Turns a `device=` argument into a device."""

import os
import re
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import torch

from torchsvm.runtime import thresholds

CPU = torch.device("cpu")
DeviceLike = str | int | torch.device


def choose_device(requested: DeviceLike, *, work: float, data_device: torch.device = CPU) -> torch.device:
    """The device for a job of `work` multiply-adds. With "auto", data that is on a GPU already stays there."""
    if requested == "auto":
        if data_device.type == "cuda":
            return data_device
        is_worth_it = work > thresholds.NEVER_WORTH_CUDA and _has_cuda() and work >= _threshold()
        if is_worth_it:
            return _working(torch.device("cuda"))
        return CPU
    device = _parse(requested)
    if device.type == "cuda" and _is_forked_from_cuda():
        raise ValueError(
            f"device={requested!r} cannot be used in a process that was forked after its parent had used CUDA. "
            "Start workers by the 'spawn' method, as joblib does, or use 'cpu' or 'auto'."
        )
    if not is_present(device):
        raise ValueError(f"device={requested!r} is not available on this machine. Use 'cpu', or 'auto'.")
    if device.type == "mps":
        raise ValueError("device='mps' has no float64, which the solvers need. Use 'cpu'.")
    if device.type == "cpu":
        return CPU
    return _working(device)


def is_present(requested: DeviceLike) -> bool:
    """Whether this process has the device."""
    if requested == "auto":
        return True
    device = _parse(requested)
    if device.type == "cpu":
        return True
    if device.type == "cuda" and not _has_cuda():
        return False
    module: Any = getattr(torch, device.type, None)
    if not (hasattr(module, "device_count") and module.is_available()):
        return False
    return (device.index or 0) < module.device_count()


def _has_cuda() -> bool:
    return not _is_forked_from_cuda() and torch.cuda.is_available()


def _is_forked_from_cuda() -> bool:
    return torch.cuda._is_in_bad_fork()


def _working(device: torch.device) -> torch.device:
    """The device if torch can run code on it, and otherwise the CPU. torch lists cards that it has no code for."""
    return device if _runs_code(device) else CPU


@cache
def _runs_code(device: torch.device) -> bool:
    try:
        torch.ones(1, device=device).add_(1).item()
    except torch.OutOfMemoryError:
        raise  # The card works, and may have room later.
    except RuntimeError as error:
        reason = str(error).strip().partition("\n")[0]
        warnings.warn(
            f"torch {torch.__version__} cannot run on {device} ({reason}), so torchsvm uses the CPU. If the card is "
            "older than this torch supports, install a build for an earlier CUDA.",
            RuntimeWarning,
            stacklevel=4,
        )
        return False
    return True


def remember_threshold(work: float) -> Path:
    """From now on, and in later processes, "auto" takes this model of GPU for so much work or more."""
    path = _threshold_file()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{work:g}\n")
    return path


def _threshold() -> float:
    """The least work for which "auto" takes the GPU: as measured on this hardware, or else the default."""
    try:
        return float(_threshold_file().read_text())
    except (OSError, ValueError, RuntimeError):  # The last is for a user with no home.
        return thresholds.LEAST_WORK_FOR_CUDA


def _threshold_file() -> Path:
    """Named after the hardware, since a cluster's machines share a home folder."""
    name = re.sub(r"\W+", "-", f"{torch.cuda.get_device_name()} {os.cpu_count()} cores")
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "torchsvm", f"{name}.txt").expanduser()


def _parse(requested: DeviceLike) -> torch.device:
    try:
        if isinstance(requested, int):
            return torch.device("cuda", requested)
        return torch.device(requested)
    except (RuntimeError, TypeError) as error:
        raise ValueError(f"device={requested!r} names no device. Use 'auto', 'cpu', 'cuda' or 'cuda:1'.") from error
