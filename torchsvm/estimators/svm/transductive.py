"""An SVM that also learns from samples with no label."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from sklearn.utils import column_or_1d

from torchsvm.estimators.base.constraints import Interval
from torchsvm.estimators.base.inputs import keep_parameters, read_labelled
from torchsvm.estimators.base.multiclass import scheme_for
from torchsvm.estimators.base.progress import progress
from torchsvm.estimators.base.sharing import Sharing
from torchsvm.estimators.svm.assignment import apportion, exchange
from torchsvm.estimators.svm.svc import SVC
from torchsvm.features import Samples, to_numpy
from torchsvm.gram import Gram, Neighbours
from torchsvm.kernels import Kernel
from torchsvm.runtime import DeviceLike, own_settings, saved_as
from torchsvm.solvers import Dual, solve_duals

_STAGES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0)  # Shares of their full weight that the guessed labels have.
_ROUNDS_A_STAGE = 8
_N_NEIGHBOURS = 40
_POWER_OF_A_HOP = 8


def is_unlabelled(y: Any) -> NDArray[np.bool_]:
    """(samples,): where y is -1 or None. NaN counts too, and so does the "-1" that an array of strings makes of -1."""
    values = pd.Series(np.asarray(column_or_1d(to_numpy(y)), object))
    return (values.isna() | values.isin([-1, "-1"])).to_numpy()


def labels_of(y: Any, rows: NDArray) -> NDArray:
    """Those rows of y, as the type that they would have without the others."""
    labels = column_or_1d(to_numpy(y), warn=True)[rows]
    if labels.dtype != object or not len(labels) or isinstance(labels[0], str):
        return labels
    return np.array(labels.tolist())


@saved_as("TransductiveSVC")
class TransductiveSVC(SVC):
    """An `SVC` whose margin keeps clear of unlabelled samples too. Their y is -1, or None among strings.

    It looks for the labels that give the widest margin, with each class's share of them fixed. That is a hard search,
    so the result is the better of two local optima. Two classes take one machine, and with more each has a machine
    against the rest.

    Parameters
    ----------
    C : float, default=10.0
        The cost of violating the margin. It is higher by default than `SVC`'s, because a soft margin does not seek out
        gaps.
    unlabelled_weight : float, default=1.0
        An unlabelled sample's C, relative to a labelled one's.
    priors : array-like of shape (n_classes,), default=None
        Each class's share of the unlabelled samples. None is its share of the labelled ones. A wrong balance forces
        mistakes.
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
    transduction_ : ndarray of shape (n_samples,)
        Every training sample's label, given or found.
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    class_weight_ : ndarray of shape (n_classes,)
        Ones.
    support_ : ndarray of shape (n_support,)
        The rows of X that are support vectors.
    support_vectors_ : array-like of shape (n_support, n_features)
        Those samples. It is empty for a precomputed kernel.
    n_support_ : ndarray of shape (n_classes,)
        How many support vectors each class has. They are listed class by class.
    dual_coef_ : ndarray of shape (n_machines, n_support)
        The support vectors' signed coefficients, sparse if X is.
    coef_ : ndarray of shape (n_machines, n_features)
        Each column's weight in each machine. Only a linear kernel has it.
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
    >>> from torchsvm import TransductiveSVC
    >>> X = [[0.0], [1.0], [2.0], [3.0], [7.0], [8.0], [9.0], [10.0]]
    >>> model = TransductiveSVC(kernel="linear").fit(X, [0, -1, -1, -1, 1, -1, -1, -1])
    >>> model.transduction_
    array([0, 0, 0, 0, 1, 1, 1, 1])
    >>> model.score([[4.0], [5.0], [6.0]], [0, -1, 1])
    1.0
    """

    _sharing = Sharing.FIRST_STEPS_ONLY
    _saved_state: ClassVar[tuple[str, ...]] = ("transduction_",)
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **SVC._parameter_constraints,
        "C": [Interval(Real, 0, None, closed="neither")],
        "unlabelled_weight": [Interval(Real, 0, None, closed="neither")],
        "priors": ["array-like", None],
    }
    multiclass = "ovr"
    decision_function_shape = "ovr"
    break_ties = False
    probability = False

    def __init__(
        self,
        *,
        C: float = 10.0,
        unlabelled_weight: float = 1.0,
        priors: Any = None,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        cache_size: float | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        solver: str = "auto",
        device: DeviceLike = "auto",
    ) -> None:
        keep_parameters(self, locals())

    def fit(self, X: Any, y: Any) -> Self:  # type: ignore[override]
        """Find labels for the unlabelled samples, and fit to all. If there are none, it is a plain `SVC`'s fit.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the kernel takes
            The training samples: an array, a sparse matrix, a DataFrame, an AnnData or a tensor, or the strings or
            nodes of a kernel on those. A precomputed kernel is (n_samples, n_samples).
        y : array-like of shape (n_samples,)
            The classes, with -1, None or NaN for a sample that has no label.

        Returns
        -------
        self : TransductiveSVC
            The fitted model.
        """
        self._validate_params()
        samples = self._read_training(X)
        if y is None:
            is_guessed = np.zeros(len(samples), bool)
        else:
            is_guessed = is_unlabelled(y)
        if len(is_guessed) != len(samples) or not is_guessed.any():
            # This is a plain SVC's fit, which also refuses a y that is missing or of the wrong length.
            self._carry_out(self._plan(samples, y, None))
            self.transduction_ = labels_of(y, np.arange(len(samples)))
            return self

        given = labels_of(y, ~is_guessed)
        if len(pd.unique(given)) < 2:
            raise ValueError("The labelled samples must hold two classes or more. In y, -1 and None mean no label.")
        known = read_labelled(self, samples.take(np.flatnonzero(~is_guessed)), given, None)

        # The first guess only has to have the right class sizes, since the search keeps those and swaps labels.
        class_sizes = apportion(self._shares(known.labels), is_guessed.sum())
        labels = np.full(len(samples), -1)
        labels[~is_guessed] = known.labels
        labels[is_guessed] = np.repeat(np.arange(len(known.classes)), class_sizes)
        with own_settings(samples.device), progress("Labelling", is_shown=bool(self.verbose)) as report:
            search = _LabelSearch(self, self._adapted_kernel(samples, is_balanced=True), samples, is_guessed)
            labels = search.best_labels(labels, report)

        self.transduction_ = known.classes[labels]
        weights = np.where(is_guessed, self.unlabelled_weight, 1.0)
        return self._carry_out(self._plan(samples, self.transduction_, weights), held=search.held)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the samples that have a label.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the model was fitted on
            The samples. A precomputed kernel has a column for each training sample.
        y : array-like of shape (n_samples,)
            The true classes, with -1, None or NaN for a sample that has no label.
        sample_weight : array-like of shape (n_samples,), default=None
            Each sample's weight in the score.

        Returns
        -------
        score : float
            The share of the labelled samples whose class is predicted correctly.
        """
        is_known = ~is_unlabelled(y)
        weights = None
        if sample_weight is not None:
            weights = np.asarray(to_numpy(sample_weight))[is_known]
        return float(np.average(self.predict(X)[is_known] == labels_of(y, is_known), weights=weights))

    def _shares(self, labels: NDArray[np.int64]) -> NDArray[np.float64]:
        """(classes,): the proportions in which the unlabelled samples are shared out. They need not sum to 1."""
        n_classes = labels.max() + 1
        if self.priors is None:
            shares = np.bincount(labels).astype(float)
        else:
            shares = np.asarray(self.priors, float)
        is_valid = shares.shape == (n_classes,) and shares.min() >= 0 and 0 < shares.sum() < np.inf
        if not is_valid:
            raise ValueError(f"priors={self.priors!r} must be a share for each of the {n_classes} classes.")
        return shares


@dataclass
class _LabelSearch:
    """Fits machines to the guessed labels, swaps those that fit worst, and gives them more and more weight."""

    model: TransductiveSVC
    kernel: Kernel
    samples: Samples
    is_guessed: NDArray[np.bool_]
    held: list[Gram] = field(default_factory=list)  # The solver leaves its Gram here, for the next solve.

    def __post_init__(self) -> None:
        self.everyone = np.arange(len(self.samples))

    def best_labels(self, labels: NDArray[np.int64], report: Any) -> NDArray[np.int64]:
        """(samples,): the labels of the lower objective, from two starts.

        One start is the supervised SVM's prediction. That stays wrong where clusters are elongated, so the other
        follows the clusters, by shortest paths.
        """
        self.signs = scheme_for(labels.max() + 1, "ovr").signs
        _, supervised_costs, _ = self._solve(labels, share=0, last=None)
        starts = [(supervised_costs, _STAGES), (self._path_lengths(labels), _STAGES[-1:])]
        n_stages = sum(len(stages) for _, stages in starts)
        n_done = 0
        local_optima = []
        for costs, stages in starts:
            guess = self._exchanged(labels, costs)
            coef = None
            for share in stages:
                for _ in range(_ROUNDS_A_STAGE):
                    coef, costs, objective = self._solve(guess, share, coef)
                    previous = guess
                    guess = self._exchanged(previous, costs)
                    if np.array_equal(guess, previous):
                        break
                n_done += 1
                report(n_done / n_stages)
            local_optima.append((objective, guess))
        _, best = min(local_optima, key=lambda optimum: optimum[0])
        return best

    def _exchanged(self, labels: NDArray[np.int64], costs: NDArray[np.float64]) -> NDArray[np.int64]:
        """The labels after all swaps among the guessed ones that lower the total of `costs` (samples, classes)."""
        labels = labels.copy()
        labels[self.is_guessed] = exchange(costs[self.is_guessed], labels[self.is_guessed])
        return labels

    def _solve(self, labels: NDArray[np.int64], share: float, last: NDArray | None) -> tuple[NDArray, NDArray, float]:
        """Fit the machines, with the guessed labels at a `share` of their weight, starting near the `last`
        coefficients.

        Returns the coefficients (machines, samples), the hinge loss (samples, classes) that each sample would have in
        each class, and the objective.
        """
        weights = np.where(self.is_guessed, share * self.model.unlabelled_weight, 1.0)
        duals = [self.model._dual(self.everyone, signs, weights) for signs in self.signs[:, labels]]
        if last is not None:
            duals = [_started_near(dual, coef) for dual, coef in zip(duals, last, strict=True)]
        options = self.model._solver_options()
        options |= {"probes": [self.everyone for _ in duals], "support_share": 1.0, "held": self.held}
        result = solve_duals(self.kernel, self.samples, duals, **options)
        scores = np.stack([result.probed[machine] for machine in range(len(duals))], 1) + result.biases

        # A class's cost is the loss of being negative in every machine, corrected in those where it is positive.
        loss_if_positive = np.maximum(1 - scores, 0)
        loss_if_negative = np.maximum(1 + scores, 0)
        corrections = np.einsum("sm,mc->sc", loss_if_positive - loss_if_negative, self.signs > 0)
        costs = corrections + loss_if_negative.sum(1, keepdims=True)
        loss = self.model.C * np.sum(weights * costs[self.everyone, labels])
        return np.array(result.coefs), costs, result.squared_norm.sum() / 2 + loss

    def _path_lengths(self, labels: NDArray[np.int64]) -> NDArray[np.float64]:
        """(samples, classes): the log length of the shortest path from each sample to a labelled one of each class.

        Paths go from neighbour to neighbour. A hop costs a high power of its distance, so they keep to dense regions.
        """
        n = len(labels)
        count = min(_N_NEIGHBOURS, n)
        batches = Neighbours(self.kernel, self.samples, None).nearest(self.samples, count, self.model.cache_size)
        distances, neighbours = (to_numpy(torch.cat(parts)).ravel() for parts in zip(*batches, strict=True))
        hop_costs = (distances / (distances.max() or 1)) ** _POWER_OF_A_HOP + 1e-100  # A 0 could be taken for no edge.
        graph = sparse.csr_matrix((hop_costs, neighbours, np.arange(n + 1) * count), (n, n))
        paths = []
        for label in range(labels.max() + 1):
            sources = np.flatnonzero(~self.is_guessed & (labels == label))
            paths.append(dijkstra(graph, directed=False, indices=sources, min_only=True))
        return np.log(np.clip(np.transpose(paths), 1e-100, n))


def _started_near(dual: Dual, coef: NDArray[np.float64]) -> Dual:
    """The dual, set to start from the last solution, brought within the new bounds and back to a sum of zero."""
    coef = np.clip(coef, dual.lower, dual.upper)
    is_heavier = coef * coef.sum() > 0  # The side that has the sign of the excess is scaled down.
    if is_heavier.any():
        coef[is_heavier] *= max(1 - coef.sum() / coef[is_heavier].sum(), 0)
    return dual._replace(start=coef)
