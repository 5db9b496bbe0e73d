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
    """`run` takes the last steps, on the transformed data."""
    for fold in grouped(range(len(trials)), lambda t: (trials[t].train, trials[t].scored, id(trials[t].y))):
        yield fold, partial(_fit_fold, [trials[t] for t in fold], X, run)


def _fit_fold(trials: list[Trial], X: Any, run: RunTrials) -> list[Outcome]:
    fold = _Fold({trial: Outcome() for trial in trials}, run)
    for same in grouped(trials, lambda trial: is_pairwise(trial.estimator)):
        fold.descend(same, [same[0].part(X, rows) for rows in (same[0].train, *same[0].scored)], 0)
    return list(fold.outcomes.values())


@dataclass
class _Fold:
    """`parts` are the training samples and each set of scored ones, as the steps so far have left them."""

    outcomes: dict[Trial, Outcome]
    run: RunTrials

    def descend(self, trials: list[Trial], parts: list[Any], depth: int) -> None:
        if finished := [trial for trial in trials if depth == len(trial.estimator) - 1]:
            self._finish(finished, parts)
        going_on = (trial for trial in trials if depth < len(trial.estimator) - 1)
        branches = grouped(going_on, lambda trial: _what_is_fitted(trial.estimator[depth]))
        for branch in branches:
            step = branch[0].estimator[depth]
            y = branch[0].targets[0]
            if isinstance(step, SelectKBest):
                self._select(branch, parts, depth, y)
                continue
            own = deepcopy(parts) if len(branches) > 1 else parts  # A step may work in place.
            if step not in (None, "passthrough"):
                with self._fitting(branch):
                    own = [_fit_transform(step, own[0], y), *map(step.transform, own[1:])]
            if not self.outcomes[branch[0]].error:
                self.descend(branch, own, depth + 1)

    def _select(self, trials: list[Trial], parts: list[Any], depth: int, y: Any) -> None:
        """One ranking serves every k."""
        with self._fitting(trials):
            ranked = copy(trials[0].estimator[depth]).set_params(k="all").fit(parts[0], y)
        for same in (
            grouped(trials, lambda trial: trial.estimator[depth].k) if not self.outcomes[trials[0]].error else ()
        ):
            with self._fitting(same):
                ranked.set_params(k=same[0].estimator[depth].k)._validate_params()
                selected = [ranked.transform(part) for part in parts]
            if not self.outcomes[same[0]].error:
                self.descend(same, selected, depth + 1)

    def _finish(self, trials: list[Trial], parts: list[Any]) -> None:
        """The last steps become trials of their own, on the parts one below another."""
        sets = [trials[0].train, *trials[0].scored]
        everyone = np.concatenate(sets)
        train, *scored = np.split(np.arange(len(everyone)), np.cumsum([len(rows) for rows in sets[:-1]]))
        y = rows_of(trials[0].y, everyone)
        for same in grouped(trials, lambda trial: is_pairwise(trial.estimator[-1])):
            own_parts = parts
            if is_pairwise(same[0].estimator[-1]):  # The matrix is made square with columns that nothing reads.
                own_parts = [np.pad(np.asarray(part), ((0, 0), (0, len(everyone) - len(train)))) for part in parts]
            last = [replace(trial, estimator=trial.estimator[-1], train=train, scored=scored, y=y) for trial in same]
            for trial, outcome in zip(same, self.run(last, stacked(own_parts)), strict=True):
                outcome.fit_seconds += self.outcomes[trial].fit_seconds
                self.outcomes[trial] = outcome

    def _fitting(self, trials: list[Trial]) -> Any:
        return fitting(*(self.outcomes[trial] for trial in trials))


def _what_is_fitted(step: Any) -> Any:
    if isinstance(step, SelectKBest):
        return (type(step), parameters(step, but="k"))
    return step


def _fit_transform(step: Any, X: Any, y: Any) -> Any:
    if hasattr(step, "fit_transform"):
        return step.fit_transform(X, y)
    return step.fit(X, y).transform(X)
