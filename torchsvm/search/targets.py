"""Searches over models of many targets: their SVMs' duals as one batch, and scores that pass over missing values."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.metrics._scorer import _BaseScorer, _MultimetricScorer
from sklearn.pipeline import Pipeline
from sklearn.utils.multiclass import is_multilabel

from torchsvm.estimators.base.mixins import RawScores
from torchsvm.estimators.multi_output.fitting import is_svm
from torchsvm.estimators.multi_output.table import Target, TargetTable
from torchsvm.estimators.multi_output.wrappers import EachTarget, MultiOutput
from torchsvm.kernels import Kernel
from torchsvm.runtime import spans
from torchsvm.search import svms
from torchsvm.search.sharing import SharedSamples, by_kernel
from torchsvm.search.trial import Jobs, Outcome, Trial, fitting, n_rows, rows_of

_VALUES_A_BATCH = 1 << 22  # Samples times targets, over a batch's trials. It bounds the memory of their duals.


def can_be_batched(trial: Trial) -> bool:
    """Whether this trial of a `MultiOutput` model can be solved together with others."""
    return is_svm(trial.estimator.estimator) and not trial.is_whole


def jobs(trials: Sequence[Trial], shared: SharedSamples) -> Jobs:
    """A job for each kernel, with the folds, the candidates and the targets that have it."""
    return by_kernel(trials, shared, _fit_batches, svms.SETTINGS, kernel_trial=_of_inner_estimator)


def _of_inner_estimator(trial: Trial) -> Trial:
    """A trial whose kernel learns from the samples that this one's would: those that have a value for any target."""
    train = trial.train
    with fitting():  # An error is dropped here, since the fit will report whatever is wrong with y.
        train = train[TargetTable.read(rows_of(trial.y, train)).has_any_value]
    return replace(trial, estimator=trial.estimator.estimator, train=train)


def _fit_batches(trials: list[Trial], kernel: Kernel, shared: SharedSamples) -> list[Outcome]:
    n_values = int(np.prod(np.shape(trials[0].y)))
    outcomes = []
    for some in spans(len(trials), max(_VALUES_A_BATCH // max(n_values, 1), 1)):
        outcomes += _fit_batch(trials[some], kernel, shared)
    return outcomes


def _fit_batch(trials: list[Trial], kernel: Kernel, shared: SharedSamples) -> list[Outcome]:
    """Make each target of each trial a trial of its own, solve all those together, and judge the wholes."""
    outcomes = {trial: Outcome() for trial in trials}
    tables = {}
    for trial in trials:
        with fitting(outcomes[trial]):
            trial.estimator._validate_params()
            table = TargetTable.read(trial.targets[0])
            table.require_values()
            tables[trial] = table
    parts = [_of_one_target(trial, target) for trial, table in tables.items() for target in table]
    part_outcomes = iter(svms.fit_batch(parts, kernel, shared))

    for trial, table in tables.items():
        outcome = outcomes[trial]
        by_target = [next(part_outcomes) for _ in table]
        outcome.fit_seconds += sum(part.fit_seconds for part in by_target)
        with fitting(outcome):
            for target, part in zip(table, by_target, strict=True):
                with target.named_in_errors():
                    if part.error:
                        raise part.error
        if outcome.error is None:
            models, inputs = zip(*(part.verdict for part in by_target), strict=True)
            trial.estimator._adopt(list(models), table)
            outcome.judge(trial, trial.estimator, [EachTarget(list(scores)) for scores in zip(*inputs, strict=True)])
    return list(outcomes.values())


def _of_one_target(trial: Trial, target: Target) -> Trial:
    """`target` counts its rows among the trial's training samples."""
    train = trial.train[target.rows]
    y = np.empty(n_rows(trial.y), target.values.dtype)  # Only the training rows are read.
    y[train] = target.values
    return replace(trial, estimator=clone(trial.estimator.estimator), train=train, y=y, judge=_model_and_inputs)


def _model_and_inputs(model: Any, inputs: list[Any]) -> tuple[Any, list[Any]]:
    return model, inputs


def needs_a_score_for_each(model: Any, scorer: Any, y: Any) -> bool:
    """Whether y is a table that scikit-learn's scorers refuse: one with gaps, or with more than yes-or-no labels."""
    if isinstance(model, Pipeline):
        model = model[-1]
    if not (isinstance(model, MultiOutput) and isinstance(scorer, _BaseScorer | _MultimetricScorer)):
        return False
    table = TargetTable.read(y)
    if not table.is_complete:
        return True
    holds_numbers = all(target.values.dtype.kind in "biuf" for target in table)
    return is_classifier(model) and not (holds_numbers and is_multilabel(y))


def mean_over_targets(score: Callable[[Any, Any, Target], Any], model: Any, X: Any, y: Any) -> Any:
    """The mean of `score(model, X, target)` over the targets, each with its own model and the rows that have a value.

    A target whose score is not defined on those, as an AUC of one class is not, is left out. Scores may be dicts.
    """
    if isinstance(model, Pipeline):
        if len(model) > 1:
            X = model[:-1].transform(X)
        model = model[-1]
    table = TargetTable.read(y)
    models = model._models_or_estimator()
    inputs = model._inputs(X)
    scores = []
    for target, position in zip(table, model._positions_of(table), strict=True):
        if len(target.rows):
            scores.append(score(models[position], _rows_of_input(inputs[position], target.rows), target))
    if scores and isinstance(scores[0], dict):
        return pd.DataFrame(scores).mean().to_dict()
    return float(pd.Series(scores, dtype=float).mean())


def _rows_of_input(X: Any, rows: NDArray[np.int64]) -> Any:
    if isinstance(X, RawScores):
        return RawScores(X.values[rows])
    return rows_of(X, rows)
