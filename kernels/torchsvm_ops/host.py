"""The ops for a device that has no twin of its own: copy to the host, run there, copy back."""

import torch
from torch import Tensor

from torchsvm_ops import cpu

LARGEST_BLOCK = cpu.LARGEST_BLOCK


def smo(blocks: Tensor, sizes: Tensor, coef: Tensor, *rest: Tensor | int) -> Tensor:
    solved = coef.cpu()
    arguments: list = [value.cpu() if isinstance(value, Tensor) else value for value in rest]
    steps = cpu.smo(blocks.cpu(), sizes.cpu(), solved, *arguments)
    coef.copy_(solved)
    return steps.to(coef.device)


def add_rows(out: Tensor, targets: Tensor, rows: Tensor, slots: Tensor, weights: Tensor, columns: Tensor) -> None:
    result = out.cpu()
    cpu.add_rows(result, targets.cpu(), *_named_rows(rows, slots), weights.cpu(), columns.cpu())
    out.copy_(result)


def gather_blocks(out: Tensor, targets: Tensor, rows: Tensor, slots: Tensor, columns: Tensor) -> None:
    result = out.cpu()
    cpu.gather_blocks(result, targets.cpu(), *_named_rows(rows, slots), columns.cpu())
    out.copy_(result)


def _named_rows(rows: Tensor, slots: Tensor) -> tuple[Tensor, Tensor]:
    """Only the rows that `slots` names, since all of them can be gigabytes, and the slots renumbered to match."""
    present = (slots >= 0) & (slots < len(rows))
    named, renumbered = torch.unique(slots * present, return_inverse=True)
    return rows[named].cpu(), renumbered.masked_fill(~present, -1).cpu()
