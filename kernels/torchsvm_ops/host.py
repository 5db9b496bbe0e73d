"""The ops for a device with no working twin of its own: plain torch there if it will do, or else the host's."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from torchsvm_ops import cpu
from torchsvm_ops.portable import sparse_product as sparse_product
from torchsvm_ops.values import add_computed_rows as add_computed_rows
from torchsvm_ops.values import can_compute_rows as can_compute_rows
from torchsvm_ops.values import compute_rows as compute_rows
from torchsvm_ops.values import half_product as half_product
from torchsvm_ops.values import tensor_core_passes as tensor_core_passes

LARGEST_BLOCK = cpu.LARGEST_BLOCK


def smo(blocks: Tensor, sizes: Tensor, coef: Tensor, *rest: Tensor | int) -> Tensor:
    solved = coef.cpu()
    steps = cpu.smo(blocks.cpu(), sizes.cpu(), solved, *_on_host(rest))
    coef.copy_(solved)
    return steps.to(coef.device)


def greedy_descent(hessian: Tensor, weights: Tensor, *rest: Tensor | int) -> Tensor:
    solved = weights.cpu()
    steps = cpu.greedy_descent(hessian.cpu(), solved, *_on_host(rest))
    weights.copy_(solved)
    return steps.to(weights.device)


def add_rows(out: Tensor, targets: Tensor, rows: Tensor, slots: Tensor, weights: Tensor, columns: Tensor) -> None:
    _write_through(cpu.add_rows, out, targets, *_named_rows(rows, slots), weights, columns)


def gather_blocks(out: Tensor, targets: Tensor, rows: Tensor, slots: Tensor, columns: Tensor) -> None:
    _write_through(cpu.gather_blocks, out, targets, *_named_rows(rows, slots), columns)


def _write_through(op: Callable[..., None], out: Tensor, *rest: Tensor | int) -> None:
    """Run a CPU op on host copies, and copy its first argument, which it writes to, back to the device."""
    result = out.cpu()
    op(result, *_on_host(rest))
    out.copy_(result)


match_words = partial(_write_through, cpu.match_words)
add_words = partial(_write_through, cpu.add_words)
sum_words = partial(_write_through, cpu.sum_words)


def _on_host(values: tuple[Tensor | int, ...]) -> list:
    return [value.cpu() if isinstance(value, Tensor) else value for value in values]


def _named_rows(rows: Tensor, slots: Tensor) -> tuple[Tensor, Tensor]:
    """Only the rows that `slots` names, since all of them can be gigabytes, and the slots renumbered to match."""
    present = (slots >= 0) & (slots < len(rows))
    named, renumbered = torch.unique(slots * present, return_inverse=True)
    return rows[named].cpu(), renumbered.masked_fill(~present, -1).cpu()
