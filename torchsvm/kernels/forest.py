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

_TREE_COST = 20  # The cost of comparing two samples' leaves, in multiply-adds at the speed of a matrix product.


@saved_as("Forest")
class Forest(Delegating):
    """k(x, z) = the share of a forest's trees in which x and z reach the same leaf.

    Parameters
    ----------
    forest : random forest or decision tree, default=None
        From torchsvm or scikit-learn. One must be given before the kernel is used. If it is not fitted, a classifier
        grows a copy on the samples and classes of each fit, as cross-validation needs. A fitted one is used as it is.
        It has seen its training labels, so cross-validation on those samples would be optimistically biased.

    Examples
    --------
    >>> from torchsvm import SVC, RandomForestClassifier
    >>> from torchsvm.kernels import Forest
    >>> X = [[0.0], [1.0], [5.0], [6.0]]
    >>> y = [0, 0, 1, 1]
    >>> forest = RandomForestClassifier(5, bootstrap=False, random_state=0)
    >>> SVC(kernel=Forest(forest)).fit(X, y).predict([[0.5], [7.0]])
    array([0, 1])
    >>> Forest(forest.fit(X, y))([[0.5]], X).round(2)
    array([[1., 1., 0., 0.]])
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
        grown = clone(self.forest).fit(_as_numeric(samples).on_host().data, samples.labels)
        return replace(self, forest=grown)

    def check(self, samples: Samples) -> None:
        names = self.forest.column_names
        if names is None or samples.column_names is None:
            return
        if list(names) != list(samples.column_names):
            raise ValueError("The columns of X go by other names than the forest's, or in another order.")

    def costs(self, samples: Samples) -> Costs:
        entry = _TREE_COST * len(self.forest.roots)
        return Costs(entry, product=10 * entry * len(samples), n_weights=len(self.forest.nodes))

    def embed(self, samples: Samples, dtype: torch.dtype) -> Any:
        """Each sample's leaves as a sparse row of indicators, scaled so that a dot product is the share of trees."""
        if samples.width != self.forest.n_columns:
            raise ValueError(f"X has {samples.width} columns, but the forest was grown on {self.forest.n_columns}.")
        leaves = self.forest.memberships(_as_numeric(samples)) * len(self.forest.roots) ** -0.5
        return self.kernel.embed(Samples(leaves, samples.row_numbers, device=samples.device, is_numeric=True), dtype)


def _as_numeric(samples: Samples) -> Samples:
    if samples.is_numeric:
        return samples
    return replace(Samples.of(samples.data, numeric=True), device=CPU)
