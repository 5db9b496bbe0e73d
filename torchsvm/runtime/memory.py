"""How much memory is free, and how to take it cheaply."""

import math
import multiprocessing
import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.dummy import DummyProcess
from pathlib import Path

import numpy as np
import psutil
import torch
from torch import Tensor

from torchsvm_ops import workers

CGROUP_ROOT = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")
_NEVER_REFUSED = 1 << 24  # Bytes. Asking what is free would take longer than such a job.
_PAGE = 1 << 12  # Bytes, as is the next.
_FAULTED_AT_ONCE = 1 << 22


def empty(*shape: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """An uninitialised float tensor. On the host NumPy allocates it: its huge pages fault in six times faster."""
    if device.type == "cpu":
        return torch.from_numpy(np.empty(shape, f"f{dtype.itemsize}"))
    return torch.empty(shape, dtype=dtype, device=device)


def fault_in(fresh: Tensor) -> None:
    """Have the workers touch each page of an uninitialised, contiguous tensor, each in a part of its own.

    Workers that write side by side into the same rows would else meet on each huge page, and all clear it.
    """
    if not workers.is_sharing() or workers.n_threads() == 1 or fresh.nbytes < 2 * _FAULTED_AT_ONCE:
        return
    one_a_page = fresh.view(-1)[:: _PAGE // fresh.itemsize]
    workers.share(Tensor.zero_, one_a_page.split(_FAULTED_AT_ONCE // _PAGE))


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


def n_sharing_memory(device: torch.device) -> int:
    """How many fits may be taking this device's memory at once, as the workers of `n_jobs` or of torchrun are."""
    n_processes = max(int(os.environ.get("LOCAL_WORLD_SIZE", 1)), _n_worker_processes())
    count = n_processes * _n_worker_threads()
    if device.type == "cpu":
        return count
    return math.ceil(count / torch.get_device_module(device).device_count())


def _n_worker_processes() -> int:
    """The size of the pool that this process works in. No pool tells its workers, so they count each other."""
    if multiprocessing.parent_process() is None:
        return 1
    count = 0
    for sibling in psutil.Process(os.getppid()).children():
        with suppress(psutil.Error):  # It has ended since.
            command = " ".join(sibling.cmdline())
            count += bool(command) and "resource_tracker" not in command
    return max(count, 1)


def _n_worker_threads() -> int:
    """The same for joblib's threads, which are those of multiprocessing's `ThreadPool`."""
    if not isinstance(threading.current_thread(), DummyProcess):
        return 1
    return sum(isinstance(thread, DummyProcess) for thread in threading.enumerate())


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
