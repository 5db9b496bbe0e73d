"""The same jobs on every device and in scikit-learn, at growing sizes."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from torchsvm.benchmark.jobs import JOBS, N_CHECKED, Call
from torchsvm.benchmark.timing import time_call
from torchsvm.datasets import TrainTest, make_expression, make_sequences
from torchsvm.runtime.devices import remember_threshold

_N_CLASSES = 4
_N_BASES = 200
_PATIENCE = 30  # Seconds. scikit-learn is left out where a quadratic extrapolation says that it would take longer.


@dataclass(frozen=True)
class Row:
    job: str
    samples: int
    genes: int  # Or bases.
    device: str
    seconds: float
    difference: float  # The largest, from a float64 reference on the CPU.
    agrees: bool
    peer_seconds: float | None  # scikit-learn's, on the CPU.


def synthetic(n_genes: int) -> Callable[[int], TrainTest]:
    """A function from a number of samples to synthetic expression data of that size."""
    return lambda size: make_expression(size, n_genes, _N_CLASSES, n_test=N_CHECKED)


def subsamples(X: Any, y: NDArray) -> Callable[[int], TrainTest]:
    """A function from a size to a subsample. The classes are drawn in turn, so that a small subsample has them all."""
    shuffled = pd.Series(y).sample(frac=1, random_state=0)
    rank_in_class = shuffled.groupby(shuffled).cumcount().to_numpy()
    order = shuffled.index[np.argsort(rank_in_class, kind="stable")].to_numpy()

    def split(size: int) -> TrainTest:
        rows = np.random.default_rng(0).permutation(order[:size])
        return TrainTest(X[rows], y[rows], X[rows[:N_CHECKED]], y[rows[:N_CHECKED]])

    return split


def measure(
    sizes: Sequence[int],
    load: Callable[[int], TrainTest],
    devices: Sequence[str],
    repeats: int,
    *,
    strings: bool = True,
) -> Iterator[Row]:
    """Time and check each job at each size on each device. `strings` says whether to run the jobs on sequences."""
    jobs = [job for job in JOBS if strings or not job.is_on_strings]
    paces: dict[str, float] = {}  # For each job, scikit-learn's last time over the square of that size.
    for size in sizes:
        numbers = load(size)
        for job in jobs:
            if job.is_on_strings:
                data = make_sequences(size, _N_BASES, n_test=N_CHECKED)
                width = _N_BASES
            else:
                data = numbers
                width = data.X.shape[1]
            expected = job.reference(data)
            peer_seconds = None
            if job.peer and paces.get(job.name, 0) * size**2 < _PATIENCE:
                peer_seconds = _time_peer(job.peer, data, repeats)
                paces[job.name] = peer_seconds / size**2
            for device in devices:
                timing = time_call(job.ours(data, device), device=device, repeats=repeats)
                difference = float(np.abs(job.answers(timing.outcome, data) - expected).max())
                agrees = difference <= job.allowed
                yield Row(job.name, size, width, device, timing.seconds, difference, agrees, peer_seconds)


def _time_peer(peer: Callable[[TrainTest], Call], data: TrainTest, repeats: int) -> float:
    """scikit-learn's seconds. Only a call that takes under a second is repeated."""
    with warnings.catch_warnings(action="ignore"):  # If it stops before converging, that only shortens its time.
        seconds = time_call(peer(data), repeats=1, warm_up=False).seconds
        if seconds < 1:
            seconds = time_call(peer(data), repeats=repeats, warm_up=False).seconds
    return seconds


def crossovers(rows: Sequence[Row], device: str) -> dict[str, int | None]:
    """For each job, the least size from which on the device beats the CPU. None if it loses at the largest."""
    on_cpu = {(row.job, row.samples): row.seconds for row in rows if row.device == "cpu"}
    found: dict[str, int | None] = {}
    on_device = [row for row in rows if row.device == device]
    for row in sorted(on_device, key=lambda row: row.samples):
        wins = row.seconds < on_cpu[row.job, row.samples]
        if not wins:
            found[row.job] = None
        elif found.get(row.job) is None:
            found[row.job] = row.samples
    return found


def remember(rows: Sequence[Row], device: str) -> Path | None:
    """If the SVC fits cross over, have `device="auto"` go by that. Returns the file that says so."""
    fits = {row.samples: row for row in rows if row.job == "SVC fit"}
    size = crossovers(rows, device)["SVC fit"]
    if size is None or len(fits) < 2:
        return None
    last_lost = max((samples for samples in fits if samples < size), default=size // 2)
    # A fit's work is samples**2 * genes. The threshold is the geometric mean of the last loss's and the first win's.
    return remember_threshold(size * last_lost * fits[size].genes)
