"""An SVM that weighs several kernels."""

from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any, ClassVar

import pandas as pd

from torchsvm.estimators.base.inputs import keep_parameters
from torchsvm.estimators.base.sharing import Sharing
from torchsvm.estimators.svm.svc import SVC
from torchsvm.features import Samples
from torchsvm.gram import aligned_weights
from torchsvm.kernels import RBF, Kernel, Linear
from torchsvm.kernels.base import Sum
from torchsvm.kernels.choosing import as_kernel
from torchsvm.runtime import DeviceLike, saved_as


@saved_as("MultipleKernelSVC")
class MultipleKernelSVC(SVC):
    """An `SVC` on a weighted sum of kernels, such as one each for expression, sequence and a network.

    Each kernel is first divided by the variance of the samples in its feature space, so its own scale does not matter.
    The weights come from centred alignment with the classes, and ignore sample weights. They say which kernels are
    informative, and are not chosen to maximise accuracy.

    Parameters
    ----------
    kernels : list, dict or Kernel, default=None
        Objects from `torchsvm.kernels`: a list, a dict that names them, or their sum. Each finds its columns by
        `.on(...)`. None is a linear and an RBF kernel.
    C : float, default=1.0
        The cost of violating the margin. A smaller one regularises more, and `float("inf")` asks for a hard margin.
    probability : bool, default=False
        Whether to calibrate probabilities, on five folds that share the kernel values. `predict` is then the most
        probable class, and `decision_function` gives log-odds.
    tol : float, default=1e-3
        The largest violation of the optimality conditions at which the solver stops.
    cache_size : float, default=None
        Megabytes for all kernel values held at once. None takes up to half of the free memory.
    class_weight : dict or "balanced", default=None
        What each class's C is multiplied by. "balanced" is in inverse proportion to the classes' sizes.
    verbose : bool or int, default=False
        If true, a progress bar is drawn on standard error.
    max_iter : int, default=-1
        The most solver steps for one machine, of SMO and projected gradient together. -1 is no limit.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        Whether `decision_function` has a column for each class, or for each pair. "ovo" needs `multiclass="ovo"`.
    break_ties : bool, default=False
        Whether a tied vote among the pairs goes to the class with the highest summed score, and not to the first.
    random_state : int, RandomState or None, default=None
        Picks the folds for `probability`. None picks the same ones every time.
    multiclass : {"ovo", "ovr"}, default="ovo"
        "ovo" fits a machine for each pair of classes, and "ovr" one for each class against the rest. Two classes take
        one machine either way.
    solver : {"auto", "smo", "projected_gradient"}, default="auto"
        How the dual is solved. "auto" takes the cheaper method, and the other if that one stalls.
    device : str, int or torch.device, default="auto"
        Where to compute. "auto" is CUDA if it is present and the job is large, and otherwise the CPU.

    Attributes
    ----------
    weights_ : ndarray of shape (n_kernels,), or Series if `kernels` is a dict
        Each kernel's weight. They are at least 0, and sum to 1.
    kernel_ : Kernel
        The weighted sum.
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    class_weight_ : ndarray of shape (n_classes,)
        Each class's weight.
    support_ : ndarray of shape (n_support,)
        The rows of X that are support vectors.
    support_vectors_ : array-like of shape (n_support, n_features)
        Those samples. It is empty for a precomputed kernel.
    n_support_ : ndarray of shape (n_classes,)
        How many support vectors each class has. They are listed class by class.
    dual_coef_ : ndarray of shape (n_classes - 1, n_support), or (n_machines, n_support) with `multiclass="ovr"`
        The support vectors' signed coefficients, sparse if X is. For pairs of classes, a support vector has one against
        each of the other classes.
    intercept_ : ndarray of shape (n_machines,)
        Each machine's constant term.
    margin_ : ndarray of shape (n_machines,)
        The width 2 / |w| of each machine's margin, in the kernel's feature space.
    n_iter_ : ndarray of shape (n_machines,)
        The solver's steps for each machine.
    kkt_gap_ : float
        The largest violation of the optimality conditions: at most `tol`, unless the fit warned. On a GPU's tensor
        cores it includes an allowance for rounding.
    fit_status_ : int
        0 if the solver converged, and otherwise 1.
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
    >>> from torchsvm import MultipleKernelSVC
    >>> from torchsvm.kernels import RBF
    >>> X = np.random.default_rng(0).normal(size=(100, 4))
    >>> kernels = {"signal": RBF().on([0, 1]), "noise": RBF().on([2, 3])}
    >>> model = MultipleKernelSVC(kernels).fit(X, X[:, 0] > X[:, 1])
    >>> model.weights_.round(1).to_dict()
    {'signal': 1.0, 'noise': 0.0}
    """

    _sharing = Sharing.FIRST_STEPS_ONLY
    _saved_state: ClassVar[tuple[str, ...]] = ("weights_",)
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **SVC._parameter_constraints,
        "kernels": [list, tuple, Mapping, Kernel, None],
    }
    kernel = None

    def __init__(
        self,
        kernels: Any = None,
        *,
        C: float = 1.0,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        multiclass: str = "ovo",
        solver: str = "auto",
        device: DeviceLike = "auto",
    ) -> None:
        keep_parameters(self, locals())

    def _kernel_object(self) -> Kernel:
        return reduce(Sum, self._parts())

    def _adapted_kernel(self, samples: Samples, *, is_balanced: bool) -> Kernel:
        assert samples.labels is not None
        parts = [kernel.adapted(samples) for kernel in self._parts()]
        for kernel in parts:
            kernel.check(samples)
        weights, variances = aligned_weights(parts, samples, samples.labels, self.cache_size)
        if isinstance(self.kernels, Mapping):
            self.weights_ = pd.Series(weights, list(self.kernels))
        else:
            self.weights_ = weights
        scales = (weights / variances).tolist()
        scaled_parts = [part * scale for part, scale in zip(parts, scales, strict=True) if scale != 0]
        self.kernel_ = reduce(Sum, scaled_parts)
        return self.kernel_

    def _parts(self) -> list[Kernel]:
        """The kernels to weigh, in whichever form they were given."""
        if self.kernels is None:
            parts = [Linear(), RBF()]
        elif isinstance(self.kernels, Kernel):
            parts = list(_terms(self.kernels))
        elif isinstance(self.kernels, Mapping):
            parts = list(self.kernels.values())
        else:
            parts = list(self.kernels)
        if not parts or not all(map(callable, parts)):
            raise ValueError(f"kernels={self.kernels!r} must hold one or more objects from torchsvm.kernels.")
        return [as_kernel(part) for part in parts]


def _terms(kernel: Kernel) -> Iterator[Kernel]:
    """The terms of a sum, however it is nested."""
    if isinstance(kernel, Sum):
        yield from _terms(kernel.k1)
        yield from _terms(kernel.k2)
    else:
        yield kernel
