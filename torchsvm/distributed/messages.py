"""What the processes of a fit tell each other, as JSON and tensors. No message holds code, or can name any but ours.

It is the model file's tree, with a few more kinds of node. The user's own classes and functions are never sent: every
process was given them too, so a message says only which is meant.
"""

import builtins
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchsvm.kernels import Function, Kernel
from torchsvm.persist.tree import Decoder, Encoder
from torchsvm.runtime.team import TASKS, Held, task_name


class Given:
    """The objects that every process has its own of, in the same order: the estimator's parameters, and X's cells."""

    def __init__(self, estimator: Any, X: Any) -> None:
        parameters = [value for _, value in sorted(estimator.get_params().items())]
        self.kernel_classes = [Function, *(type(value) for value in parameters if isinstance(value, Kernel))]
        self._parameters = parameters
        self._X = X

    @cached_property
    def objects(self) -> list[Any]:
        """Listed only if a message needs it, since X may be large."""
        if isinstance(self._X, list | tuple):
            return [*self._parameters, *self._X]
        dtypes = getattr(self._X, "dtypes", getattr(self._X, "dtype", None))  # A DataFrame has one for each column.
        if np.any(dtypes == np.dtype(object)):
            return [*self._parameters, *np.ravel(self._X)]
        return self._parameters

    @cached_property
    def positions(self) -> dict[int, int]:
        """Each object's place in `objects`, by its id."""
        return {id(value): position for position, value in enumerate(self.objects)}


class MessageEncoder(Encoder):
    """Tensors are set aside in `tensors`, to travel from device to device."""

    def __init__(self, given: Given) -> None:
        super().__init__()
        self.given = given
        self.tensors: list[Tensor] = []

    def node(self, value: Any) -> tuple[str, Any]:
        match value:
            case Tensor():
                self.tensors.append(value.detach().contiguous())
                return "sent tensor", len(self.tensors) - 1
            case torch.device():  # It stands for each process's own of that type.
                return "device", value.type
            case Held():
                return "held", value.number
            case Exception():
                return "error", _described(value)
        return super().node(value)

    def other_node(self, value: Any) -> tuple[str, Any]:
        if callable(value) and hasattr(value, "__qualname__") and task_name(value) in TASKS:
            return "task", task_name(value)
        if type(value) in self.given.kernel_classes:
            return "given kernel", [self.given.kernel_classes.index(type(value)), self.fields(vars(value))]
        if id(value) in self.given.positions:
            return "given", self.given.positions[id(value)]
        raise ValueError(
            f"This fit has made a {type(value).__name__}, which cannot be sent to the other processes: they exchange "
            "only tensors and plain data. Have the kernel keep what it learns as numbers, arrays or tensors."
        )


class MessageDecoder(Decoder):
    """Undoes a `MessageEncoder`, with this process's own objects in place of those that a message only names."""

    def __init__(self, given: Given, held: dict[int, Any], arrays: dict[str, NDArray], tensors: list[Tensor]) -> None:
        super().__init__(arrays)
        self.given = given
        self.held = held
        self.tensors = tensors

    def value(self, kind: str, content: Any) -> Any:
        match kind:
            case "sent tensor":
                return self.tensors[content]
            case "held":
                return self.held[content]
            case "error":
                name, message = content
                return _ERRORS[name](message)
            case "task":
                return TASKS[content]
            case "given":
                return self.given.objects[content]
            case "given kernel":  # It has declared no state, so all its attributes come.
                position, attributes = content
                kernel: Any = object.__new__(self.given.kernel_classes[position])
                vars(kernel).update(self.fields(attributes))
                return kernel
        return super().value(kind, content)


_USUAL_ERRORS = ("ValueError", "TypeError", "MemoryError", "OSError", "KeyError", "IndexError", "RuntimeError")
_ERRORS = {"OutOfMemoryError": torch.OutOfMemoryError} | {name: getattr(builtins, name) for name in _USUAL_ERRORS}


def _described(error: Exception) -> list[str]:
    """The nearest kind of error that can be named, and its message."""
    for name, kind in _ERRORS.items():
        if isinstance(error, kind):
            return [name, str(error)]
    return ["RuntimeError", f"{type(error).__name__}: {error}"]
