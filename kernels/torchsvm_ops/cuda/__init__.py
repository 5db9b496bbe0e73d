"""The Triton twins."""

from torchsvm_ops.cuda.matches import match_words
from torchsvm_ops.cuda.rows import add_rows, gather_blocks
from torchsvm_ops.cuda.smo_steps import LARGEST_BLOCK, smo
from torchsvm_ops.cuda.words import add_words, sum_words

__all__ = ["LARGEST_BLOCK", "add_rows", "add_words", "gather_blocks", "match_words", "smo", "sum_words"]
