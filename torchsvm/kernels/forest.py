"""The kernel of shared leaves."""

from dataclasses import replace
from typing import Any, Self

import torch
from sklearn.base import clone

from torchsvm.features import Samples
from torchsvm.kernels.base import Delegating
from torchsvm.kernels.costs import Costs
from torchsvm.kernels.trees import Trees
from torchsvm.kernels.vectors import Linear
from torchsvm.runtime import CPU, saved_as

_A_TREE = 20  # In multiply-adds at the speed of a matrix product.


@saved_as("Forest")
class Forest(Delegating):
    """k(x, z) = the share of a forest's trees in which x and z reach the same leaf.

    A forest that is not fitted yet is grown on the samples and classes of each fit, as cross-validation needs.
    """

    # The constructor freezes a forest that has been fitted since, and a saved kernel has to come back as it was.
    _saved_state = ("forest",)

    forest: Any = None

    def __post_init__(self) -> None:
        self.forest = Trees.of(self.forest) or self.forest
        self.kernel = Linear()

    @property
    def learns_from_samples(self) -> bool:
        return Trees.of(self.forest) is None

    def adapted(self, samples: Samples) -> Self:
        if Trees.of(self.forest):
            return replace(self)
        if not hasattr(self.forest, "apply"):
            raise ValueError(f"Forest takes a random forest or a decision tree, not {self.forest!r:.60}.")
        if samples.labels is None:
            raise ValueError("This Forest is not fitted, and only a classifier can grow it. Give it a fitted forest.")
        return replace(self, forest=clone(self.forest).fit(_numbers(samples).on_host().data, samples.labels))

    def check(self, samples: Samples) -> None:
        names = self.forest.column_names
        if not (names is None or samples.column_names is None or list(names) == list(samples.column_names)):
            raise ValueError("The columns of X go by other names than the forest's, or in another order.")

    def costs(self, samples: Samples) -> Costs:
        n_trees = len(self.forest.roots)
        return Costs(_A_TREE * n_trees, 10 * _A_TREE * n_trees * len(samples), len(self.forest.nodes))

    def embed(self, samples: Samples, dtype: torch.dtype) -> Any:
        if samples.width != self.forest.n_columns:
            raise ValueError(f"X has {samples.width} columns, but the forest was grown on {self.forest.n_columns}.")
        leaves = self.forest.memberships(_numbers(samples)) * len(self.forest.roots) ** -0.5
        return self.kernel.embed(Samples(leaves, samples.row_numbers, device=samples.device, is_numeric=True), dtype)


def _numbers(samples: Samples) -> Samples:
    if samples.is_numeric:
        return samples
    return replace(Samples.of(samples.data, numeric=True), device=CPU)
