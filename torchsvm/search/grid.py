"""The grid search."""

import time
import traceback
import warnings
from collections import Counter
from functools import partial
from typing import Any, Self

import numpy as np
import sklearn
from sklearn import model_selection
from sklearn.base import clone, is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics._scorer import _BaseScorer, _MultimetricScorer
from sklearn.model_selection._validation import _score
from sklearn.pipeline import Pipeline
from sklearn.utils import indexable

from torchsvm.estimators.multi_output.table import Target
from torchsvm.features import to_numpy, unmasked
from torchsvm.runtime import saved_as
from torchsvm.search.running import is_shareable, run, verdicts
from torchsvm.search.sharing import SharedSamples
from torchsvm.search.splits import as_positions
from torchsvm.search.targets import mean_over_targets, needs_a_score_for_each
from torchsvm.search.trial import Outcome, Trial, n_rows, rows_of


@saved_as("GridSearchCV")
class GridSearchCV(model_selection.GridSearchCV):
    """scikit-learn's grid search, with its parameters, attributes and scores, sharing all that can be shared exactly.

    Fits share kernel values, regularisation paths and a pipeline's first steps. That takes an estimator of torchsvm's,
    or a `Pipeline` that ends in one, and scorers that are named or come from `make_scorer`. Anything else is searched
    by scikit-learn. Shared time is split evenly in `cv_results_`.

    Parameters
    ----------
    estimator : estimator
        The model or the pipeline to tune. It is cloned for each fit.
    param_grid : dict or list of dict
        The values to try for each parameter, in every combination. A list is several such grids.
    scoring : str, callable, list, tuple or dict, default=None
        What to score by: a scorer or its name, or several of them. None is the estimator's own `score`. If a table of
        targets has missing values, or is of classes other than 0 and 1, each target is scored on its own samples, and
        the scores are averaged.
    n_jobs : int, default=None
        The number of joblib workers. None is one, which already uses every core and shares the most.
    refit : bool, str or callable, default=True
        Whether to fit the best candidate to all the samples, which prediction needs. With several scorers, it names the
        one that decides. A function is given `cv_results_`, and returns the position of the best.
    cv : int, splitter or iterable of (train, test), default=None
        The splits, or a number of folds, which are stratified for a classifier and not shuffled. None is 5.
    verbose : int, default=0
        If true, the number of fits is printed. Where scikit-learn runs the search, a higher one prints more.
    pre_dispatch : int or str, default="2*n_jobs"
        How many jobs joblib hands out ahead of their turn.
    error_score : float or "raise", default=nan
        The score of a fit that fails, which also gives a warning. "raise" raises its error.
    return_train_score : bool, default=False
        Whether `cv_results_` also has the scores on the training samples.

    Attributes
    ----------
    cv_results_ : dict of arrays of shape (n_candidates,)
        Each candidate's parameters, scores, rank and times, ready for `pandas.DataFrame`.
    best_estimator_ : estimator
        The best candidate, fitted to all the samples. It is there only with `refit`.
    best_params_ : dict
        Its parameters. With several scorers, this and the next two need `refit`.
    best_index_ : int
        Its position in `cv_results_`.
    best_score_ : float
        Its mean held-out score, unless `refit` is a function. As the highest of many it is optimistically biased:
        `evaluate` the whole search for a fair estimate.
    scorer_ : callable or dict
        The scorer, or several by name.
    multimetric_ : bool
        Whether there are several.
    n_splits_ : int
        The number of splits.
    refit_time_ : float
        The seconds that the refit took.
    classes_ : ndarray of shape (n_classes,)
        The classes of `best_estimator_`, if it is a classifier.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the columns, if X had any.

    Examples
    --------
    >>> from torchsvm import SVC, GridSearchCV
    >>> from torchsvm.datasets import load_khan
    >>> X, y, X_test, y_test = load_khan()
    >>> search = GridSearchCV(SVC(), {"C": [0.1, 10]}, cv=3).fit(X, y)
    >>> search.best_params_
    {'C': 10}
    >>> search.score(X_test, y_test)
    0.8
    """

    _saved_state = (
        "cv_results_",
        "best_estimator_",
        "best_index_",
        "best_params_",
        "best_score_",
        "n_splits_",
        "multimetric_",
        "refit_time_",
    )

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Score every candidate on every split, and refit with the best parameters.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the estimator takes
            The samples. A precomputed kernel is (n_samples, n_samples).
        y : array-like of shape (n_samples,) or (n_samples, n_targets), default=None
            The classes or the target.
        **params : dict
            `groups` goes to the splitter, and the rest to each fit. With any but `groups` and, outside a pipeline,
            `sample_weight`, scikit-learn runs the search.

        Returns
        -------
        self : GridSearchCV
            The fitted search.
        """
        self._validate_params()
        X = unmasked(X)
        candidates = list(model_selection.ParameterGrid(self.param_grid))
        estimators = [self._estimator_with(candidate) for candidate in candidates]
        if not (estimators and self._can_share(estimators, params)):
            return super().fit(X, y, **params)

        scorers, refit_metric = self._get_scorers()
        X, y = indexable(X, to_numpy(y))
        params = {name: to_numpy(value) for name, value in params.items()}
        routed = self._get_routed_params_for_fit(params)
        has_many_targets = np.ndim(y) == 2 and np.shape(y)[1] > 1  # Those are not stratified, and may have gaps.
        cv = model_selection.check_cv(self.cv, y, classifier=is_classifier(self.estimator) and not has_many_targets)
        splits = as_positions(cv.split(X, y, **routed.splitter.split), n_rows(X))
        if not splits:
            raise ValueError("No fits were performed. Was the CV iterator empty?")
        if self.verbose:
            n_fits = len(splits) * len(candidates)
            print(f"Fitting {len(splits)} folds for each of {len(candidates)} candidates, totalling {n_fits} fits")

        trials = []
        shared = SharedSamples(X)
        fit_params = dict(routed.estimator.fit)
        for estimator in estimators:
            for train, test in splits:
                scored = [test]
                if self.return_train_score:
                    scored.append(train)
                judge = partial(_judge, scorers, self.error_score, y, dict(routed.scorer.score), scored)
                trials.append(Trial(clone(estimator), train, scored, y, judge, fit_params))
        outcomes = run(trials, shared, n_jobs=self.n_jobs, pre_dispatch=self.pre_dispatch)
        if self.error_score == "raise":
            verdicts(outcomes)  # It raises the first error.
        _report_failures(outcomes, self.error_score)
        records = [self._record(outcome, scorers) for outcome in outcomes]

        self.n_splits_ = len(splits)
        self.multimetric_ = isinstance(scorers, _MultimetricScorer)
        self._keep_scorer(scorers)
        self.cv_results_ = self._format_results(candidates, len(splits), records)
        if self.refit or not self.multimetric_:
            self.best_index_ = self._select_best_index(self.refit, refit_metric, self.cv_results_)
            self.best_params_ = candidates[self.best_index_]
            if not callable(self.refit):
                self.best_score_ = self.cv_results_[f"mean_test_{refit_metric}"][self.best_index_]
        if self.refit:
            self._refit(shared, y, fit_params)
        return self

    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """Score the best estimator, as the search scored its candidates.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or whatever else the estimator takes
            The samples. A precomputed kernel has a column for each training sample.
        y : array-like of shape (n_samples,) or (n_samples, n_targets), default=None
            The true classes or values.
        **params : dict
            Keywords for the scorer, which need scikit-learn's metadata routing.

        Returns
        -------
        score : float
            With several scorers, it is that of the one that `refit` names.
        """
        scorer = getattr(self, "scorer_", None)
        if isinstance(scorer, dict):
            scorer = scorer.get(self.refit)
        if params or not needs_a_score_for_each(getattr(self, "best_estimator_", None), scorer, y):
            return super().score(X, y, **params)
        return mean_over_targets(partial(_score_of_target, scorer), self.best_estimator_, X, y)

    def _keep_scorer(self, scorers: Any) -> None:
        if self.multimetric_:
            self.scorer_ = scorers._scorers
        else:
            self.scorer_ = scorers

    def _restore(self) -> None:
        """A scorer is code, so a model file holds only its name."""
        if hasattr(self, "cv_results_"):
            self._keep_scorer(self._get_scorers()[0])

    def _estimator_with(self, candidate: dict[str, Any]) -> Any:
        return clone(self.estimator).set_params(**clone(candidate, safe=False))

    def _can_share(self, estimators: list[Any], params: dict[str, Any]) -> bool:
        """Whether this search can share work. If not, scikit-learn runs it."""
        if isinstance(self.scoring, dict):
            scorings = list(self.scoring.values())
        else:
            scorings = [self.scoring]
        # A plain function may want a whole model and real samples, where a shared fit can give it only scores.
        has_plain_function = any(callable(scoring) and not isinstance(scoring, _BaseScorer) for scoring in scorings)
        supported_params = {"groups"}
        if not any(isinstance(estimator, Pipeline) for estimator in estimators):
            supported_params.add("sample_weight")
        return (
            all(map(is_shareable, estimators))
            and not has_plain_function
            and set(params) <= supported_params
            and not sklearn.get_config()["enable_metadata_routing"]
            and not getattr(self, "_skl_callbacks", None)
        )

    def _record(self, outcome: Outcome, scorers: Any) -> dict[str, Any]:
        """One fit's outcome, in the form that scikit-learn builds `cv_results_` from."""
        if outcome.error:
            error_score = self.error_score
            if isinstance(scorers, _MultimetricScorer):
                error_score = dict.fromkeys(scorers._scorers, error_score)
            scores = [error_score, error_score]
        else:
            scores = outcome.verdict
        return {
            "test_scores": scores[0],
            "train_scores": scores[-1],  # It is read only with `return_train_score`.
            "fit_time": outcome.fit_seconds,
            "score_time": outcome.judge_seconds,
        }

    def _refit(self, shared: SharedSamples, y: Any, fit_params: dict[str, Any]) -> None:
        """Fit the best candidate to all the samples, as a trial, so that it can use what the search has computed."""
        start = time.perf_counter()
        trial = Trial(
            self._estimator_with(self.best_params_),
            train=np.arange(n_rows(shared.X)),
            scored=[],
            y=y,
            judge=lambda fitted, _: fitted,
            fit_params=fit_params,
            is_whole=True,
        )
        [self.best_estimator_] = verdicts(run([trial], shared, n_jobs=1))
        self.refit_time_ = time.perf_counter() - start
        if hasattr(self.best_estimator_, "feature_names_in_"):
            self.feature_names_in_ = self.best_estimator_.feature_names_in_


def _report_failures(outcomes: list[Outcome], error_score: Any) -> None:
    """Warn if some fits failed, and raise if all did. It starts in scikit-learn's words, which programs filter by."""
    errors = Counter("".join(traceback.format_exception(outcome.error)) for outcome in outcomes if outcome.error)
    details = "\n".join(f"{count} fits failed with the following error:\n{error}" for error, count in errors.items())
    advice = f"error_score='raise' stops at the first.\n\n{details}"
    if errors.total() == len(outcomes):
        raise ValueError(f"\nAll the {len(outcomes)} fits failed. {advice}")
    if errors:
        summary = f"\n{errors.total()} fits failed out of a total of {len(outcomes)}."
        warnings.warn(f"{summary} Their score is {error_score}, and {advice}", FitFailedWarning, stacklevel=3)


def _score_of_target(scorer: Any, model: Any, X: Any, target: Target) -> float:
    return scorer(model, X, target.values)


def _judge(
    scorers: Any, error_score: Any, y: Any, params: dict[str, Any], scored: list, estimator: Any, inputs: list[Any]
) -> list[Any]:
    """The estimator's score on each set of rows in `scored`. `inputs` has the X of each."""

    def score(model: Any, X: Any, truth: Any, rows: Any) -> Any:
        score_params = {name: rows_of(values, rows) for name, values in params.items()}
        return _score(model, X, truth, scorers, score_params, error_score)

    def score_of_target(rows: Any, model: Any, X: Any, target: Target) -> Any:
        return score(model, X, target.values, rows[target.rows])

    is_by_target = needs_a_score_for_each(estimator, scorers, y)
    scores = []
    for X, rows in zip(inputs, scored, strict=True):
        if is_by_target:
            scores.append(mean_over_targets(partial(score_of_target, rows), estimator, X, rows_of(y, rows)))
        else:
            scores.append(score(estimator, X, rows_of(y, rows), rows))
    return scores
