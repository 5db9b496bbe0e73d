"""Novelty detection."""

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import OutlierMixin

from torchsvm.estimators.base.constraints import Interval
from torchsvm.estimators.base.inputs import keep_parameters, read_weighted
from torchsvm.estimators.base.sharing import Sharing
from torchsvm.estimators.svm.base import KernelSVM, Plan, filled
from torchsvm.features import Samples, to_numpy
from torchsvm.runtime import DeviceLike, saved_as
from torchsvm.solvers import Dual, Result


@saved_as("OneClassSVM")
class OneClassSVM(OutlierMixin, KernelSVM):
    """Novelty detection by a boundary around all but a share `nu` of the samples, as `sklearn.svm.OneClassSVM`.

    Parameters
    ----------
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
    tol : float, default=1e-3
        The largest violation of the optimality conditions at which the solver stops.
    nu : float, default=0.5
        An upper bound on the share of the training samples outside the boundary, and a lower bound on the share that
        are support vectors. It is above 0, and at most 1.
    shrinking : bool, default=True
        Has no effect. The solver always works on a small set of variables.
    cache_size : float, default=None
        Megabytes for all kernel values held at once. None takes up to half of the free memory.
    verbose : bool or int, default=False
        If true, a progress bar is drawn on standard error.
    max_iter : int, default=-1
        The most solver steps for one machine, of SMO and projected gradient together. -1 is no limit.
    solver : {"auto", "smo", "projected_gradient"}, default="auto"
        How the dual is solved. "auto" takes the cheaper method, and the other if that one stalls.
    device : str, int or torch.device, default="auto"
        Where to compute. "auto" is CUDA if it is present and the job is large, and otherwise the CPU.

    Attributes
    ----------
    offset_ : ndarray of shape (1,)
        The value of `score_samples` on the boundary, which is `-intercept_`.
    support_ : ndarray of shape (n_support,)
        The rows of X that are support vectors.
    support_vectors_ : array-like of shape (n_support, n_features)
        Those samples. It is empty for a precomputed kernel.
    n_support_ : ndarray of shape (1,)
        How many there are.
    dual_coef_ : ndarray of shape (1, n_support)
        Their coefficients, sparse if X is.
    coef_ : ndarray of shape (1, n_features)
        Each column's weight. Only a linear kernel has it.
    intercept_ : ndarray of shape (1,)
        The constant term.
    n_iter_ : int
        The solver's steps.
    kkt_gap_ : float
        The largest violation of the optimality conditions: at most `tol`, unless the fit warned. On a GPU's tensor
        cores it includes an allowance for rounding.
    fit_status_ : int
        0 if the solver converged, and otherwise 1.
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
    >>> from torchsvm import OneClassSVM
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> model = OneClassSVM(nu=0.1, gamma=0.1).fit(X)
    >>> new = [[0.0, 0.0], [5.0, 5.0]]
    >>> model.predict(new)
    array([ 1, -1])
    >>> model.decision_function(new) > 0
    array([ True, False])
    >>> model.score_samples(new) > model.offset_
    array([ True, False])
    """

    _sharing = Sharing.DUALS
    _can_be_distributed = True
    _saved_state: ClassVar[tuple[str, ...]] = ("offset_",)
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **KernelSVM._parameter_constraints,
        "nu": [Interval(Real, 0, 1, closed="right")],
    }
    _is_balanced = False

    nu: float

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        solver: str = "auto",
        device: DeviceLike = "auto",
    ) -> None:
        keep_parameters(self, locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the boundary.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the kernel takes
            The training samples: an array, a sparse matrix, a DataFrame, an AnnData or a tensor, or the strings or
            nodes of a kernel on those. A precomputed kernel is (n_samples, n_samples).
        y : array-like, default=None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            The bound on each sample's coefficient. A sample with a weight of 0 or less is left out.

        Returns
        -------
        self : OneClassSVM
            The fitted model.
        """
        return self._fit(X, y, sample_weight)

    def _plan(self, samples: Samples, y: Any, sample_weight: Any) -> Plan:
        samples, _, weights = read_weighted(samples, sample_weight)
        start = filled(weights, self.nu * weights.sum())  # The solver keeps this sum.
        dual = Dual(np.arange(len(samples)), linear=0.0, lower=0.0, upper=weights, start=start)
        return Plan(samples=samples, duals=[dual], support_share=1.5 * self.nu)

    def _conclude(self, plan: Plan, result: Result) -> None:
        super()._conclude(plan, result)
        self.offset_ = -result.biases

    def decision_function(self, X: Any) -> Any:
        """Each sample's score relative to the boundary.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the model was fitted on
            The samples. A precomputed kernel has a column for each training sample.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            Positive inside the boundary, and negative outside. If X is a tensor, so is this, on X's device.
        """
        return self._scores_like(X)

    def score_samples(self, X: Any) -> Any:
        """Each sample's weighted sum of kernel values, which is `decision_function` plus `offset_`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the model was fitted on
            The samples. A precomputed kernel has a column for each training sample.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            A lower one is more unusual. If X is a tensor, so is this, on X's device.
        """
        return self.decision_function(X) + float(self.offset_[0])

    def predict(self, X: Any) -> NDArray[np.intp]:
        """Tell the usual samples from the novel ones.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the model was fitted on
            The samples. A precomputed kernel has a column for each training sample.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            1 inside the boundary, and -1 outside.
        """
        return np.where(to_numpy(self.decision_function(X)) > 0, 1, -1)
