"""Runs a compiled loop on as many threads as torch has. Each thread is a lane that takes its share of the work."""

import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numba
import torch
from torch import Tensor

from torchsvm_ops import workers


def _jit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Numba's decorator, which keeps the compiled code on disk if there is anywhere to write it."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # A read-only install, with no home. The cache holds code, so a shared /tmp will not do.
            return numba.njit(**options)(function)

    return decorate


# No "nnan" or "ninf": an infinite bound is a hard margin.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"arcp", "contract", "nsz", "reassoc"}}
compiled = _jit(**_OPTIONS)
# For the parts of a hot loop. A real call passes each array as seven words, and counts its references atomically.
inlined = _jit(forceinline=True, **_OPTIONS)
threaded = _jit(parallel=True)

# torch brings its own OpenMP to macOS. Numba's threading layer may load another, and two of them abort the process.
_USES_PYTHONS_THREADS = sys.platform == "darwin"
_LEAST_WORK_FOR_THREADS = 200_000
_LANES_A_WORKER = 4  # So that one worker can make up for another that is held up.
_ONE_LAUNCH_AT_A_TIME = threading.Lock()  # Numba's fallback thread pool aborts on concurrent launches.


def launch(lane: Callable[..., None], all_lanes: Callable[..., None], work: int, *arguments: Tensor | int) -> None:
    """Call `lane(0, 1, *arguments)` for a small job, or else `all_lanes(n_lanes, arguments)`.

    `lane` is a compiled function whose first arguments are its own number and the number of lanes. `all_lanes` calls it
    in a parallel loop. Tensors are passed as arrays on the same memory. `work` is about how many steps the job takes.
    Within `workers.sharing`, the workers take the lanes as tasks.
    """
    arrays = tuple(value.detach().numpy() if isinstance(value, Tensor) else value for value in arguments)
    if workers.is_sharing():
        n_tasks = max(min(most_lanes(), work // _LEAST_WORK_FOR_THREADS), 1)
        workers.share(lambda number: lane(number, n_tasks, *arrays), range(n_tasks))
        return
    torch_threads = torch.get_num_threads()
    n_lanes = min(torch_threads, numba.config.NUMBA_NUM_THREADS)
    if n_lanes == 1 or work < _LEAST_WORK_FOR_THREADS:
        lane(0, 1, *arrays)
        return
    if _USES_PYTHONS_THREADS:  # The lanes free the GIL.
        list(_pool(os.getpid()).map(lambda number: lane(number, n_lanes, *arrays), range(n_lanes)))
        return
    with _ONE_LAUNCH_AT_A_TIME:
        numba_threads = numba.get_num_threads()
        numba.set_num_threads(n_lanes)
        try:
            all_lanes(n_lanes, arrays)
        finally:
            numba.set_num_threads(numba_threads)
            if torch.get_num_threads() != torch_threads:  # Numba's start-up resets the OpenMP setting they share.
                torch.set_num_threads(torch_threads)


def most_lanes() -> int:
    """How many lanes a `launch` from here can have."""
    n_threads = workers.n_threads()
    if workers.is_sharing() and n_threads > 1:
        return _LANES_A_WORKER * n_threads
    return n_threads


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS)
