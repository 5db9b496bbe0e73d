"""A whole expression study's model: transform, imputation, gene selection, scaling, tuning and a classifier."""

from copy import deepcopy
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags, check_array
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from torchsvm.estimators.base.constraints import Interval, StrOptions
from torchsvm.estimators.base.inputs import keep_parameters, read_target
from torchsvm.estimators.base.mixins import VotingClassifier
from torchsvm.estimators.base.targets import is_numeric_target
from torchsvm.estimators.svm.svc import SVC
from torchsvm.evaluation.genes import GeneUse
from torchsvm.evaluation.samples import sample_names
from torchsvm.expression import cohorts, explaining, scoring, training
from torchsvm.expression.cells import Cells
from torchsvm.expression.choosing import choose
from torchsvm.expression.models import MODELS, ends_in_weights, model_for
from torchsvm.expression.nodes import nodes_of, with_nodes
from torchsvm.expression.novelty import warn_of_unusual
from torchsvm.expression.preparation import Preparation, are_many, as_data_set, before_scaling, training_table
from torchsvm.expression.prepared import NewSamples
from torchsvm.expression.scales import SCALES
from torchsvm.expression.stacked import PreparedStudy
from torchsvm.expression.targets import coded_weights, with_labels
from torchsvm.expression.tuning import Tuning
from torchsvm.features.names import listed
from torchsvm.features.scaled import ScaledRows
from torchsvm.features.sharded import WithTeam
from torchsvm.kernels import Kernel
from torchsvm.kernels.choosing import as_kernel
from torchsvm.kernels.graphs import Network
from torchsvm.runtime import DeviceLike, choose_device, saved_as, thresholds
from torchsvm.runtime.team import Team


def _has_classes(model: "ExpressionClassifier") -> bool:
    return getattr(model, "task_", model.task) != "regression"


@saved_as("ExpressionClassifier")
class ExpressionClassifier(BaseEstimator):
    """A classifier for gene expression as it was measured. A numeric target gets a regression.

    It recognises the scale and transforms the values, fills in missing ones, tunes the number of genes and the model
    by cross-validation, and calibrates probabilities. New samples' genes are matched by name.

    Parameters
    ----------
    model : {"svm", "logistic", "lasso", "fisher", "tree", "forest", "knn"}, default="svm"
        The final model. "svm" fits each class against the rest. "lasso" is a logistic regression with an L1 penalty,
        which keeps few genes.
    scale : {"auto", "counts", "intensities", "log", "ranks"}, default="auto"
        What the values are. "auto" recognises which of the first three, and "log" takes them as they are. "ranks"
        replaces each value by its rank within its sample, which carries single samples across platforms.
    genes : array-like of str or None, default=None
        Trains on these genes only, as if X had no others. Names that X lacks are passed over, so those of another
        data set will do.
    n_genes : int, "all" or None, default=None
        How many genes to keep, by their F statistic. With None, cross-validation chooses.
    standardize : bool or None, default=None
        Whether to give each gene the same variance. With None, cross-validation chooses.
    C : float or None, default=None
        The cost of a mistake in "svm", "logistic" and "lasso", for data that has been brought to a mean squared
        distance of 1 from its mean. With None, cross-validation chooses, and a linear "svm" or "logistic" model is the
        average of the best few candidates.
    class_weight : dict, "balanced" or None, default=None
        How much a sample of each class counts in the tuning, the probabilities and the predictions. "balanced" gives
        all classes the same total weight, so that a rare one is predicted as readily as a common one.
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
        Whether to refuse new samples that are on another scale than the training samples, or are a cohort whose
        shift would decide its calls. Exact conversions are made in either case.
    random_state : int or None, default=None
        Seeds the folds and the subsample of the tuning. None is the same as 0.
    verbose : bool, default=False
        Draws progress bars, with the time left, on standard error.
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
        The genes in use, with the weight of each, every class's mean of its transformed values, and as its direction
        the class where that is highest.
    best_params_ : dict
        The tuning's best candidate.
    cv_results_ : dict
        Every candidate's "params" and "mean_test_score", which is the negative log loss or, for a regression, R².
        The best of those is optimistically biased: `torchsvm.evaluate` gives an honest score.
    device_ : str
        Where the final fit ran.
    n_features_in_ : int
        The number of genes in X, or of those that `genes` kept.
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

    _can_be_distributed = True
    _saved_state = (
        "_preparation",
        "_fitted",
        "_novelty",
        "_network",
        "_target",
        "_prior_shift",
        "_given_columns",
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
        "genes": ["array-like", None],
        "class_weight": [dict, StrOptions({"balanced"}), None],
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
        genes: Any = None,
        n_genes: int | str | None = None,
        standardize: bool | None = None,
        C: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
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
            An array, a sparse matrix, a DataFrame, an AnnData or its `.raw`, or a tensor. NaN is a missing value. A
            linear model does not copy more than 5,000 sparse samples, and reads a backed AnnData from its file.
        y : array-like of shape (n_samples,), or str
            The classes or the target. A Series is joined to X by id, and a string names a column of an AnnData's `obs`.
            Samples with none are dropped.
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
        team = None
        if isinstance(X, WithTeam):
            X, team = X
        X, y, others = with_labels(as_data_set(X), y, {"groups": groups}, self.notes_)
        streams = ends_in_weights(self)
        self._preparation, values = Preparation.fit(X, self.scale, self.notes_, self.genes, streams=streams)
        self._keep_genes(X)
        target = read_target(self, y, values.shape[0])
        self.task_ = self._task_for(y)
        target = self._coded(target)
        if groups is not None:
            groups = pd.factorize(np.asarray(others["groups"]))[0]

        self._network = self._as_network()
        search = self._search(values.shape, self._network, coded_weights(self.class_weight, self._classes))
        cells = self._cells(values, target, team)
        if cells is None:
            values = self._in_memory(X, values)
            inputs = with_nodes(values, self._nodes(X))
        else:
            self._preparation = replace(self._preparation, means=cells.sums.moments()[0])
            search.model.set_params(device=cells.device)
            inputs = cells.values
        choice = choose(search, inputs, target, groups, self.notes_, verbose=bool(self.verbose))
        self.best_params_ = choice.members[0]
        self.cv_results_ = {"params": search.candidates, "mean_test_score": choice.blend.qualities}
        if cells is None:
            trained = training.fit_chosen(choice, values, inputs, target, is_C_tuned=self.C is None)
        else:
            trained = training.fit_cells(choice, cells, values, is_C_tuned=self.C is None, verbose=bool(self.verbose))
        self.notes_ += training.described(trained.fitted, self.model, self._gene_names, self._classes)
        self.device_ = trained.device
        self._novelty = trained.novelty
        self._prior_shift: Any = 0.0
        self._fitted = trained.fitted
        return self

    def adjusted_to(self, X: Any, priors: Any = None) -> Self:
        """Make a copy of the model for another cohort, such as one from another platform. It needs no labels.

        The copy matches each gene's mean and spread in X to those of the training samples. It can be saved, and it
        scores each sample on its own, so later samples of that cohort can come one at a time.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_genes)
            The cohort, as it was measured, on any scale. Genes that have names are matched by them.
        priors : dict, array-like of shape (n_classes,) or None, default=None
            Each class's share of the cohort, adding up to 1. A class that a dict leaves out has none. None assumes the
            training samples' shares, which misleads if the cohort's are far from those.

        Returns
        -------
        adjusted : ExpressionClassifier
            The copy. This model stays as it is.

        Examples
        --------
        >>> from torchsvm import ExpressionClassifier
        >>> from torchsvm.datasets import load_khan
        >>> X, y, X_test, y_test = load_khan()
        >>> model = ExpressionClassifier().fit(X, y)
        >>> other_platform = 2 * X_test + 7
        >>> model.adjusted_to(other_platform).score(other_platform, y_test) >= 0.9
        True
        """
        check_is_fitted(self)
        centroids = self._novelty.centroids
        shares = centroids.shares
        if priors is not None:
            if not _has_classes(self):
                raise ValueError("priors are the shares of classes, and this model is a regression.")
            shares = cohorts.class_shares(priors, self.classes_)
        cohort = self._preparation.new_cohort(as_data_set(X), self._fitted.is_used)
        adjustment = cohorts.matching_map(cohort, *centroids.mixture(shares))

        adjusted = deepcopy(self)
        adjusted._preparation = replace(self._preparation, scale=cohort.scale, adjustment=adjustment)
        adjusted._prior_shift = 0.0
        if priors is not None and self.class_weight != "balanced":
            adjusted._prior_shift = cohorts.prior_shift(shares, centroids.shares, len(cohort))
        adjusted.notes_.append(cohorts.described(len(cohort), shares, self._classes, is_assumed=priors is None))
        return adjusted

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
        predictions = self._table(X, warns=True)["prediction"]
        if _has_classes(self):
            return predictions.to_numpy(self.classes_.dtype)
        return predictions.to_numpy(float)

    def predict_table(self, X: Any) -> pd.DataFrame:
        """All that the model says of each sample.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_genes)
            New samples, as they were measured. Genes that have names are matched by them.

        Returns
        -------
        table : DataFrame
            A row for each sample: its `prediction`, a probability for each class, its `novelty`, and whether it is
            `unusual`. At most about 5% of samples like those in training are.
        """
        return self._table(X, warns=False)

    def novelty(self, X: Any) -> NDArray[np.float64]:
        """How strange each sample is, judged on the genes that it has.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_genes)
            New samples, as they were measured. Genes that have names are matched by them.

        Returns
        -------
        shares : ndarray of shape (n_samples,)
            The share of held-out training samples that were at least as strange. Near 0 is strange.

        Examples
        --------
        >>> from torchsvm import ExpressionClassifier
        >>> from torchsvm.datasets import load_khan
        >>> X, y, X_test, y_test = load_khan()
        >>> scrambled = X_test[:2, ::-1]
        >>> ExpressionClassifier().fit(X, y).novelty(scrambled)
        array([0., 0.])
        """
        _, found = self._scored(X, judges=True, checks_cohort=False)
        assert found.verdicts is not None
        return found.verdicts.novelty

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
        return scoring.softmax_in_place(self._scored(X)[1].scores)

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
        scores = self._scored(X)[1].scores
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
            Their true classes or target, as in `fit`. Samples with none are left out.
        sample_weight : array-like of shape (n_samples,), default=None
            Each sample's weight in the score.

        Returns
        -------
        score : float
            The accuracy or, for a regression, R².
        """
        X, y, others = with_labels(as_data_set(X), y, {"sample_weight": sample_weight}, [])
        scores = self._scored(X)[1].scores
        measure = accuracy_score if _has_classes(self) else r2_score
        return measure(y, self._predictions(scores), **others)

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
        samples, found = self._scored(X)
        winners = found.scores.argmax(1)
        genes, amounts = explaining.top_contributions(self._fitted, samples, winners, top)
        n_listed = genes.shape[1]
        columns = {"sample": sample_names(as_data_set(X), len(samples)).repeat(n_listed)}
        if _has_classes(self):
            columns["prediction"] = self.classes_[winners].repeat(n_listed)
        columns["gene"] = self._gene_names[genes.ravel()]
        columns["contribution"] = self._unit * amounts.ravel()
        return pd.DataFrame(columns)

    @property
    def genes_(self) -> pd.DataFrame:
        """The weight is for a change of one standard deviation. Trees rank by importance, and kernel models by F."""
        check_is_fitted(self)
        return explaining.genes_in_use(self._fitted, self._use_of_trained_genes(), self._gene_names)

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        if _has_classes(self):
            return replace(tags, estimator_type="classifier", classifier_tags=ClassifierTags())
        return replace(tags, estimator_type="regressor", regressor_tags=RegressorTags())

    def _validate_params(self) -> None:
        super()._validate_params()
        if len(getattr(self.genes, "shape", ())) > 1:  # Its samples would end up in the model's file.
            raise ValueError("The 'genes' parameter takes names. For a data set's, give its .var_names or .columns.")
        kernel = as_kernel(self.kernel)
        if kernel.is_pairwise or not kernel.reads_numbers:
            raise ValueError(
                f"The 'kernel' parameter of ExpressionClassifier must compare vectors of all the chosen genes, which "
                f"{self.kernel!r} does not."
            )

    def _task_for(self, y: Any) -> str:
        if self.task != "auto":
            return self.task
        if is_numeric_target(y):
            return "regression"
        return "classification"

    def _for_folds(self, y: Any) -> Self:
        """A copy with its task settled. One matrix is on one scale, however odd a fold of it looks."""
        return clone(self).set_params(task=self._task_for(y), check_scale=False, network=self._as_network())

    def _data_for_folds(self, X: Any) -> Any:
        """X in a form whose folds are no copies, where it has one."""
        return as_data_set(X)

    def _data_for_team(self, X: Any) -> Any:
        """What `fit` will take of X, so that all the processes of a team can begin from the same rows."""
        X = as_data_set(X)
        if self.scale == "log":
            return X
        return before_scaling(X)

    def _as_stacked_study(self, X: Any) -> PreparedStudy | None:
        """The same fit, in the form that `evaluate` can permute quickly, if it has one."""
        if self.network is not None or self.model != "svm" or isinstance(self.class_weight, dict) or are_many(X):
            return None
        values = training_table(as_data_set(X), self.scale, self.genes, []).values
        search = self._search(values.shape, None, self.class_weight)
        study = search.as_study(values.shape[0])
        if study is None:
            return None
        return PreparedStudy(study, search.blending, self.scale, values)

    def _restore(self) -> None:
        """Work out what a file of format 1 lacks."""
        if not self.__sklearn_is_fitted__():
            return
        self.__dict__.setdefault("_prior_shift", 0.0)
        self.__dict__.setdefault("_given_columns", None)
        if self._novelty.variances is None:
            variances = np.zeros(self.n_features_in_)
            variances[self._fitted.columns] = self._fitted.spreads**2
            centroids = cohorts.estimated_centroids(self._novelty.means, self._preparation.means, variances)
            self._novelty = replace(self._novelty, variances=centroids.variances, sizes=centroids.sizes)

    def _keep_genes(self, X: Any) -> None:
        self.scale_ = self._preparation.scale.kind
        self.n_features_in_ = len(self._preparation.means)
        self._given_columns = self._preparation.columns_in(X)
        self.__dict__.pop("feature_names_in_", None)
        if self._preparation.genes is not None:
            self.feature_names_in_ = self._preparation.genes

    def _coded(self, target: NDArray) -> NDArray:
        """Classes counted from 0, or numbers standardised."""
        self.__dict__.pop("classes_", None)
        if len(np.unique(target)) < 2:
            raise ValueError(f"y has only one class or value, {target.tolist()[0]!r}. A model needs at least two.")
        if self.task_ == "classification":
            self.classes_, labels = np.unique(target, return_inverse=True)
            rare = self.classes_[np.bincount(labels) == 1]
            if len(rare):
                self.notes_.append(f"Classes {listed(rare)} have one sample each, too few to learn much from.")
            return labels
        if self.class_weight is not None:
            raise ValueError("class_weight needs classes, but the target is numeric. Use task='classification'.")
        numbers = check_array(target, ensure_2d=False, dtype=np.float64, input_name="y")
        self.notes_.append("The target is numeric, so this is a regression.")
        self._target = float(numbers.mean()), float(numbers.std())
        return (numbers - self._target[0]) / self._target[1]

    def _cells(self, values: Any, target: NDArray, team: Team | None) -> Cells | None:
        """The samples on their device, if they are a view with no missing value."""
        if not isinstance(values, ScaledRows):
            return None
        device = choose_device(self.device, work=values.n_entries * thresholds.PRODUCTS_IN_A_LINEAR_FIT)
        cells = Cells.on(device, values, target, has_classes=_has_classes(self), team=team)
        if np.isfinite(cells.sums.squares).all():
            return cells
        return None

    def _in_memory(self, X: Any, values: Any) -> Any:
        """The prepared samples as a matrix. They are still a view only if that has turned out to lack values."""
        if not isinstance(values, ScaledRows):
            return values
        self.notes_.append("Some values are missing, so the samples are held as a dense matrix to fill them in.")
        self._preparation, values = Preparation.fit(X, self.scale, [], self.genes)
        return values

    def _search(self, shape: tuple[int, int], network: Network | None, class_weight: Any) -> Tuning:
        return Tuning.of(model_for(self, network, shape, has_classes=_has_classes(self)), self, shape, class_weight)

    def _as_network(self) -> Network | None:
        if self.network is None:
            return None
        return Network.of(self.network)

    def _nodes(self, X: Any) -> NDArray[np.int64] | None:
        if self._network is None:
            return None
        return nodes_of(X, self._network)

    def _scored(self, X: Any, *, judges: bool = False, checks_cohort: bool = True) -> tuple[NewSamples, scoring.Scored]:
        """The samples, and what the model makes of them. Only if it `judges` do they get verdicts of novelty."""
        check_is_fitted(self)
        X = as_data_set(X)
        samples = self._preparation.new_samples(X, self._fitted.is_used, check_scale=self.check_scale)
        scorer = scoring.Scorer(self._fitted, self._novelty, self._nodes(X))
        found = scorer.scored(samples, judges=judges)
        if self.check_scale and checks_cohort:
            scorer.check_cohort(samples, found, self._classes)
        np.add(found.scores, self._prior_shift, out=found.scores)
        return samples, found

    def _table(self, X: Any, *, warns: bool) -> pd.DataFrame:
        X = as_data_set(X)
        samples, (scores, verdicts, *_) = self._scored(X, judges=True)
        assert verdicts is not None
        names = sample_names(X, len(samples))
        if warns:
            warn_of_unusual(names, verdicts)
        predictions = self._predictions(scores)
        table = pd.DataFrame(index=names)
        if _has_classes(self):  # An atlas's probabilities are large, so the table takes them where they are.
            headings = [f"p({name})" for name in self.classes_]
            table = pd.DataFrame(scoring.softmax_in_place(scores), names, headings, copy=False)
        table.insert(0, "prediction", predictions)
        table["novelty"] = verdicts.novelty
        table["unusual"] = verdicts.is_unusual
        return table

    def _predict_with_proba(self, X: Any) -> tuple[NDArray, NDArray[np.float64]]:
        """What `predict` and `predict_proba` give, from one pass over the samples."""
        table = self._table(X, warns=True)
        probabilities = table.iloc[:, 1 : 1 + len(self.classes_)]
        return table["prediction"].to_numpy(self.classes_.dtype), probabilities.to_numpy()

    def _predictions(self, scores: NDArray[np.float64]) -> NDArray:
        if _has_classes(self):
            return self.classes_[scores.argmax(1)]
        mean, spread = self._target
        return mean + spread * scores[:, 0]

    def _gene_use(self) -> GeneUse:
        """By the columns of the X that `fit` was given, which need not be the genes that it trained on."""
        use = self._use_of_trained_genes()
        if self._given_columns is None:
            return use
        return explaining.in_other_columns(use, self._given_columns)

    def _use_of_trained_genes(self) -> GeneUse:
        means = (self._novelty.means, self._preparation.means)
        return explaining.gene_use(self._fitted, self._classes, self._unit, *means)

    @property
    def _classes(self) -> Any:
        """None for a regression."""
        return getattr(self, "classes_", None)

    @property
    def _unit(self) -> float:
        """What a score of 1 stands for: a logit, or a standard deviation of the target."""
        if _has_classes(self):
            return 1.0
        return self._target[1]

    @property
    def _gene_names(self) -> NDArray:
        return getattr(self, "feature_names_in_", np.arange(self.n_features_in_))
