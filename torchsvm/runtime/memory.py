"""How much memory is free, and how to take it cheaply."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil
import torch
from torch import Tensor

CGROUP_ROOT = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")
_NEVER_REFUSED = 1 << 24  # Asking what is free would take longer than such a job.


def empty(*shape: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """An uninitialised float tensor. On the host NumPy allocates it: its huge pages fault in six times faster."""
    if device.type == "cpu":
        return torch.from_numpy(np.empty(shape, f"f{dtype.itemsize}"))
    return torch.empty(shape, dtype=dtype, device=device)


def spans(length: int, longest: int, *, unit: int = 1) -> Iterator[slice]:
    """Near-equal slices that cover `range(length)`, start on multiples of `unit`, and fit `longest` (or one unit)."""
    n_units = -(-length // unit)
    count = -(-n_units // max(longest // unit, 1))
    for part in range(count):
        yield slice(n_units * part // count * unit, min(n_units * (part + 1) // count * unit, length))


def free_bytes(device: torch.device) -> int:
    """What this process can still take on `device`, within the limits of its container or batch job."""
    if device.type == "cpu":
        return min([psutil.virtual_memory().available, *_cgroup_headroom()])
    module = torch.get_device_module(device)
    return module.mem_get_info(device)[0] + module.memory_reserved(device) - module.memory_allocated(device)


def require_memory(size: float, device: torch.device, job: str, remedy: str) -> None:
    """Refuse at once a job that takes `size` bytes more than there are."""
    if size > _NEVER_REFUSED and size > (free := free_bytes(device)):
        raise MemoryError(
            f"{job} needs {size / 2**30:,.1f} GB on {device}, where {free / 2**30:,.1f} are free. {remedy}"
        )


def _cgroup_headroom() -> Iterator[int]:
    """Limit less use, for each control group above this process that has a memory limit."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers:  # Version 2.
            root = CGROUP_ROOT
            limit_file = "memory.max"
            used_key = "anon"
        elif "memory" in controllers.split(","):
            root = CGROUP_ROOT / "memory"
            limit_file = "memory.limit_in_bytes"
            used_key = "total_rss"
        else:
            continue
        own = Path(path.lstrip("/"))
        for folder in (root / part for part in (own, *own.parents)):
            if (folder / limit_file).exists() and (limit := (folder / limit_file).read_text().strip()) != "max":
                # The group's total use would count cached files, which give way when memory is needed.
                statistics = folder / "memory.stat"
                if statistics.exists():
                    used = dict(map(str.split, statistics.read_text().splitlines()))
                else:
                    used = {}
                yield max(int(limit) - int(used.get(used_key, 0)), 0)
