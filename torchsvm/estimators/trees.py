"""Decision trees and random forests. scikit-learn grows them, and they are kept as arrays."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from sklearn import ensemble, tree
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from torchsvm.estimators.base.inputs import keep_parameters, read_samples, read_target
from torchsvm.estimators.base.mixins import VotingClassifier
from torchsvm.estimators.base.module import Head
from torchsvm.estimators.base.sharing import Sharing
from torchsvm.estimators.rules import as_rules
from torchsvm.features import to_numpy
from torchsvm.kernels.trees import Trees
from torchsvm.runtime import CPU, DeviceLike, choose_device, own_settings, saved_as, thresholds


class TreeClassifier(VotingClassifier, BaseEstimator):
    """Has the scikit-learn class `_grower` do the fit, and keeps the result as `Trees`."""

    _saved_state: ClassVar[tuple[str, ...]] = (
        "trees_",
        "n_classes_",
        "feature_importances_",
        "oob_score_",
        "oob_decision_function_",
        "device_",
    )
    _grower: ClassVar[type]
    _parameter_constraints: ClassVar[dict[str, Any]] = {"device": [str, Integral, torch.device]}

    device: DeviceLike

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to an array, sparse matrix, DataFrame, AnnData or tensor. Dense data may hold NaN."""
        self._validate_params()
        choose_device(self.device, work=0)  # Trees run on the CPU, but a wrong `device` is an error all the same.
        self.__dict__.pop("trees_", None)  # A fit that fails must not leave half of the old model in use.
        samples = read_samples(self, X, numeric=True, reset=True).on_host()
        data = samples.data
        if sparse.issparse(data) and data.nnz < 2**31:  # scikit-learn takes 32-bit indices only.
            indices = data.indices.astype(np.int32)
            row_starts = data.indptr.astype(np.int32)
            data = sparse.csr_array((data.data, indices, row_starts), data.shape)

        parameters = self.get_params()
        del parameters["device"]
        may_choose_threads = "n_jobs" in parameters and parameters["n_jobs"] is None
        if may_choose_threads and samples.cost_against(len(samples)) > thresholds.LEAST_WORK_FOR_TREE_THREADS:
            parameters["n_jobs"] = torch.get_num_threads()
        grown = self._grower(**parameters).fit(data, read_target(self, y, len(samples)), to_numpy(sample_weight))

        grown.n_jobs = None  # Threads would take longer to start than the importances take to add up.
        for name in ("classes_", "n_classes_", "feature_importances_", "oob_score_", "oob_decision_function_"):
            self.__dict__.pop(name, None)
            value = getattr(grown, name, None)
            if value is not None:
                setattr(self, name, value)
        if hasattr(self, "feature_names_in_"):
            grown.feature_names_in_ = self.feature_names_in_
        self.device_ = "cpu"
        self.trees_ = Trees.of(grown)
        return self

    def apply(self, X: Any) -> NDArray[np.int64]:
        """The leaf that each sample reaches in each tree, by scikit-learn's numbers."""
        with own_settings(CPU):
            leaves = self._trees.leaves(read_samples(self, X, numeric=True, reset=False)) - self._trees.roots
        leaves = leaves.astype(np.int64)
        if isinstance(self, DecisionTreeClassifier):
            return leaves[:, 0]
        return leaves

    def __sklearn_is_fitted__(self) -> bool:
        return "trees_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    @property
    def _trees(self) -> Trees:
        check_is_fitted(self)
        assert self.trees_ is not None
        return self.trees_

    def _scores(self, X: Any, head: Head) -> Tensor:
        samples = read_samples(self, X, numeric=True, reset=False)
        with own_settings(CPU):
            return head(torch.from_numpy(self._trees.shares(samples))).to(samples.device)


@saved_as("DecisionTreeClassifier")
class DecisionTreeClassifier(TreeClassifier):
    """scikit-learn's tree, by `criterion="gini"` or `"entropy"`. It runs on the CPU, whichever `device` is named."""

    _sharing = Sharing.FIRST_STEPS_ONLY
    _grower = tree.DecisionTreeClassifier

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: dict[Any, float] | str | None = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        device: DeviceLike = "auto",
    ) -> None:
        keep_parameters(self, locals())

    def rules(self, feature_names: Any = None) -> str:
        """The tree as nested conditions, ready to print."""
        names: Any
        if feature_names is None:
            names = self._trees.column_names
        else:
            names = list(feature_names)
        if names is not None and len(names) != self.n_features_in_:
            raise ValueError(f"There are {len(names)} feature_names, but the tree has {self.n_features_in_} columns.")
        return as_rules(self._trees, names, self.classes_)


@saved_as("RandomForestClassifier")
class RandomForestClassifier(TreeClassifier):
    """scikit-learn's forest. It runs on the CPU, whichever `device` is named, and by default on all its cores."""

    _sharing = Sharing.FIRST_STEPS_ONLY
    _grower = ensemble.RandomForestClassifier

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        class_weight: dict[Any, float] | str | None = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        device: DeviceLike = "auto",
    ) -> None:
        keep_parameters(self, locals())
