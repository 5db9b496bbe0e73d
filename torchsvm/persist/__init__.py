"""The model file."""

from torchsvm.persist.file import load, save

__all__ = ["load", "save"]
