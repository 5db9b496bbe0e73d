"""The loops that torch cannot run fast, each written for Numba and for Triton behind one signature.

The versions of one op for different devices are called its twins.

Tensors are contiguous and on one device. Indices are int64. Kernel values are float32 or float64, all else float64.
Sequences lie end to end, with a uint8 weight for the word that starts at each position, and 0 where none does.
"""

import importlib.util
from functools import cache
from typing import Any

import torch
from torch import Tensor

from torchsvm_ops import cpu, host, portable
from torchsvm_ops.cases import CASES
from torchsvm_ops.checked import CheckedOps
from torchsvm_ops.formula import Formula
from torchsvm_ops.variants import DESCENT_WIDTHS

__all__ = [
    "LARGEST_DESCENT",
    "Formula",
    "add_computed_rows",
    "add_rows",
    "add_terms",
    "add_votes",
    "add_words",
    "can_compute_rows",
    "check_all",
    "column_sums",
    "compute_rows",
    "coordinate_descent",
    "dual_sweeps",
    "find_leaves",
    "gather_blocks",
    "greedy_descent",
    "half_product",
    "is_thin",
    "keep_lowest",
    "largest_block",
    "largest_of_kinds",
    "match_words",
    "mix_strands",
    "row_squares",
    "rows_times",
    "rows_transposed_times",
    "smo",
    "smo_on_matrix",
    "smo_on_rows",
    "solve_bordered",
    "sparse_product",
    "store_rows",
    "sum_words",
    "tally_pairs",
    "tensor_core_passes",
    "thin_product",
    "transform_words",
]

LARGEST_DESCENT = DESCENT_WIDTHS[-1]  # The most weights that `greedy_descent` takes.


@cache
def backend(device_type: str) -> Any:
    """The twins for this type of device. Triton is imported late, so that a CPU user never loads it."""
    if device_type == "cpu":
        return cpu
    if device_type == "cuda" and importlib.util.find_spec("triton"):
        return CheckedOps()
    return host


def _cpu_or_portable(tensor: Tensor) -> Any:
    """The twins of the ops that plain torch runs well everywhere but on a CPU."""
    if tensor.device.type == "cpu":
        return cpu
    return portable


def check_all(device: torch.device) -> dict[str, str | None]:
    """For each op of a GPU, in its usual build, why its host twin has to stand in; or None if it need not."""
    twins = backend(device.type)
    if not isinstance(twins, CheckedOps):
        return dict.fromkeys(CASES, "needs Triton, which is not installed")
    return {name: twins.fault(name, device, case.usual_build) for name, case in CASES.items()}


def tensor_core_passes(device: torch.device) -> tuple[int, ...]:
    """The numbers of float16 passes, of 1 and 3, that take this device less time than one float32 product."""
    return backend(device.type).tensor_core_passes(device)


def half_product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right.T` for float16 matrices, summed and returned in float32. Their rows may be strided."""
    return backend(left.device.type).half_product(left, right)


def can_compute_rows(points: Tensor, formula: Formula) -> bool:
    """Whether `compute_rows` and `add_computed_rows` beat computing a tile first, on the device of these points."""
    return backend(points.device.type).can_compute_rows(points, formula.is_rbf)


def compute_rows(
    out: Tensor, slots: Tensor, samples: Tensor, columns: Tensor, points: Tensor, norms: Tensor, formula: Formula
) -> None:
    """out[slots[p, i], j] = k(samples[p, i], columns[p, j]), in float32. See `Formula` for the last three.

    The slots are distinct. Where the sample or the column is negative, `out` keeps its value.
    """
    backend(out.device.type).compute_rows(out, slots, samples, columns, points, norms, formula)


def add_computed_rows(
    out: Tensor,
    places: Tensor,
    samples: Tensor,
    weights: Tensor,
    columns: Tensor,
    points: Tensor,
    norms: Tensor,
    formula: Formula,
) -> None:
    """out[p, places[p, j]] += sum over i of weights[p, i] * k(samples[p, i], columns[p, j]), summed in float64.

    No kernel value reaches memory. A problem's places are distinct. Negative samples and columns are skipped, which
    saves time where they come last.
    """
    backend(out.device.type).add_computed_rows(out, places, samples, weights, columns, points, norms, formula)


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


def smo_on_matrix(matrix: Tensor, *rest: Any) -> Tensor:
    """`smo` on a CPU, for problems that all have this one Hessian. `rest` is what follows `smo`'s blocks."""
    return cpu.smo(matrix[None], *rest)


def smo_on_rows(room: Tensor, rows: Tensor, slots: Tensor, columns: Tensor, *rest: Any) -> Tensor:
    """`smo` on a CPU, on the blocks `rows[slots[p]][:, columns[p]]`, of which it gathers only the rows that it needs.

    `room` is (lanes, q, q), for `lanes.most_lanes()` or all problems. `rest` is what follows `smo`'s blocks.
    """
    return cpu.smo_on_rows(room, rows, slots, columns, *rest)


def solve_bordered(
    matrices: Tensor, is_free: Tensor, right: Tensor, totals: Tensor, ridges: Tensor
) -> tuple[Tensor, Tensor]:
    """Find x and a level such that `(K x)[i] + level = right[i]` at each free i, and x sums to the total.

    `matrices` is (matrices, n, n), symmetric and float64. `is_free`, `right` and x are (matrices, systems, n), and
    `totals` and the levels (matrices, systems). x is 0 where it is not free, and so is the level if nothing is.
    `ridges` (matrices,) are small and positive. They keep a singular system's solution finite.
    """
    return _cpu_or_portable(matrices).solve_bordered(matrices, is_free, right, totals, ridges)


def largest_of_kinds(values: Tensor, kinds: Tensor, counts: tuple[int, ...]) -> Tensor:
    """For each row, the ascending positions of its `counts[k]` largest values of each kind k. `kinds` is uint8.

    Minus infinity is never taken. The row's length pads the end of a short list.
    """
    return _cpu_or_portable(values).largest_of_kinds(values, kinds, counts)


def add_terms(
    out: Tensor, starts: Tensor, rows: Tensor, weights: Tensor, tile: Tensor, first_row: int, first_column: int
) -> None:
    """out += S @ K on a CPU, where K is zero but for a tile. The three after `out` are S in compressed rows."""
    cpu.add_terms(out, starts, rows, weights, tile, first_row, first_column)


def tally_pairs(scores: Tensor, n_classes: int) -> tuple[Tensor, Tensor]:
    """Each class's votes and summed scores (classes, samples) on a CPU, from those (pairs, samples) of its pairs.

    The pairs are (0, 1), (0, 2) and so on. A score above 0 is a vote for the first, and counts against the second.
    """
    return cpu.tally_pairs(scores, n_classes)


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

    The columns may be int32, and the values less precise than `dense`. A GPU gives each row to a few threads, so
    long rows should be cut first.
    """
    return backend(dense.device.type).sparse_product(starts, columns, values, dense)


def rows_times(
    starts: Tensor, columns: Tensor, values: Tensor, weights: Tensor, is_wanted: Tensor | None = None
) -> Tensor:
    """As `sparse_product`, on a CPU, for long rows. It first lays out the `weights` so that they stay in cache.

    Where `is_wanted` (rows, outputs) is false, the result may be 0 instead.
    """
    return cpu.rows_times(starts, columns, values, weights, is_wanted)


def rows_transposed_times(starts: Tensor, columns: Tensor, values: Tensor, factors: Tensor, n_columns: int) -> Tensor:
    """`S.T @ factors` on a CPU, for the S of `sparse_product`. A row whose factors are 0 is not read."""
    return cpu.rows_transposed_times(starts, columns, values, factors.contiguous(), n_columns)


def column_sums(columns: Tensor, values: Tensor, n_columns: int) -> Tensor:
    """(2, columns): the sums of a sparse matrix's stored values, and of their squares, in float64."""
    return _cpu_or_portable(values).column_sums(columns, values, n_columns)


def row_squares(starts: Tensor, values: Tensor) -> Tensor:
    """(rows,): the sum of each row's squares, added up in float64 and returned in the values' dtype."""
    return _cpu_or_portable(values).row_squares(starts, values)


def is_thin(matrix: Tensor, vectors: Tensor) -> bool:
    """Whether `thin_product` takes these, and beats converting the matrix for torch's own product."""
    is_mixed = (matrix.dtype, vectors.dtype) == (torch.float32, torch.float64)
    return is_mixed and matrix.is_cpu and matrix.is_contiguous() and vectors.shape[1] <= 6 and matrix.shape[1] >= 16


def thin_product(matrix: Tensor, vectors: Tensor, *, transposed: bool = False) -> Tensor:
    """`matrix @ vectors` or `matrix.T @ vectors`, summed in float64."""
    if transposed:
        return cpu.thin_transposed_product(matrix, vectors)
    return cpu.thin_product(matrix, vectors)


def coordinate_descent(*arguments: Tensor, tol: float, max_sweeps: int) -> tuple[Tensor, Tensor, bool]:
    """Minimise a quadratic model with an L1 term on a CPU, one coordinate at a time.

    `torchsvm_ops.cpu.coordinates.coordinate_descent` describes the arguments and the results.
    """
    return cpu.coordinate_descent(*(tensor.contiguous() for tensor in arguments), tol=tol, max_sweeps=max_sweeps)


def dual_sweeps(is_chosen: Tensor, tol: Tensor, max_visits: int, *arguments: Tensor) -> Tensor:
    """Improve linear SVMs' duals on a CPU, one variable at a time. `torchsvm_ops.cpu.dual_sweeps` has the details."""
    return cpu.dual_sweeps(is_chosen, tol, max_visits, *arguments)


def greedy_descent(
    hessian: Tensor, weights: Tensor, gradient: Tensor, l1: Tensor, tol: Tensor, max_steps: int
) -> Tensor:
    """Lower a quadratic plus `l1·|weights|` in place, always moving the weight that is furthest from optimal.

    The quadratic has this `hessian`, whose diagonal is positive, and this `gradient` at the start. It ends when no
    weight violates optimality by more than `tol`, a tensor of one number, or after `max_steps`. Returns the steps.
    """
    return backend(weights.device.type).greedy_descent(hessian, weights, gradient, l1, tol, max_steps)


def match_words(out: Tensor, length: int, n_letters: int, by_mismatches: Tensor, *sides: Tensor) -> None:
    """out[x, z] += the sum, over the words of x and of z, of both their weights times `by_mismatches[differences]`.

    `sides` is `letters, weights, starts` twice over. An `out` of one axis pairs the sequences in order.
    """
    backend(out.device.type).match_words(out, length, n_letters, by_mismatches, *sides)


def add_words(table: Tensor, starts: Tensor, codes: Tensor, weights: Tensor, values: Tensor) -> None:
    """table[codes[i]] += weights[i] * values[x], for each position i of each sequence x. Codes are int32."""
    # The CUDA twin's atomic sums land in no fixed order.
    needs_fixed_order = table.device.type != "cpu" and torch.are_deterministic_algorithms_enabled()
    if needs_fixed_order:
        twins = portable
    else:
        twins = backend(table.device.type)
    twins.add_words(table, starts, codes, weights, values)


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


def mix_strands(planes: Tensor, counts: Tensor, plane_scales: Tensor, total_scales: Tensor) -> None:
    """planes = plane_scales[counts] * planes + total_scales[counts] * (G + G'), where G is a table's planes added up.

    `planes` is (tables, planes, side, side), `counts` is (side,), and the other two have a row for each count.
    """
    _cpu_or_portable(planes).mix_strands(planes, counts, plane_scales, total_scales)


def add_votes(out: Tensor, table: Tensor, codes: Tensor, weights: Tensor) -> None:
    """out[i : i + length] += weights[i] * table[codes[i]], in float32. `table` is (words, length, alphabet)."""
    _cpu_or_portable(out).add_votes(out, table, codes, weights)


def keep_lowest(lowest: Tensor, rows: Tensor, tile: Tensor, offsets: Tensor, first_row: int) -> None:
    """Merge each column j of `offsets[:, None] - tile` into `lowest[j]`, and its rows' numbers into `rows[j]`.

    `lowest` starts as infinity, and is in an order of the op's own. Tiles come top first, and ties go to the first.
    """
    _cpu_or_portable(tile).keep_lowest(lowest, rows, tile, offsets, first_row)


def find_leaves(X: Tensor, roots: Tensor, nodes: Tensor, thresholds: Tensor) -> Tensor:
    """(samples, trees): the leaves that the rows of X, float32 and on the host, reach from each of the roots.

    A row of `nodes` is a column of X, then where to go if that is at most the threshold, above it, or NaN. A leaf
    leads to itself. All three are int32.
    """
    return cpu.find_leaves(X, roots, nodes, thresholds)
