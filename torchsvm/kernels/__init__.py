"""Kernels: `k(X, Z)` is the kernel matrix, and `+`, `*`, `**`, `.normalized()` and `.on()` build new ones."""

from torchsvm.kernels.base import Kernel
from torchsvm.kernels.strings import GappedKmer, Mismatch, Spectrum
from torchsvm.kernels.supplied import Function
from torchsvm.kernels.vectors import RBF, Exponential, Linear, Polynomial, Sigmoid

__all__ = [
    "RBF",
    "Exponential",
    "Function",
    "GappedKmer",
    "Kernel",
    "Linear",
    "Mismatch",
    "Polynomial",
    "Sigmoid",
    "Spectrum",
]
