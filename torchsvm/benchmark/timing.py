"""Times a call."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple


class Timing(NamedTuple):
    runs: list[float]  # Seconds.
    outcome: Any  # What the last run returned.

    @property
    def seconds(self) -> float:
        """The best run: whatever else the machine does can only add to it."""
        return min(self.runs)


def time_call(call: Callable[[], Any], *, device: str = "cpu", repeats: int = 3, warm_up: bool = True) -> Timing:
    """Time `repeats` runs, each until the device has finished, after one that compiles and fills the caches."""
    n_warm_ups = 1 if warm_up else 0
    runs = []
    for _ in range(n_warm_ups + repeats):
        outcome = None  # The previous run's memory would else count towards this one's peak.
        _synchronise(device)
        start = time.perf_counter()
        outcome = call()
        _synchronise(device)
        runs.append(time.perf_counter() - start)
    return Timing(runs[n_warm_ups:], outcome)


def _synchronise(device: str) -> None:
    if device != "cpu":
        import torch

        torch.cuda.synchronize(device)
