"""Many fits of pipelines. Within a fold, those that begin with the same steps run them once."""

from collections.abc import Callable, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.feature_selection import SelectKBest

from torchsvm.search.trial import Jobs, Outcome, Trial, fitting, grouped, is_pairwise, parameters, rows_of, stacked

RunTrials = Callable[[Sequence[Trial], Any], list[Outcome]]


def jobs(trials: Sequence[Trial], X: Any, run: RunTrials) -> Jobs:
    """A job for each fold. `run` is given the pipelines' last steps as trials, with the transformed data."""

    def fold_key(position: int) -> tuple:
        trial = trials[position]
        return trial.train, trial.scored, id(trial.y)

    for fold in grouped(range(len(trials)), fold_key):
        yield fold, partial(_fit_fold, [trials[position] for position in fold], X, run)


def _fit_fold(trials: list[Trial], X: Any, run: RunTrials) -> list[Outcome]:
    fold = _Fold({trial: Outcome() for trial in trials}, run)
    for group in grouped(trials, lambda trial: is_pairwise(trial.estimator)):
        first = group[0]
        fold.descend(group, [first.part(X, rows) for rows in (first.train, *first.scored)], depth=0)
    return list(fold.outcomes.values())


@dataclass
class _Fold:
    """Walks one fold's pipelines as a tree, which branches where their steps differ.

    In each method, `parts` are the training samples and then each set of scored ones, as the steps so far have left
    them, and `depth` is the position of the next step.
    """

    outcomes: dict[Trial, Outcome]
    run: RunTrials

    def descend(self, trials: list[Trial], parts: list[Any], depth: int) -> None:
        """Run the rest of these pipelines, which agree in all their steps before `depth`."""
        at_last_step = [trial for trial in trials if depth == len(trial.estimator) - 1]
        if at_last_step:
            self._finish(at_last_step, parts)
        going_on = [trial for trial in trials if depth < len(trial.estimator) - 1]
        branches = grouped(going_on, lambda trial: _what_is_fitted(trial.estimator[depth]))
        for branch in branches:
            step = branch[0].estimator[depth]
            y, _ = branch[0].targets
            if isinstance(step, SelectKBest):
                self._select(branch, parts, depth, y)
                continue
            branch_parts = parts
            if len(branches) > 1:  # A step may work in place.
                branch_parts = deepcopy(parts)
            if step not in (None, "passthrough"):
                with self._fitting(branch):
                    branch_parts = [_fit_transform(step, branch_parts[0], y), *map(step.transform, branch_parts[1:])]
            if not self._has_failed(branch):
                self.descend(branch, branch_parts, depth + 1)

    def _select(self, trials: list[Trial], parts: list[Any], depth: int, y: Any) -> None:
        """Run selectors that differ only in k, and go on from each. One ranking serves them all."""
        with self._fitting(trials):
            selector = copy(trials[0].estimator[depth]).set_params(k="all").fit(parts[0], y)
        if self._has_failed(trials):
            return
        for same_k in grouped(trials, lambda trial: trial.estimator[depth].k):
            with self._fitting(same_k):
                selector.set_params(k=same_k[0].estimator[depth].k)
                selector._validate_params()
                selected = [selector.transform(part) for part in parts]
            if not self._has_failed(same_k):
                self.descend(same_k, selected, depth + 1)

    def _finish(self, trials: list[Trial], parts: list[Any]) -> None:
        """The last steps become trials of their own, on the parts one below another."""
        row_sets = [trials[0].train, *trials[0].scored]
        all_rows = np.concatenate(row_sets)
        boundaries = np.cumsum([len(rows) for rows in row_sets[:-1]])
        train, *scored = np.split(np.arange(len(all_rows)), boundaries)
        y = rows_of(trials[0].y, all_rows)
        for group in grouped(trials, lambda trial: is_pairwise(trial.estimator[-1])):
            inputs = parts
            if is_pairwise(group[0].estimator[-1]):  # The matrix is made square with columns that nothing reads.
                padding = ((0, 0), (0, len(all_rows) - len(train)))
                inputs = [np.pad(np.asarray(part), padding) for part in parts]
            last = [replace(trial, estimator=trial.estimator[-1], train=train, scored=scored, y=y) for trial in group]
            for trial, outcome in zip(group, self.run(last, stacked(inputs)), strict=True):
                outcome.fit_seconds += self.outcomes[trial].fit_seconds
                self.outcomes[trial] = outcome

    def _has_failed(self, trials: list[Trial]) -> bool:
        """These trials have shared every step so far, so they fail together."""
        return bool(self.outcomes[trials[0]].error)

    def _fitting(self, trials: list[Trial]) -> Any:
        return fitting(*(self.outcomes[trial] for trial in trials))


def _what_is_fitted(step: Any) -> Any:
    """A key that two steps have in common if one fit serves both."""
    if isinstance(step, SelectKBest):
        return (type(step), parameters(step, but="k"))
    return step


def _fit_transform(step: Any, X: Any, y: Any) -> Any:
    if hasattr(step, "fit_transform"):
        return step.fit_transform(X, y)
    return step.fit(X, y).transform(X)
