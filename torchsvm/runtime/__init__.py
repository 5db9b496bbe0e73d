"""The machine: its devices, its memory, torch's process-wide settings, and the sizes at which methods change."""

from torchsvm.runtime.devices import CPU, DeviceLike, choose_device, is_present
from torchsvm.runtime.memory import empty, free_bytes, require_memory, spans
from torchsvm.runtime.registry import saved_as
from torchsvm.runtime.settings import own_settings

__all__ = [
    "CPU",
    "DeviceLike",
    "choose_device",
    "empty",
    "free_bytes",
    "is_present",
    "own_settings",
    "require_memory",
    "saved_as",
    "spans",
]
