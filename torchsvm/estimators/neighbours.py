"""Classification by the nearest training samples."""

from collections.abc import Iterator
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from torchsvm.estimators.base.constraints import Interval, StrOptions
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
    """A vote of the nearest training samples, by their distance in a kernel's feature space.

    With the linear kernel that is the Euclidean distance, and this is scikit-learn's `KNeighborsClassifier`. The search
    is exact, and on a CPU it uses a k-d tree for many samples in up to eight columns. Of samples at the same distance
    the earlier is the nearer. A precomputed kernel gives no distances, so it serves only for predictions with uniform
    weights.

    Parameters
    ----------
    n_neighbors : int, default=5
        How many samples vote.
    weights : {"uniform", "distance"}, default="uniform"
        "distance" divides each vote by its distance. Neighbours at no distance, if there are any, then have the only
        votes.
    kernel : str, Kernel or callable, default="linear"
        The name of a vector kernel ("linear", "poly", "rbf", "sigmoid" or "exponential"), or "precomputed" if X holds
        kernel values against the training samples. Or an object from `torchsvm.kernels`, which then ignores `degree`,
        `gamma` and `coef0`. Or a function from two sets of samples to their kernel matrix.
    degree : int, default=3
        The degree of the polynomial kernel.
    gamma : float, "scale" or "auto", default="scale"
        What a named kernel multiplies its dot products or distances by. "scale" is 1 / (n_features * X.var()), and
        "auto" is 1 / n_features.
    coef0 : float, default=0.0
        The constant of the polynomial and sigmoid kernels.
    cache_size : float, default=None
        Megabytes for all kernel values held at once. None takes up to half of the free memory.
    device : str, int or torch.device, default="auto"
        Where to compute. "auto" is CUDA if it is present and the job is large, and otherwise the CPU.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    n_samples_fit_ : int
        The number of training samples.
    kernel_ : Kernel
        The kernel object that was used, with `gamma` as a number.
    device_ : str
        Where the fit ran.
    shape_fit_ : tuple of int
        The shape of X.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the columns, if X had any.

    Examples
    --------
    >>> from torchsvm import KNeighborsClassifier
    >>> model = KNeighborsClassifier(3).fit([[0], [1], [2], [8], [9]], ["a", "a", "a", "b", "b"])
    >>> model.predict([[1.5], [7.0]]).tolist()
    ['a', 'b']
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
        """Keep a copy of the training samples and their classes.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the kernel takes
            The training samples: an array, a sparse matrix, a DataFrame, an AnnData or a tensor, or the strings or
            nodes of a kernel on those. A precomputed kernel is (n_samples, n_samples).
        y : array-like of shape (n_samples,)
            The classes.

        Returns
        -------
        self : KNeighborsClassifier
            The fitted model.
        """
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
        """Find each sample's nearest training samples.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the model was fitted on, default=None
            The samples. None is the training samples, of which none then counts as its own neighbour.
        n_neighbors : int, default=None
            How many to find. None is the model's `n_neighbors`.
        return_distance : bool, default=True
            Whether to return the distances as well as the rows.

        Returns
        -------
        distances : ndarray of shape (n_samples, n_neighbors)
            The nearest first. It is returned only with `return_distance`.
        rows : ndarray of shape (n_samples, n_neighbors)
            The neighbours' rows in the training data. If X is a tensor, both are tensors on its device.

        Examples
        --------
        >>> from torchsvm import KNeighborsClassifier
        >>> model = KNeighborsClassifier(2).fit([[0], [1], [5]], ["a", "a", "b"])
        >>> distances, rows = model.kneighbors([[4]])
        >>> distances.round(2), rows
        (array([[1., 3.]]), array([[2, 1]]))
        """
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
