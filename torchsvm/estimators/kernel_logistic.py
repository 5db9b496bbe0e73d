"""Logistic regression with a kernel."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from torchsvm.estimators.base.constraints import Interval, StrOptions
from torchsvm.estimators.base.inputs import keep_parameters, read_labelled
from torchsvm.estimators.base.machine import KernelMachine
from torchsvm.estimators.base.mixins import LogitClassifier
from torchsvm.estimators.base.primal import log_loss_on, solving
from torchsvm.estimators.base.sharing import Sharing
from torchsvm.features import to_numpy
from torchsvm.gram import Expansion
from torchsvm.runtime import DeviceLike, saved_as
from torchsvm.solvers.primal import Penalty, fit_kernel


@saved_as("KernelLogisticRegression")
class KernelLogisticRegression(LogitClassifier, KernelMachine):
    """Logistic regression in a kernel's feature space. Several classes are multinomial.

    It minimises C * log loss + |w|² / 2, by Newton's method. The model keeps every training sample, each with its
    column of `dual_coef_`.

    Parameters
    ----------
    C : float, default=1.0
        The inverse of the penalty's strength. A smaller one regularises more.
    kernel : str, Kernel or callable, default="rbf"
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
    fit_intercept : bool, default=True
        Whether there is an intercept. It is not penalised.
    class_weight : dict or "balanced", default=None
        What each class's C is multiplied by. "balanced" gives all classes the same total weight.
    tol : float, default=1e-4
        The solver stops once this bounds the mean objective's gradient, and the last step's relative gain.
    max_iter : int, default=100
        The most Newton steps.
    cache_size : float, default=None
        Megabytes for all kernel values held at once. None takes up to half of the free memory.
    verbose : bool or int, default=False
        If true, a progress bar is drawn on standard error.
    device : str, int or torch.device, default="auto"
        Where to compute. "auto" is CUDA if it is present and the job is large, and otherwise the CPU.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    support_ : ndarray of shape (n_support,)
        The rows of X that have any weight.
    support_vectors_ : array-like of shape (n_support, n_features)
        Those samples. It is empty for a precomputed kernel.
    dual_coef_ : ndarray of shape (n_classes, n_support), or (1, n_support) for two classes
        Each sample's coefficient in each class's score.
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) for two classes
        Each column's weight. Only a linear kernel has it.
    intercept_ : ndarray of shape (n_classes,), or (1,) for two classes
        The constant terms.
    n_iter_ : ndarray of shape (1,)
        The Newton steps that were taken.
    kkt_gap_ : float
        The largest entry of the mean objective's gradient, or a bound on it.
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
    >>> import numpy as np
    >>> from torchsvm import KernelLogisticRegression
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> y = np.where(np.hypot(X[:, 0], X[:, 1]) < 1, "inner", "outer")
    >>> model = KernelLogisticRegression(C=10).fit(X, y)
    >>> model.predict([[0.0, 0.0], [2.0, 0.0]]).tolist()
    ['inner', 'outer']
    """

    _sharing = Sharing.MATRIX
    _can_be_distributed = True
    _saved_state: ClassVar[tuple[str, ...]] = ("n_iter_", "kkt_gap_")
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **KernelMachine._parameter_constraints,
        "C": [Interval(Real, 0, None, closed="neither")],
        "fit_intercept": ["boolean"],
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        fit_intercept: bool = True,
        class_weight: dict[Any, float] | str | None = None,
        tol: float = 1e-4,
        max_iter: int = 100,
        cache_size: float | None = None,
        verbose: bool | int = False,
        device: DeviceLike = "auto",
    ) -> None:
        keep_parameters(self, locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the coefficients.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the kernel takes
            The training samples: an array, a sparse matrix, a DataFrame, an AnnData or a tensor, or the strings or
            nodes of a kernel on those. A precomputed kernel is (n_samples, n_samples).
        y : array-like of shape (n_samples,)
            The classes.
        sample_weight : array-like of shape (n_samples,), default=None
            Multiplies each sample's C. A sample with a weight of 0 or less is left out.

        Returns
        -------
        self : KernelLogisticRegression
            The fitted model.
        """
        self._validate_params()
        data = read_labelled(self, self._read_training(X), y, sample_weight, balance_by_weight=True)
        intercept_scaling = np.inf if self.fit_intercept else 0  # Infinity leaves it unpenalised.
        penalty = Penalty(0, 1 / self.C, intercept_scaling)
        with solving(self, data.samples.device, data.weights) as goal:
            kernel = self._adapted_kernel(data.samples, is_balanced=False)
            fitted = fit_kernel(kernel, data.samples, log_loss_on(data).on(), penalty, goal, self.cache_size)
        self.classes_ = data.classes
        self.dual_coef_ = to_numpy(fitted.weights.T).copy()
        self.n_iter_ = np.array([goal.steps], np.int32)
        support = kernel.kept(data.samples, np.arange(len(data.samples)))
        biases = to_numpy(fitted.intercept).copy()
        self._keep(Expansion(kernel, support, sparse.csr_array(self.dual_coef_), biases, fitted.dtype))
        return self
