"""The CUDA ops, each tried against its host twin before its first use, and replaced by that twin if it fails."""

import importlib
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchsvm_ops import cards, host
from torchsvm_ops.cases import CASES
from torchsvm_ops.variants import SMO_WIDTHS

_LONGEST_REASON = 200


def _triton_twins() -> Any:
    return importlib.import_module("torchsvm_ops.cuda")


class CheckedOps:
    """Has an attribute for each op. A verdict holds for one build of an op on one device, until the process ends."""

    LARGEST_BLOCK = SMO_WIDTHS[-1]

    def __init__(self, load_twins: Callable[[], Any] = _triton_twins) -> None:
        self._load_twins = load_twins  # Late, since importing a broken Triton is itself a way to fail.
        self._faults: dict[tuple, str | None] = {}

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in CASES:
            raise AttributeError(name)
        return partial(self._run, name)

    def tensor_core_passes(self, device: torch.device) -> tuple[int, ...]:
        passes = cards.tensor_core_passes(device)
        if passes and self.fault("half_product", device, ()):
            return ()
        return passes

    def can_compute_rows(self, points: Tensor, is_rbf: bool) -> bool:
        if points.dtype == torch.float16 and not cards.triton_uses_tensor_cores(points.device):
            return False
        build = (points.dtype, points.shape[1], is_rbf)
        return not any(self.fault(name, points.device, build) for name in ("compute_rows", "add_computed_rows"))

    def fault(self, name: str, device: torch.device, build: tuple) -> str | None:
        """What is wrong with this build of an op, or None. The first time, it is tried."""
        key = (name, device, build)
        if key not in self._faults:
            fault = self._tried(name, device, build)
            is_new_fault = fault is not None and fault not in self._faults.values()  # One cause gets one warning.
            self._faults[key] = fault
            if is_new_fault:
                warnings.warn(
                    f"torchsvm's CUDA op {name} {fault}. Its host twin takes over, with the same results but more "
                    "slowly. `torchsvm bench` lists the ops that this holds for.",
                    RuntimeWarning,
                    stacklevel=2,
                )
        return self._faults[key]

    def _run(self, name: str, *arguments: Any) -> Any:
        has_fault = self.fault(name, arguments[0].device, CASES[name].build_of(*arguments))
        twins = host if has_fault else self._load_twins()
        return getattr(twins, name)(*arguments)

    def _tried(self, name: str, device: torch.device, build: tuple) -> str | None:
        """Run the op's case on the device and on the host. Returns what went wrong, or None."""
        case = CASES[name]
        arguments = case.arguments(np.random.default_rng(0), *build)
        expected = _floats_after(getattr(host, name), arguments, torch.device("cpu"))
        try:
            found = _floats_after(getattr(self._load_twins(), name), arguments, device)
        except torch.OutOfMemoryError:
            raise  # That is no fault of the op's, and the caller may make room.
        except Exception as error:  # Triton, its compilers and the driver each raise their own.
            last_line = str(error).strip().rpartition("\n")[2]
            return f"does not build or run here ({type(error).__name__}: {last_line:.{_LONGEST_REASON}})"
        for actual, reference in zip(found, expected, strict=True):
            error_share = float((actual - reference).abs().max() / reference.abs().max().clamp_min(1e-300))
            if not error_share <= case.tolerance:  # Written so, a NaN fails too.
                return f"gives wrong answers here (off by {error_share:.1e} of their size, in a check of {name})"
        return None


def _floats_after(op: Callable[..., Any], arguments: tuple, device: torch.device) -> list[Tensor]:
    """Run an op on copies. Returns, on the host, the floats that it gave and those that it could have written to."""
    copies = [value.clone().to(device) if isinstance(value, Tensor) else value for value in arguments]
    values = [op(*copies), *copies]
    return [value.cpu().double() for value in values if isinstance(value, Tensor) and value.is_floating_point()]
