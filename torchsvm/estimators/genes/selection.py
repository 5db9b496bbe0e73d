"""Gene selection, as a step that a pipeline fits inside each fold."""

from collections.abc import Callable
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.feature_selection import SelectKBest
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from torchsvm.estimators.base.constraints import Interval, StrOptions
from torchsvm.estimators.base.inputs import keep_parameters, read_samples, read_target
from torchsvm.estimators.base.multiclass import scheme_for
from torchsvm.estimators.base.targets import is_numeric_target
from torchsvm.estimators.genes import rankings
from torchsvm.estimators.svm.svc import SVC
from torchsvm.estimators.svm.svr import SVR
from torchsvm.features import Samples, to_numpy
from torchsvm.runtime import DeviceLike, choose_device, own_settings, saved_as, thresholds


@saved_as("SelectGenes")
class SelectGenes(SelectKBest):
    """Keeps the `k` columns that say most about the target.

    Put it in a `Pipeline`, so that it sees only each fold's training samples. Selecting before cross-validation makes
    the scores optimistically biased.

    Parameters
    ----------
    k : int or "all", default=50
        How many genes to keep. If there are fewer, all are kept.
    method : {"f", "anova", "correlation", "rfe"}, default="f"
        "f" ranks by the F statistic between classes or, for a numeric target, of a regression. Numbers with fractions
        or with many values, such as ages, are taken as numeric, and a pandas categorical never is. "anova" always takes
        y as classes, and "correlation" as numbers. "rfe" is recursive feature elimination: it fits a linear SVM again
        and again, each time without the genes of the smallest weights.
    step : int or float, default=0.2
        How many genes each round of "rfe" drops or, below 1, what share of those that are left.
    C : float, default=1.0
        The C of the SVM that "rfe" fits.
    device : str, int or torch.device, default="auto"
        Where to compute. "auto" is CUDA if it is present and the job is large, and otherwise the CPU.

    Attributes
    ----------
    scores_ : ndarray of shape (n_features,)
        Each gene's F statistic or, with "rfe", the number of genes that it outlasted.
    ranking_ : ndarray of shape (n_features,)
        Each gene's place, from 1 for the best.
    direction_ : ndarray of shape (n_features,)
        The class in which each gene's mean is highest or, for a numeric target, the sign of its correlation.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the columns, if X had any.

    Examples
    --------
    >>> from torchsvm import SelectGenes
    >>> from torchsvm.datasets import load_khan
    >>> X, y, X_test, y_test = load_khan()
    >>> selector = SelectGenes(k=3).fit(X, y)
    >>> selector.get_support(indices=True)
    array([ 245, 1388, 1954])
    >>> selector.transform(X_test).shape
    (20, 3)
    """

    _saved_state: ClassVar[tuple[str, ...]] = ("scores_", "ranking_", "direction_")
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "k": [StrOptions({"all"}), Interval(Integral, 1, None, closed="left")],
        "method": [StrOptions({"f", "anova", "correlation", "rfe"})],
        "step": [Interval(Integral, 1, None, closed="left"), Interval(Real, 0, 1, closed="neither")],
        "C": [Interval(Real, 0, None, closed="neither")],
        "device": [str, Integral, torch.device],
    }

    def __init__(
        self, k: int | str = 50, *, method: str = "f", step: float = 0.2, C: float = 1.0, device: DeviceLike = "auto"
    ) -> None:
        keep_parameters(self, locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Rank every gene, so that `k` can be changed afterwards.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            An array, a sparse matrix, a DataFrame, an AnnData or a tensor.
        y : array-like of shape (n_samples,), default=None
            The classes, or a numeric target. It has to be given.

        Returns
        -------
        self : SelectGenes
            The fitted selector.
        """
        self._validate_params()
        samples = read_samples(self, X, numeric=True, reset=True)
        target = read_target(self, y, len(samples))
        is_numeric = self.method == "correlation" or (self.method != "anova" and is_numeric_target(y))
        classes, labels = np.unique(target, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"y has only one class or value, {classes.tolist()[0]!r}, which no gene can tell apart.")
        if self.method == "rfe":
            work = samples.cost_against(len(samples))
        else:
            work = samples.cost_against(thresholds.PRODUCTS_IN_A_RANKING)
        samples = samples.to(choose_device(self.device, work=work, data_device=samples.device))
        with own_settings(samples.device):
            moments = rankings.Moments(samples.features)
            # The rankings take a batch of tasks. Here there is one, which trains on every sample.
            task_labels = torch.from_numpy(labels[None]).to(samples.device)
            is_training = torch.ones_like(task_labels, dtype=torch.bool)
            if is_numeric:
                centred = torch.from_numpy(target.astype(float) - target.astype(float).mean()).to(samples.device)
                contrasts = torch.stack([torch.ones_like(centred), centred])[None]
                self.direction_ = to_numpy(moments.sums(centred[None])[0].sign()).astype(int)
            else:
                contrasts = rankings.class_contrasts(task_labels, is_training, len(classes))
                means = moments.sums(contrasts / contrasts.sum(2, keepdim=True))[0]
                self.direction_ = classes[to_numpy(means.max(0).indices)]
            if self.method == "rfe":
                class_labels = None if is_numeric else task_labels
                squared_weights = self._weight_function(samples, target, class_labels, len(classes))
                order = rankings.eliminate(squared_weights, 1, samples.width, self.step, samples.device)[0]
                scores = order.flip(0).argsort().double()  # How many genes each one outlasted.
            else:
                scores = moments.f_statistics(contrasts, is_training)[0]
                order = rankings.best_first(scores[None], samples.width)[0]
            self.scores_ = to_numpy(scores)
            self.ranking_ = to_numpy(order.argsort() + 1)
        return self

    def transform(self, X: Any) -> Any:
        """Keep the best `k` columns.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            An array, a sparse matrix, a DataFrame, an AnnData or a tensor.

        Returns
        -------
        selected : array-like of shape (n_samples, k)
            The chosen columns, in the order that they have in X. It is sparse if X is, and a tensor if X is one.
        """
        check_is_fitted(self)
        samples = read_samples(self, X, numeric=True, reset=False)
        _ = samples.features  # Refuses NaN.
        return samples.select(np.flatnonzero(self._get_support_mask())).data

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        n_kept = len(self.ranking_) if self.k == "all" else self.k
        return self.ranking_ <= n_kept

    def _weight_function(
        self, samples: Samples, target: NDArray, labels: Tensor | None, n_classes: int
    ) -> Callable[[Tensor], Tensor]:
        """From some genes (1, genes left) to their squared weights in a linear SVM. A regression has no `labels`."""
        if labels is not None and len(samples) <= thresholds.MOST_SAMPLES_TO_STACK:
            signs = rankings.machine_signs(scheme_for(n_classes, "ovo"), labels, torch.ones_like(labels))
            return partial(rankings.stacked_weights, rankings.centred(by_gene(samples)), self.C * signs)
        svm = SVR if labels is None else SVC
        model = svm(kernel="linear", C=self.C, tol=rankings.SVM_TOL, device=samples.device)

        def squared_weights(genes: Tensor) -> Tensor:
            model.fit(samples.select(to_numpy(genes[0])).data, target)
            weights = Samples.of(model.coef_, numeric=True).to(genes.device)  # (machines, genes), perhaps sparse.
            ones = genes.new_ones(len(weights), 1, dtype=torch.float64)
            return weights.features.squared().transposed_times(ones).T

        return squared_weights


def by_gene(samples: Samples) -> Tensor:
    """(1, genes, samples), dense and float64."""
    return samples.features.dense_columns(torch.arange(samples.width, device=samples.device)).contiguous()[None]
