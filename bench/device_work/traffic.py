"""What one launch reads, writes and computes."""

from math import prod
from typing import Any, NamedTuple

from torch import Tensor

from bench.posing import tensors_in

_NO_LAUNCH = ("empty", "new_empty", "resize_", "scalar_tensor", "_local_scalar_dense", "_unsafe_view", "set_")
_GATHERS = {"index", "index_select", "gather", "take"}
_SCATTERS = {"index_put_", "index_add_", "index_copy_", "index_fill_", "scatter_", "scatter_add_", "put_"}
_ONLY_WRITE = {"copy_", "fill_", "zero_"}
_ROWS_SIDE_BY_SIDE = 16  # In `add_rows`.


class Launch(NamedTuple):
    device_bytes: int
    kernel_entries: int = 0
    serial_run: int = 0
    solver_steps: int = 0


def of_operator(operator: Any, args: tuple, result: Any) -> Launch | None:
    """For one of torch's. None if it runs nothing on the device."""
    name = operator.overloadpacket.__name__
    if operator.is_view or name.startswith(_NO_LAUNCH):
        return None
    if name in _GATHERS:
        return Launch(_bytes(args[1:]) + 2 * _bytes(result))
    if name in _SCATTERS:
        return Launch(2 * _bytes(args[1:]))
    if name in _ONLY_WRITE or name.startswith("new_") or name.endswith("_like"):
        return Launch(_bytes(args[1:], result))
    if name.startswith("_embedding_bag"):  # One thread takes a whole bag.
        return Launch(_bytes(args, result), serial_run=_longest(args[2]))
    return Launch(_bytes(args, result))


def of_op(name: str, arguments: list[Any], result: Tensor | None) -> Launch:
    """For one of ours. Those that take all stored rows, or all points, are charged for the ones that they name."""
    match name, arguments:
        case "smo", [blocks, sizes, *vectors]:
            assert result is not None
            two_rows_a_step = 2 * blocks.itemsize * int(result @ sizes)
            return Launch(two_rows_a_step + _bytes(vectors), solver_steps=int(result.max()))
        case "greedy_descent", [hessian, *_]:
            assert result is not None
            return Launch(int(result) * hessian[0].nbytes, solver_steps=int(result))
        case "add_rows", [_, _, rows, slots, weights, columns]:
            entries = _pairs((slots >= 0) & (slots < len(rows)) & (weights != 0), columns >= 0)
            size = entries * rows.itemsize + _bytes(slots, weights) + 3 * _bytes(columns)
            return Launch(size, serial_run=-(-slots.shape[1] // _ROWS_SIDE_BY_SIDE))
        case "gather_blocks", [_, _, rows, slots, columns]:
            return Launch(2 * rows.itemsize * _pairs(slots >= 0, columns >= 0) + _bytes(slots, columns))
        case "compute_rows", [out, slots, samples, columns, points, *_]:
            entries = _pairs(samples >= 0, columns >= 0)
            return Launch(entries * out.itemsize + _bytes(slots) + _named_points(points, samples, columns), entries)
        case "add_computed_rows", [_, places, samples, weights, columns, points, *_]:
            size = 3 * _bytes(places) + _bytes(weights) + _named_points(points, samples, columns)
            return Launch(size, _pairs(samples >= 0, columns >= 0), -(-samples.shape[1] // _ROWS_SIDE_BY_SIDE))
        case "sparse_product", [starts, *_]:  # As for the twin that gives a row to one thread.
            return Launch(_bytes(arguments, result), serial_run=_longest(starts))
    return Launch(_bytes(arguments, result))


def _bytes(*values: Any) -> int:
    """An axis that is only broadcast counts once."""
    sizes = []
    for tensor in tensors_in(values):
        lengths = (length for length, stride in zip(tensor.shape, tensor.stride(), strict=True) if stride)
        sizes.append(prod(lengths) * tensor.itemsize)
    return sum(sizes)


def _pairs(has_row: Tensor, has_column: Tensor) -> int:
    return int(has_row.sum(1) @ has_column.sum(1))


def _named_points(points: Tensor, samples: Tensor, columns: Tensor) -> int:
    n_named = int((samples >= 0).sum() + (columns >= 0).sum())
    return n_named * points[0].nbytes + _bytes(samples, columns)


def _longest(starts: Tensor) -> int:
    return int(starts.diff().max()) if len(starts) > 1 else 0
