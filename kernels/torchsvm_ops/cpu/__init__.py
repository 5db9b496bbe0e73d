"""The Numba twins."""

from torchsvm_ops.cpu.rows import add_rows, gather_blocks, store_rows
from torchsvm_ops.cpu.smo_steps import LARGEST_BLOCK, smo

__all__ = ["LARGEST_BLOCK", "add_rows", "gather_blocks", "smo", "store_rows"]
