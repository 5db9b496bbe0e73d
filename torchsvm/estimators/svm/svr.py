"""Support vector regression."""

from abc import abstractmethod
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from torchsvm.estimators.base.constraints import Interval
from torchsvm.estimators.base.inputs import keep_parameters, read_numbers, read_weighted
from torchsvm.estimators.base.mixins import ScoringRegressor
from torchsvm.estimators.base.sharing import Sharing
from torchsvm.estimators.svm.base import KernelSVM, Plan, filled
from torchsvm.features import Samples
from torchsvm.runtime import DeviceLike, saved_as
from torchsvm.solvers import Dual
from torchsvm.solvers.problem import tube_dual


class Regressor(ScoringRegressor, KernelSVM):
    """A kernel SVM for regression. A subclass gives its dual, in `_dual`."""

    C: float

    @abstractmethod
    def _dual(self, y: NDArray[np.float64], bounds: NDArray[np.float64]) -> tuple[Dual, float]:
        """The dual, and a guess at the share of samples that end outside the tube."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the support vectors' coefficients.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the kernel takes
            The training samples: an array, a sparse matrix, a DataFrame, an AnnData or a tensor, or the strings or
            nodes of a kernel on those. A precomputed kernel is (n_samples, n_samples).
        y : array-like of shape (n_samples,)
            The target.
        sample_weight : array-like of shape (n_samples,), default=None
            Multiplies each sample's C. A sample with a weight of 0 or less is left out.

        Returns
        -------
        self : estimator
            The fitted model.
        """
        return self._fit(X, y, sample_weight)

    def _plan(self, samples: Samples, y: Any, sample_weight: Any) -> Plan:
        target = read_numbers(self, y, len(samples))
        samples, kept, weights = read_weighted(samples, sample_weight)
        dual, support_share = self._dual(target[kept], self.C * weights)
        return Plan(samples=samples, duals=[dual], support_share=support_share)


@saved_as("SVR")
class SVR(Regressor):
    """Epsilon-insensitive support vector regression, with the optimum of `sklearn.svm.SVR`.

    It minimises C * loss + |w|² / 2, with w in the kernel's feature space. A sample's loss is how far it lies outside a
    tube around the fitted function.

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
    C : float, default=1.0
        The cost of an error. A smaller one regularises more.
    epsilon : float, default=0.1
        The half-width of the tube within which an error costs nothing, in the target's units.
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
    >>> from torchsvm import SVR
    >>> X = np.linspace(0, 6, 50)[:, None]
    >>> model = SVR(C=10, epsilon=0.01).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[1.6], [4.7]]).round(1)
    array([ 1., -1.])
    """

    _sharing = Sharing.DUALS
    _can_be_distributed = True
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **KernelSVM._parameter_constraints,
        "C": [Interval(Real, 0, None, closed="right")],
        "epsilon": [Interval(Real, 0, None, closed="left")],
    }

    epsilon: float

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        solver: str = "auto",
        device: DeviceLike = "auto",
    ) -> None:
        keep_parameters(self, locals())

    def _dual(self, y: NDArray[np.float64], bounds: NDArray[np.float64]) -> tuple[Dual, float]:
        outside_a_flat_tube = np.mean(np.abs(y - np.median(y)) > 2 * self.epsilon)
        return tube_dual(y, bounds, self.epsilon), 0.7 * float(outside_a_flat_tube)


@saved_as("NuSVR")
class NuSVR(Regressor):
    """Regression whose tube leaves out at most a share `nu` of the samples, with the optimum of `sklearn.svm.NuSVR`.

    An error within the tube costs nothing. Its width is fitted, where `SVR` takes it as a parameter.

    Parameters
    ----------
    nu : float, default=0.5
        An upper bound on the share of the samples outside the tube, and a lower bound on the share that are support
        vectors. It is above 0, and at most 1.
    C : float, default=1.0
        The cost of an error. A smaller one regularises more.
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
    shrinking : bool, default=True
        Has no effect. The solver always works on a small set of variables.
    tol : float, default=1e-3
        The largest violation of the optimality conditions at which the solver stops.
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
    >>> from torchsvm import NuSVR
    >>> X = np.linspace(0, 6, 50)[:, None]
    >>> model = NuSVR(nu=0.3, C=10).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[1.6], [4.7]]).round(1)
    array([ 1., -1.])
    """

    _sharing = Sharing.DUALS
    _can_be_distributed = True
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **KernelSVM._parameter_constraints,
        "C": [Interval(Real, 0, None, closed="neither")],
        "nu": [Interval(Real, 0, 1, closed="right")],
    }

    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        solver: str = "auto",
        device: DeviceLike = "auto",
    ) -> None:
        keep_parameters(self, locals())

    def _dual(self, y: NDArray[np.float64], bounds: NDArray[np.float64]) -> tuple[Dual, float]:
        start = filled(bounds, self.nu * bounds.sum() / 2)
        # The positive and the negative coefficients are two groups that each keep their sum, which sets the tube.
        dual = tube_dual(y, bounds, epsilon=0)
        dual = dual._replace(start=np.r_[start, -start], group=np.repeat([0, 1], len(y)))
        return dual, 1.5 * self.nu
