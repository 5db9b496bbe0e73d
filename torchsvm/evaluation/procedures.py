"""The two ways to predict samples that a model has not seen: by cross-validation, and by a model fitted beforehand."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline

from torchsvm.estimators.base.progress import progress
from torchsvm.evaluation.answers import Answers, mean_search_table
from torchsvm.evaluation.cohort import Cohort
from torchsvm.evaluation.folds import Folds, prepared
from torchsvm.evaluation.genes import gene_table, gene_table_of_cohort, input_names
from torchsvm.evaluation.held_out import HeldOut
from torchsvm.evaluation.measures import has_every_class_in_every_fold
from torchsvm.evaluation.permutations import on_devices, permutation_scores, scores_against_fixed, statistic
from torchsvm.evaluation.results import Evaluation
from torchsvm.evaluation.unlabelled import WithUnlabelled
from torchsvm.features import Samples, is_anndata
from torchsvm.features.backed import loaded_matrix
from torchsvm.features.names import listed
from torchsvm.kernels.trees import Trees
from torchsvm.runtime import DeviceLike
from torchsvm.search import SharedSamples, Trial, run, verdicts
from torchsvm.search.splits import Split

_MOST_FOR_A_BASELINE = 256  # Training samples.


@dataclass(frozen=True)
class Validation:
    """Scores fitted models on a cohort. A permutation shuffles the labels against the same predictions."""

    cohort: Cohort
    permutations: int
    seed: int

    def evaluation(self, name: str, model: Any) -> Evaluation:
        cohort = self.cohort
        genes = input_names(model)
        answers = Answers.of(cohort.classes, len(genes), model, [samples_for(model, cohort.X)])
        everyone = np.arange(len(cohort.ids))
        result = gathered_evaluation(cohort, [Split(everyone[:0], everyone)], [answers])
        if answers.genes is not None:
            result = replace(result, genes=gene_table([answers.genes], genes, cohort.classes))
        if cohort.classes is not None and len(unknown := np.setdiff1d(cohort.y, model.classes_)):
            fault = f"{name} does not know the classes {listed(unknown)}, so their samples count as mistakes."
            result = replace(result, design_faults=[fault])
        null_scores = scores_against_fixed(cohort, answers.predicted, count=self.permutations, seed=self.seed)
        return with_permutations(result, null_scores)


@dataclass(frozen=True)
class CrossValidation:
    """Fits models to the same folds of a cohort. A permutation repeats all of that on shuffled labels."""

    cohort: Cohort
    folds: Folds
    permutations: int
    seed: int
    n_jobs: int | None
    devices: Sequence[DeviceLike]
    verbose: bool

    @cached_property
    def splits(self) -> list[Split]:
        return self.folds.split(self.cohort.X, self.cohort.codes)

    def evaluation(self, name: str, model: Any) -> Evaluation:
        cohort = self.cohort
        _warn_of_fitted_forest(model)
        model, fit_params = prepared(model, cohort.groups, self.seed)
        X = samples_for(model, cohort.X)
        shared = self._shared if X is cohort.X else SharedSamples(X)
        with progress(f"{name}: folds", is_shown=self.verbose) as report:
            answers = self._answers(model, fit_params, shared, report)
        result = gathered_evaluation(cohort, self.splits, answers)
        if uses := _of_every_fold(answers, "genes"):
            result = replace(result, genes=gene_table_of_cohort(uses, cohort))
        with progress(f"{name}: permutations", is_shown=self.verbose and self.permutations > 0) as report:
            null_scores = permutation_scores(
                model,
                fit_params,
                shared,
                cohort,
                self.folds,
                count=self.permutations,
                seed=self.seed,
                n_jobs=self.n_jobs,
                devices=self.devices,
                report=report,
            )
        return with_permutations(result, null_scores)

    def warn_of_rare_classes(self) -> None:
        classes = self.cohort.classes
        if classes is None:
            return
        codes = self.cohort.codes
        is_trained = np.all([np.bincount(codes[train], minlength=len(classes)) for train, _ in self.splits], 0)
        if not is_trained.all():
            warnings.warn(
                f"Classes {classes[~is_trained].tolist()} are too rare to be in every fold's training samples. Where "
                "one is missing, its samples count as mistakes.",
                stacklevel=3,
            )

    @cached_property
    def _shared(self) -> SharedSamples:
        return SharedSamples(self.cohort.X)

    def _answers(self, model: Any, fit_params: dict[str, Any], shared: SharedSamples, report: Any) -> list[Answers]:
        cohort = self.cohort
        judge = partial(Answers.of_fold, cohort.classes, len(cohort.genes))
        copies = on_devices(model, self.devices)
        trials = []
        for train, test in self.splits:
            scored = [test]
            if self._needs_baselines:
                scored.append(stratified_subset(train, cohort.codes))
            trials.append(Trial(next(copies), train, scored, cohort.y_to_fit, judge, fit_params, is_whole=True))
        try:
            return verdicts(run(trials, shared, n_jobs=self.n_jobs, report=report))
        except ValueError as error:
            if "Input X contains" in str(error):  # It counted rows within a fold, and this counts them in X.
                _ = Samples.of(cohort.X, numeric=True).features
            raise

    @cached_property
    def _needs_baselines(self) -> bool:
        """Whether samples of different folds have to be ranked against each other."""
        if self.cohort.classes is None:
            return False
        rows, folds = tested_rows(self.splits)
        return not has_every_class_in_every_fold(self.cohort.codes[rows], folds)


def gathered_evaluation(cohort: Cohort, splits: list[Split], answers: list[Answers]) -> Evaluation:
    rows, folds = tested_rows(splits)
    arrays: dict[str, Any] = {}
    for name in ("predicted", "scores", "probabilities", "baselines"):
        parts = _of_every_fold(answers, name)
        arrays[name] = parts and np.concatenate(parts)
    groups = None if cohort.groups is None else cohort.groups[rows]
    training_share = min(float(np.mean([len(train) for train, _ in splits])) / len(cohort.ids), 1)
    searches = _of_every_fold(answers, "search")
    return Evaluation(
        HeldOut(rows, folds, groups, cohort.codes[rows], training_share=training_share, **arrays),
        cohort.ids,
        cohort.classes,
        group_names=cohort.group_names,
        best_params=_of_every_fold(answers, "best_params"),
        search=searches and mean_search_table(searches),
    )


def with_permutations(result: Evaluation, null_scores: NDArray[np.float64]) -> Evaluation:
    if not len(null_scores):
        return result
    observed = statistic(result.held_out.truth, result.held_out.predicted, has_classes=result.classes is not None)
    return replace(result, permutation_scores=null_scores, observed_score=observed)


def tested_rows(splits: list[Split]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each prediction's sample, and its fold."""
    tests = [test for _, test in splits]
    return np.concatenate(tests), np.repeat(np.arange(len(tests)), list(map(len, tests)))


def _of_every_fold(answers: list[Answers], name: str) -> list[Any] | None:
    """That part of each fold's answers, or None if any lacks it."""
    parts = [getattr(fold, name) for fold in answers]
    if any(part is None for part in parts):
        return None
    return parts


def stratified_subset(rows: NDArray[np.int64], codes: NDArray[np.int64]) -> NDArray[np.int64]:
    by_class = rows[np.argsort(codes[rows], kind="stable")]
    count = min(len(rows), _MOST_FOR_A_BASELINE)
    return by_class[np.arange(count) * len(rows) // count]


def samples_for(model: Any, X: Any) -> Any:
    """X, or only its matrix if it is an AnnData and the model cannot read one."""
    if is_anndata(X) and not _reads_anndata(model):
        return loaded_matrix(X)
    return X


def _reads_anndata(model: Any) -> bool:
    if isinstance(model, Pipeline):
        return _reads_anndata(model[0])
    if isinstance(model, WithUnlabelled):
        return _reads_anndata(model.model)
    is_ours = type(model).__module__.startswith("torchsvm.")
    return is_ours and (not hasattr(model, "estimator") or _reads_anndata(model.estimator))


def _warn_of_fitted_forest(model: Any) -> None:
    if any(isinstance(value, Trees) for value in model.get_params().values()):
        warnings.warn(
            "A Forest kernel was fitted beforehand. If that was to these samples, it has seen the held-out labels "
            "and every score is inflated. Give Forest one that is not fitted, to be grown inside each fold.",
            stacklevel=4,
        )
