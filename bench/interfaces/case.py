"""What is timed, and how."""

import importlib
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import chdir
from dataclasses import dataclass
from typing import Any

from bench.interfaces import inputs
from torchsvm.benchmark.timing import time_call
from torchsvm.datasets import TrainTest

OURS = "torchsvm"
Calls = Callable[[TrainTest], Iterator[tuple[str, Callable[[], Any]]]]  # Actions, of which each may need the last.
_ENOUGH_SECONDS, _MOST_RUNS = 0.25, 9
_SLOW_ENOUGH_FOR_ONE_RUN = 1.5  # Unless it is a process's first of its kind, which may have compiled.


@dataclass(frozen=True)
class Case:
    name: str
    contenders: dict[str, Calls]
    load: Callable[[str], TrainTest] = inputs.numbers
    sizes: tuple[str, ...] = inputs.SIZES
    ways: tuple[str, ...] = tuple(inputs.WAYS)
    outpaced: str | None = None  # A peer that is so far behind another on tall data that it sits that out.


def imported(path: str) -> Any:
    """Late, so that a process loads only its own contender."""
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(module), name)


def times(case: Case, contender: str) -> dict[tuple[str, str, str], float]:
    """Seconds by size, way in and action. A peer skips what it refuses, and gets `.X` or `.numpy()` free."""
    found: dict[tuple[str, str, str], float] = {}
    warnings.simplefilter("ignore")
    time.sleep(0.2)  # For the last contender's threads to stop spinning.
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for size in (own for own in case.sizes if (contender, own) != (case.outpaced, "tall")):
            for way in case.ways:
                if contender != OURS and way in ("AnnData", "tensor"):
                    found |= {(size, way, key[2]): own for key, own in found.items() if key[:2] == (size, "float32")}
                    continue
                try:
                    for action, call in case.contenders[contender](inputs.held_as(case.load(size), way)):
                        found[size, way, action] = _warm_time(call, is_first=all(action != key[2] for key in found))
                except (TypeError, ValueError, ImportError):
                    if contender == OURS:
                        raise
    return found


def _warm_time(call: Callable[[], Any], *, is_first: bool = True) -> float:
    runs = time_call(call, repeats=1, warm_up=is_first).runs
    while runs[0] < _SLOW_ENOUGH_FOR_ONE_RUN and sum(runs[1:]) < _ENOUGH_SECONDS and len(runs) < _MOST_RUNS:
        runs += time_call(call, repeats=1, warm_up=False).runs
    return min(runs)
