"""The processes of a `torch.distributed` job: the first leads, and all of them do what it asks, each with its share.

Only the leader runs a solver. So processes whose arithmetic differs in the last bit cannot diverge.
"""

import weakref
from collections.abc import Callable
from itertools import count
from typing import Any, Protocol, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from torchsvm.runtime.devices import CPU
from torchsvm.runtime.settings import own_settings

Function = TypeVar("Function", bound=Callable)
TASKS: dict[str, Callable] = {}


def task(function: Function) -> Function:
    """Let a leader ask for this function. A message can name no other."""
    TASKS[task_name(function)] = function
    return function


def task_name(function: Callable) -> str:
    return f"{function.__module__}.{function.__qualname__}"


class Held:
    """A handle to an object of which each process has its own. As a task's argument, it is replaced by that object."""

    def __init__(self, number: int) -> None:
        self.number = number


class Link(Protocol):
    """How a team's processes reach each other. All of them make each call together."""

    rank: int
    size: int

    def broadcast(self, message: Any, held: dict[int, Any], source: int = 0) -> Any:
        """The source's message, with each `Held` replaced by what this process holds under its number."""

    def sum_everywhere(self, tensor: Tensor) -> Tensor: ...

    def sum_at_leader(self, tensor: Tensor) -> Tensor: ...

    def stack_at_leader(self, tensor: Tensor, lengths: list[int]) -> Tensor | None: ...

    def wait_for_all(self) -> None: ...


class Team:
    """Runs a function in every process, and combines the results at the leader.

    The leader calls `make`, `summed` and `stacked`, each with a function that is a `task`. The others wait in `follow`.
    """

    def __init__(self, link: Link, given: Any) -> None:
        self.link = link
        self.rank = link.rank
        self.size = link.size
        self.given = Held(0)  # Each process's own copy of the data.
        self.itself = Held(1)  # Each process's own `Team`.
        self.is_whole = True  # False during an exchange, and so after one that broke off.
        self._held: dict[int, Any] = {0: given, 1: self}
        self._numbers = count(2)
        self._released: list[int] = []

    def share(self, length: int) -> slice:
        """This process's slice of `range(length)`."""
        return slice(length * self.rank // self.size, length * (self.rank + 1) // self.size)

    def make(self, function: Callable[..., Any], *arguments: Any) -> Held:
        """Each process keeps its result, for as long as the leader keeps the handle that is returned."""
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
        """End the other processes' `follow`, which returns `outcome`."""
        if self.is_whole:
            self._exchange((None, None, outcome, []))
            self._finish()

    def follow(self) -> Any:
        """Run the leader's tasks until it calls `dismiss`."""
        while True:
            use, function, arguments, released = self._exchange(None)
            if use is None:
                self._finish()
                return arguments
            self._run_task(use, function, arguments, released)
            del arguments

    def _finish(self) -> None:
        self.link.wait_for_all()  # A gloo group that is destroyed while it still holds a tensor can deadlock.
        self.is_whole = True

    def _ask(self, use: int | str, function: Callable[..., Any], arguments: tuple) -> Any:
        """`use` is what becomes of the results: "sum", "stack", or the number to hold them under."""
        released = [self._released.pop() for _ in range(len(self._released))]
        message = self._exchange((use, function, arguments, released))
        error, result = self._run_task(*message)
        if error:
            raise error
        return result

    def _exchange(self, message: tuple | None) -> tuple:
        self.is_whole = False
        try:
            return self.link.broadcast(message, self._held)
        except ValueError:  # It could not be encoded, so nothing has been sent.
            self.is_whole = self.rank == 0
            raise

    def _run_task(self, use: int | str, function: Callable, arguments: tuple, released: list[int]) -> tuple[Any, Any]:
        """Run the function here, and combine the results. Returns an error, if any process had one, and the result."""
        for number in released:
            self._held.pop(number, None)
        error = None
        result: Any = None
        lengths = torch.zeros(self.size, dtype=torch.int64, device=CPU)  # Of what is to be stacked, or -1 for an error.
        try:
            with own_settings(CPU):
                result = function(*arguments)
            lengths[self.rank] = len(result) if use == "stack" else 0
        except Exception as raised:
            error = raised
            lengths[self.rank] = -1
        self.link.sum_everywhere(lengths)
        if lengths.min() < 0:
            first_error = self.link.broadcast(error, self._held, source=int(lengths.argmin()))
            error = error or first_error
        elif use == "sum":
            result = tree_map(self.link.sum_at_leader, result)
        elif use == "stack":
            result = self.link.stack_at_leader(result, lengths.tolist())
        else:
            self._held[int(use)] = result
        self.is_whole = True
        return error, result
