"""A fitted model as a torch module."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from torchsvm.features import Samples
from torchsvm.gram import Expansion

Head = Callable[[Tensor], Tensor]  # From raw scores (samples, outputs) to an answer, such as probabilities.


class ScoreModule(torch.nn.Module):
    """Maps (samples, columns) to the model's scores, differentiably. It has buffers, and no parameters.

    It computes in its buffers' precision, float64 until `.float()` is called, and returns the input's.
    """

    support: Tensor
    coefficients: Tensor
    biases: Tensor

    def __init__(self, expansion: Expansion, head: Head, n_columns: int) -> None:
        super().__init__()
        self.kernel = expansion.kernel
        self.head = head
        self.n_columns = n_columns
        self.row_numbers = expansion.support.row_numbers
        support = expansion.support.data
        if expansion.support.width and len(expansion.support):
            support = Samples.of(support, numeric=True).on_host().data
        arrays = {"support": support, "coefficients": expansion.coefficients, "biases": expansion.biases}
        for name, array in arrays.items():
            if sparse.issparse(array):
                array = array.toarray()
            self.register_buffer(name, torch.tensor(array, dtype=torch.float64, device="cpu"))

    def forward(self, X: Tensor) -> Tensor:
        if X.ndim != 2 or X.shape[1] != self.n_columns:
            raise ValueError(f"The input has shape {tuple(X.shape)}, but the model takes (samples, {self.n_columns}).")
        dtype = self.support.dtype
        device = self.support.device
        support = Samples(self.support, self.row_numbers, device=device, is_numeric=True)
        queries = replace(Samples.of(X.to(dtype), numeric=True), device=device)
        with torch.autocast(device.type, enabled=False):
            values = self.kernel.tile(self.kernel.embed(support, dtype), self.kernel.embed(queries, dtype))
            scores = self.head((self.coefficients @ values).T + self.biases)
        return _in_precision_of(X, scores)


class LinearModule(torch.nn.Module):
    """Maps (samples, columns) to a linear model's scores. Its weights (outputs, columns) and biases are buffers."""

    weights: Tensor
    biases: Tensor

    def __init__(self, weights: NDArray[np.float64], biases: NDArray[np.float64], head: Head) -> None:
        super().__init__()
        self.head = head
        self.register_buffer("weights", torch.tensor(weights, device="cpu"))
        self.register_buffer("biases", torch.tensor(biases, device="cpu"))

    def forward(self, X: Tensor) -> Tensor:
        scores = self.head(X.to(self.weights.dtype) @ self.weights.T + self.biases)
        return _in_precision_of(X, scores)


def _in_precision_of(X: Tensor, scores: Tensor) -> Tensor:
    if X.is_floating_point():
        return scores.to(X.dtype)
    return scores
