"""The fitted models of many targets that have one kernel, and so can share their support samples."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from scipy import sparse

from torchsvm.estimators.base.mixins import RawScores
from torchsvm.estimators.svm.base import KernelSVM, held_like
from torchsvm.features import Samples
from torchsvm.gram import Expansion
from torchsvm.kernels import Kernel
from torchsvm.runtime import saved_as

_ABOUT_THE_SAMPLES = ("kernel", "kernel_", "device_", "n_features_in_", "feature_names_in_")


@saved_as("JointModels")
@dataclass(frozen=True, eq=False, repr=False)
class JointModels(Sequence):
    """A sequence of fitted estimators, one for each target. Each is put together when it is asked for.

    A hundred whole models would hold a hundred copies of the support samples, and compute their kernel values a hundred
    times. Here each of `parts` is a model of a precomputed kernel, which holds coefficients and no samples.
    """

    parts: list[Any]
    expansion: Expansion  # The outputs of all the parts in turn, on every sample that any of them needs.
    scorer: Any  # A copy of the estimator that has kept `expansion`. It reads new samples, and gives raw scores only.

    @classmethod
    def of(cls, parts: list[Any], scorer: Any, kernel: Kernel, samples: Samples) -> Self:
        """Join parts whose support has the row numbers of `samples`. `scorer` has read those, and adapted `kernel`."""
        expansions = [part._expansion for part in parts]
        row_numbers = np.unique(np.concatenate([expansion.support.row_numbers for expansion in expansions]))
        blocks = []
        for expansion in expansions:
            terms = expansion.coefficients
            columns = np.searchsorted(row_numbers, expansion.support.row_numbers)[terms.indices]
            blocks.append(sparse.csr_array((terms.data, columns, terms.indptr), (terms.shape[0], len(row_numbers))))
        coefficients = sparse.vstack(blocks, format="csr").sorted_indices()
        biases = np.concatenate([expansion.biases for expansion in expansions])
        dtype = max((expansion.dtype for expansion in expansions), key=lambda dtype: dtype.itemsize)
        support = kernel.kept(samples, np.searchsorted(samples.row_numbers, row_numbers))
        expansion = Expansion(kernel, support, coefficients, biases, dtype)
        scorer._keep(expansion)
        return cls(parts, expansion, scorer)

    def raw_scores(self, X: Any) -> list[RawScores]:
        """What each part needs to answer for X, from one set of kernel values."""
        scores = self.scorer._scores(X, torch.Tensor.contiguous).cpu()
        widths = [len(part._expansion.biases) for part in self.parts]
        return [RawScores(columns.contiguous()) for columns in scores.split(widths, 1)]

    def __len__(self) -> int:
        return len(self.parts)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self._whole(part) for part in self.parts[index]]
        return self._whole(self.parts[index])

    def __repr__(self) -> str:
        return f"<{len(self)} fitted models like {self.scorer!r}>"

    def _whole(self, part: Any) -> Any:
        """The part with the real kernel and its own support samples, as a fit to its target alone would leave it."""
        model = copy(part)
        vars(model).pop("n_features_in_", None)
        vars(model).update({name: value for name, value in vars(self.scorer).items() if name in _ABOUT_THE_SAMPLES})
        model.shape_fit_ = (part.shape_fit_[0], *self.scorer.shape_fit_[1:])
        everyone = self.expansion.support
        support = everyone.take(np.searchsorted(everyone.row_numbers, part._expansion.support.row_numbers))
        model._keep(replace(part._expansion, kernel=self.expansion.kernel, support=support))
        if isinstance(model, KernelSVM):
            model.dual_coef_ = held_like(support, model.dual_coef_)
        return model
