"""Kernels: `k(X, Z)` is the kernel matrix, and `+`, `*`, `**`, `.normalized()` and `.on()` build new ones."""

from torchsvm.kernels.base import Kernel
from torchsvm.kernels.forest import Forest
from torchsvm.kernels.graphs import Diffusion, RegularizedLaplacian
from torchsvm.kernels.strings import GappedKmer, Mismatch, Spectrum
from torchsvm.kernels.supplied import Function
from torchsvm.kernels.vectors import RBF, Exponential, Linear, Polynomial, Sigmoid

__all__ = [
    "RBF",
    "Diffusion",
    "Exponential",
    "Forest",
    "Function",
    "GappedKmer",
    "Kernel",
    "Linear",
    "Mismatch",
    "Polynomial",
    "RegularizedLaplacian",
    "Sigmoid",
    "Spectrum",
]
