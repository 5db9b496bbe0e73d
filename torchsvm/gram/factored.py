"""A Gram matrix left as a product through the kernel's feature space, in time linear in the number of samples."""

import torch
from torch import Tensor

from torchsvm.features import Samples
from torchsvm.gram.base import Gram, Submatrices, look_up
from torchsvm.gram.budget import Budget
from torchsvm.kernels import Kernel
from torchsvm.kernels.points import Points
from torchsvm.kernels.tiles import fastest_tile, fill_symmetric
from torchsvm.runtime import spans


class FactoredGram(Gram):
    """It needs a kernel with `weights` and `scores`."""

    def __init__(self, kernel: Kernel, samples: Samples, budget: Budget, points: Points | None = None) -> None:
        super().__init__(kernel, samples, budget, points)
        self.rounding = self.expected_rounding  # It forms no kernel values to measure.
        self._vectors_at_once = int(fastest_tile(self.device) / kernel.costs(samples).n_weights)

    @property
    def suits_workers(self) -> bool:
        return False  # Its products are single operators, which torch's threads divide.

    def times(self, vectors: Tensor) -> Tensor:
        products = []
        for batch in spans(vectors.shape[1], self._vectors_at_once):
            products.append(self._times_at_once(vectors[:, batch]))
        return torch.cat(products, 1)

    def _times_at_once(self, vectors: Tensor) -> Tensor:
        weights = self.kernel.weights(self.points, vectors)
        return self.kernel.scores(self.points, weights)

    def submatrices(self, index: Tensor) -> Submatrices:
        return FactoredSubmatrices(self, index)


class FactoredSubmatrices(Submatrices):
    """Each product is one with the whole of K, and each block is computed afresh."""

    def __init__(self, gram: Gram, index: Tensor) -> None:
        self.gram = gram
        self.index = index

    def add_product(self, out: Tensor, variables: Tensor, weights: Tensor, is_free: Tensor | None = None) -> None:
        by_sample = weights.new_zeros(len(weights), len(self.gram))
        by_sample.scatter_add_(1, look_up(self.index, variables).clamp_min_(0), weights)
        products = self.gram.times(by_sample.T).T.gather(1, self.index.clamp_min(0))
        out += torch.where(self.index >= 0, products, 0.0)

    def blocks(self, problems: Tensor, variables: Tensor) -> tuple[Tensor, Tensor]:
        samples = look_up(self.index[problems], variables)
        blocks = self.gram.scratch.blocks(*variables.shape)
        for p, size in enumerate((samples >= 0).sum(1).tolist()):
            points = self.gram.points_of(samples[p, :size])
            fill_symmetric(blocks[p], self.gram.kernel.tile, points, self.gram.budget.tile)
        return variables, blocks
