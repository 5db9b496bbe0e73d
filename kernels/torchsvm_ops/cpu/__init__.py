"""The Numba twins."""

from torchsvm_ops.cpu.coordinates import coordinate_descent
from torchsvm_ops.cpu.rows import add_rows, gather_blocks, store_rows
from torchsvm_ops.cpu.smo_steps import LARGEST_BLOCK, smo
from torchsvm_ops.cpu.sparse import sparse_product

__all__ = ["LARGEST_BLOCK", "add_rows", "coordinate_descent", "gather_blocks", "smo", "sparse_product", "store_rows"]
