"""The Triton twins."""

from torchsvm_ops.cuda.rows import add_rows, gather_blocks
from torchsvm_ops.cuda.smo_steps import LARGEST_BLOCK, smo

__all__ = ["LARGEST_BLOCK", "add_rows", "gather_blocks", "smo"]
