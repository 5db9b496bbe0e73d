"""Estimators whose scores are an expansion in their kernel."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import torch
from scipy import sparse
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from torchsvm.estimators.base.inputs import scoring_device
from torchsvm.estimators.base.module import Head, ScoreModule
from torchsvm.estimators.base.with_kernel import KernelEstimator
from torchsvm.features import Samples
from torchsvm.gram import Expansion, shrinking
from torchsvm.kernels import Linear
from torchsvm.kernels.base import Nystroem
from torchsvm.runtime import CPU, own_settings


class KernelMachine(KernelEstimator):
    """A model whose scores are sums of kernel values against its support samples. A fit ends by calling `_keep`."""

    _saved_state: ClassVar[tuple[str, ...]] = ("_expansion", "support_", "support_vectors_", "dual_coef_", "intercept_")
    _fitted_part = "_expansion"

    @property
    def coef_(self) -> Any:
        """The weight of each column in each machine, for a linear kernel."""
        check_is_fitted(self)
        if not self.kernel_.is_linear:
            raise AttributeError("coef_ is only available when using a linear kernel")
        weights = self._expansion.weights()
        values = weights.data if sparse.issparse(weights) else weights
        values.flags.writeable = False  # They are derived, so writing to them would not change the model.
        return weights

    def _keep(self, expansion: Expansion) -> None:
        """Store the fitted model, in the form that is cheapest to predict with, and set the attributes that show it."""
        support = expansion.support
        self.support_ = support.row_numbers.astype(np.int32)
        if support.width:
            self.support_vectors_ = support.data
        else:
            self.support_vectors_ = np.empty((0, 0))
        if expansion.kernel.is_linear:
            with own_settings(CPU):
                expansion = _uncentred(expansion, getattr(expansion.kernel, "centre", None))
        elif isinstance(expansion.kernel, Nystroem):
            device = torch.device(self.device_)
            with own_settings(device):
                expansion = expansion.on_landmarks(device)
        self._expansion = expansion
        self.intercept_ = expansion.biases

    def _scores(self, X: Any, head: Head) -> Tensor:
        samples = self._read_new(X)
        device = scoring_device(self.device, samples, self._expansion.work(len(samples)))

        def score(megabytes: float | None) -> Tensor:
            batches = self._expansion.stream(samples.to(device), megabytes)
            return torch.cat([head(scores).to(samples.device) for scores in batches])

        with own_settings(device):
            self.kernel_.check(samples)
            return shrinking(score, self.cache_size, device)

    def _module(self, head: Head) -> ScoreModule:
        if not hasattr(self, "n_features_in_"):
            raise TypeError("to_module() needs a model that was fitted on a matrix of numbers.")
        return ScoreModule(self._expansion, head, self.n_features_in_)


def _uncentred(expansion: Expansion, centre: Tensor | None) -> Expansion:
    """The same linear function, in terms of the data as it is given, and in as few terms as will do."""
    expansion = replace(expansion, kernel=Linear(), dtype=torch.float64)
    if len(expansion.biases) < len(expansion.support):
        expansion = expansion.collapsed()
    if centre is None:
        return expansion
    # In centred terms the origin lies at -centre, and a linear function's value at the origin is its bias.
    [at_origin] = expansion.stream(Samples.of(-centre[None], numeric=True), None)
    return replace(expansion, biases=at_origin[0].numpy())
