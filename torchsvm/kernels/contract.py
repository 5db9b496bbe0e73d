"""What the engine asks of a kernel. `Kernel`, which users extend, adds calling it and the algebra."""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import dataclass
from typing import Any, Self, dataclass_transform

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from torch import Tensor

from torchsvm.features import Samples
from torchsvm.kernels.costs import Costs
from torchsvm.kernels.points import Points
from torchsvm_ops import Formula

# The methods that decide how samples are compared, and those that may learn from the training samples.
_COMPARING = ("embed", "tile", "statistic", "own_statistic", "statistic_of_dots")
_LEARNING = ("adapted", "resolved", "centred_on", "check", "compare", "table_for")
# A promise is a member that lets the engine take a short cut. Each holds only while the methods listed with it are
# unchanged. So a subclass that overrides one of those gets the promise's safe default, unless it defines it again.
_PROMISES = {
    "learns_from_samples": (*_COMPARING, *_LEARNING),
    "settled": (*_COMPARING, *_LEARNING),
    "is_profile_of_dots": (*_COMPARING, "centred_on"),
    "is_linear": (*_COMPARING, "profile"),
    "formula": (*_COMPARING, "profile"),
    "rounds_only_its_values": _COMPARING,
}


@dataclass_transform(eq_default=False)
class KernelContract(BaseEstimator, ABC):
    """The methods that the engine calls on a kernel.

    It calls `adapted` once on the training samples, `embed` once on each set of samples, and `tile` on pieces of the
    embedded points. Everything but `embed`, `tile` and `diagonal` has a default that is right for any kernel.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        """Make the subclass a dataclass, and reset the inherited promises that it may have broken."""
        super().__init_subclass__(**options)
        dataclass(eq=False, repr=False)(cls)
        for promise, methods in _PROMISES.items():
            defining_class = next(base for base in cls.__mro__ if promise in vars(base))
            if any(getattr(cls, method, None) is not getattr(defining_class, method, None) for method in methods):
                default = vars(KernelContract)[promise]
                setattr(cls, promise, default)

    # What it reads

    @property
    def reads_numbers(self) -> bool:
        """Whether all of X must be a matrix of numbers."""
        return True

    @property
    def reads_text(self) -> bool:
        """Whether any of X is compared as strings, or names nodes."""
        return False

    @property
    def is_pairwise(self) -> bool:
        """Whether X is the kernel matrix itself, with a column for each training sample."""
        return False

    def for_training(self, samples: Samples) -> Samples:
        """The training samples in the form that suits a fit, or an error if this kernel cannot be fitted to them."""
        return samples.for_training()

    def check(self, samples: Samples) -> None:
        """Refuse, or warn of, samples that the adapted kernel cannot read well. It sees all of X, once."""

    def kept(self, samples: Samples, rows: NDArray[np.int64]) -> Samples:
        """What a fitted model must keep of its support samples."""
        return samples.take(rows).on_host()

    # What it learns

    def adapted(self, samples: Samples) -> Self:
        """A copy with its parameters checked, and with whatever depends on the training samples fixed."""
        return copy(self)

    @property
    def learns_from_samples(self) -> bool:
        """Whether its values may depend on the samples that it was adapted to. If not, all folds can share them."""
        return True

    def settled(self, samples: Samples) -> Self | None:
        """A copy that learns nothing, because its parameters hold what this one would learn from these samples.

        Fits whose settled kernels are equal share their kernel values. With None, each fit of a search is made alone.
        """
        if self.learns_from_samples:
            return None
        return self

    # Its values

    @abstractmethod
    def embed(self, samples: Samples, dtype: torch.dtype) -> Points:
        """The samples in the form that `tile` takes, on their device."""

    @abstractmethod
    def tile(self, left: Any, right: Any) -> Tensor:
        """k(left, right), as a new tensor (left, right). `left` is always drawn from the training samples."""

    @abstractmethod
    def diagonal(self, points: Any) -> Tensor:
        """(points,): k(x, x) for each point."""

    def sizes(self, points: Any) -> Tensor:
        """(points,): the diagonal or, where that is expensive, an estimate of it. It only ever guides a solver."""
        return self.diagonal(points)

    def rounding(self, points: Any) -> float:
        """The rounding error to expect in an entry of a tile of these points."""
        sizes = self.sizes(points)
        return torch.finfo(sizes.dtype).eps * root_mean_square(sizes)

    @property
    def rounds_only_its_values(self) -> bool:
        """Whether a float32 tile is just the float64 one rounded, so that its error need not be measured."""
        return False

    # Short cuts

    def costs(self, samples: Samples) -> Costs:
        """The work of one kernel value and, if there are `weights` and `scores`, of one product with K."""
        return Costs(samples.entry_cost)

    def weights(self, points: Any, coefficients: Tensor) -> Any:
        """Weighted sums of the points in feature space, in the form that `scores` takes.

        `coefficients` is (points, sums). Then `scores(points, weights(points, coefficients))` is `K @ coefficients`.
        """
        raise NotImplementedError

    def scores(self, points: Any, weights: Any) -> Tensor:
        """(points, sums): each point's dot product with each of those sums. Like the coefficients, it is float64."""
        raise NotImplementedError

    @property
    def is_linear(self) -> bool:
        """Whether k(x, z) is x·z, so that a model is a weight for each column."""
        return False

    @property
    def is_profile_of_dots(self) -> bool:
        """Whether its values follow from the samples' dot products, which a search then computes once for all."""
        return False

    def formula(self) -> Formula | None:
        """The adapted kernel in terms that a GPU's op can compute by itself, if there are any."""
        return None

    def centred(self, samples: Samples) -> Self:
        """The adapted kernel, or one that rounds less and differs from it by f(x) + f(z), for some function f.

        That difference changes no distance. In a model whose coefficients sum to zero, it changes only the bias.
        """
        return self


def root_mean_square(values: Tensor) -> float:
    return float(values.double().square().mean().sqrt())
