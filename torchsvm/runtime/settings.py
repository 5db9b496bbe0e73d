"""Keeps the caller's torch settings out of a computation, and leaves them as they were."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

_IMPORTING_PROCESS = os.getpid()


@contextmanager
def own_settings(device: torch.device) -> Iterator[None]:
    """Full float32 products, no autocast, no autograd and no inference mode."""
    with ExitStack() as undo:
        _use_full_float32(undo)
        if os.getpid() != _IMPORTING_PROCESS:
            # OpenMP's threads do not survive a fork: a child that uses them hangs, or Numba kills it.
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        with torch.inference_mode(False), torch.no_grad(), torch.autocast(device.type, enabled=False):
            yield


def _use_full_float32(undo: ExitStack) -> None:
    """Turn off TF32 and bfloat16 products, and push onto `undo` what restores the caller's choice."""
    # Since torch 2.9 each back end has a switch beside the old global one, and torch raises if they disagree.
    switches: list[Any] = []
    cpu_switch = getattr(torch.backends.mkldnn, "matmul", None)
    if cpu_switch is not None:
        switches = [torch.backends.cuda.matmul, cpu_switch]
        if all(switch.fp32_precision in ("none", "ieee") for switch in switches):
            return
    for switch in switches:
        effective = switch.fp32_precision
        switch.fp32_precision = "none"  # Reveals what it would inherit.
        was_inherited = switch.fp32_precision == effective
        original = "none" if was_inherited else effective
        undo.callback(setattr, switch, "fp32_precision", original)
        switch.fp32_precision = "ieee"
    undo.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
    torch.set_float32_matmul_precision("highest")
