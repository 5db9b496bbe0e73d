"""Large matrix products, each by the fastest route on this processor that keeps the full precision of its dtype.

torch's product on a CPU is MKL's, which leaves AVX-512 unused on AMD's processors. There the work goes to NumPy's
OpenBLAS, one block to a worker. Where that cannot be, float32 goes to oneDNN, which is part of torch. It comes second
because it keeps half a megabyte of code for each of the last thousand shapes that it has met.

The route follows from the processor and the shapes, and never from a timing, so results repeat.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import torch
from llvmlite.binding import get_host_cpu_features
from threadpoolctl import ThreadpoolController
from torch import Tensor

from torchsvm.runtime.devices import CPU
from torchsvm.runtime.memory import empty, spans
from torchsvm.runtime.settings import own_settings
from torchsvm_ops import workers

# The sides of a block are multiples of these units, which fill the registers and leave oneDNN few shapes.
ROW_UNIT = 64
COLUMN_UNIT = 16
MOST_ROWS = 1024
MOST_COLUMNS = 256
# Multiply-adds. A smaller product is over before another route has been set up. It is kept this low because each route
# rounds in its own way, and a Gram measures its rounding on 64 samples.
LEAST_WORK = 64**3
LEAST_WORK_TO_SHARE = 2e7  # Less is over before a worker has woken.
LEAST_WORK_FOR_WORKERS = 5e8  # torch's threads spin for a while after their last job, which slows a shorter one.
_LEAST_SIDE = 8  # Of the result. With a shorter one, the time goes into reading the larger matrix.
_LEAST_DEPTH = 16  # With fewer terms in a sum, it goes into writing the result.
_SHORTEST_SHARE = 64
_OPENBLAS_WITH_AVX512 = ("SkylakeX", "Cooperlake", "SapphireRapids")

Route = Callable[[Tensor, Tensor], Tensor]


def product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right`, as a new tensor. It is fastest where `left` is the longer, and has contiguous rows.

    The routes other than torch's own ignore the caller's precision settings. torch's own needs `own_settings`.
    """
    route = _route(left, right)
    if route is None:
        return left @ right
    if workers.is_sharing():  # The caller's settings have been put aside already.
        return _in_blocks(route, left, right)
    with own_settings(CPU), workers.sharing():
        return _in_blocks(route, left, right)


def symmetric_product(matrix: Tensor) -> Tensor:
    """`matrix @ matrix.T`. On a CPU it computes little more than one triangle."""
    n = len(matrix)
    if not _is_plain(matrix) or n <= 2 * MOST_COLUMNS or n * matrix.numel() < LEAST_WORK_FOR_WORKERS:
        return product(matrix, matrix.T)
    out = empty(n, n, dtype=matrix.dtype, device=CPU)

    def fill(panel: slice) -> None:
        values = product(matrix[panel.start :], matrix[panel].T)
        out[panel, panel.start :] = values.T
        out[panel.start :, panel] = values

    with own_settings(CPU), workers.sharing():
        workers.share(fill, spans(n, min(n // 8, MOST_COLUMNS), unit=ROW_UNIT))
    return out


def shares(length: int, longest: int, *, unit: int, n_ways: int = 1) -> Iterator[slice]:
    """Like `spans`, but short enough to give each worker a few tasks, if each span is divided in `n_ways` more."""
    if workers.is_sharing() and workers.n_threads() > 1:
        even_share = length * n_ways // (workers.TASKS_A_WORKER * workers.n_threads())
        longest = min(longest, max(even_share, _SHORTEST_SHARE) + unit)
    return spans(length, longest, unit=unit)


def is_rerouted(left: Tensor, right: Tensor) -> bool:
    """Whether `product` is faster than torch's own for these, so that it also beats torch's fused `addmm`."""
    return _route(left, right) not in (None, torch.mm)


@cache
def is_mkl_slow() -> bool:
    """Whether torch multiplies with MKL, on one of AMD's processors that has AVX-512."""
    has_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    if not (has_avx512 and torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()):
        return False
    return get_host_cpu_features()["sse4a"]  # No other make has these instructions.


def _route(left: Tensor, right: Tensor) -> Route | None:
    """What multiplies a block of these matrices, or None where torch's own product is the best."""
    if not (_is_plain(left) and _is_plain(right) and left.dtype == right.dtype):
        return None
    n_rows, depth = left.shape
    n_columns = right.shape[1]
    least_work = LEAST_WORK if workers.is_sharing() else LEAST_WORK_FOR_WORKERS
    if n_rows * depth * n_columns < least_work:
        return None
    if min(n_rows, n_columns) >= _LEAST_SIDE and depth >= _LEAST_DEPTH and is_mkl_slow():
        if workers.can_share() and _openblas_has_avx512():
            return _by_openblas
        if left.dtype == torch.float32 and left.is_contiguous() and n_rows >= ROW_UNIT:
            return _by_onednn
    if workers.is_sharing() and workers.n_threads() > 1:  # Left to itself, torch would use one thread.
        return torch.mm
    return None


def _is_plain(matrix: Tensor) -> bool:
    """Whether it is a float matrix on the host, whose uses neither autograd nor a trace records."""
    is_tracked = (matrix.requires_grad and torch.is_grad_enabled()) or torch.jit.is_tracing()
    return matrix.is_cpu and matrix.ndim == 2 and matrix.dtype in (torch.float32, torch.float64) and not is_tracked


def _in_blocks(route: Route, left: Tensor, right: Tensor) -> Tensor:
    is_one_block = len(left) <= MOST_ROWS and right.shape[1] <= MOST_COLUMNS
    takes_any_shape = route is not _by_onednn
    is_shared = workers.n_threads() > 1 and left.numel() * max(right.shape[1], COLUMN_UNIT) >= LEAST_WORK_TO_SHARE
    if not is_shared and (is_one_block or takes_any_shape):
        return route(left, right)
    out = empty(len(left), right.shape[1], dtype=left.dtype, device=CPU)

    def fill(block: tuple[slice, slice]) -> None:
        rows, columns = block
        out[rows, columns] = route(left[rows], right[:, columns])

    column_spans = list(spans(right.shape[1], MOST_COLUMNS, unit=COLUMN_UNIT))
    row_spans = shares(len(left), MOST_ROWS, unit=ROW_UNIT, n_ways=len(column_spans))
    workers.share(fill, [(rows, columns) for rows in row_spans for columns in column_spans])
    return out


def _by_onednn(left: Tensor, right: Tensor) -> Tensor:
    """The columns are padded to whole units, and the rows beyond the last whole unit are left to torch."""
    n_columns = right.shape[1]
    n_whole = len(left) // ROW_UNIT * ROW_UNIT
    if not n_whole:
        return left @ right
    weights = right.T
    padding = -n_columns % COLUMN_UNIT
    if padding or not weights.is_contiguous():  # On strided weights oneDNN falls back to a plain loop.
        weights = empty(n_columns + padding, len(right), dtype=right.dtype, device=CPU)
        weights[:n_columns] = right.T
        weights[n_columns:] = 0
    values = torch.ops.mkldnn._linear_pointwise.default(left[:n_whole], weights, None, "none", [], "")
    if n_whole < len(left):
        return torch.cat([values[:, :n_columns], left[n_whole:] @ right])
    if padding:
        return values[:, :n_columns].contiguous()
    return values


def _by_openblas(left: Tensor, right: Tensor) -> Tensor:
    with _OPENBLAS.on_one_thread(), np.errstate(all="ignore"):  # As in torch, an overflow shows in the result alone.
        return torch.from_numpy(left.detach().numpy() @ right.detach().numpy())


class _OpenBlas:
    """Its own threads would spin against torch's. Their number is one setting for the process, so users are counted."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._n_users = 0
        self._original_threads: list[int] = []

    @contextmanager
    def on_one_thread(self) -> Iterator[None]:
        with self._lock:
            if not self._n_users:
                self._original_threads = [library.num_threads for library in _openblas_libraries().lib_controllers]
                self._set_threads([1] * len(self._original_threads))
            self._n_users += 1
        try:
            yield
        finally:
            with self._lock:
                self._n_users -= 1
                if not self._n_users:
                    self._set_threads(self._original_threads)

    @staticmethod
    def _set_threads(counts: list[int]) -> None:
        for library, count in zip(_openblas_libraries().lib_controllers, counts, strict=True):
            library.set_num_threads(count)
            # From version 3.8, threadpoolctl would now ignore all other threads, such as the last user's.
            if hasattr(library, "clear_controlling_thread"):
                library.clear_controlling_thread()


_OPENBLAS = _OpenBlas()


@cache
def _openblas_libraries() -> ThreadpoolController:
    return ThreadpoolController().select(internal_api="openblas")


@cache
def _openblas_has_avx512() -> bool:
    architectures = {library["architecture"] for library in _openblas_libraries().info()}
    return bool(architectures) and architectures.issubset(_OPENBLAS_WITH_AVX512)
