"""A benchmark job, and how one contender is measured on it."""

import importlib
import importlib.util
import multiprocessing
import os
import re
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import cloudpickle

from bench.data import Unavailable
from torchsvm.benchmark.timing import time_call
from torchsvm.datasets import TrainTest

_SLOW_ENOUGH_FOR_ONE_RUN = 20  # Seconds. Warming up is then lost in the total.
_SETTLING_TIME = 0.2  # For the last contender's threads to stop spinning.


@dataclass(frozen=True)
class Contender:
    """An estimator, named by its import path so that only the process that times it loads it."""

    name: str
    estimator: str
    parameters: dict[str, Any] = field(default_factory=dict)
    from_data: Callable[[TrainTest], dict[str, Any]] | None = None  # More parameters, that depend on the data.
    needs: str | None = None  # The package that an adapter of ours stands in front of.
    busy_cores: int = 0  # So many other programs each keep a core busy while it runs.
    share_run: float = 1.0  # Of the job, where the rest is more of the same. Its time is scaled up to the whole.

    def build(self, data: TrainTest) -> Any:
        module, _, name = self.estimator.rpartition(".")
        if not importlib.util.find_spec(self.needs or module.split(".")[0]):
            raise Unavailable(f"{self.name} is not installed")
        return getattr(importlib.import_module(module), name)(
            **self.parameters, **(self.from_data(data) if self.from_data else {})
        )


@dataclass(frozen=True)
class Job:
    name: str
    load: Callable[[], TrainTest]
    ours: Contender
    peers: tuple[Contender, ...]
    quality: Callable[[Any, TrainTest], dict[str, float]]  # With an "objective", for which lower is better.
    speed_up: float | None = None  # The target, over the fastest peer.
    seconds: float | None = None  # The target, where it is a time.
    action: str = "fit"  # Or a method to call on the test samples.
    megabytes: float | None = None  # A limit on our peak memory.
    speed_up_with_avx512: float | None = None  # The target on a processor that has it.

    @property
    def target_speed_up(self) -> float | None:
        import torch

        if self.speed_up_with_avx512 and torch.backends.cpu.get_cpu_capability() == "AVX512":
            return self.speed_up_with_avx512
        return self.speed_up

    @property
    def device(self) -> str:
        return self.ours.parameters.get("device", "cpu")


def measure(job: Job, turns: int) -> list[dict[str, Any]]:
    """Each contender's figures, ours first.

    Each has a fresh process, which inherits this one's cores and shares no thread pool with another. They take turns,
    so that a slow spell of the machine falls on all alike.
    """
    contenders = (job.ours, *job.peers)
    with ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        pools = [stack.enter_context(ProcessPoolExecutor(1, spawn)) for _ in contenders]
        trials = [
            partial(_ask, pool, cloudpickle.dumps((job, who))) for pool, who in zip(pools, contenders, strict=True)
        ]
        for _ in range(turns):
            for ask in trials:
                ask("take_turn")
        return [ask("figures") for ask in trials]


class _Trial:
    """A contender with its data loaded, inside its own process."""

    def __init__(self, job: Job, contender: Contender) -> None:
        self.job, self.name, self.device = job, contender.name, contender.parameters.get("device", "cpu")
        if contender != job.ours:
            warnings.simplefilter("ignore")  # That a peer stopped early shows in its objective.
        self.runs: list[float] = []
        self.share_run = contender.share_run
        self.busy_cores = contender.busy_cores
        self.data = job.load()
        self.model = contender.build(self.data)
        self.call = partial(self.model.fit, self.data.X, self.data.y)
        if job.action != "fit":
            self.call = partial(getattr(self.call(), job.action), self.data.X_test)
        with suppress(OSError):  # Some sandboxes have no such file.
            Path("/proc/self/clear_refs").write_text("5")  # Forget the peak that loading the data reached.

    def take_turn(self) -> None:
        """Two runs back to back, so that at least the second is warm."""
        with _keeping_busy(self.busy_cores):
            time.sleep(_SETTLING_TIME)
            for _ in range(2):
                if not (self.runs and self.runs[0] > _SLOW_ENOUGH_FOR_ONE_RUN):
                    self.runs += time_call(self.call, device=self.device, repeats=1, warm_up=False).runs

    def figures(self) -> dict[str, Any]:
        times = {"seconds": min(self.runs) / self.share_run, "runs": self.runs}
        return {"contender": self.name, **times, **_peak_memory(self.device), **self.job.quality(self.model, self.data)}


@contextmanager
def _keeping_busy(n_cores: int) -> Iterator[None]:
    """Run so many programs that spin. Each also ends by itself, if this process does."""
    program = f"import os\nwhile os.getppid() == {os.getpid()}: sum(range(100_000))"
    with ExitStack() as stack:
        for _ in range(n_cores):
            spinner = stack.enter_context(subprocess.Popen([sys.executable, "-c", program]))
            stack.callback(spinner.kill)
        yield


def _ask(pool: ProcessPoolExecutor, pickled: bytes, method: str) -> Any:
    return pool.submit(_answer, pickled, method).result()


def _answer(pickled: bytes, method: str) -> Any:
    return getattr(_trial(pickled), method)()


@cache
def _trial(pickled: bytes) -> _Trial:
    return _Trial(*cloudpickle.loads(pickled))


def _peak_memory(device: str) -> dict[str, int]:
    kilobytes = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())
    peaks = {"peak_mb": sum(map(int, kilobytes)) // 1024}
    if device != "cpu":
        import torch

        peaks["peak_gpu_mb"] = torch.cuda.max_memory_allocated(device) // 2**20
    return peaks
