"""What the linear classifiers share. Their `coef_` and `intercept_` are the whole model, and may be written to."""

from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.linear_model._base import SparseCoefMixin
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions
from torch import Tensor

from torchsvm.estimators.inputs import Labelled, read_labelled, read_samples, scoring_device
from torchsvm.estimators.mixins import ScoringClassifier
from torchsvm.estimators.module import Head, LinearModule
from torchsvm.features import to_numpy
from torchsvm.runtime import DeviceLike, choose_device, own_settings
from torchsvm.solvers.primal import Fitted

_PRODUCTS_IN_A_FIT = 500


class LinearClassifier(ScoringClassifier, SparseCoefMixin, BaseEstimator):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "fit_intercept": ["boolean"],
        "intercept_scaling": [Interval(Real, 0, None, closed="neither")],
        "class_weight": [dict, StrOptions({"balanced"}), None],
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

    def _read_training(self, X: Any, y: Any, sample_weight: Any) -> Labelled:
        self.__dict__.pop("coef_", None)  # A fit that fails must not leave half of the old model in use.
        samples = read_samples(self, X, numeric=True, reset=True)
        device = choose_device(self.device, work=samples.cost_against(_PRODUCTS_IN_A_FIT), data_device=samples.device)
        self.device_ = str(device)
        return read_labelled(self, samples.to(device).for_training(), y, sample_weight, balance_by_weight=True)

    def _keep(self, fitted: Fitted, data: Labelled) -> None:
        self.classes_ = data.classes
        self.coef_, self.intercept_ = to_numpy(fitted.weights.T).copy(), to_numpy(fitted.intercept).copy()

    def _scores(self, X: Any, head: Head) -> Tensor:
        samples, (weights, biases) = read_samples(self, X, numeric=True, reset=False), self._parameters()
        device = scoring_device(self.device, samples, samples.cost_against(len(weights)))
        with own_settings(device):
            scores = samples.to(device).features.times(torch.tensor(weights.T, device=device))
            return head(scores + torch.tensor(biases, device=device)).to(samples.device)

    def _module(self, head: Head) -> torch.nn.Module:
        return LinearModule(*self._parameters(), head)

    def _parameters(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        weights = self.coef_.toarray() if sparse.issparse(self.coef_) else self.coef_
        return np.atleast_2d(np.asarray(weights, np.float64)), np.atleast_1d(np.asarray(self.intercept_, np.float64))
