"""CPU tensors that pose as CUDA ones. A misplaced tensor fails as on a GPU, and host synchronisations are counted."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

import torchsvm_ops
from torchsvm_ops import cpu

_READ_VALUES = {"item", "tolist", "__bool__", "__int__", "__float__", "__index__", "equal", "allclose"}
_SIZED_BY_VALUES = {"nonzero", "unique", "bincount", "masked_select", "repeat_interleave"}
_INDEXING = {"__getitem__", "__setitem__"}
_FREE_BYTES = 4 << 30


class Posing(Tensor):
    __torch_function__: Any = torch._C._disabled_torch_function_impl
    device = torch.device("cuda", 0)
    is_cuda = True
    is_cpu = False


def is_posing(value: Any) -> bool:
    return isinstance(value, Posing)


def tensors_in(*values: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


class PosingMode(TorchFunctionMode):
    """The card that it poses as is an H100, unless `passes` or `computes_rows` is changed."""

    def __init__(self) -> None:
        super().__init__()
        self.syncs: Counter[str] = Counter()
        self.ops: Any = cpu  # The twins that stand in for the GPU's.
        self.passes: tuple[int, ...] = (1, 3)
        self.computes_rows = True

    def __torch_function__(self, function: Any, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        name = function.__name__
        kwargs = dict(kwargs or {})
        tensors = tensors_in(args, kwargs)
        from_gpu = to_gpu = any(map(is_posing, tensors))
        if name == "to" and len(args) > 1 and isinstance(args[1], str | torch.device):
            to_gpu = torch.device(args[1]).type == "cuda"
            args = (args[0], "cpu", *args[2:])
        elif kwargs.get("device") is not None:
            to_gpu = torch.device(kwargs["device"]).type == "cuda"
            kwargs["device"] = "cpu"
        elif name in ("cpu", "copy_"):
            to_gpu = name == "copy_" and is_posing(args[0])
        elif from_gpu:
            _check_as_cuda_does(name, args, tensors)
        if from_gpu and (not to_gpu or _waits(name, args, kwargs)):
            self.syncs[name] += 1

        def placed(value: Any) -> Any:
            if not isinstance(value, Tensor) or is_posing(value) == to_gpu:
                return value
            moved = value.clone() if any(value is tensor for tensor in tensors) else value
            return moved.as_subclass(Posing if to_gpu else Tensor)

        return tree_map(placed, self.call(function, args, kwargs, from_gpu=from_gpu, to_gpu=to_gpu))

    def call(self, function: Any, args: tuple, kwargs: dict, *, from_gpu: bool, to_gpu: bool) -> Any:
        """Run one of torch's functions. A subclass may watch."""
        return function(*args, **kwargs)

    def call_op(self, name: str, arguments: list[Any]) -> Any:
        """The same for one of our ops, which gets plain tensors on the same memory."""
        return getattr(self.ops, name)(*arguments)


def _check_as_cuda_does(name: str, args: tuple, tensors: list[Tensor]) -> None:
    if name in ("numpy", "__array__"):
        raise TypeError("can't convert a cuda tensor to numpy")
    if name == "cumsum" and args[0].is_floating_point() and torch.are_deterministic_algorithms_enabled():
        raise RuntimeError("cumsum does not have a deterministic implementation on cuda")
    if name in _INDEXING and is_posing(args[0]):
        tensors = tensors_in(args[2:])  # A CPU index is allowed.
    if any(tensor.dim() and not is_posing(tensor) for tensor in tensors):
        raise RuntimeError(f"{name} got tensors on both cuda and cpu")


def _waits(name: str, args: tuple, kwargs: dict) -> bool:
    if name in _INDEXING:
        return any(is_posing(key) and (key.dtype == torch.bool or not key.dim()) for key in tree_leaves(args[1]))
    return name in _READ_VALUES or (name in _SIZED_BY_VALUES and "output_size" not in kwargs)


class PosingBackend:
    """Checks that an op is given what Triton needs, and runs a twin on the same memory."""

    LARGEST_BLOCK = 2048

    def __init__(self, mode: PosingMode) -> None:
        self.mode = mode

    def tensor_core_passes(self, device: torch.device) -> tuple[int, ...]:
        return self.mode.passes

    def can_compute_rows(self, points: Tensor, is_rbf: bool) -> bool:
        return self.mode.computes_rows

    def __getattr__(self, name: str) -> Callable[..., Tensor | None]:
        return partial(self._run, name)

    def _run(self, name: str, *arguments: Any) -> Tensor | None:
        for tensor in tensors_in(arguments):
            assert is_posing(tensor), f"{name} got a tensor on the cpu"
            assert tensor.is_contiguous() or name == "half_product", f"{name} got a strided tensor"
        assert name != "smo" or arguments[0].shape[1] <= self.LARGEST_BLOCK, "smo got more than its registers hold"
        with torch._C.DisableTorchFunction():
            plain = [value.as_subclass(Tensor) if is_posing(value) else value for value in arguments]
            result = self.mode.call_op(name, plain)
            return None if result is None else result.as_subclass(Posing)


@contextmanager
def posing_as_cuda(mode: PosingMode | None = None) -> Iterator[Any]:
    """Within it torch has one GPU, with 4 GB free. Yields the mode."""
    mode = mode or PosingMode()
    answers = {
        "is_available": True,
        "device_count": 1,
        "get_device_name": "Posing GPU",
        "get_device_capability": (9, 0),
        "mem_get_info": (_FREE_BYTES, _FREE_BYTES),
        "memory_reserved": 0,
        "memory_allocated": 0,
        "synchronize": None,
    }
    with ExitStack() as stack:
        for name, answer in answers.items():
            stack.enter_context(mock.patch.object(torch.cuda, name, lambda *_, answer=answer: answer))
        twins = {"cuda": PosingBackend(mode), "cpu": cpu}
        stack.enter_context(mock.patch.object(torchsvm_ops, "backend", twins.__getitem__))
        yield stack.enter_context(mode)
