"""Kernels on the nodes of a network."""

from torchsvm.kernels.graphs.network import Network
from torchsvm.kernels.graphs.spectral import Diffusion, GraphKernel, RegularizedLaplacian

__all__ = ["Diffusion", "GraphKernel", "Network", "RegularizedLaplacian"]
