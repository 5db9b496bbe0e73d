"""The same jobs on every device, at growing sizes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from sklearn.metrics.pairwise import rbf_kernel

from torchsvm.benchmark.timing import time_call
from torchsvm.datasets import Split, make_expression
from torchsvm.estimators.svc import SVC
from torchsvm.kernels import RBF

_N_CLASSES = 4
_N_CHECKED = 200


@dataclass(frozen=True)
class Row:
    job: str
    samples: int
    genes: int
    device: str
    seconds: float
    difference: float  # The largest, from a float64 reference on the CPU.
    agrees: bool


def measure(sizes: Sequence[int], n_genes: int, devices: Sequence[str], repeats: int) -> Iterator[Row]:
    for size in sizes:
        data = make_expression(size, n_genes, _N_CLASSES, n_test=_N_CHECKED)
        for job, runs, allowed in (("kernel matrix", _kernel_matrices, 1e-5), ("SVC fit", _fits, 1e-2)):
            for device, (seconds, difference) in zip(devices, runs(data, devices, repeats), strict=True):
                yield Row(job, size, n_genes, device, seconds, difference, difference <= allowed)


def _kernel_matrices(data: Split, devices: Sequence[str], repeats: int) -> Iterator[tuple[float, float]]:
    """With the data on the device already, and against scikit-learn's values."""
    gamma = 0.5 / data.X.shape[1]
    expected = rbf_kernel(data.X[-_N_CHECKED:].astype(np.float64), data.X.astype(np.float64), gamma=gamma)
    for device in devices:
        X = torch.from_numpy(data.X).to(device)
        timing = time_call(partial(RBF(gamma), X, device=device), device=device, repeats=repeats)
        yield timing.seconds, float(np.abs(timing.outcome[-_N_CHECKED:].cpu().numpy() - expected).max())


def _fits(data: Split, devices: Sequence[str], repeats: int) -> Iterator[tuple[float, float]]:
    """From a NumPy array, and against the held-out scores of a fit to a tight tolerance."""
    model = partial(SVC, C=10, decision_function_shape="ovo")
    expected = model(tol=1e-6, device="cpu").fit(data.X, data.y).decision_function(data.X_test)
    for device in devices:
        timing = time_call(partial(model(device=device).fit, data.X, data.y), device=device, repeats=repeats)
        yield timing.seconds, float(np.abs(timing.outcome.decision_function(data.X_test) - expected).max())
