"""Cross-validates a model of many targets. All share the folds, and a target skips the samples that it lacks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from torchsvm.estimators.multi_output.table import Target
from torchsvm.evaluation.answers import Answers
from torchsvm.evaluation.cohort import Cohort
from torchsvm.evaluation.folds import Folds
from torchsvm.evaluation.measures import has_every_class_in_every_fold
from torchsvm.evaluation.panel import Panel
from torchsvm.evaluation.permutations import statistic
from torchsvm.evaluation.procedures import gathered_evaluation, stratified_subset, tested_rows
from torchsvm.evaluation.results import Evaluation
from torchsvm.evaluation.target_answers import always, on_rows, stand_ins
from torchsvm.features.names import listed
from torchsvm.search import SharedSamples, Trial, run, verdicts
from torchsvm.search.splits import Split

Fitted = dict[Any, Any]  # By name, the stand-in of each target that could be fitted in one fold.


@dataclass(frozen=True)
class TargetFolds:
    panel: Panel
    folds: Folds
    has_classes: bool

    @classmethod
    def of(cls, panel: Panel, cv: Any, repeats: int, *, has_classes: bool, seed: int) -> Self:
        strata = _strata(panel, has_classes=has_classes)
        return cls(
            panel, Folds(cv, repeats, strata, panel.everyone.groups, has_classes=has_classes, seed=seed), has_classes
        )

    @cached_property
    def splits(self) -> list[Split]:
        return self.folds.split(self.panel.everyone.X, _strata(self.panel, has_classes=self.has_classes))

    def permuted(self, random: np.random.Generator) -> Self:
        """The same procedure on shuffled targets, whose folds are drawn afresh."""
        return replace(self, panel=self.panel.permuted(random))

    def evaluations(
        self, copies: Iterator[Any], fit_params: dict, shared: SharedSamples, *, n_jobs: int | None, report: Callable
    ) -> dict[Any, Evaluation]:
        """Each target's evaluation, from one of the `copies` of a model for each fold."""
        trials = []
        for split, targets in zip(self.splits, self._trainable, strict=True):
            scored = [split.test]
            if any(map(self._needs_baselines, targets)):
                scored.append(stratified_subset(split.train, self.panel.strata))
            y = self.panel.y_to_fit(targets)
            trials.append(Trial(next(copies), split.train, scored, y, stand_ins, fit_params, is_whole=True))
        fitted = self._by_name(verdicts(run(trials, shared, n_jobs=n_jobs, report=report)))

        results = {}
        for target in self.panel.table:
            cohort = self._cohorts[target.name]
            inputs = [0, 1] if self._needs_baselines(target) else [0]
            splits = self._splits_of[target.name]
            result = gathered_evaluation(
                cohort, [split for split in splits if len(split.test)], self._answers(target, fitted, inputs)
            )
            results[target.name] = replace(result, design_faults=_rare_class_faults(cohort, splits))
        return results

    def statistics(self, model: Any, fit_params: dict, shared: SharedSamples) -> dict[Any, float]:
        """For each target, only the score that permutations are compared by."""
        judge = partial(stand_ins, with_scores=False)
        trials = [
            Trial(clone(model), split.train, [split.test], self.panel.y_to_fit(targets), judge, fit_params)
            for split, targets in zip(self.splits, self._trainable, strict=True)
        ]
        fitted = self._by_name(verdicts(run(trials, shared, n_jobs=1)))
        found = {}
        for target in self.panel.table:
            rows, _ = tested_rows(self._splits_of[target.name])
            predicted = np.concatenate([answers.predicted for answers in self._answers(target, fitted, [0])])
            found[target.name] = statistic(
                self._cohorts[target.name].codes[rows], predicted, has_classes=self.has_classes
            )
        return found

    @cached_property
    def _cohorts(self) -> dict[Any, Cohort]:
        return {target.name: self.panel.cohort_of(target, has_classes=self.has_classes) for target in self.panel.table}

    @cached_property
    def _splits_of(self) -> dict[Any, list[Split]]:
        """Each target's splits, which count rows among its own samples. Some may have nothing to test."""
        found = {}
        for target in self.panel.table:
            places = np.full(self.panel.table.n_samples, -1)
            places[target.rows] = np.arange(len(target.rows))
            sides = [(places[train], places[test]) for train, test in self.splits]
            splits = [Split(train[train >= 0], test[test >= 0]) for train, test in sides]
            if not (all(len(train) for train, _ in splits) and any(len(test) for _, test in splits)):
                raise ValueError(
                    f"Target {target.name!r} has a value for {len(target.rows):,} samples, which these folds do not "
                    "put on both sides of their splits. Drop that column of y, or choose other folds."
                )
            found[target.name] = splits
        return found

    @cached_property
    def _trainable(self) -> list[list[Target]]:
        """For each fold, the targets that can be fitted. One rare label must not stop the evaluation of the rest."""
        found: list[list[Target]] = [[] for _ in self.splits]
        for target in self.panel.table:
            codes = self._cohorts[target.name].codes
            for targets, (train, _) in zip(found, self._splits_of[target.name], strict=True):
                if not self.has_classes or np.ptp(codes[train]) > 0:
                    targets.append(target)
        if not all(found):
            raise ValueError("In one fold's training samples every target has only one class. Use fewer folds.")
        return found

    def _by_name(self, stand_ins_by_fold: list[list[Any]]) -> list[Fitted]:
        names = [[target.name for target in targets] for targets in self._trainable]
        return [dict(zip(*pair, strict=True)) for pair in zip(names, stand_ins_by_fold, strict=True)]

    def _needs_baselines(self, target: Target) -> bool:
        """Whether samples of different folds have to be ranked against each other."""
        if not self.has_classes:
            return False
        rows, folds = tested_rows(self._splits_of[target.name])
        return not has_every_class_in_every_fold(self._cohorts[target.name].codes[rows], folds)

    def _answers(self, target: Target, fitted: list[Fitted], inputs: list[int]) -> list[Answers]:
        """The answers for the target's held-out samples, from each fold that has any."""
        cohort = self._cohorts[target.name]
        answers = []
        for whole, (train, test), models in zip(self.splits, self._splits_of[target.name], fitted, strict=True):
            if len(test) == 0:
                continue
            if target.name in models:
                of_everyone = Answers.of(cohort.classes, 0, models[target.name], inputs)
                answers.append(on_rows(of_everyone, np.isin(whole.test, target.rows)))
            else:
                answers.append(always(cohort.codes[train[0]], len(test)))
        return answers


def _strata(panel: Panel, *, has_classes: bool) -> NDArray[np.int64]:
    if has_classes:
        return panel.strata
    return np.zeros(panel.table.n_samples, np.int64)


def _rare_class_faults(cohort: Cohort, splits: list[Split]) -> list[str]:
    if cohort.classes is None:
        return []
    if len(cohort.classes) == 1:
        return ["All the samples are of one class, so the scores mean nothing."]
    counts = [np.bincount(cohort.codes[train], minlength=len(cohort.classes)) for train, _ in splits]
    is_trained = np.all(counts, 0)
    if is_trained.all():
        return []
    return [
        f"The classes {listed(cohort.classes[~is_trained])} are too rare to be in every fold's training samples. Where "
        "one is missing, its samples count as mistakes."
    ]
