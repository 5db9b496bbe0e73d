"""Threads that take tasks as they come free, and sleep when there are none.

OpenMP gives each thread a fixed share of an operator, and spins until the last has finished. So when another program
has a core, every operator waits for that core. Within `sharing`, torch runs on one thread, and `share` hands whole
tasks to as many threads as torch had. A thread that is held up then takes fewer of them.
"""

import ctypes
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, TypeVar

import torch

MOST_WORKERS = 16  # More would queue for Python's lock, so with more threads OpenMP keeps the work.
TASKS_A_WORKER = 2  # At the least, so that one can make up for another that is held up.
Task = TypeVar("Task")


class _ThreadState(threading.local):
    n_workers = 0  # The threads that share the work, within `sharing` or one of its tasks.
    is_in_task = False


_state = _ThreadState()


def is_sharing() -> bool:
    return _state.n_workers > 0


def n_threads() -> int:
    """The threads that work which starts here can use, whether they are workers or torch's own."""
    if _state.is_in_task:
        return 1
    return _state.n_workers or torch.get_num_threads()


def n_side_by_side() -> int:
    """How many tasks may be holding memory at this time."""
    return max(_state.n_workers, 1)


def can_share() -> bool:
    if is_sharing():
        return True
    has_openmp = hasattr(_torch_library(), "omp_set_num_threads")
    # A trace records only the calling thread.
    return has_openmp and torch.get_num_threads() <= MOST_WORKERS and not torch.jit.is_tracing()


@contextmanager
def sharing(is_wanted: bool = True) -> Iterator[None]:
    """Let `share` use this thread's cores, in place of torch. No other thread's settings change."""
    if not is_wanted or is_sharing() or not can_share():
        yield
        return
    n_workers = torch.get_num_threads()
    with _torch_on_one_thread(), _with_workers(n_workers, is_in_task=False):
        yield


def share(work: Callable[[Task], object], tasks: Iterable[Task]) -> None:
    """Do the tasks, starting them in order. Within `sharing` they run side by side, so each writes to its own place."""
    waiting = deque(tasks)
    n_workers = _state.n_workers
    n_helpers = min(n_workers, len(waiting)) - 1
    if n_helpers < 1 or _state.is_in_task:
        for task in waiting:
            work(task)
        return
    is_inference = torch.is_inference_mode_enabled()  # Tensors made in that mode can only be written in it.
    helpers = []
    try:
        with suppress(RuntimeError):  # Python starts no more work on other threads once the main one has ended.
            for _ in range(n_helpers):
                helpers.append(_pool(os.getpid()).submit(_help, work, waiting, n_workers, is_inference))
        _take_tasks(work, waiting, n_workers)
    finally:
        waiting.clear()
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()  # Raises what it raised.


def share_if_many(work: Callable[[Task], object], tasks: Sequence[Task]) -> None:
    """For tasks that can share their own parts. Unless there are enough to go round, they are done one by one."""
    if len(tasks) >= TASKS_A_WORKER * n_threads():
        share(work, tasks)
        return
    for task in tasks:
        work(task)


def _help(work: Callable[[Task], object], waiting: deque[Task], n_workers: int, is_inference: bool) -> None:
    with _torch_on_one_thread(), torch.inference_mode(is_inference), torch.no_grad():
        _take_tasks(work, waiting, n_workers)


def _take_tasks(work: Callable[[Task], object], waiting: deque[Task], n_workers: int) -> None:
    try:
        with _with_workers(n_workers, is_in_task=True):
            while True:
                try:
                    task = waiting.popleft()
                except IndexError:
                    return
                work(task)
    finally:
        waiting.clear()  # After an error or Ctrl-C, the others stop too.


@contextmanager
def _with_workers(count: int, *, is_in_task: bool) -> Iterator[None]:
    before = (_state.n_workers, _state.is_in_task)
    try:
        _state.n_workers = count
        _state.is_in_task = is_in_task
        yield
    finally:
        _state.n_workers, _state.is_in_task = before


@contextmanager
def _torch_on_one_thread() -> Iterator[None]:
    """For the calling thread alone. `torch.set_num_threads` would also decide for every thread that starts later."""
    library = _torch_library()
    set_mkl_threads = getattr(library, "MKL_Set_Num_Threads_Local", int)  # Some builds have no MKL.
    openmp_threads = torch.get_num_threads()
    mkl_threads = set_mkl_threads(1)
    try:
        library.omp_set_num_threads(1)
        yield
    finally:
        library.omp_set_num_threads(openmp_threads)
        set_mkl_threads(mkl_threads)


@cache
def _torch_library() -> Any:
    """Its calls keep Python's lock, because they take less time than handing that over."""
    return ctypes.PyDLL(torch._C.__file__)


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(max(os.cpu_count() or 1, MOST_WORKERS), thread_name_prefix="torchsvm")
