"""How much memory is free, and how to take it cheaply."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil
import torch
from torch import Tensor

CGROUP_ROOT = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")
_NEVER_REFUSED = 1 << 24  # Bytes. Asking what is free would take longer than such a job.


def empty(*shape: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """An uninitialised float tensor. On the host NumPy allocates it: its huge pages fault in six times faster."""
    if device.type == "cpu":
        return torch.from_numpy(np.empty(shape, f"f{dtype.itemsize}"))
    return torch.empty(shape, dtype=dtype, device=device)


def spans(length: int, longest: int, *, unit: int = 1) -> Iterator[slice]:
    """Near-equal slices that cover `range(length)`, start on multiples of `unit`, and fit `longest` (or one unit)."""
    n_units = -(-length // unit)  # Division that rounds up.
    most_units = max(longest // unit, 1)
    n_parts = -(-n_units // most_units)
    for part in range(n_parts):
        first_unit = n_units * part // n_parts
        next_unit = n_units * (part + 1) // n_parts
        yield slice(first_unit * unit, min(next_unit * unit, length))


def free_bytes(device: torch.device) -> int:
    """What this process can still take on `device`, within the limits of its container or batch job."""
    if device.type == "cpu":
        return min([psutil.virtual_memory().available, *_cgroup_headroom()])
    module = torch.get_device_module(device)
    unreserved, _ = module.mem_get_info(device)
    return unreserved + module.memory_reserved(device) - module.memory_allocated(device)


def require_memory(size: float, device: torch.device, job: str, remedy: str) -> None:
    """Refuse at once a job that needs `size` bytes, if fewer are free. `job` and `remedy` go into the message."""
    if size <= _NEVER_REFUSED:
        return
    free = free_bytes(device)
    if size > free:
        raise MemoryError(
            f"{job} needs {size / 2**30:,.1f} GB on {device}, where {free / 2**30:,.1f} are free. {remedy}"
        )


def _cgroup_headroom() -> Iterator[int]:
    """The bytes left under the limit of each control group above this process that has a memory limit."""
    if not OWN_CGROUPS.exists():
        return
    for line in OWN_CGROUPS.read_text().splitlines():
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
        group = Path(path.lstrip("/"))
        for ancestor in (group, *group.parents):
            folder = root / ancestor
            if not (folder / limit_file).exists():
                continue
            limit = (folder / limit_file).read_text().strip()
            if limit != "max":
                yield max(int(limit) - _cgroup_use(folder, used_key), 0)


def _cgroup_use(folder: Path, key: str) -> int:
    """One of a group's statistics. Its total use would count cached files, which give way when memory is needed."""
    file = folder / "memory.stat"
    if not file.exists():
        return 0
    statistics = dict(line.split() for line in file.read_text().splitlines())
    return int(statistics.get(key, 0))
