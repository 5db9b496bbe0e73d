"""A whole expression study's model: transform, imputation, gene selection, scaling, tuning and a classifier."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, clone
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags, check_array
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from torchsvm.estimators.base.inputs import keep_parameters, read_target
from torchsvm.estimators.base.mixins import VotingClassifier
from torchsvm.estimators.base.targets import is_numeric_target
from torchsvm.estimators.rules import as_rules
from torchsvm.estimators.svm.svc import SVC
from torchsvm.evaluation.genes import GeneUse, gene_table
from torchsvm.evaluation.samples import in_order, sample_names
from torchsvm.expression import tuning
from torchsvm.expression.choosing import choose
from torchsvm.expression.fitted import FittedPipeline
from torchsvm.expression.models import MODELS, model_for
from torchsvm.expression.nodes import nodes_of, with_nodes
from torchsvm.expression.novelty import Novelty, warn_of_unusual
from torchsvm.expression.preparation import Preparation, PreparedRows
from torchsvm.expression.scales import SCALES
from torchsvm.expression.stacked import PreparedStudy
from torchsvm.features.names import listed
from torchsvm.kernels import Kernel
from torchsvm.kernels.choosing import as_kernel
from torchsvm.kernels.graphs import Network
from torchsvm.runtime import DeviceLike, saved_as, spans
from torchsvm.search.stacked import Study

_MOST_RULES_SAID = 60


def _has_classes(model: "ExpressionClassifier") -> bool:
    return getattr(model, "task_", model.task) != "regression"


@saved_as("ExpressionClassifier")
class ExpressionClassifier(BaseEstimator):
    """A classifier for gene expression as it was measured. A numeric target gets a regression.

    It recognises the scale and transforms the values, fills in missing ones, tunes the number of genes and the model
    by cross-validation, and calibrates probabilities. New samples' genes are matched by name.

    Parameters
    ----------
    model : {"svm", "logistic", "fisher", "tree", "forest", "knn"}, default="svm"
        The final model. "svm" fits each class against the rest.
    scale : {"auto", "counts", "intensities", "log"}, default="auto"
        What the values are. "auto" recognises which.
    n_genes : int, "all" or None, default=None
        How many genes to keep, by their F statistic. With None, cross-validation chooses.
    standardize : bool or None, default=None
        Whether to give each gene the same variance. With None, cross-validation chooses.
    C : float or None, default=None
        The cost of a mistake in "svm" and "logistic", for data that has been brought to a mean squared distance of 1
        from its mean. With None, cross-validation chooses.
    kernel : str or Kernel, default="linear"
        Any kernel on vectors. With any but the linear one, the model holds training samples.
    degree : int, default=3
        The degree of the kernel "poly".
    gamma : float, "scale" or "auto", default="scale"
        The gamma of a kernel that is given by name, as in `SVC`.
    coef0 : float, default=0.0
        The constant of the kernels "poly" and "sigmoid".
    network : graph or None, default=None
        A graph as `Diffusion` takes it, whose nodes are the names of X's rows. Its kernel is added to the one on
        expression.
    beta : float, default=3.0
        How far to diffuse in the network.
    task : {"auto", "classification", "regression"}, default="auto"
        "auto" takes numbers with fractions, or with many values, for a regression. A categorical is always classes.
    check_scale : bool, default=True
        Whether to refuse new samples that are on another scale than the training samples.
    random_state : int or None, default=None
        Seeds the folds and the subsample of the tuning. None is the same as 0.
    verbose : bool, default=False
        Draws a progress bar on standard error.
    device : str, int or torch.device, default="auto"
        Where to compute. "auto" is CUDA if it is present and the job is large, and otherwise the CPU.

    Attributes
    ----------
    notes_ : list of str
        What the fit found and did, in words.
    scale_ : str
        The scale of the training samples.
    task_ : {"classification", "regression"}
        Which it is.
    classes_ : ndarray of shape (n_classes,)
        The classes, in order. A regression has none.
    genes_ : DataFrame
        The genes in use, with the weight and direction of each.
    best_params_ : dict
        What the tuning chose.
    cv_results_ : dict
        Every candidate's "params" and "mean_test_score". The best of those is optimistically biased:
        `torchsvm.evaluate` gives an honest score.
    device_ : str
        Where the final fit ran.
    n_features_in_ : int
        The number of genes in X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X had any.

    Examples
    --------
    >>> from torchsvm import ExpressionClassifier
    >>> from torchsvm.datasets import load_khan
    >>> X, y, X_test, y_test = load_khan()
    >>> model = ExpressionClassifier().fit(X, y)
    >>> model.scale_
    'log'
    >>> model.score(X_test, y_test)
    1.0
    """

    _saved_state = (
        "_preparation",
        "_fitted",
        "_novelty",
        "_network",
        "_target",
        "classes_",
        "notes_",
        "scale_",
        "task_",
        "best_params_",
        "cv_results_",
        "device_",
    )
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "model": [StrOptions(set(MODELS))],
        "network": "no_validation",
        "beta": [Interval(Real, 0, None, closed="left")],
        "scale": [StrOptions({"auto", *SCALES})],
        "n_genes": [Interval(Integral, 1, None, closed="left"), StrOptions({"all"}), None],
        "standardize": ["boolean", None],
        "C": [Interval(Real, 0, None, closed="neither"), None],
        "kernel": [str, Kernel],
        **{name: SVC._parameter_constraints[name] for name in ("degree", "gamma", "coef0", "device")},
        "task": [StrOptions({"auto", "classification", "regression"})],
        "check_scale": ["boolean"],
        "verbose": ["verbose"],
        "random_state": [Interval(Integral, 0, 2**32, closed="left"), None],
    }

    def __init__(
        self,
        *,
        model: str = "svm",
        scale: str = "auto",
        n_genes: int | str | None = None,
        standardize: bool | None = None,
        C: float | None = None,
        kernel: str = "linear",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        network: Any = None,
        beta: float = 3.0,
        task: str = "auto",
        check_scale: bool = True,
        random_state: int | None = None,
        verbose: bool = False,
        device: DeviceLike = "auto",
    ) -> None:
        keep_parameters(self, locals())

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Transform the values, tune the model, and fit it.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_genes)
            An array, a sparse matrix, a DataFrame, an AnnData or a tensor. NaN is a missing value.
        y : array-like of shape (n_samples,), or str
            The classes or the target. A Series is joined to X by id, and a string names a column of an AnnData's `obs`.
        groups : array-like of shape (n_samples,), or str, default=None
            Likewise. The samples of one group, such as a patient, stay together in the tuning's folds.

        Returns
        -------
        self : ExpressionClassifier
            The fitted model.
        """
        self._validate_params()
        self.__dict__.pop("_fitted", None)
        self.notes_: list[str] = []
        self._preparation, values = Preparation.fit(X, self.scale, self.notes_)
        names = sample_names(X, values.shape[0])
        y = in_order(y, "y", X, names)
        target = read_target(self, y, len(names))
        self.task_ = self._task_for(y)
        target = self._coded(target)
        if groups is not None:
            groups = pd.factorize(np.asarray(in_order(groups, "groups", X, names)))[0]
        self.scale_ = self._preparation.scale.kind
        self.n_features_in_ = values.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if self._preparation.genes is not None:
            self.feature_names_in_ = self._preparation.genes

        if self.network is None:
            self._network = None
        else:
            self._network = Network.of(self.network)
        search = self._search(values.shape, self._network)
        inputs = with_nodes(values, self._nodes(X))
        choice = choose(search, inputs, target, groups, self.notes_, verbose=bool(self.verbose))
        self.best_params_ = choice.best
        self.cv_results_ = {"params": search.candidates, "mean_test_score": choice.qualities}
        final = dict(self.best_params_)
        if "C" in final and self.C is None:  # The same penalty a sample as in the subsample that it was tuned on.
            final["C"] *= min(tuning.MOST_SAMPLES / len(target), 1)
        pipeline = choice.search.pipeline(final).fit(inputs, target)
        self.device_ = pipeline[-1].device_
        fitted = FittedPipeline.of(pipeline, values, target, choice.sharpness)
        self.notes_ += self._described(fitted)
        if _has_classes(self):
            labels = target
        else:
            labels = np.zeros(len(target), int)
        self._novelty = Novelty.fit(values, labels, fitted.emphasis, choice.claims)
        self._fitted = fitted
        return self

    def predict(self, X: Any) -> NDArray:
        """Predict each sample's class or number, and warn of samples that are unlike those in training.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_genes)
            New samples, as they were measured. Genes that have names are matched by them.

        Returns
        -------
        predictions : ndarray of shape (n_samples,)
            Values from `classes_`, or numbers.
        """
        warn_of_unusual(table := self.predict_table(X))
        return table["prediction"].to_numpy(self.classes_.dtype if _has_classes(self) else float)

    def predict_table(self, X: Any) -> pd.DataFrame:
        """All that the model says of each sample.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_genes)
            New samples, as they were measured. Genes that have names are matched by them.

        Returns
        -------
        table : DataFrame
            A row for each sample: its `prediction`, a probability for each class, and whether it is `unusual`.
        """
        scores, is_unusual = self._scored(X)
        if _has_classes(self):
            columns = {"prediction": self.classes_[scores.argmax(1)]}
            columns |= {f"p({name})": own for name, own in zip(self.classes_, softmax(scores, 1).T, strict=True)}
        else:
            columns = {"prediction": scores[:, 0] * self._target[1] + self._target[0]}
        return pd.DataFrame(columns | {"unusual": is_unusual}, sample_names(X, len(scores)))

    @available_if(_has_classes)
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Each class's calibrated probability.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_genes)
            New samples, as they were measured. Genes that have names are matched by them.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return softmax(self._scored(X)[0], 1)

    @available_if(_has_classes)
    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Each class's logit.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_genes)
            New samples, as they were measured. Genes that have names are matched by them.

        Returns
        -------
        logits : ndarray of shape (n_samples, n_classes) or (n_samples,)
            With two classes, the log-odds of the second.
        """
        scores = self._scored(X)[0]
        if scores.shape[1] == 2:
            return scores[:, 1] - scores[:, 0]
        return scores

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Score the predictions for some samples.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_genes)
            New samples, as they were measured. Genes that have names are matched by them.
        y : array-like of shape (n_samples,), or str
            Their true classes or target, as in `fit`.
        sample_weight : array-like of shape (n_samples,), default=None
            Each sample's weight in the score.

        Returns
        -------
        score : float
            The accuracy or, for a regression, R².
        """
        table = self.predict_table(X)
        measure = accuracy_score if _has_classes(self) else r2_score
        return measure(in_order(y, "y", X, table.index), table["prediction"], sample_weight=sample_weight)

    def explain(self, X: Any, top: int = 10) -> pd.DataFrame:
        """List the genes that moved each sample's score most, against a sample of average expression.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_genes)
            New samples, as they were measured. Genes that have names are matched by them.
        top : int, default=10
            How many genes to list for each sample.

        Returns
        -------
        table : DataFrame
            Each row has a `sample`, its `prediction`, a `gene`, and that gene's `contribution` to the score.
        """
        check_is_fitted(self)
        if self._network or isinstance(self._fitted.machine, VotingClassifier):
            raise ValueError("Single samples cannot be explained by a model with a network, trees or neighbours.")
        parts = []
        unit = 1 if _has_classes(self) else self._target[1]
        for values, *_ in self._runs(X):
            for rows in spans(values.shape[0], 256):
                winners = self._fitted.scores(values[rows]).argmax(1)
                amounts = unit * self._fitted.contributions(values[rows], winners, self._preparation.means)
                best = np.argsort(-np.abs(amounts), kind="stable")[:, :top]
                parts.append((winners, self._fitted.columns[best], np.take_along_axis(amounts, best, 1)))
        winners, genes, amounts = map(np.concatenate, zip(*parts, strict=True))
        columns = {"sample": sample_names(X, len(genes)).repeat(genes.shape[1])}
        if _has_classes(self):
            columns["prediction"] = self.classes_[winners].repeat(genes.shape[1])
        return pd.DataFrame(columns | {"gene": self._gene_names[genes.ravel()], "contribution": amounts.ravel()})

    @property
    def genes_(self) -> pd.DataFrame:
        """The weight is for a change of one standard deviation. Trees rank by importance, and kernel models by F."""
        check_is_fitted(self)
        use = self._gene_use()
        fitted = self._fitted
        highest = self._novelty.means.argmax(0)
        table = gene_table(
            [use],
            self._gene_names,
            use.classes,
            lambda: np.full(len(highest), None) if use.classes is None else use.classes[highest],
        )
        if use.pulls is None:
            importances = getattr(fitted.machine, "feature_importances_", None)
            if importances is None:
                name = "F"
                values = fitted.f_statistics
            else:
                name = "importance"
                values = importances
            table = table.assign(**{name: values}).sort_values(name, ascending=False, kind="stable")
        return table.drop(columns="frequency").dropna(axis=1, how="all")

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.target_tags.required = True
        if _has_classes(self):
            return replace(tags, estimator_type="classifier", classifier_tags=ClassifierTags())
        return replace(tags, estimator_type="regressor", regressor_tags=RegressorTags())

    def _validate_params(self) -> None:
        super()._validate_params()
        kernel = as_kernel(self.kernel)
        if kernel.is_pairwise or not kernel.reads_numbers:
            raise ValueError(
                f"The 'kernel' parameter of ExpressionClassifier must compare vectors of all the chosen genes, which "
                f"{self.kernel!r} does not."
            )

    def _task_for(self, y: Any) -> str:
        if self.task != "auto":
            return self.task
        return "regression" if is_numeric_target(y) else "classification"

    def _for_folds(self, y: Any) -> Self:
        """A copy with its task settled. One matrix is on one scale, however odd a fold of it looks."""
        if self.network is None:
            network = None
        else:
            network = Network.of(self.network)
        return clone(self).set_params(task=self._task_for(y), check_scale=False, network=network)

    def _as_stacked_study(self, X: Any) -> PreparedStudy | None:
        """The same fit, in the form that `evaluate` can permute quickly, if it has one."""
        if self.network is not None or not _has_classes(self) or self.model != "svm":
            return None
        n_samples, n_genes = np.shape(X)
        search = self._search((n_samples, n_genes), None)
        pipelines = [search.pipeline(candidate) for candidate in search.candidates]
        study = Study.among(pipelines, n_samples, inner_splits=search.splits)
        if study is None:
            return None
        return PreparedStudy(study, self.scale)

    def _coded(self, target: NDArray) -> NDArray:
        """Classes counted from 0, or numbers standardised."""
        self.__dict__.pop("classes_", None)
        if len(np.unique(target)) < 2:
            raise ValueError(f"y has only one class or value, {target.tolist()[0]!r}. A model needs at least two.")
        if self.task_ == "classification":
            self.classes_, labels = np.unique(target, return_inverse=True)
            if len(rare := self.classes_[np.bincount(labels) == 1]):
                self.notes_.append(f"Classes {listed(rare)} have one sample each, too few to learn much from.")
            return labels
        numbers = check_array(target, ensure_2d=False, dtype=np.float64, input_name="y")
        self.notes_.append("The target is numeric, so this is a regression.")
        self._target = float(numbers.mean()), float(numbers.std())
        return (numbers - self._target[0]) / self._target[1]

    def _search(self, shape: tuple[int, int], network: Network | None) -> tuning.Tuning:
        n_samples, n_genes = shape
        model = model_for(self, network, shape, has_classes=_has_classes(self))
        if model.parameter == "C" and self.C is not None:
            model = model._replace(values=[self.C])
        elif model.parameter == "C" and n_samples > tuning.MOST_SAMPLES:  # A tie goes to the one that fits far sooner.
            model = model._replace(values=model.values[::-1])
        return tuning.Tuning.of(model, n_genes, self.n_genes, self.standardize, self.random_state or 0, bool(network))

    def _nodes(self, X: Any) -> NDArray[np.int64] | None:
        if self._network is None:
            return None
        return nodes_of(X, self._network)

    def _described(self, fitted: FittedPipeline) -> list[str]:
        if hasattr(fitted.machine, "weights_"):
            shares = " and ".join(f"{own:.2f} for the {name}" for name, own in fitted.machine.weights_.items())
            return [f"The kernels' weights are {shares}."]
        if self.model == "tree" and len(fitted.machine.trees_.nodes) <= _MOST_RULES_SAID:
            rules = as_rules(fitted.machine.trees_, self._gene_names[fitted.columns], self.classes_)
            return [f"The tree's rules, on the transformed values:\n{rules}"]
        return []

    def _runs(self, X: Any) -> Iterator[PreparedRows]:
        check_is_fitted(self)
        fitted = self._fitted
        is_used = np.isin(np.arange(self.n_features_in_), fitted.columns)
        return self._preparation.prepared(X, check_scale=self.check_scale, is_used=is_used, pulls=fitted.pulls)

    def _scored(self, X: Any) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        runs = self._runs(X)
        nodes = self._nodes(X)
        scores = []
        flags = []
        for run in runs:
            scores.append(self._fitted.scores(run.values, None if nodes is None else nodes[run.rows]))
            flags.append(run.is_suspect | self._novelty.is_unusual(run.filled, scores[-1]))
        return np.concatenate(scores), np.concatenate(flags)

    def _gene_use(self) -> GeneUse:
        fitted = self._fitted
        if fitted.weights is None:
            pulls = None
        else:
            pulls = fitted.weights * fitted.spreads * (1 if _has_classes(self) else self._target[1])
        return GeneUse(fitted.columns, pulls, getattr(self, "classes_", None))

    @property
    def _gene_names(self) -> NDArray:
        return getattr(self, "feature_names_in_", np.arange(self.n_features_in_))
