"""Many small Gram matrices of one size, as one. Sample i of matrix g is numbered g * n + i."""

import torch
from torch import Tensor

from torchsvm.features import Samples
from torchsvm.gram.base import Gram, Submatrices
from torchsvm.gram.budget import Budget
from torchsvm.gram.stored import COST_OF_A_LOOK_UP, StoredSubmatrices
from torchsvm.kernels.supplied import MatrixRows, Precomputed


class StackedGram(Gram):
    """It is made from a tensor (matrices, n, n). Each problem must keep to the samples of one matrix."""

    def __init__(self, matrices: Tensor) -> None:
        self.rows = matrices.flatten(0, 1)
        device = matrices.device
        numbers = torch.arange(len(self.rows), device=device)
        points = MatrixRows(self.rows, numbers, numbers % self.rows.shape[1], matrices.dtype)
        budget = Budget.of(None, matrices.dtype, device, matrix_size=0)
        super().__init__(Precomputed(), Samples.of(self.rows, numeric=True), budget, points)
        self.entry_cost = COST_OF_A_LOOK_UP

    def submatrices(self, index: Tensor) -> Submatrices:
        columns = torch.where(index < 0, index, index % self.rows.shape[1])
        return StoredSubmatrices(self, self.rows, index, columns)
