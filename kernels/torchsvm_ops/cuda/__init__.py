"""The twins for CUDA. All but `half_product` are written in Triton."""

from torchsvm_ops.cuda.descent import greedy_descent
from torchsvm_ops.cuda.matches import match_words
from torchsvm_ops.cuda.rows import add_rows, gather_blocks
from torchsvm_ops.cuda.smo_steps import LARGEST_BLOCK, smo
from torchsvm_ops.cuda.sparse import sparse_product
from torchsvm_ops.cuda.tensor_cores import half_product
from torchsvm_ops.cuda.values import add_computed_rows, compute_rows
from torchsvm_ops.cuda.words import add_words, sum_words

__all__ = [
    "LARGEST_BLOCK",
    "add_computed_rows",
    "add_rows",
    "add_words",
    "compute_rows",
    "gather_blocks",
    "greedy_descent",
    "half_product",
    "match_words",
    "smo",
    "sparse_product",
    "sum_words",
]
