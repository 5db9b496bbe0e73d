"""What `SVC` and `NuSVC` share: machines for several classes, and calibrated probabilities."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from torchsvm.estimators.base.calibration import N_FOLDS, Calibration, assign_folds, calibration_samples
from torchsvm.estimators.base.constraints import Hidden, StrOptions
from torchsvm.estimators.base.inputs import Labelled, read_labelled
from torchsvm.estimators.base.mixins import ScoringClassifier
from torchsvm.estimators.base.module import Head
from torchsvm.estimators.base.multiclass import OneVsOne, Scheme, Splits, scheme_for
from torchsvm.estimators.base.probabilities import log_odds
from torchsvm.estimators.svm.base import KernelSVM, Plan, held_like
from torchsvm.features import Samples
from torchsvm.gram import Expansion
from torchsvm.kernels import Kernel
from torchsvm.runtime import CPU, own_settings
from torchsvm.solvers import Result
from torchsvm.solvers.problem import Duals


@dataclass(kw_only=True)
class ClassPlan(Plan):
    data: Labelled
    scheme: Scheme


def _has_probabilities(estimator: Any) -> bool:
    if not estimator.probability or estimator.probability == "deprecated":
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class Classifier(ScoringClassifier, KernelSVM):
    """A kernel SVM classifier. A subclass gives the duals of its binary machines, in `_duals`."""

    _saved_state: ClassVar[tuple[str, ...]] = ("_scheme", "_calibration", "class_weight_", "margin_")
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **KernelSVM._parameter_constraints,
        "probability": ["boolean", Hidden(StrOptions({"deprecated"}))],  # The last is scikit-learn's own default.
        "class_weight": [StrOptions({"balanced"}), dict, None],
        "decision_function_shape": [StrOptions({"ovr", "ovo"})],
        "break_ties": ["boolean"],
        "random_state": ["random_state"],
        "multiclass": [StrOptions({"ovo", "ovr"})],
    }

    decision_function_shape: str
    break_ties: bool
    random_state: Any
    multiclass: str

    @abstractmethod
    def _duals(self, splits: Splits, weights: NDArray[np.float64]) -> Duals:
        """Every machine's dual. `weights` has an entry for each of `splits.members`, and 0 holds that member out."""

    def _expected_support(self) -> float:
        """The share of the samples whose kernel rows a machine will need."""
        return 0.15

    def _check_feasible(self, data: Labelled, splits: Splits) -> None:
        """Refuse machines that have no solution."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the machines and, with `probability=True`, their calibration.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the kernel takes
            The training samples: an array, a sparse matrix, a DataFrame, an AnnData or a tensor, or the strings or
            nodes of a kernel on those. A precomputed kernel is (n_samples, n_samples).
        y : array-like of shape (n_samples,)
            The classes.
        sample_weight : array-like of shape (n_samples,), default=None
            Multiplies the bound on each sample's coefficient, which in `SVC` is C. A sample with a weight of 0 or less
            is left out.

        Returns
        -------
        self : estimator
            The fitted model.
        """
        return self._fit(X, y, sample_weight)

    def _plan(self, samples: Samples, y: Any, sample_weight: Any) -> ClassPlan:
        if self.multiclass == "ovr" and self.decision_function_shape == "ovo":
            raise ValueError("multiclass='ovr' fits no class pairs, so decision_function_shape cannot be 'ovo'.")
        data = read_labelled(self, samples, y, sample_weight)
        scheme = scheme_for(len(data.classes), self.multiclass)
        is_calibrated = hasattr(self, "predict_proba")
        scheme.require_room(len(data.labels), n_fits=1 + is_calibrated * N_FOLDS)
        splits = scheme.joined_splits(data.labels)
        self._check_feasible(data, splits)
        n_machines = len(splits.starts) - 1
        weights_by_fit = [data.weights]
        probes = []
        if is_calibrated:  # Every machine is solved again without each fold, and scores that fold.
            folds = assign_folds(data.labels, data.classes, self.random_state)
            scored = calibration_samples(folds, n_machines)
            probes += [scored[:0]] * n_machines  # The model's own machines score nothing.
            for fold in np.unique(folds[scored]):
                weights_by_fit.append(np.where(folds == fold, 0.0, data.weights))
                probes += [scored[folds[scored] == fold]] * n_machines
        weights = np.stack(weights_by_fit)[:, splits.members].ravel()
        return ClassPlan(
            samples=data.samples,
            duals=self._duals(splits.repeated(len(weights_by_fit)), weights),
            n_machines=n_machines,
            probes=probes,
            support_share=self._expected_support(),
            strata=scheme.strata(data.labels),
            data=data,
            scheme=scheme,
        )

    def _conclude(self, plan: ClassPlan, result: Result) -> None:
        super()._conclude(plan, result)
        self.classes_ = plan.data.classes
        self.class_weight_ = plan.data.class_weight
        self._scheme = plan.scheme
        self._calibration: Calibration | None
        if plan.probes:
            self._calibration = self._calibrated_on_folds(plan, result)
        else:
            self._calibration = None

    def _calibrated_on_folds(self, plan: ClassPlan, result: Result) -> Calibration:
        """Gather the folds' held-out scores into one table (samples, machines), and fit the calibration to it."""
        data = plan.data
        scored = np.unique(np.concatenate(plan.probes[:: plan.n_machines]))
        scores = np.empty((len(scored), plan.n_machines))
        biases = result.biases
        heights = self._margin_heights(result)
        for dual in range(plan.n_machines, len(plan.duals)):
            rows = np.searchsorted(scored, plan.probes[dual])
            machine = dual % plan.n_machines
            scores[rows, machine] = (result.probed[dual] + biases[dual]) / heights[dual]
        labels = data.labels[scored]
        with own_settings(CPU):  # Without the classes' weights, calibration would undo what those did to the boundary.
            return Calibration.fit(plan.scheme, scores, labels, data.weights[scored])

    def _keep_machines(self, plan: ClassPlan, kernel: Kernel, result: Result) -> None:
        machines = slice(plan.n_machines)
        heights = self._margin_heights(result)[machines]
        labels = plan.data.labels
        coefficients = result.by_sample(plan.duals[machines], len(labels))  # Sparse, (machines, samples).
        coefficients.data /= np.repeat(heights, np.diff(coefficients.indptr))
        support = np.flatnonzero(np.bincount(coefficients.indices))
        support = support[np.argsort(labels[support], kind="stable")]  # Class by class, as in scikit-learn.
        coefficients = coefficients[:, support]
        biases = result.biases[machines] / heights
        self._keep(Expansion(kernel, kernel.kept(plan.samples, support), coefficients, biases, result.dtype))
        self.n_support_ = np.bincount(labels[support], minlength=plan.scheme.n_classes).astype(np.int32)
        self.n_iter_ = result.steps[machines]
        self.dual_coef_ = held_like(plan.samples, plan.scheme.dual_coef(coefficients, labels[support]))
        with np.errstate(divide="ignore", invalid="ignore"):
            self.margin_ = 2 * heights / np.sqrt(result.squared_norm[machines])

    def _adopt(self, support: Samples, coefficients: NDArray[np.float64], bias: float) -> None:
        super()._adopt(support, coefficients, bias)
        self.classes_ = np.array([-1, 1])
        self._scheme = scheme_for(2, self.multiclass)
        self._calibration = None
        self.n_support_ = np.bincount(coefficients > 0, minlength=2).astype(np.int32)

    def predict(self, X: Any) -> NDArray:
        """Predict each sample's class.

        That is the class with the most votes among the pairs, or the highest score against the rest. With
        `probability=True` it is the most probable class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the model was fitted on
            The samples. A precomputed kernel has a column for each training sample.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            Values from `classes_`. It is an array even if X is a tensor.
        """
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        return super().predict(X)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Any:
        """Each class's calibrated probability. It needs `probability=True`, set before the fit.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the model was fitted on
            The samples. A precomputed kernel has a column for each training sample.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`. If X is a tensor, so is this, on X's device.

        Examples
        --------
        >>> from torchsvm import SVC
        >>> from torchsvm.datasets import load_khan
        >>> X, y, X_test, y_test = load_khan()
        >>> model = SVC(kernel="linear", probability=True).fit(X, y)
        >>> model.predict_proba(X_test[:1]).round(1)
        array([[0. , 0.1, 0.9, 0. ]])
        """
        calibration = self._fitted_calibration()
        return self._scores_like(X, lambda scores: calibration.logits(scores).softmax(1))

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`. It needs `probability=True`, set before the fit.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the model was fitted on
            The samples. A precomputed kernel has a column for each training sample.

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`. If X is a tensor, so is this, on X's device.

        Examples
        --------
        >>> from torchsvm import SVC
        >>> from torchsvm.datasets import load_khan
        >>> X, y, X_test, y_test = load_khan()
        >>> model = SVC(kernel="linear", probability=True).fit(X, y)
        >>> model.predict_log_proba(X_test).shape
        (20, 4)
        """
        calibration = self._fitted_calibration()
        return self._scores_like(X, lambda scores: calibration.logits(scores).log_softmax(1))

    def _fitted_calibration(self) -> Calibration:
        check_is_fitted(self)
        if self._calibration is None:
            raise NotFittedError("predict_proba is not available when fitted with probability=False")
        return self._calibration

    def _winners(self, scores: Tensor) -> Tensor:
        if self._calibration:
            return self._calibration.logits(scores).argmax(1)
        if self.break_ties and isinstance(self._scheme, OneVsOne):
            return self._scheme.class_scores(scores).argmax(1)
        return self._scheme.winners(scores)

    def _head(self) -> Head:
        wants_pairs = self.decision_function_shape == "ovo" and isinstance(self._scheme, OneVsOne)
        if self._calibration:
            return partial(_calibrated, self._calibration, wants_pairs)
        if wants_pairs:
            return torch.clone
        return self._scheme.class_scores


def _calibrated(calibration: Calibration, wants_pairs: bool, scores: Tensor) -> Tensor:
    """Calibrated log-odds, of each pair of classes or of each class against the rest."""
    logits = calibration.logits(scores)
    if not wants_pairs:
        return log_odds(logits)
    first, second = torch.triu_indices(logits.shape[1], logits.shape[1], 1, device=logits.device)
    return logits[:, first] - logits[:, second]
