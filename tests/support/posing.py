"""CPU tensors that pose as CUDA ones. A misplaced tensor fails as on a GPU, and host synchronisations are counted."""

from collections import Counter
from contextlib import ExitStack, contextmanager
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

import torchsvm_ops
from torchsvm_ops import cpu

READ_VALUES = {"item", "tolist", "__bool__", "__int__", "__float__", "__index__", "equal", "allclose"}
SIZED_BY_VALUES = {"nonzero", "unique", "bincount", "masked_select", "repeat_interleave"}
INDEXING = {"__getitem__", "__setitem__"}
REAL_BACKEND = torchsvm_ops.backend


class Posing(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    device, is_cuda, is_cpu = torch.device("cuda", 0), True, False


def is_posing(value):
    return isinstance(value, Posing)


class PosingMode(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.syncs = Counter()
        self.ops = cpu  # The twin that stands in for the GPU's.

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, dict(kwargs or {})
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        from_gpu = to_gpu = any(map(is_posing, tensors))
        if name == "to" and len(args) > 1 and isinstance(args[1], str | torch.device):
            to_gpu, args = torch.device(args[1]).type == "cuda", (args[0], "cpu", *args[2:])
        elif kwargs.get("device") is not None:
            to_gpu, kwargs["device"] = torch.device(kwargs["device"]).type == "cuda", "cpu"
        elif name in ("cpu", "copy_"):
            to_gpu = name == "copy_" and is_posing(args[0])
        elif from_gpu:
            self._check_placement(name, args, tensors)
        if from_gpu and (not to_gpu or self._waits(name, args, kwargs)):
            self.syncs[name] += 1

        def place(value):
            if not isinstance(value, torch.Tensor) or is_posing(value) == to_gpu:
                return value
            moved = value.clone() if any(value is tensor for tensor in tensors) else value
            return moved.as_subclass(Posing if to_gpu else torch.Tensor)

        return tree_map(place, function(*args, **kwargs))

    @staticmethod
    def _check_placement(name, args, tensors):
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert a cuda tensor to numpy")
        if name in INDEXING and is_posing(args[0]):
            tensors = [value for value in args[2:] if isinstance(value, torch.Tensor)]  # A CPU index is allowed.
        if any(tensor.dim() and not is_posing(tensor) for tensor in tensors):
            raise RuntimeError(f"{name} got tensors on both cuda and cpu")

    @staticmethod
    def _waits(name, args, kwargs):
        if name in INDEXING:
            return any(is_posing(key) and (key.dtype == torch.bool or not key.dim()) for key in tree_leaves(args[1]))
        return name in READ_VALUES or (name in SIZED_BY_VALUES and "output_size" not in kwargs)


class PosingBackend:
    """Checks that an op is given what Triton needs, and runs a twin on the same memory."""

    LARGEST_BLOCK = 2048

    def __init__(self, mode):
        self.mode = mode

    def __getattr__(self, name):
        def op(*arguments):
            for tensor in (value for value in arguments if isinstance(value, torch.Tensor)):
                assert is_posing(tensor), f"{name} got a tensor on the cpu"
                assert tensor.is_contiguous(), f"{name} got a strided tensor"
            with torch._C.DisableTorchFunction():
                plain = [value.as_subclass(torch.Tensor) if is_posing(value) else value for value in arguments]
                result = getattr(self.mode.ops, name)(*plain)
                return None if result is None else result.as_subclass(Posing)

        return op


@contextmanager
def posing_as_cuda():
    mode = PosingMode()
    answers = {
        "is_available": True,
        "device_count": 1,
        "get_device_name": "Posing GPU",
        "mem_get_info": (4 << 30, 4 << 30),
        "memory_reserved": 0,
        "memory_allocated": 0,
        "synchronize": None,
    }
    with ExitStack() as stack:
        for name, answer in answers.items():
            stack.enter_context(mock.patch.object(torch.cuda, name, lambda *_, answer=answer: answer))
        twins = {"cuda": PosingBackend(mode), "cpu": REAL_BACKEND("cpu")}
        stack.enter_context(mock.patch.object(torchsvm_ops, "backend", twins.__getitem__))
        yield stack.enter_context(mode)
