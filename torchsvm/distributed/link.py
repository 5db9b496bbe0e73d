"""The connections between a fit's processes. They are the fit's own, whatever the caller has set up."""

import json
import os
import socket
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from torchsvm.distributed.messages import Given, MessageDecoder, MessageEncoder
from torchsvm.runtime import CPU

_DTYPES = {str(dtype): dtype for dtype in vars(torch).values() if isinstance(dtype, torch.dtype)}


class Link:
    """Tensors on the host go by gloo, and those on a GPU by NCCL. All processes make each call together."""

    def __init__(self, given: Given) -> None:
        self.given = given
        self.rank = dist.get_rank()
        self.size = dist.get_world_size()
        self._groups = {"cpu": dist.new_group(backend="gloo")}

    def take_gpus(self) -> None:
        """Give each process a GPU of its own, if there are any: its current one or else that of its local rank."""
        gpus = self.from_everyone(_current_gpu())
        if not any(gpus):
            return
        if len(set(gpus)) < self.size:
            if torch.cuda.is_available():
                torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", self.rank)) % torch.cuda.device_count())
            gpus = self.from_everyone(_current_gpu())
        n_gpus = len(set(gpus) - {None})
        if n_gpus < self.size:
            raise ValueError(
                f"This fit has {self.size} processes but only {n_gpus} GPU(s), and NCCL needs one for each. "
                "Start one process for each GPU, or set device='cpu'."
            )
        self._groups["cuda"] = dist.new_group(backend="nccl")

    def close(self) -> None:
        self.wait_for_all()
        for group in self._groups.values():
            dist.destroy_process_group(group)

    def from_everyone(self, value: Any) -> list[Any]:
        """Every process's value, in order of rank."""
        return [self.broadcast(value, {}, source) for source in range(self.size)]

    def broadcast(self, message: Any, held: dict[int, Any], source: int = 0) -> Any:
        """The `source` process's message, in every process. `held` has the objects that a message may name by number.

        First goes the length of the JSON, then the JSON, and then each array and tensor that it lists.
        """
        if self.rank == source:
            encoder = MessageEncoder(self.given)
            header = {
                "tree": encoder.encode(message),
                "arrays": {name: [array.dtype.str, array.shape] for name, array in encoder.arrays.items()},
                "tensors": [[str(tensor.dtype), tensor.shape, tensor.device.type] for tensor in encoder.tensors],
            }
            self._broadcast_text(json.dumps(header), source)
            arrays = {name: np.require(array, requirements="W") for name, array in encoder.arrays.items()}
            tensors = encoder.tensors
        else:
            header = json.loads(self._broadcast_text("", source))
            arrays = {name: _new_array(dtype, shape) for name, (dtype, shape) in header["arrays"].items()}
            tensors = [
                torch.empty(shape, dtype=_DTYPES[dtype], device=kind) for dtype, shape, kind in header["tensors"]
            ]
        as_bytes = [torch.from_numpy(array.reshape(-1).view(np.uint8)) for array in arrays.values()]
        for tensor in (*as_bytes, *tensors):
            if tensor.numel():
                dist.broadcast(tensor, source, self._group_for(tensor))
        return MessageDecoder(self.given, held, arrays, tensors).decode(header["tree"])

    def sum_everywhere(self, tensor: Tensor) -> Tensor:
        dist.all_reduce(tensor, group=self._group_for(tensor))
        return tensor

    def sum_at_leader(self, tensor: Tensor) -> Tensor:
        tensor = tensor.contiguous()
        dist.reduce(tensor, 0, group=self._group_for(tensor))
        return tensor

    def stack_at_leader(self, tensor: Tensor, lengths: list[int]) -> Tensor | None:
        """All processes' tensors end to end at the leader, and None elsewhere. `lengths` has each one's length."""
        padding = tensor.new_zeros(max(lengths) - len(tensor), *tensor.shape[1:])  # `gather` needs equal shapes.
        padded = torch.cat([tensor, padding]).contiguous()
        if self.rank != 0:
            dist.gather(padded, None, 0, self._group_for(tensor))
            return None
        parts = [torch.empty_like(padded) for _ in lengths]
        dist.gather(padded, parts, 0, self._group_for(tensor))
        return torch.cat([part[:length] for part, length in zip(parts, lengths, strict=True)])

    def wait_for_all(self) -> None:
        self.sum_everywhere(torch.zeros(1, device=CPU))

    def _broadcast_text(self, text: str, source: int) -> str:
        data = bytearray(text, "ascii")
        length = torch.tensor([len(data)], device=CPU)
        dist.broadcast(length, source, self._groups["cpu"])
        data = data.ljust(int(length))  # In the other processes, this makes room for the text.
        dist.broadcast(torch.frombuffer(data, dtype=torch.uint8), source, self._groups["cpu"])
        return data.decode("ascii")

    def _group_for(self, tensor: Tensor) -> Any:
        return self._groups[tensor.device.type]


def _new_array(dtype: str, shape: list[int]) -> np.ndarray:
    if np.dtype(dtype).kind not in "biuf":  # Bytes written into an array of objects would be pointers.
        raise TypeError(f"A message holds an array of {dtype!r}, where only numbers are sent.")
    return np.empty(shape, dtype)


def _current_gpu() -> str | None:
    """A name that two processes share only if they share the card."""
    if not torch.cuda.is_available():
        return None
    return f"{socket.gethostname()} {torch.cuda.get_device_properties(torch.cuda.current_device()).uuid}"
