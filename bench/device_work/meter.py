"""Watches a job on posing tensors, and adds up what it asks of the device."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any
from unittest import mock

from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from bench.device_work import traffic
from bench.posing import PosingMode, is_posing, posing_as_cuda, tensors_in
from torchsvm.kernels.vectors import ProfileKernel
from torchsvm.solvers import working_set

_MAKE_FROM_HOST_DATA = {"tensor", "as_tensor", "new_tensor"}


@dataclass
class Work:
    launches: int = 0  # One for each of torch's operators that is no view, and for each of our ops.
    synchronisations: int = 0  # Uploads, downloads, and results whose size the host has to wait for.
    bus_bytes: int = 0
    device_bytes: int = 0  # Each operand and result counts once, as if the card's caches served every second reading.
    kernel_entries: int = 0  # Values of a vector kernel that were computed.
    longest_serial_run: int = 0  # The most terms of a sum that one thread adds, one after another.
    solver_steps: int = 0  # Of SMO and of coordinate descent, which are serial by nature: the longest of each launch.
    rounds: int = 0  # Working sets that were chosen from a whole problem.

    @property
    def bytes_an_entry(self) -> float | None:
        return self.device_bytes / self.kernel_entries if self.kernel_entries else None


def measure(job: Callable[[], Any]) -> tuple[Work, Any]:
    """The work, and what the job returned. It has to ask for `device="cuda"`."""
    work = Work()
    tile = ProfileKernel.tile
    choose = working_set.choose

    def counted_tile(kernel: ProfileKernel, left: Any, right: Any) -> Tensor:
        work.kernel_entries += len(left) * len(right)
        return tile(kernel, left, right)

    def counted_choice(*arguments: Any, **options: Any) -> Tensor:
        work.rounds += 1
        return choose(*arguments, **options)

    with ExitStack() as stack:
        stack.enter_context(mock.patch.object(ProfileKernel, "tile", counted_tile))
        stack.enter_context(mock.patch.object(working_set, "choose", counted_choice))
        mode = stack.enter_context(posing_as_cuda(_Meter(work)))
        outcome = job()
    work.synchronisations += mode.syncs.total()
    return work, outcome


class _Meter(PosingMode):
    def __init__(self, work: Work) -> None:
        super().__init__()
        self.work = work

    def call(self, function: Any, args: tuple, kwargs: dict, *, from_gpu: bool, to_gpu: bool) -> Any:
        name = function.__name__
        if not (from_gpu or to_gpu):
            return function(*args, **kwargs)
        sources = tensors_in(args[1:] if name == "copy_" else args[:1])
        is_copy_from_host = name in ("to", "copy_") and not all(map(is_posing, sources))
        is_upload = to_gpu and (is_copy_from_host or name in _MAKE_FROM_HOST_DATA)
        if is_upload or not to_gpu:
            result = function(*args, **kwargs)
            self.work.synchronisations += is_upload  # The mode itself counts the downloads.
            self.work.bus_bytes += result.nbytes
            return result
        with _Operators(self.work):
            return function(*args, **kwargs)

    def call_op(self, name: str, arguments: list[Any]) -> Any:
        result = super().call_op(name, arguments)
        _add(self.work, traffic.of_op(name, arguments, result))
        return result


class _Operators(TorchDispatchMode):
    """Sees the operators that one of torch's functions comes down to."""

    def __init__(self, work: Work) -> None:
        super().__init__()
        self.work = work

    def __torch_dispatch__(self, operator: Any, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        result = operator(*args, **(kwargs or {}))
        if launch := traffic.of_operator(operator, args, result):
            _add(self.work, launch)
        return result


def _add(work: Work, launch: traffic.Launch) -> None:
    work.launches += 1
    work.device_bytes += launch.device_bytes
    work.kernel_entries += launch.kernel_entries
    work.solver_steps += launch.solver_steps
    work.longest_serial_run = max(work.longest_serial_run, launch.serial_run)
