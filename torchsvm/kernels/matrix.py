"""The kernel matrix that calling a kernel gives."""

from typing import Any

import torch
from torch import Tensor

from torchsvm.features import Samples, to_numpy
from torchsvm.kernels.contract import KernelContract
from torchsvm.kernels.tiles import fastest_tile, fill, fill_symmetric
from torchsvm.runtime import CPU, DeviceLike, choose_device, empty, own_settings, require_memory

_REMEDY = "Give the kernel itself to the estimator, which does not need the whole matrix."


def kernel_matrix(kernel: KernelContract, X: Any, Z: Any, device: DeviceLike) -> Any:
    given = [Samples.of(data, numeric=kernel.reads_numbers) for data in ([X] if Z is None else [X, Z])]
    if given[0].width != given[-1].width:
        raise ValueError(f"X has {given[0].width} columns, but Z has {given[-1].width}.")
    names = [list(samples.column_names) for samples in given if samples.column_names is not None]
    if names and names[0] != names[-1]:
        raise ValueError("The columns of X and Z go by different names, or in another order.")
    if all(samples.is_float32 for samples in given):
        dtype = torch.float32
    else:
        dtype = torch.float64
    work = len(given[0]) * len(given[-1]) * entry_cost(kernel, given[-1])
    where = choose_device(device, work=work, data_device=given[0].device)
    shape = len(given[0]), len(given[-1])
    require_memory(dtype.itemsize * shape[0] * shape[1], where, "A {:,} x {:,} kernel matrix".format(*shape), _REMEDY)
    with own_settings(where):
        given = [samples.to(where) for samples in given]
        kernel = kernel.adapted(given[-1])
        for samples in given:
            kernel.check(samples)
        points = [kernel.embed(samples, dtype) for samples in given]
        matrix = empty(*shape, dtype=dtype, device=where)
        if Z is None:
            fill_symmetric(matrix, kernel.tile, points[0], fastest_tile(where))
        else:
            fill(matrix, kernel.tile, points[0], points[1], fastest_tile(where))
    if isinstance(X, Tensor):
        return matrix.to(X.device)
    return to_numpy(matrix)


def entry_cost(kernel: KernelContract, samples: Samples) -> float:
    """What one value takes, for choosing the device before the kernel has been adapted there."""
    if not kernel.reads_text:
        return samples.entry_cost
    with own_settings(CPU):
        return kernel.adapted(samples).costs(samples).entry
