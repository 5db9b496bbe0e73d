"""Runs a compiled loop on as many threads as torch has. Each thread is a lane that takes its share of the work."""

import threading
from collections.abc import Callable

import numba
import torch
from torch import Tensor

# No "nnan" or "ninf": an infinite bound is a hard margin.
compiled = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"arcp", "contract", "nsz", "reassoc"})
threaded = numba.njit(cache=True, parallel=True)

_LEAST_WORK_FOR_THREADS = 200_000
_ONE_LAUNCH_AT_A_TIME = threading.Lock()  # Numba's fallback thread pool aborts on concurrent launches.


def launch(lane: Callable[..., None], all_lanes: Callable[..., None], work: int, *arguments: Tensor | int) -> None:
    """Call `lane(0, 1, *arguments)` for a small job, or else `all_lanes(n_lanes, arguments)`.

    `lane` is a compiled function whose first arguments are its own number and the number of lanes. `all_lanes` calls it
    in a parallel loop. Tensors are passed as arrays on the same memory. `work` is about how many steps the job takes.
    """
    arrays = tuple(value.detach().numpy() if isinstance(value, Tensor) else value for value in arguments)
    torch_threads = torch.get_num_threads()
    n_lanes = min(torch_threads, numba.config.NUMBA_NUM_THREADS)
    if n_lanes == 1 or work < _LEAST_WORK_FOR_THREADS:
        lane(0, 1, *arrays)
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
