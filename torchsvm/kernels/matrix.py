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
    """k(X, Z), or k(X, X) if Z is None. `Kernel.__call__` describes the arguments."""
    sides = [Samples.of(X, numeric=kernel.reads_numbers)]
    if Z is not None:
        sides.append(Samples.of(Z, numeric=kernel.reads_numbers))
    left = sides[0]
    right = sides[-1]
    _check_same_columns(left, right)
    if left.is_float32 and right.is_float32:
        dtype = torch.float32
    else:
        dtype = torch.float64
    n_entries = len(left) * len(right)
    where = choose_device(device, work=n_entries * entry_cost(kernel, right), data_device=left.device)
    require_memory(dtype.itemsize * n_entries, where, f"A {len(left):,} x {len(right):,} kernel matrix", _REMEDY)
    with own_settings(where):
        sides = [samples.to(where) for samples in sides]
        kernel = kernel.adapted(sides[-1])
        for samples in sides:
            kernel.check(samples)
        points = [kernel.embed(samples, dtype) for samples in sides]
        matrix = empty(len(left), len(right), dtype=dtype, device=where)
        if Z is None:
            fill_symmetric(matrix, kernel.tile, points[0], fastest_tile(where))
        else:
            fill(matrix, kernel.tile, points[0], points[1], fastest_tile(where))
    if isinstance(X, Tensor):
        return matrix.to(X.device)
    return to_numpy(matrix)


def _check_same_columns(left: Samples, right: Samples) -> None:
    if left.width != right.width:
        raise ValueError(f"X has {left.width} columns, but Z has {right.width}.")
    if left.column_names is None or right.column_names is None or left is right:
        return
    if list(left.column_names) != list(right.column_names):
        raise ValueError("The columns of X and Z go by different names, or in another order.")


def entry_cost(kernel: KernelContract, samples: Samples) -> float:
    """The multiply-adds of one kernel value, for choosing the device before the kernel has been adapted there."""
    if not kernel.reads_text:
        return samples.entry_cost
    with own_settings(CPU):
        return kernel.adapted(samples).costs(samples).entry
