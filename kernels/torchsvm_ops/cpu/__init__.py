"""The twins for a CPU: Numba's, and plain torch for the ops that only a GPU gains by."""

from torchsvm_ops.cpu.bordered import solve_bordered
from torchsvm_ops.cpu.coordinates import coordinate_descent
from torchsvm_ops.cpu.descent import greedy_descent
from torchsvm_ops.cpu.dual_sweeps import dual_sweeps
from torchsvm_ops.cpu.largest import largest_of_kinds
from torchsvm_ops.cpu.matches import match_words
from torchsvm_ops.cpu.nearest import keep_lowest
from torchsvm_ops.cpu.rows import add_rows, gather_blocks, store_rows
from torchsvm_ops.cpu.scores import add_terms, tally_pairs
from torchsvm_ops.cpu.smo_steps import LARGEST_BLOCK, smo, smo_on_rows
from torchsvm_ops.cpu.sparse import sparse_product
from torchsvm_ops.cpu.sparse_rows import column_sums, row_squares, rows_times, rows_transposed_times
from torchsvm_ops.cpu.thin import thin_product, thin_transposed_product
from torchsvm_ops.cpu.transform import SMALLEST_TABLE, mix_strands, walsh_hadamard
from torchsvm_ops.cpu.trees import find_leaves
from torchsvm_ops.cpu.votes import add_votes
from torchsvm_ops.cpu.words import add_words, sum_words
from torchsvm_ops.values import add_computed_rows, can_compute_rows, compute_rows, half_product, tensor_core_passes

__all__ = [
    "LARGEST_BLOCK",
    "SMALLEST_TABLE",
    "add_computed_rows",
    "add_rows",
    "add_terms",
    "add_votes",
    "add_words",
    "can_compute_rows",
    "column_sums",
    "compute_rows",
    "coordinate_descent",
    "dual_sweeps",
    "find_leaves",
    "gather_blocks",
    "greedy_descent",
    "half_product",
    "keep_lowest",
    "largest_of_kinds",
    "match_words",
    "mix_strands",
    "row_squares",
    "rows_times",
    "rows_transposed_times",
    "smo",
    "smo_on_rows",
    "solve_bordered",
    "sparse_product",
    "store_rows",
    "sum_words",
    "tally_pairs",
    "tensor_core_passes",
    "thin_product",
    "thin_transposed_product",
    "walsh_hadamard",
]
