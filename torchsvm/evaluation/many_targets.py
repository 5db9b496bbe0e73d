"""Evaluates a model of many targets. A fold is one fit for them all, and each is then scored on its own samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from torchsvm.estimators.base.progress import progress
from torchsvm.estimators.multi_output.table import Target
from torchsvm.estimators.multi_output.wrappers import MultiOutput
from torchsvm.evaluation.answers import Answers
from torchsvm.evaluation.by_target import ByTarget
from torchsvm.evaluation.cohort import Cohort
from torchsvm.evaluation.comparison import Comparison
from torchsvm.evaluation.design import Findings
from torchsvm.evaluation.folds import prepared, splits_a_group
from torchsvm.evaluation.panel import Panel
from torchsvm.evaluation.permutations import on_devices, scores_against_fixed
from torchsvm.evaluation.procedures import gathered_evaluation, samples_for, with_permutations
from torchsvm.evaluation.replicates import Replicates
from torchsvm.evaluation.results import Evaluation
from torchsvm.evaluation.target_answers import on_rows, stand_ins
from torchsvm.evaluation.target_folds import TargetFolds
from torchsvm.evaluation.unlabelled import last_step
from torchsvm.features.names import listed
from torchsvm.runtime import DeviceLike
from torchsvm.search import SharedSamples, in_parallel
from torchsvm.search.splits import Split
from torchsvm.search.trial import is_pairwise, rows_of


def has_many_targets(models: dict[str, Any], y: Any) -> bool:
    """Whether y is a table of targets. Models that cannot take one are refused."""
    last_steps = {name: last_step(model) for name, model in models.items()}
    if isinstance(y, list | tuple):
        y = np.array(y, object)
    is_table = np.ndim(y) == 2 and np.shape(y)[1] > 1
    if not (is_table or any(isinstance(step, MultiOutput) for step in last_steps.values())):
        return False
    for name, step in last_steps.items():
        if not get_tags(step).target_tags.multi_output:
            raise ValueError(
                f"{name} takes one target, so y should be a 1d array, and it has shape {np.shape(y)}. For many "
                "targets, wrap the model in MultiOutputClassifier or MultiOutputRegressor."
            )
    return True


@dataclass(frozen=True)
class ManyTargets:
    """`evaluate`'s options, and its work where y is a table."""

    cv: Any
    repeats: int
    permutations: int
    positive: Any
    seed: int
    n_jobs: int | None
    devices: Sequence[DeviceLike]
    verbose: bool

    def evaluated(self, models: dict[str, Any], panel: Panel, settings: dict, *, is_compared: bool) -> ByTarget:
        """`settings` has what to record for each model."""
        has_classes = all(map(is_classifier, models.values()))
        if not (has_classes or all(map(is_regressor, models.values()))):
            raise ValueError("evaluate takes classifiers, or else regressors.")
        is_prefit = isinstance(self.cv, str) and self.cv == "prefit"
        if is_prefit and self.repeats != 1:
            raise ValueError(f"repeats={self.repeats!r} needs cv to be a number of folds.")
        replicates = _replicates(panel, models, has_classes=has_classes)
        ids = panel.everyone.ids
        notes = []
        faults = []
        if replicates and panel.everyone.groups is None and (is_prefit or isinstance(self.cv, Integral)):
            panel = replace(panel, everyone=replace(panel.everyone, groups=replicates.groups))
            notes.append(replicates.as_note(ids, is_prefit=is_prefit))

        cohorts = {target.name: panel.cohort_of(target, has_classes=has_classes) for target in _with_values(panel)}
        if is_prefit and cohorts:
            if empty := [target.name for target in panel.table if target.name not in cohorts]:
                notes.append(f"No sample has a value for {listed(empty)}, so those targets are not scored.")
            by_model = self._validated(models, panel, cohorts)
        else:
            panel.table.require_values()
            folds = TargetFolds.of(panel, self.cv, self.repeats, has_classes=has_classes, seed=self.seed)
            if replicates and splits_a_group(folds.splits, replicates.groups):
                faults.append(replicates.as_fault(ids))
            by_model = {name: self._cross_validated(name, model, folds) for name, model in models.items()}

        named_replicates = replicates.named(ids) if replicates else []
        results: dict[Any, Any] = {}
        for target in _with_values(panel):
            cohort = cohorts[target.name]
            findings = Findings.of(cohort, rows_of(panel.annotations, target.rows), compares_samples=False)
            evaluations = {}
            for name in models:
                result = by_model[name][target.name]
                evaluations[name] = replace(
                    result,
                    positive_code=self._positive_code(target, replace(cohort, classes=result.classes)),
                    replicates=named_replicates,
                    notes=notes,
                    design_faults=[*map(str, findings.confounders), *faults, *result.design_faults],
                    settings=settings[name],
                )
            results[target.name] = Comparison(evaluations) if is_compared else evaluations[name]
        return ByTarget(results, panel.table.n_samples)

    def _positive_code(self, target: Target, cohort: Cohort) -> int | None:
        """`positive` is about the targets that have two classes."""
        if cohort.classes is not None and len(cohort.classes) != 2:
            return None
        with target.named_in_errors():
            return cohort.positive_class(self.positive)

    def _validated(self, models: dict[str, Any], panel: Panel, cohorts: dict[Any, Cohort]) -> dict[str, dict]:
        """Each fitted model's evaluation of each target."""
        parts = {}
        for name, model in models.items():
            check_is_fitted(model, msg="cv='prefit' takes a fitted model, and this %(name)s is not fitted.")
            fitted = stand_ins(model, [samples_for(model, panel.everyone.X)])
            positions = panel.table.positions_in(getattr(last_step(model), "target_names_", None), len(fitted))
            parts[name] = {target.name: fitted[place] for target, place in zip(panel.table, positions, strict=True)}

        results: dict[str, dict] = {name: {} for name in models}
        for target in _with_values(panel):
            with target.named_in_errors():
                cohort = cohorts[target.name].with_classes_of([parts[name][target.name] for name in models])
            rows = np.arange(len(target.rows))
            for name in models:
                part = parts[name][target.name]
                answers = on_rows(Answers.of(cohort.classes, 0, part, [0]), target.rows)
                result = gathered_evaluation(cohort, [Split(rows[:0], rows)], [answers])
                if cohort.classes is not None and len(unknown := np.setdiff1d(cohort.y, part.classes_)):
                    fault = f"{name} does not know the classes {listed(unknown)}, so their samples count as mistakes."
                    result = replace(result, design_faults=[fault])
                null_scores = scores_against_fixed(cohort, answers.predicted, count=self.permutations, seed=self.seed)
                results[name][target.name] = with_permutations(result, null_scores)
        return results

    def _cross_validated(self, name: str, model: Any, folds: TargetFolds) -> dict[Any, Evaluation]:
        """The model's evaluation of each target."""
        everyone = folds.panel.everyone
        model, fit_params = prepared(model, everyone.groups, self.seed)
        shared = SharedSamples(samples_for(model, everyone.X))
        copies = on_devices(model, self.devices)
        with progress(f"{name}: folds", is_shown=self.verbose) as report:
            results = folds.evaluations(copies, fit_params, shared, n_jobs=self.n_jobs, report=report)

        random = np.random.default_rng([self.seed, 1])
        jobs = (
            partial(folds.permuted(random).statistics, next(copies), fit_params, shared)
            for _ in range(self.permutations)
        )
        null_scores = []
        with progress(f"{name}: permutations", is_shown=self.verbose and self.permutations > 0) as report:
            for scores in in_parallel(jobs, n_jobs=self.n_jobs):
                null_scores.append(scores)
                report(len(null_scores) / self.permutations)
        return {
            target: with_permutations(result, np.array([scores[target] for scores in null_scores]))
            for target, result in results.items()
        }


def _replicates(panel: Panel, models: dict[str, Any], *, has_classes: bool) -> Replicates | None:
    cohort = panel.everyone
    if has_classes:  # Samples that are alike because they are the whole of one class are no replicates.
        cohort = replace(cohort, y=panel.strata, classes=np.unique(panel.strata))
    return Findings.of(cohort, None, compares_samples=not any(map(is_pairwise, models.values()))).replicates


def _with_values(panel: Panel) -> list[Target]:
    return [target for target in panel.table if len(target.rows)]
