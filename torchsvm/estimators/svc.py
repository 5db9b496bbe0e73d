"""The support vector classifier."""

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from torchsvm.estimators.inputs import read_labelled
from torchsvm.estimators.machine import KernelMachine
from torchsvm.estimators.module import Head
from torchsvm.estimators.multiclass import OneVsOne, scheme_for
from torchsvm.features import to_numpy
from torchsvm.gram import Expansion
from torchsvm.runtime import DeviceLike
from torchsvm.solvers import Dual


class SVC(ClassifierMixin, KernelMachine):
    """Support vector classification, with the parameters, attributes and optimum of `sklearn.svm.SVC`.

    Only what differs from scikit-learn is listed here.

    Parameters
    ----------
    C : `float("inf")` asks for a hard margin.
    kernel : also takes an object from `torchsvm.kernels`, which then ignores `degree`, `gamma` and `coef0`.
    cache_size : megabytes for all kernel values held at once. None takes up to half of the free memory.
    shrinking : has no effect. The solver always works on a small set of variables.
    verbose : draws a progress bar on standard error.
    multiclass : "ovo" fits a machine for each pair of classes, and "ovr" one for each class against the rest.
    device : "auto" is CUDA if it is present and the job is large, else the CPU. Or anything `torch.device` takes.

    Attributes
    ----------
    margin_ : (machines,) the width 2/|w| of each machine's margin, in the kernel's feature space.
    kkt_gap_ : the largest violation of the optimality conditions. Below `tol`, unless the fit warned.
    kernel_ : the kernel object that was used, with `gamma` as a number.
    device_ : where the fit ran.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **KernelMachine._parameter_constraints,
        "C": [Interval(Real, 0, None, closed="right")],
        "probability": ["boolean"],
        "class_weight": [StrOptions({"balanced"}), dict, None],
        "decision_function_shape": [StrOptions({"ovr", "ovo"})],
        "break_ties": ["boolean"],
        "random_state": ["random_state"],
        "multiclass": [StrOptions({"ovo", "ovr"})],
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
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
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.multiclass = multiclass
        self.solver = solver
        self.device = device

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to an array, sparse matrix, DataFrame, AnnData or tensor. A sample's weight scales its C."""
        self._validate_params()
        if self.probability:
            raise NotImplementedError("probability=True is not supported yet. Use CalibratedClassifierCV(SVC()).")
        if self.multiclass == "ovr" and self.decision_function_shape == "ovo":
            raise ValueError("multiclass='ovr' fits no class pairs, so decision_function_shape cannot be 'ovo'.")
        samples, classes, labels, class_weight, weights = read_labelled(self, self._read_training(X), y, sample_weight)
        scheme = scheme_for(len(classes), self.multiclass)
        duals = []
        for members, signs in scheme.splits(labels):
            bounds = self.C * weights[members] * signs
            duals.append(Dual(members, linear=-signs, lower=np.minimum(bounds, 0), upper=np.maximum(bounds, 0)))
        kernel, result = self._solve(samples, duals, scheme.strata(labels))

        coefficients = result.by_sample(duals, len(samples))
        support = np.unique(coefficients.indices).astype(np.int64)
        support = support[np.argsort(labels[support], kind="stable")]
        coefficients = coefficients[:, support]
        self._keep(Expansion(kernel, kernel.kept(samples, support), coefficients, -result.level[:, 0], result.dtype))
        self.classes_, self.class_weight_, self._scheme = classes, class_weight, scheme
        self.n_support_ = np.bincount(labels[support], minlength=len(classes)).astype(np.int32)
        self.n_iter_ = result.steps
        dual_coef = scheme.dual_coef(coefficients, labels[support])
        self.dual_coef_ = type(samples.data)(dual_coef) if sparse.issparse(samples.data) else dual_coef
        with np.errstate(divide="ignore", invalid="ignore"):
            self.margin_ = 2 / np.sqrt(result.squared_norm)
        return self

    def decision_function(self, X: Any) -> Any:
        """Scores, in the order of `classes_`. With two classes there is one a sample, positive for `classes_[1]`."""
        return self._scores_like(X, self._head())

    def predict(self, X: Any) -> NDArray:
        """Each sample's class."""
        check_is_fitted(self)
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        scheme = self._scheme
        by_confidence = self.break_ties and isinstance(scheme, OneVsOne)
        winners = self._scores(X, (lambda s: scheme.class_scores(s).argmax(1)) if by_confidence else scheme.winners)
        return self.classes_[to_numpy(winners)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        return super().score(X, to_numpy(y), to_numpy(sample_weight))

    def to_module(self) -> torch.nn.Module:
        """`decision_function` as a module on the CPU, differentiable in its input."""
        return self._module(self._head())

    def _head(self) -> Head:
        check_is_fitted(self)
        wants_pairs = self.decision_function_shape == "ovo" and isinstance(self._scheme, OneVsOne)
        return torch.clone if wants_pairs else self._scheme.class_scores
