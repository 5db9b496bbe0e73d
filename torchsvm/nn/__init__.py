"""torch modules that fit a model in their forward pass, and pass gradients back through the fit."""

from torchsvm.nn.head import SVMHead

__all__ = ["SVMHead"]
