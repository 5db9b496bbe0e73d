"""Classification by the nearest training samples."""

from collections.abc import Iterator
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
        if n_neighbors is None:
            n_neighbors = self.n_neighbors
        if X is None:  # Each training sample will also find itself, so one more is sought.
            count = self._checked_count(n_neighbors, most=self.n_samples_fit_ - 1)
            distances, rows = _without_themselves(*self._nearest(self._neighbours.samples, count + 1))
        else:
            count = self._checked_count(n_neighbors, most=self.n_samples_fit_)
            distances, rows = self._nearest(self._read_new(X), count)
        if return_distance:
            return _in_form_of(X, distances), _in_form_of(X, rows)
        return _in_form_of(X, rows)

    def _nearest(self, samples: Samples, count: int) -> tuple[Tensor, Tensor]:
        """The distances and rows (samples, count) of the nearest training samples, on the device of `samples`."""
        queries = self._on_scoring_device(samples)
        with own_settings(queries.device):
            batches = self._neighbours.nearest(queries, count, self.cache_size)
            distances, rows = zip(*batches, strict=True)
            return torch.cat(distances).to(samples.device), torch.cat(rows).to(samples.device)

    def _scores(self, X: Any, head: Head) -> Tensor:
        samples = self._read_new(X)
        queries = self._on_scoring_device(samples)
        with own_settings(queries.device):
            shares = shrinking(partial(self._shares, queries), self.cache_size, queries.device)
            return head(shares).to(samples.device)

    def _shares(self, queries: Samples, megabytes: float | None) -> Tensor:
        """(queries, classes): each class's share of the votes."""
        labels = torch.tensor(self._labels, device=queries.device)
        batches = []
        for votes, rows in self._votes(queries, megabytes):
            by_class = votes.new_zeros(len(votes), len(self.classes_))
            batches.append(by_class.scatter_add_(1, labels[rows], votes))
        totals = torch.cat(batches)
        return totals / totals.sum(1, keepdim=True)

    def _votes(self, queries: Samples, megabytes: float | None) -> Iterator[tuple[Tensor, Tensor]]:
        """For each batch of queries, the weights of the neighbours' votes and their rows, both (batch, neighbours)."""
        count = self._checked_count(self.n_neighbors, most=self.n_samples_fit_)
        if self.weights == "uniform":
            for rows in self._neighbours.members(queries, count, megabytes):
                yield torch.ones_like(rows, dtype=torch.float64), rows
        else:
            for distances, rows in self._neighbours.nearest(queries, count, megabytes):
                yield _by_closeness(distances), rows

    def _on_scoring_device(self, samples: Samples) -> Samples:
        self.kernel_.check(samples)
        return samples.to(scoring_device(self.device, samples, self._neighbours.work(len(samples))))

    def _checked_count(self, wanted: int, *, most: int) -> int:
        if not (isinstance(wanted, int | np.integer) and 1 <= wanted <= most):
            raise ValueError(
                f"n_neighbors={wanted!r} must be a whole number from 1 to {most}, as the "
                f"model has n_samples = {self.n_samples_fit_}."
            )
        return int(wanted)


def _without_themselves(distances: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """The training samples' neighbours (samples, count + 1), with each sample taken out of its own list."""
    count = rows.shape[1] - 1
    is_dropped = rows == torch.arange(len(rows), device=rows.device)[:, None]
    is_dropped[:, -1] |= ~is_dropped.any(1)  # Among many duplicates a sample may miss itself. Its last one then goes.
    return distances[~is_dropped].view(-1, count), rows[~is_dropped].view(-1, count)


def _in_form_of(X: Any, values: Tensor) -> Any:
    return values if isinstance(X, Tensor) else to_numpy(values)


def _by_closeness(distances: Tensor) -> Tensor:
    """Votes of 1 / distance. Neighbours at no distance, if there are any, have the only votes."""
    return torch.where(distances[:, :1] == 0, (distances == 0).double(), 1 / distances)
