"""Float16 products on the tensor cores, by cuBLAS. Unlike TF32, that takes no process-wide setting."""

import torch
from torch import Tensor


def half_product(left: Tensor, right: Tensor) -> Tensor:
    return torch.mm(left, right.T, out_dtype=torch.float32)
