"""The processes of a `torch.distributed` job: the first leads, and all of them do what it asks, each with its share.

Only the leader runs a solver. So processes whose arithmetic differs in the last bit cannot part ways.
"""

import io
import pickle
import weakref
from collections.abc import Callable
from itertools import count
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.utils._pytree import tree_map

from torchsvm.runtime.devices import CPU
from torchsvm.runtime.settings import own_settings


class Held:
    """Stands for something of which each process has its own. As an argument, it becomes that."""

    def __init__(self, number: int) -> None:
        self.number = number


class Team:
    """Its methods are for the leader, while the others `follow`. A function and its arguments have to pickle."""

    def __init__(self, given: Any) -> None:
        self.rank, self.size = dist.get_rank(), dist.get_world_size()
        self.given, self.itself = Held(0), Held(1)
        self._held: dict[int, Any] = {0: given, 1: self}
        self._numbers, self._released = count(2), list[int]()
        self.is_whole = True  # False during an exchange, and so after one that broke off.

    def share(self, length: int) -> slice:
        """This process's run of so many things."""
        return slice(length * self.rank // self.size, length * (self.rank + 1) // self.size)

    def make(self, function: Callable[..., Any], *arguments: Any) -> Held:
        """Each process keeps its result, for as long as the leader keeps this."""
        held = Held(next(self._numbers))
        weakref.finalize(held, self._released.append, held.number)
        self._ask(held.number, function, arguments)
        return held

    def summed(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """The sum of the results, which are new tensors or tuples of them."""
        return self._ask("sum", function, arguments)

    def stacked(self, function: Callable[..., Tensor], *arguments: Any) -> Tensor:
        """The results, one below another."""
        return self._ask("stack", function, arguments)

    def dismiss(self, outcome: Any) -> None:
        """`follow` returns this."""
        if self.is_whole:
            self._send((None, None, outcome, []))
            self._part()

    def follow(self) -> Any:
        while True:
            message: list = [None]
            self.is_whole = False
            dist.broadcast_object_list(message, 0, device=CPU)
            what, function, arguments, released = _Reader(message[0], self._held, None).load()
            if what is None:
                self._part()
                return arguments
            self._do(what, function, arguments, released)
            del arguments

    def _part(self) -> None:
        dist.barrier()  # A gloo group that is destroyed while it still holds a tensor can deadlock.
        self.is_whole = True

    def _ask(self, what: int | str, function: Callable[..., Any], arguments: tuple) -> Any:
        released = [self._released.pop() for _ in range(len(self._released))]
        message = self._send((what, function, arguments, released))
        error, result = self._do(*message)
        if error:
            raise error
        return result

    def _send(self, message: tuple) -> tuple:
        writer = _Writer(file := io.BytesIO())
        writer.dump(message)
        self.is_whole = False
        dist.broadcast_object_list([file.getvalue()], 0, device=CPU)
        return _Reader(file.getvalue(), self._held, writer.tensors).load()

    def _do(self, what: int | str, function: Callable, arguments: tuple, released: list[int]) -> tuple[Any, Any]:
        for number in released:
            self._held.pop(number, None)
        error = result = None
        try:
            with own_settings(CPU):
                result = function(*arguments)
        except Exception as raised:
            error = raised
        lengths = torch.zeros(self.size, dtype=torch.int64, device=CPU)
        lengths[self.rank] = -1 if error else len(result) if what == "stack" else 0  # type: ignore[arg-type]
        dist.all_reduce(lengths)
        if lengths.min() < 0:
            errors: list = [None] * self.size
            dist.all_gather_object(errors, error)
            error = error or next(filter(None, errors))
        elif what == "sum":
            result = tree_map(_summed, result)
        elif what == "stack":
            result = self._stacked(result, lengths.tolist())  # type: ignore[arg-type]
        else:
            self._held[int(what)] = result
        self.is_whole = True
        return error, result

    def _stacked(self, own: Tensor, lengths: list[int]) -> Tensor | None:
        padded = torch.cat([own, own.new_zeros(max(lengths) - len(own), *own.shape[1:])]).contiguous()
        parts = None if self.rank else [torch.empty_like(padded) for _ in lengths]
        dist.gather(padded, parts, 0)
        return torch.cat([part[:length] for part, length in zip(parts, lengths, strict=True)]) if parts else None


def _summed(own: Tensor) -> Tensor:
    dist.reduce(own := own.contiguous(), 0)
    return own


class _Writer(pickle.Pickler):
    """Tensors travel apart, from device to device. A device stands for each process's own of that type."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.tensors: list[Tensor] = []

    def persistent_id(self, value: Any) -> tuple | None:
        if isinstance(value, Tensor):
            self.tensors.append(value.detach().contiguous())
            return "tensor", tuple(value.shape), value.dtype, value.device.type
        if isinstance(value, torch.device):
            return "device", value.type
        return ("held", value.number) if isinstance(value, Held) else None


class _Reader(pickle.Unpickler):
    def __init__(self, message: bytes, held: dict[int, Any], tensors: list[Tensor] | None) -> None:
        super().__init__(io.BytesIO(message))
        self.held, self.tensors = held, tensors

    def persistent_load(self, key: tuple) -> Any:
        match key:
            case "tensor", shape, dtype, device:
                tensor = torch.empty(shape, dtype=dtype, device=device) if self.tensors is None else self.tensors.pop(0)
                dist.broadcast(tensor, 0)
                return tensor
            case "device", kind:
                return torch.device(kind)
        return self.held[key[1]]
