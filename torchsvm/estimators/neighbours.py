"""Classification by the nearest training samples."""

from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from torchsvm.estimators.base.inputs import keep_parameters, read_labelled, scoring_device
from torchsvm.estimators.base.mixins import VotingClassifier
from torchsvm.estimators.base.module import Head
from torchsvm.estimators.base.sharing import Sharing
from torchsvm.estimators.base.with_kernel import KernelEstimator
from torchsvm.features import Samples, to_numpy
from torchsvm.gram import Neighbours, shrinking
from torchsvm.runtime import DeviceLike, own_settings, saved_as


@saved_as("KNeighborsClassifier")
class KNeighborsClassifier(VotingClassifier, KernelEstimator):
    """A vote of the `n_neighbors` nearest training samples, in the distance that the kernel's feature space has.

    With the linear kernel that is the Euclidean one, and this is scikit-learn's classifier. `weights="distance"`
    divides each vote by its distance. The kernel's parameters, `cache_size` and `device` are as in `SVC`.
    """

    _sharing = Sharing.FIRST_STEPS_ONLY
    _saved_state: ClassVar[tuple[str, ...]] = ("_neighbours", "_labels", "n_samples_fit_")
    _fitted_part = "_neighbours"
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **KernelEstimator._parameter_constraints,
        "n_neighbors": [Interval(Integral, 1, None, closed="left")],
        "weights": [StrOptions({"uniform", "distance"})],
    }

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str = "uniform",
        kernel: Any = "linear",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        cache_size: float | None = None,
        device: DeviceLike = "auto",
    ) -> None:
        keep_parameters(self, locals())

    def fit(self, X: Any, y: Any) -> Self:
        """Keep a copy of whatever the kernel takes."""
        self._validate_params()
        data = read_labelled(self, self._read_training(X), y, None)
        self.classes_ = data.classes
        self._labels = data.labels
        self.n_samples_fit_ = len(data.labels)
        with own_settings(data.samples.device):
            kernel = self._adapted_kernel(data.samples, is_balanced=True)
            self._neighbours = Neighbours.of(kernel, data.samples)
        return self

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """The distances and rows (samples, neighbours), nearest first. With no X, each training sample's others."""
        check_is_fitted(self)
        count = self._count(self.n_neighbors if n_neighbors is None else n_neighbors, spare=X is None)
        if X is None:
            samples = self._neighbours.samples
        else:
            samples = self._read_new(X)
        queries = self._placed(samples)
        with own_settings(queries.device):
            runs = self._neighbours.nearest(queries, count + (X is None), self.cache_size)
            found = [torch.cat(parts).to(samples.device) for parts in zip(*runs, strict=True)]
        if X is None:  # Among many duplicates, a sample may not find itself.
            is_itself = found[1] == torch.arange(len(samples), device=samples.device)[:, None]
            is_itself[:, -1] |= ~is_itself.any(1)
            found = [part[~is_itself].view(-1, count) for part in found]
        if isinstance(X, Tensor):
            distances, rows = found
        else:
            distances, rows = map(to_numpy, found)
        return (distances, rows) if return_distance else rows

    def _scores(self, X: Any, head: Head) -> Tensor:
        queries = self._placed(samples := self._read_new(X))
        with own_settings(queries.device):
            return head(shrinking(partial(self._shares, queries), self.cache_size, queries.device)).to(samples.device)

    def _shares(self, queries: Samples, megabytes: float | None) -> Tensor:
        labels = torch.tensor(self._labels, device=queries.device)
        search = (queries, self._count(self.n_neighbors), megabytes)
        if self.weights == "uniform":
            ballots = ((torch.ones_like(rows, dtype=torch.float64), rows) for rows in self._neighbours.members(*search))
        else:
            ballots = ((_by_closeness(distances), rows) for distances, rows in self._neighbours.nearest(*search))
        totals = torch.cat(
            [
                votes.new_zeros(len(votes), len(self.classes_)).scatter_add_(1, labels[rows], votes)
                for votes, rows in ballots
            ]
        )
        return totals / totals.sum(1, keepdim=True)

    def _placed(self, samples: Samples) -> Samples:
        self.kernel_.check(samples)
        return samples.to(scoring_device(self.device, samples, self._neighbours.work(len(samples))))

    def _count(self, wanted: int, *, spare: bool = False) -> int:
        if not (isinstance(wanted, int | np.integer) and 1 <= wanted <= self.n_samples_fit_ - spare):
            raise ValueError(
                f"n_neighbors={wanted!r} must be a whole number from 1 to {self.n_samples_fit_ - spare}, as the "
                f"model has n_samples = {self.n_samples_fit_}."
            )
        return int(wanted)


def _by_closeness(distances: Tensor) -> Tensor:
    """Neighbours at no distance, if there are any, have the only votes."""
    return torch.where(distances[:, :1] == 0, (distances == 0).double(), 1 / distances)
