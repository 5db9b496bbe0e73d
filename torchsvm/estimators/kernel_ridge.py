"""Ridge regression with a kernel."""

import warnings
from dataclasses import field
from functools import partial
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import MultiOutputMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import pairwise_kernels
from torch import Tensor

from torchsvm.estimators.base.constraints import Interval, StrOptions
from torchsvm.estimators.base.inputs import keep_parameters, read_numbers, read_weighted
from torchsvm.estimators.base.machine import KernelMachine
from torchsvm.estimators.base.mixins import ScoringRegressor
from torchsvm.estimators.base.module import Head
from torchsvm.estimators.base.sharing import Sharing
from torchsvm.features import Samples, to_numpy
from torchsvm.gram import Demand, Expansion, Gram, Precision, bind, has_cheaper_products, whole_gram
from torchsvm.kernels import Function, Kernel, Linear
from torchsvm.kernels.choosing import as_kernel
from torchsvm.kernels.linear_systems import conjugate_gradients
from torchsvm.runtime import DeviceLike, own_settings, saved_as

_ONLY_IN_SCIKIT_LEARN = ("laplacian", "chi2", "additive_chi2")
_PRODUCTS_A_TARGET = 200  # The products with K that iterating is expected to take.


@saved_as("KernelRidge")
class KernelRidge(ScoringRegressor, MultiOutputMixin, KernelMachine):
    """Least squares with an L2 penalty in a kernel's feature space, as `sklearn.kernel_ridge.KernelRidge`.

    It solves (K + alpha I) a = y, for one target or many. There is no intercept, and the model keeps every sample.
    Where K and its factor do not fit in `cache_size`, or products with K are cheap, it iterates to the same answer.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1.0
        The strength of the penalty, for all targets or for each.
    kernel : str, Kernel or callable, default="linear"
        An object from `torchsvm.kernels`, the name of a vector kernel ("linear", "poly", "rbf", "sigmoid" or
        "exponential"), "precomputed", or any other name that scikit-learn's `pairwise_kernels` takes. As there, a plain
        function takes two samples and gives one number.
    gamma : float, "scale", "auto" or None, default=None
        The width of a named kernel. None is "auto", which is 1 / n_features.
    degree : int, default=3
        The degree of the polynomial kernel.
    coef0 : float, default=1.0
        The constant of the polynomial and sigmoid kernels.
    kernel_params : dict, default=None
        Keywords for a `kernel` that is a plain function.
    cache_size : float, default=None
        Megabytes for all kernel values held at once. None takes up to half of the free memory.
    device : str, int or torch.device, default="auto"
        Where to compute. "auto" is CUDA if it is present and the job is large, and otherwise the CPU.

    Attributes
    ----------
    dual_coef_ : ndarray of shape (n_samples,) or (n_samples, n_targets)
        Each training sample's coefficient. It is 0 for a sample with no weight.
    X_fit_ : array-like of shape (n_samples, n_features)
        The training samples. It is empty for a precomputed kernel.
    support_, support_vectors_ : ndarray of shape (n_support,), and array-like of shape (n_support, n_features)
        The same samples' rows, and their values.
    intercept_ : ndarray of shape (n_targets,)
        Zeros.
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
    >>> from torchsvm import KernelRidge
    >>> X = np.linspace(0, 6, 50)[:, None]
    >>> model = KernelRidge(alpha=1e-3, kernel="rbf").fit(X, np.c_[np.sin(X), np.cos(X)])
    >>> model.predict([[1.0]]).round(2)
    array([[0.84, 0.54]])
    """

    _sharing = Sharing.MATRIX
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **KernelMachine._parameter_constraints,
        "alpha": [Interval(Real, 0, None, closed="left"), "array-like"],
        "gamma": [StrOptions({"scale", "auto"}), Interval(Real, 0, None, closed="left"), None],
        "degree": [Interval(Real, 0, None, closed="left")],
        "kernel_params": [dict, None],
    }

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        kernel: Any = "linear",
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1.0,
        kernel_params: dict[str, Any] | None = None,
        cache_size: float | None = None,
        device: DeviceLike = "auto",
    ) -> None:
        keep_parameters(self, locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the coefficients.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the kernel takes
            The training samples.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.
        sample_weight : float or array-like of shape (n_samples,), default=None
            Multiplies each sample's squared error.

        Returns
        -------
        self : KernelRidge
            The fitted model.
        """
        self._validate_params()
        everyone = self._read_training(X)
        target = read_numbers(self, y, len(everyone), may_be_many=True)
        samples, kept, weights = read_weighted(everyone, sample_weight)
        targets = target[kept].reshape(len(kept), -1)
        alphas = self._alphas(targets.shape[1])
        with own_settings(samples.device):
            kernel = self._adapted_kernel(samples, is_balanced=False)
            right = torch.from_numpy(targets).to(samples.device)
            sample_weights = torch.from_numpy(weights[:, None]).to(samples.device)
            solutions = _solve(kernel, samples, right, sample_weights, alphas, self.cache_size)

        coefficients = np.zeros((len(everyone), len(alphas)))
        coefficients[kept] = to_numpy(solutions)
        self.dual_coef_ = coefficients.reshape(target.shape)
        support = kernel.kept(everyone, np.arange(len(everyone)))
        self._keep(Expansion(kernel, support, sparse.csr_array(coefficients.T), np.zeros(len(alphas)), torch.float64))
        return self

    @property
    def X_fit_(self) -> Any:
        """The training samples."""
        return self.support_vectors_

    def _head(self) -> Head:
        if self.dual_coef_.ndim == 1:
            return super()._head()
        return torch.Tensor.contiguous

    def _alphas(self, n_targets: int) -> NDArray[np.float64]:
        alphas = np.atleast_1d(np.asarray(to_numpy(self.alpha), float))
        if alphas.shape not in ((1,), (n_targets,)) or not np.all((alphas >= 0) & np.isfinite(alphas)):
            raise ValueError(f"alpha={self.alpha!r} must be a number of at least 0, or one for each of {n_targets}.")
        return np.broadcast_to(alphas, n_targets).copy()

    def _kernel_parameters(self) -> dict[str, Any]:
        return super()._kernel_parameters() | {"kernel_params": self.kernel_params}

    def _kernel_object(self) -> Kernel:
        if isinstance(self.kernel, Kernel):
            return self.kernel
        if callable(self.kernel):
            return Function(partial(pairwise_kernels, metric=self.kernel, **(self.kernel_params or {})))
        if self.kernel == "cosine":
            return Linear().normalized()
        has_fractional_degree = self.kernel in ("poly", "polynomial") and self.degree % 1 != 0
        if self.kernel in _ONLY_IN_SCIKIT_LEARN or has_fractional_degree:
            return _ScikitLearnKernel(self.kernel, self.gamma, self.degree, self.coef0)
        gamma = "auto" if self.gamma is None else self.gamma
        return as_kernel(self.kernel, degree=int(self.degree), gamma=gamma, coef0=self.coef0)


@saved_as("ScikitLearnKernel")
class _ScikitLearnKernel(Function):
    """One of scikit-learn's kernels that has no counterpart here. It is computed there, on the host."""

    function: Any = field(init=False)
    name: str = "laplacian"
    gamma: Any = None
    degree: float = 3
    coef0: float = 1.0

    def __post_init__(self) -> None:
        options = {"degree": self.degree, "coef0": self.coef0}
        if self.gamma is not None:
            options["gamma"] = self.gamma
        self.function = partial(_pairwise, metric=self.name, filter_params=True, **options)

    @property
    def reads_numbers(self) -> bool:
        return True


def _pairwise(first: Any, second: Any, **options: Any) -> NDArray:
    return pairwise_kernels(_for_scikit_learn(first), _for_scikit_learn(second), **options)


def _for_scikit_learn(X: Any) -> Any:
    """A sparse matrix as it is, and anything else as a new array."""
    if sparse.issparse(X):
        return X
    return np.array(to_numpy(X))


def _solve(
    kernel: Kernel, samples: Samples, right: Tensor, weights: Tensor, alphas: NDArray, cache_size: float | None
) -> Tensor:
    """(samples, targets): the solutions of (K + alpha / weights) a = right."""
    is_low_rank = bool(alphas.all()) and has_cheaper_products(kernel, samples, _PRODUCTS_A_TARGET * len(alphas))
    matrix = None
    if not is_low_rank:
        matrix = whole_gram(kernel, samples, cache_size, n_copies=2)
    if matrix is None:
        demand = Demand(np.array([len(samples)]))
        gram = bind(kernel, samples, Precision.FLOAT64, demand, cache_size, factored=is_low_rank)
        return _by_iterating(gram, right, torch.from_numpy(alphas).to(right.device) / weights)
    diagonal = matrix.diagonal().clone()
    solutions = torch.empty_like(right)
    for alpha in np.unique(alphas).tolist():  # Targets with the same penalty share one factorisation.
        columns = torch.from_numpy(np.flatnonzero(alphas == alpha)).to(right.device)
        matrix.diagonal().copy_(diagonal + alpha / weights[:, 0])
        solutions[:, columns] = _by_factoring(matrix, right[:, columns])
    return solutions


def _by_factoring(matrix: Tensor, right: Tensor) -> Tensor:
    """Solve by Cholesky's factor or, where the matrix has none, by least squares."""
    factor, failure = torch.linalg.cholesky_ex(matrix.mT)  # The same matrix, in the order that LAPACK wants.
    if not failure:
        halfway = torch.linalg.solve_triangular(factor, right, upper=False)
        return torch.linalg.solve_triangular(factor.mT, halfway, upper=True)
    warnings.warn("Singular matrix in solving dual problem. Using least-squares solution instead.", stacklevel=4)
    return torch.linalg.pinv(matrix, hermitian=True) @ right


def _by_iterating(gram: Gram, right: Tensor, ridges: Tensor) -> Tensor:
    """Solve by conjugate gradients. `right` and `ridges`, which is added to K's diagonal, are (samples, targets)."""
    if not ridges.all():
        raise MemoryError(
            f"With alpha=0 the whole kernel matrix of {len(gram):,} samples has to fit in cache_size twice. "
            "Raise alpha above 0, or raise cache_size."
        )
    solutions, is_solved = conjugate_gradients(lambda vectors: gram.times(vectors) + ridges * vectors, right, ridges)
    if not is_solved:
        message = "KernelRidge failed to converge. Raise alpha, or raise cache_size so that it can solve directly."
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
    return solutions
