"""Puts a matrix of floats on a device, with no copy where none is needed."""

import warnings
from typing import Any

import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from torchsvm.features.base import Features
from torchsvm.features.dense import DenseFeatures
from torchsvm.features.sparse import SparseFeatures


def place(matrix: Any, device: torch.device) -> Features:
    """A tensor, an array or a CSR matrix, as features on the device."""
    if isinstance(matrix, Tensor):
        return DenseFeatures(matrix.to(device))
    if sparse.issparse(matrix):
        starts = shared(matrix.indptr).to(device, torch.int64)
        columns = shared(matrix.indices).to(device)
        return SparseFeatures(starts, columns, shared(matrix.data).to(device), matrix.shape[1])
    return DenseFeatures(shared(matrix).to(device))


def shared(array: NDArray) -> Tensor:
    """A tensor on the array's own memory, where torch can address it. It is only ever read."""
    if any(stride < 0 or stride % array.itemsize for stride in array.strides):
        array = array.copy()
    if array.flags.writeable:
        return torch.from_numpy(array)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return torch.from_numpy(array)
