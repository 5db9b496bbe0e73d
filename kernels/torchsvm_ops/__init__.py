"""The loops that torch cannot run fast, each written for Numba and for Triton behind one signature.

Tensors are contiguous and on one device. Indices are int64. Kernel values are float32 or float64, all else float64.
Sequences lie end to end, with a uint8 weight for the word that starts at each position, and 0 where none does.
"""

import importlib
import importlib.util
from functools import cache
from types import ModuleType

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from torchsvm_ops import cpu, host, portable

__all__ = [
    "add_rows",
    "add_votes",
    "add_words",
    "coordinate_descent",
    "find_leaves",
    "gather_blocks",
    "is_thin",
    "keep_lowest",
    "largest_block",
    "match_words",
    "mix_strands",
    "smo",
    "sparse_product",
    "store_rows",
    "sum_words",
    "thin_product",
    "transform_words",
]


@cache
def backend(device_type: str) -> ModuleType:
    """The one place where a twin is chosen. Triton is imported late, so that a CPU user never loads it."""
    if device_type == "cpu":
        return cpu
    if device_type == "cuda" and importlib.util.find_spec("triton"):
        return importlib.import_module("torchsvm_ops.cuda")
    return host


def largest_block(device: torch.device) -> int:
    """The most variables that `smo` takes in one problem."""
    return backend(device.type).LARGEST_BLOCK


def smo(
    blocks: Tensor,
    sizes: Tensor,
    coef: Tensor,
    gradient: Tensor,
    lower: Tensor,
    upper: Tensor,
    group: Tensor,
    n_groups: int,
    tol: Tensor,
    max_steps: Tensor,
) -> Tensor:
    """Improve `coef` in place by second-order SMO, and return each problem's number of steps.

    Problem p is the first `sizes[p]` variables of `coef`, `gradient`, `lower`, `upper` and `group` (problems, q), with
    the Hessian `blocks[p]` (q, q). A step moves two variables of one group and keeps their sum. The problem ends
    when no such pair violates optimality by more than `tol[p]`, or after `max_steps[p]`.
    """
    return backend(coef.device.type).smo(blocks, sizes, coef, gradient, lower, upper, group, n_groups, tol, max_steps)


def add_rows(out: Tensor, targets: Tensor, rows: Tensor, slots: Tensor, weights: Tensor, columns: Tensor) -> None:
    """out[targets[p], j] += sum over k of weights[p, k] * rows[slots[p, k], columns[p, j]], summed in float64.

    `targets` are distinct. A slot or a column that lies outside `rows` is skipped.
    """
    backend(out.device.type).add_rows(out, targets, rows, slots, weights, columns)


def gather_blocks(out: Tensor, targets: Tensor, rows: Tensor, slots: Tensor, columns: Tensor) -> None:
    """out[targets[p], i, j] = rows[slots[p, i], columns[p, j]].

    `targets` are distinct. Where the slot or the column is negative, `out` keeps its value.
    """
    backend(out.device.type).gather_blocks(out, targets, rows, slots, columns)


def store_rows(rows: Tensor, slots: Tensor, first_column: int, tile: Tensor) -> None:
    """rows[slots[k], first_column + j] = tile[j, k]. The tile may be wider than there are slots."""
    if rows.device.type == "cpu":
        cpu.store_rows(rows, slots, first_column, tile)
    else:  # Only on a CPU does torch transpose slowly.
        rows[slots, first_column : first_column + len(tile)] = tile[:, : len(slots)].T


def sparse_product(starts: Tensor, columns: Tensor, values: Tensor, dense: Tensor) -> Tensor:
    """`S @ dense`, where row i of S holds `values[starts[i]:starts[i + 1]]` at the same span of `columns`.

    The columns may be int32, and the values less precise than `dense`.
    """
    if dense.device.type == "cpu" and dense.dtype == torch.float64:
        return cpu.sparse_product(starts, columns, values, dense)
    # A weighted bag of embeddings is this product, and torch has tuned it everywhere else.
    starts, values = starts.to(columns.dtype), values.to(dense.dtype)
    return embedding_bag(columns, dense, starts, mode="sum", per_sample_weights=values, include_last_offset=True)


def is_thin(matrix: Tensor, vectors: Tensor) -> bool:
    """Whether `thin_product` takes these, and beats converting the matrix for torch's own product."""
    is_mixed = (matrix.dtype, vectors.dtype) == (torch.float32, torch.float64)
    return is_mixed and matrix.is_cpu and matrix.is_contiguous() and vectors.shape[1] <= 6 and matrix.shape[1] >= 16


def thin_product(matrix: Tensor, vectors: Tensor, *, transposed: bool = False) -> Tensor:
    """`matrix @ vectors` or `matrix.T @ vectors`, summed in float64."""
    return (cpu.thin_transposed_product if transposed else cpu.thin_product)(matrix, vectors)


def coordinate_descent(*arguments: Tensor, tol: float, max_sweeps: int) -> tuple[Tensor, Tensor, bool]:
    """Minimise a quadratic model with an L1 term, one coordinate at a time. See the Numba op for the arguments.

    Each coordinate waits for the one before, which leaves a GPU nothing to do: so this runs on the host.
    """
    on_host = (tensor.cpu().contiguous() for tensor in arguments)
    weights, change, is_solved = cpu.coordinate_descent(*on_host, tol=tol, max_sweeps=max_sweeps)
    return weights.to(arguments[0].device), change.to(arguments[0].device), is_solved


def match_words(out: Tensor, length: int, n_letters: int, by_mismatches: Tensor, *sides: Tensor) -> None:
    """out[x, z] += the sum, over the words of x and of z, of both their weights times `by_mismatches[differences]`.

    `sides` is `letters, weights, starts` twice over. An `out` of one axis pairs the sequences in order.
    """
    backend(out.device.type).match_words(out, length, n_letters, by_mismatches, *sides)


def add_words(table: Tensor, starts: Tensor, codes: Tensor, weights: Tensor, values: Tensor) -> None:
    """table[codes[i]] += weights[i] * values[x], for each position i of each sequence x. Codes are int32."""
    backend(table.device.type).add_words(table, starts, codes, weights, values)


def sum_words(out: Tensor, starts: Tensor, codes: Tensor, weights: Tensor, table: Tensor) -> None:
    """out[x] = the sum of weights[i] * table[codes[i]] over the positions i of sequence x."""
    backend(out.device.type).sum_words(out, starts, codes, weights, table)


def transform_words(tables: Tensor, n_letters: int) -> None:
    """Change (tables, words), in place, to the basis in which a function of the Hamming distance is diagonal.

    Doing it twice multiplies by the number of words. For four letters it is the Walsh-Hadamard transform.
    """
    if tables.device.type == "cpu" and n_letters == 4 and tables.shape[1] >= cpu.SMALLEST_TABLE:
        cpu.walsh_hadamard(tables)
    else:  # Matrix products, which a GPU runs at the speed of its memory.
        portable.transform_words(tables, n_letters)


def mix_strands(planes: Tensor, counts: Tensor, own: Tensor, shared: Tensor) -> None:
    """planes = own[counts] * planes + shared[counts] * (G + G'), where G is a table's planes added up.

    `planes` is (tables, planes, side, side), `counts` is (side,), and the other two have a row for each count.
    """
    (cpu if planes.device.type == "cpu" else portable).mix_strands(planes, counts, own, shared)


def add_votes(out: Tensor, table: Tensor, codes: Tensor, weights: Tensor) -> None:
    """out[i : i + length] += weights[i] * table[codes[i]], in float32. `table` is (words, length, alphabet)."""
    (cpu if out.device.type == "cpu" else portable).add_votes(out, table, codes, weights)


def keep_lowest(lowest: Tensor, rows: Tensor, tile: Tensor, offsets: Tensor, first_row: int) -> None:
    """Merge each column j of `offsets[:, None] - tile` into `lowest[j]`, and its rows' numbers into `rows[j]`.

    `lowest` starts as infinity, and is in an order of the op's own. Tiles come top first, and ties go to the first.
    """
    (cpu if tile.device.type == "cpu" else portable).keep_lowest(lowest, rows, tile, offsets, first_row)


def find_leaves(X: Tensor, roots: Tensor, nodes: Tensor, thresholds: Tensor) -> Tensor:
    """(samples, trees): the leaves that the rows of X, float32 and on the host, reach from each of the roots.

    A row of `nodes` is a column of X, then where to go if that is at most the threshold, above it, or NaN. A leaf
    leads to itself. All three are int32.
    """
    return cpu.find_leaves(X, roots, nodes, thresholds)
