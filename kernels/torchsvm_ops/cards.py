"""What each generation of NVIDIA's cards is good at, by compute capability."""

import torch

_FIRST_WITH_TENSOR_CORES = (7, 0)
_FIRST_WITH_TENSOR_CORES_IN_TRITON = (8, 0)
# Those whose float16 products are at least about eight times as fast as their float32 ones. On the others, which are
# the GeForce cards since the RTX 30 series and their kin, three passes are no faster than float32.
_GAIN_BY_THREE_PASSES = {(7, 0), (7, 5), (8, 0), (9, 0), (10, 0), (10, 3)}


def tensor_core_passes(device: torch.device) -> tuple[int, ...]:
    """The numbers of float16 passes, of 1 and 3, that take this card less time than one float32 product."""
    capability = torch.cuda.get_device_capability(device)
    if capability < _FIRST_WITH_TENSOR_CORES:
        return ()
    if capability in _GAIN_BY_THREE_PASSES:
        return 1, 3
    return (1,)


def triton_uses_tensor_cores(device: torch.device) -> bool:
    """Whether Triton's float16 products run on them. If not, as on a T4, such products are better left to cuBLAS."""
    return torch.cuda.get_device_capability(device) >= _FIRST_WITH_TENSOR_CORES_IN_TRITON
