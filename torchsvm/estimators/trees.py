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
        """Grow the tree or the forest.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            An array, a sparse matrix, a DataFrame, an AnnData or a tensor. Dense data may hold NaN.
        y : array-like of shape (n_samples,)
            The classes.
        sample_weight : array-like of shape (n_samples,), default=None
            Each sample's weight in the impurities, and in the leaves' class shares.

        Returns
        -------
        self : estimator
            The fitted model.
        """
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
        """Find the leaf that each sample reaches in each tree.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            An array, a sparse matrix, a DataFrame, an AnnData or a tensor.

        Returns
        -------
        leaves : ndarray of shape (n_samples,) for a tree, or (n_samples, n_estimators) for a forest
            The leaves, numbered as scikit-learn numbers a tree's nodes.

        Examples
        --------
        >>> from torchsvm import DecisionTreeClassifier
        >>> model = DecisionTreeClassifier().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
        >>> model.apply([[0.5], [9.0]])
        array([1, 2])
        """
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
    """A decision tree. scikit-learn grows it, and it is kept as arrays, which a model file can hold.

    It takes one target, and runs on the CPU whichever `device` is named.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
        The impurity that splits reduce. The last two are the same.
    splitter : {"best", "random"}, default="best"
        Whether a split tries every threshold of a column, or one at random.
    max_depth : int, default=None
        The most splits between the root and a leaf. None is no limit.
    min_samples_split : int or float, default=2
        The fewest samples at a node that is split: a count or, as a float, a share of all.
    min_samples_leaf : int or float, default=1
        The fewest samples in a leaf: a count or, as a float, a share of all.
    min_weight_fraction_leaf : float, default=0.0
        The least share of the total sample weight in a leaf.
    max_features : int, float, "sqrt", "log2" or None, default=None
        How many columns, drawn at random, each split chooses among: a count, a share, or that function of their number.
        None is all.
    random_state : int, RandomState or None, default=None
        Seeds the order in which columns are tried, which also decides between splits that are equally good.
    max_leaf_nodes : int, default=None
        The most leaves in a tree, which then makes its best splits first. None is no limit.
    min_impurity_decrease : float, default=0.0
        The least that a split has to lower the impurity by, weighted by the node's share of the samples.
    class_weight : dict or "balanced", default=None
        Multiplies the weights of each class's samples. "balanced" is in inverse proportion to the classes' sizes.
    ccp_alpha : float, default=0.0
        The cost of a leaf in cost-complexity pruning. A larger one prunes more, and 0 prunes nothing.
    monotonic_cst : array-like of shape (n_features,), default=None
        For two classes: 1 where the second's probability may only rise with a column, -1 where it may only fall, and 0
        where it is free.
    device : str, int or torch.device, default="auto"
        Only checked. Trees run on the CPU.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    n_classes_ : int
        How many there are.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the total decrease in impurity.
    trees_ : Trees
        The nodes, thresholds and class shares, as plain arrays.
    device_ : str
        Always "cpu".
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the columns, if X had any.

    Examples
    --------
    >>> from torchsvm import DecisionTreeClassifier
    >>> model = DecisionTreeClassifier().fit([[0], [1], [4], [5]], ["healthy", "healthy", "tumour", "tumour"])
    >>> model.predict([[2], [3]]).tolist()
    ['healthy', 'tumour']
    """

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
        """The tree as nested conditions, ready to print.

        Parameters
        ----------
        feature_names : sequence of str of length n_features, default=None
            What to call the columns. None is their names in the training data or, if it had none, x[0], x[1] and so on.

        Returns
        -------
        text : str
            A leaf gives its class, that class's share there, and how many training samples reached it.

        Examples
        --------
        >>> from torchsvm import DecisionTreeClassifier
        >>> model = DecisionTreeClassifier().fit([[0], [1], [4], [5]], ["healthy", "healthy", "tumour", "tumour"])
        >>> print(model.rules(["MYC"]))
        if MYC <= 2.5:
            healthy (100% of 2)
        else:
            tumour (100% of 2)
        """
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
    """A random forest. scikit-learn grows it, and it is kept as arrays, which a model file can hold.

    It takes one target, and runs on the CPU whichever `device` is named, by default on all its cores.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
        The impurity that splits reduce. The last two are the same.
    max_depth : int, default=None
        The most splits between the root and a leaf. None is no limit.
    min_samples_split : int or float, default=2
        The fewest samples at a node that is split: a count or, as a float, a share of all.
    min_samples_leaf : int or float, default=1
        The fewest samples in a leaf: a count or, as a float, a share of all.
    min_weight_fraction_leaf : float, default=0.0
        The least share of the total sample weight in a leaf.
    max_features : int, float, "sqrt", "log2" or None, default="sqrt"
        How many columns, drawn at random, each split chooses among: a count, a share, or that function of their number.
        None is all.
    max_leaf_nodes : int, default=None
        The most leaves in a tree, which then makes its best splits first. None is no limit.
    min_impurity_decrease : float, default=0.0
        The least that a split has to lower the impurity by, weighted by the node's share of the samples.
    bootstrap : bool, default=True
        Whether each tree gets its own draw of the samples, with replacement. Otherwise it gets them all.
    oob_score : bool, default=False
        Whether to score each training sample by the trees that did not draw it. It needs `bootstrap`.
    n_jobs : int, default=None
        The threads that grow the trees. None is `torch.get_num_threads()`, or one for a small job.
    random_state : int, RandomState or None, default=None
        Seeds the draws of samples and of columns.
    verbose : int, default=0
        How much scikit-learn prints while the trees grow.
    class_weight : dict, "balanced" or "balanced_subsample", default=None
        Multiplies the weights of each class's samples. "balanced" is in inverse proportion to the classes' sizes, and
        "balanced_subsample" to their sizes in each tree's draw.
    ccp_alpha : float, default=0.0
        The cost of a leaf in cost-complexity pruning. A larger one prunes more, and 0 prunes nothing.
    max_samples : int or float, default=None
        The size of each tree's draw: a count or, as a float, a share of the samples. None is as many as there are.
    monotonic_cst : array-like of shape (n_features,), default=None
        For two classes: 1 where the second's probability may only rise with a column, -1 where it may only fall, and 0
        where it is free.
    device : str, int or torch.device, default="auto"
        Only checked. Trees run on the CPU.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    n_classes_ : int
        How many there are.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the total decrease in impurity.
    trees_ : Trees
        The nodes, thresholds and class shares, as plain arrays.
    oob_score_ : float
        The out-of-bag accuracy. It is there only with `oob_score`.
    oob_decision_function_ : ndarray of shape (n_samples, n_classes)
        Each training sample's out-of-bag probabilities. It is there only with `oob_score`.
    device_ : str
        Always "cpu".
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the columns, if X had any.

    Examples
    --------
    >>> import numpy as np
    >>> from torchsvm import RandomForestClassifier
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> model = RandomForestClassifier(20, random_state=0).fit(X, X[:, 1] > 0)
    >>> model.predict([[0, -1, 0], [0, 1, 0]])
    array([False,  True])
    >>> int(model.feature_importances_.argmax())
    1
    """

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
