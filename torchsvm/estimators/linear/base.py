"""What the linear models share. Their `coef_` and `intercept_` are the whole model, and may be written to."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from torchsvm.estimators.base.constraints import Interval, StrOptions
from torchsvm.estimators.base.inputs import Labelled, read_labelled, read_samples, scoring_device
from torchsvm.estimators.base.mixins import Scoring, ScoringClassifier
from torchsvm.estimators.base.module import Head, LinearModule
from torchsvm.features import Samples, to_numpy
from torchsvm.runtime import DeviceLike, choose_device, own_settings, thresholds
from torchsvm.solvers.primal import Weights


class LinearModel(Scoring, BaseEstimator):
    """A model whose scores are `X @ coef_.T + intercept_`."""

    _saved_state: ClassVar[tuple[str, ...]] = ("coef_", "intercept_", "n_iter_", "kkt_gap_", "device_")
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "fit_intercept": ["boolean"],
        "intercept_scaling": [Interval(Real, 0, None, closed="neither")],
        "random_state": ["random_state"],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
        "verbose": ["verbose"],
        "device": [str, Integral, torch.device],
    }

    device: DeviceLike
    coef_: Any
    intercept_: Any

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _has_only_a_ridge(self) -> bool:
        """Whether its penalty is L2 and nothing else, so that rotating the data changes no score."""
        return False

    def _start_from(self, neighbour: Self) -> None:
        """Let the next fit begin at the solution for another C, if it gains by that."""

    def _read_training(self, X: Any) -> Samples:
        """The samples, on the device where the fit will run."""
        self.__dict__.pop("coef_", None)  # A fit that fails must not leave half of the old model in use.
        samples = read_samples(self, X, numeric=True, reset=True)
        work = samples.cost_against(thresholds.PRODUCTS_IN_A_LINEAR_FIT)
        device = choose_device(self.device, work=work, data_device=samples.device)
        self.device_ = str(device)
        return samples.to(device).for_training()

    def _scores(self, X: Any, head: Head) -> Tensor:
        samples = read_samples(self, X, numeric=True, reset=False)
        weights, biases = self._parameters()
        device = scoring_device(self.device, samples, samples.cost_against(len(weights)))
        with own_settings(device):
            scores = samples.to(device).features.times(torch.tensor(weights.T, device=device))
            return head(scores + torch.tensor(biases, device=device)).to(samples.device)

    def _module(self, head: Head) -> torch.nn.Module:
        return LinearModule(*self._parameters(), head)

    def _parameters(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The weights (outputs, columns), and the biases."""
        weights = self.coef_
        if sparse.issparse(weights):  # After `sparsify`.
            weights = weights.toarray()
        return np.atleast_2d(np.asarray(weights, np.float64)), np.atleast_1d(np.asarray(self.intercept_, np.float64))


class LinearClassifier(ScoringClassifier, LinearModel):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **LinearModel._parameter_constraints,
        "class_weight": [dict, StrOptions({"balanced"}), None],
    }

    def sparsify(self) -> Self:
        """Keep `coef_` as a sparse matrix, which is smaller if an L1 penalty has made most weights 0."""
        check_is_fitted(self)
        self.coef_ = sparse.csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Keep `coef_` as an array again, as a fit leaves it."""
        check_is_fitted(self)
        if sparse.issparse(self.coef_):
            self.coef_ = self.coef_.toarray()
        return self

    def _read_labelled(self, X: Any, y: Any, sample_weight: Any) -> Labelled:
        return read_labelled(self, self._read_training(X), y, sample_weight, balance_by_weight=True)

    def _keep(self, fitted: Weights, data: Labelled) -> None:
        self.classes_ = data.classes
        self.coef_ = to_numpy(fitted.weights.T).copy()
        self.intercept_ = to_numpy(fitted.intercept).copy()
