"""The Gram matrix of a linear kernel, left as X X'. A product costs two passes over the data, and no n x n matrix."""

import torch
from torch import Tensor

from torchsvm.features import Features
from torchsvm.gram.base import Gram, Submatrices, look_up
from torchsvm.kernels.tiles import fill_symmetric


class FactoredGram(Gram):
    points: Features

    def times(self, vectors: Tensor) -> Tensor:
        return self.points.times(self.points.transposed_times(vectors))

    def submatrices(self, index: Tensor) -> Submatrices:
        return FactoredSubmatrices(self, index)


class FactoredSubmatrices(Submatrices):
    def __init__(self, gram: FactoredGram, index: Tensor) -> None:
        self.gram, self.index = gram, index

    def add_product(self, out: Tensor, variables: Tensor, weights: Tensor) -> None:
        by_sample = weights.new_zeros(len(weights), len(self.gram.points))
        by_sample.scatter_add_(1, look_up(self.index, variables).clamp_min_(0), weights)
        products = self.gram.times(by_sample.T).T.gather(1, self.index.clamp_min(0))
        out += torch.where(self.index >= 0, products, 0.0)

    def blocks(self, problems: Tensor, variables: Tensor) -> tuple[Tensor, Tensor]:
        samples, blocks = look_up(self.index[problems], variables), self.gram.scratch_blocks(*variables.shape)
        for p, size in enumerate((samples >= 0).sum(1).tolist()):
            points = self.gram.points.take(samples[p, :size])
            fill_symmetric(blocks[p, :size, :size], self.gram.kernel.tile, points, self.gram.budget.tile)
        return variables, blocks
