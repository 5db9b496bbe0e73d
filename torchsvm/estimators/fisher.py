"""Fisher's discriminant."""

from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from torchsvm.estimators.base.constraints import Interval, StrOptions
from torchsvm.estimators.base.inputs import Labelled, keep_parameters, read_labelled
from torchsvm.estimators.base.machine import KernelMachine
from torchsvm.estimators.base.mixins import LogitClassifier
from torchsvm.estimators.base.module import Head
from torchsvm.estimators.base.multiclass import require_room_for_classes
from torchsvm.estimators.base.sharing import Sharing
from torchsvm.features import Samples, to_numpy
from torchsvm.gram import Expansion
from torchsvm.runtime import DeviceLike, own_settings, saved_as
from torchsvm.solvers.discriminant import kernel_variates, linear_variates

_BYTES_A_SAMPLE_AND_CLASS = 80  # Some ten float64 tables of that shape, or of classes by classes.


@saved_as("FisherDiscriminant")
class FisherDiscriminant(ClassNamePrefixFeaturesOutMixin, TransformerMixin, LogitClassifier, KernelMachine):
    """Fisher's discriminant, in the data's own space or in a kernel's feature space.

    It projects samples on the directions that best separate the classes, which gives their variates. There it takes the
    class with the nearest mean, allowing for `priors`. With two classes the direction is S⁻¹(m₁ - m₀), where S is the
    covariance within them.

    With the linear kernel this is scikit-learn's `LinearDiscriminantAnalysis`, but it never forms a square matrix
    larger than samples by samples. With any other kernel the model holds the training samples. The probabilities assume
    Gaussian classes, and are overconfident on wide data.

    Parameters
    ----------
    shrinkage : float, "auto" or None, default=None
        How far S is drawn towards a diagonal matrix, from 0 to 1. "auto" is Ledoit and Wolf's estimate. None is 0 for
        the linear kernel with over two samples a column and an S that can be inverted, and otherwise "auto".
    priors : array-like of shape (n_classes,), default=None
        Each class's probability. None is its share of the samples.
    n_components : int, default=None
        How many variates `transform` gives. None is all, which are at most one fewer than the classes. Prediction
        always uses all.
    kernel : str, Kernel or callable, default="linear"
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
    cache_size : float, default=None
        Megabytes for all kernel values held at once. None takes up to half of the free memory.
    device : str, int or torch.device, default="auto"
        Where to compute. "auto" is CUDA if it is present and the job is large, and otherwise the CPU.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    priors_ : ndarray of shape (n_classes,)
        The priors that were used. They sum to 1.
    scalings_ : ndarray of shape (n_features, n_variates), or (n_samples, n_variates) with a kernel that is not linear
        The directions, as weights of the columns or of the training samples. S is the identity along them.
    centroids_ : ndarray of shape (n_classes, n_variates)
        The classes' mean variates.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Each variate's share of the variance between the classes.
    shrinkage_ : float
        The shrinkage that was used, averaged over the classes.
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) for two classes
        Each column's weight in each class's score. Only a linear kernel has it.
    intercept_ : ndarray of shape (n_classes,), or (1,) for two classes
        The scores' constant terms.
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
    >>> from torchsvm import FisherDiscriminant
    >>> from torchsvm.datasets import load_khan
    >>> X, y, X_test, y_test = load_khan()
    >>> model = FisherDiscriminant(n_components=2).fit(X, y)
    >>> model.transform(X_test).shape
    (20, 2)
    >>> model.score(X_test, y_test)
    1.0
    """

    _sharing = Sharing.FIRST_STEPS_ONLY
    _saved_state: ClassVar[tuple[str, ...]] = (
        "scalings_",
        "centroids_",
        "priors_",
        "shrinkage_",
        "explained_variance_ratio_",
    )
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **KernelMachine._parameter_constraints,
        "shrinkage": [StrOptions({"auto"}), Interval(Real, 0, 1, closed="both"), None],
        "priors": ["array-like", None],
        "n_components": [Interval(Integral, 1, None, closed="left"), None],
    }

    def __init__(
        self,
        *,
        shrinkage: float | str | None = None,
        priors: Any = None,
        n_components: int | None = None,
        kernel: Any = "linear",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        cache_size: float | None = None,
        device: DeviceLike = "auto",
    ) -> None:
        keep_parameters(self, locals())

    def fit(self, X: Any, y: Any) -> Self:
        """Find the directions, and the classes' means along them.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the kernel takes
            The training samples: an array, a sparse matrix, a DataFrame, an AnnData or a tensor, or the strings or
            nodes of a kernel on those. A precomputed kernel is (n_samples, n_samples).
        y : array-like of shape (n_samples,)
            The classes.

        Returns
        -------
        self : FisherDiscriminant
            The fitted model.
        """
        self._validate_params()
        data = read_labelled(self, self._read_training(X), y, None)
        samples = data.samples
        require_room_for_classes(len(data.classes), len(samples), _BYTES_A_SAMPLE_AND_CLASS)
        self.priors_ = self._priors(data)
        self.classes_ = data.classes
        if self.n_components is not None and self.n_components >= len(data.classes):
            raise ValueError(f"n_components={self.n_components} must be below the {len(data.classes)} classes.")
        shrinkage = self.shrinkage
        if isinstance(shrinkage, Real):
            shrinkage = float(shrinkage)
        with own_settings(samples.device):
            kernel = self._adapted_kernel(samples, is_balanced=False)
            priors = torch.tensor(self.priors_, device=samples.device)
            if kernel.is_linear:
                variates = linear_variates(samples, data.labels, priors, shrinkage)
            else:
                variates = kernel_variates(kernel, samples, data.labels, priors, shrinkage)
        self.scalings_, biases, self.centroids_ = (to_numpy(tensor).copy() for tensor in variates[:3])
        self.shrinkage_ = variates.shrinkage
        between_classes = self.priors_ @ self.centroids_**2  # The variance of the centroids along each variate.
        self.explained_variance_ratio_ = (between_classes / (between_classes.sum() or 1))[: self.n_components]
        self.intercept_ = self._logits(torch.from_numpy(biases[None]))[0].numpy()

        # The expansion gives the variates, and `_logits` turns those into the raw scores.
        if kernel.is_linear:
            support = Samples.of(self.scalings_.T.copy(), numeric=True)
            coefficients = np.eye(len(biases))
        else:
            support = kernel.kept(samples, np.arange(len(samples)))
            coefficients = self.scalings_.T
        self._expansion = Expansion(kernel, support, sparse.csr_array(coefficients), biases, torch.float64)
        return self

    def transform(self, X: Any) -> Any:
        """Project samples on the directions that best separate the classes.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the model was fitted on
            The samples. A precomputed kernel has a column for each training sample.

        Returns
        -------
        variates : ndarray of shape (n_samples, n_components)
            The one that separates best comes first. If X is a tensor, so is this, on X's device.
        """
        check_is_fitted(self)
        variates = super()._scores(X, lambda variates: variates[:, : self._n_features_out])
        if isinstance(X, Tensor):
            return variates
        return to_numpy(variates)

    @property
    def coef_(self) -> NDArray[np.float64]:
        """Each class's weights, for a linear kernel. With two classes there is one row, S⁻¹(m₁ - m₀)."""
        return self._slopes() @ super().coef_

    @property
    def _n_features_out(self) -> int:
        return len(self.explained_variance_ratio_)

    def _scores(self, X: Any, head: Head) -> Tensor:
        return super()._scores(X, partial(_composed, self._logits, head))

    def _module(self, head: Head) -> Any:
        return super()._module(partial(_composed, self._logits, head))

    def _slopes(self) -> NDArray[np.float64]:
        return _against_the_first(self.centroids_)

    @property
    def _logits(self) -> Head:
        """From variates to logits: a class's log prior, less half the squared distance to its centroid.

        The squared norm of the sample is the same for all classes, and is left out. What remains is affine.
        """
        offsets = _against_the_first(np.log(self.priors_) - np.square(self.centroids_).sum(1) / 2)
        return partial(_affine, self._slopes(), offsets)

    def _priors(self, data: Labelled) -> NDArray[np.float64]:
        if self.priors is None:
            priors = np.bincount(data.labels).astype(float)
        else:
            priors = np.asarray(self.priors, float)
        if priors.shape != data.classes.shape or not np.all((priors > 0) & np.isfinite(priors)):
            raise ValueError(f"priors={self.priors!r} must be a positive number for each of {data.classes.tolist()}.")
        return priors / priors.sum()


def _against_the_first(by_class: NDArray[np.float64]) -> NDArray[np.float64]:
    """Two classes have one score, the second's less the first's. More keep one each."""
    if len(by_class) == 2:
        return np.diff(by_class, axis=0)
    return by_class


def _affine(slopes: NDArray[np.float64], offsets: NDArray[np.float64], variates: Tensor) -> Tensor:
    return variates @ variates.new_tensor(slopes).T + variates.new_tensor(offsets)


def _composed(first: Head, second: Head, scores: Tensor) -> Tensor:
    return second(first(scores))
