"""An expression model's candidates for gene count, scaling and its main parameter, and their scores in inner folds."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import groupby, product
from operator import itemgetter
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import Pipeline

from torchsvm.estimators.genes.scaling import GeneScaler
from torchsvm.estimators.genes.selection import SelectGenes
from torchsvm.evaluation.folds import shuffled
from torchsvm.expression import preparation
from torchsvm.expression.blending import Blending, by_class
from torchsvm.expression.cells import Cells
from torchsvm.expression.models import Model
from torchsvm.expression.nodes import BesideNodes
from torchsvm.features.scaled import ScaledRows
from torchsvm.runtime import choose_device
from torchsvm.search import Trial, run, verdicts
from torchsvm.search.splits import Split
from torchsvm.search.stacked import Study, Task
from torchsvm.search.stacked_fits import StackedFits

# Among many genes, each count is tried with one scaling only. Trying both took twice as long, and did no better.
_IS_STANDARDISED = {2000: False, 500: True, 100: False, 20: True, 5: True}
_FEW_GENES = 200
_MANY = 1000  # Samples, past which three folds tell as much as five, and the best candidate stands out.
_MOST_AVERAGED = 4


@dataclass(frozen=True)
class Tuning:
    """Candidates are listed from the most preferred, which wins a tie: more genes, unscaled, and the first value."""

    model: Any
    candidates: list[dict[str, Any]]
    blending: Blending
    seed: int
    has_nodes: bool = False

    @classmethod
    def of(cls, model: Model, settings: Any, shape: tuple[int, int], class_weight: Any) -> Self:
        """`settings` is an `ExpressionClassifier`. A `class_weight` that is a dict goes by the classes' numbers."""
        grid = product(_gene_choices(model, shape, settings.n_genes, settings.standardize), model.values)
        candidates = [genes | {model.parameter: value} for genes, value in grid]

        machine_weight = None
        if "class_weight" in model.estimator.get_params(deep=False):
            machine_weight = class_weight
            if model.is_balanced:
                machine_weight = "balanced"
            model.estimator.set_params(class_weight=machine_weight)
        most_members = 1
        if model.can_be_averaged and shape[0] <= _MANY:
            most_members = _MOST_AVERAGED
        blending = Blending(class_weight, machine_weight, model.is_balanced, most_members)
        return cls(model.estimator, candidates, blending, settings.random_state or 0, settings.network is not None)

    @property
    def has_classes(self) -> bool:
        return is_classifier(self.model)

    def estimator(self, candidate: dict[str, Any]) -> Any:
        """The last step of the candidate's pipeline."""
        parameters = {name: value for name, value in candidate.items() if name not in ("n_genes", "standardize")}
        return clone(self.model).set_params(**parameters)

    def pipeline(self, candidate: dict[str, Any]) -> Pipeline:
        count = candidate["n_genes"]
        standardize = candidate["standardize"]
        steps: dict[str, Any] = {"select": None, "scale": None}
        if count != "all":
            steps["select"] = SelectGenes(count, method=ranking_method(self.model), device=self.model.device)
        if standardize is not None:
            steps["scale"] = GeneScaler(standardize)
        if self.has_nodes:
            steps |= {name: BesideNodes(step) for name, step in steps.items() if step}
        return Pipeline([*steps.items(), ("model", self.estimator(candidate))])

    def splits(self, y: NDArray, groups: NDArray | None) -> list[Split]:
        """Those whose training samples have two classes or values. With too few samples there are none."""
        if self.has_classes:
            kind = StratifiedKFold
            largest_class = np.bincount(y).max()
        else:
            kind = KFold
            largest_class = len(y)
        if largest_class < 2:
            return []
        n_folds = min(3 if len(y) > _MANY else 5, largest_class)
        splitter = kind(n_folds, shuffle=True, random_state=self.seed)
        if groups is not None:
            splitter = shuffled(n_folds, True, self.has_classes, self.seed)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")
            splits = list(splitter.split(y, y, groups))
        return [Split(train, test) for train, test in splits if len(test) and len(np.unique(y[train])) > 1]

    def as_study(self, n_samples: int) -> Study | None:
        """The candidates in the form that fits many at once, if they have one."""
        if self.has_nodes or not self.has_classes:
            return None
        pipelines = [self.pipeline(candidate) for candidate in self.candidates]
        return Study.among(pipelines, n_samples, inner_splits=self.splits)

    def held_out(self, X: Any, y: NDArray, splits: list[Split], report: Callable[[float], None]) -> NDArray:
        """(candidates, samples, classes or 1): the scores of each split's test samples, one split after another."""
        judge = partial(self._scores_by_class, y.max() + 1)
        if isinstance(X, ScaledRows):
            return self._held_out_cells(X, y, splits, judge, report)
        study = self.as_study(len(y))
        if study is not None and not sparse.issparse(X):
            fits = [Task(y, train, test) for train, test in splits]
            by_list = study.fit_all(X, [fits], StackedFits.scores)
            if by_list is not None:
                report(1.0)
                return tested_scores(fits, by_list[0])

        grid = product(self.candidates, splits)
        trials = [Trial(self.pipeline(candidate), train, [test], y, judge) for candidate, (train, test) in grid]
        scores = np.concatenate(verdicts(run(trials, X, n_jobs=1, report=report)))
        return scores.reshape(len(self.candidates), -1, scores.shape[1])

    def _held_out_cells(
        self, X: ScaledRows, y: NDArray, splits: list[Split], judge: Any, report: Callable[[float], None]
    ) -> NDArray:
        """The same for a view. Its counts are read once, and every step runs on the model's device."""
        device = choose_device(self.model.device, work=0)
        X = X.held_on(device)
        scores = []
        for train, test in splits:
            cells = Cells(X[train], y[train], self.has_classes, device)
            for (count, standardize), same_genes in groupby(self.candidates, itemgetter("n_genes", "standardize")):
                trials = [Trial(self.estimator(candidate), train, [test], y, judge) for candidate in same_genes]
                scores += verdicts(run(trials, cells.narrowing(count, standardize=standardize).of(X), n_jobs=1))
                report(len(scores) / (len(splits) * len(self.candidates)))
        n_candidates = len(self.candidates)
        return np.stack([np.concatenate(scores[position::n_candidates]) for position in range(n_candidates)])

    def _scores_by_class(self, n_classes: int, model: Any, inputs: list[Any]) -> NDArray:
        scores = np.c_[model._scores_like(inputs[0])]
        if not self.has_classes:
            return scores
        of_all_classes = np.full((len(scores), n_classes), -np.inf)
        of_all_classes[:, model.classes_] = by_class(scores)
        return of_all_classes


def tested_scores(fits: list[Task], scores: NDArray) -> NDArray:
    """As `Tuning.held_out`, from stacked fits' scores of all samples (fits, candidates, samples, machines)."""
    tested = [of_fit[:, fit.test] for fit, of_fit in zip(fits, scores, strict=True)]
    return by_class(np.concatenate(tested, 1))


def ranking_method(model: Any) -> str:
    """How `SelectGenes` ranks the genes for this model."""
    return "anova" if is_classifier(model) else "correlation"


def _gene_choices(model: Model, shape: tuple[int, int], count: Any, standardize: bool | None) -> list[dict[str, Any]]:
    """The counts and scalings to try. `count` and `standardize` fix theirs, unless they are None."""
    n_samples, n_genes = shape
    scalings = model.scalings
    if standardize is not None and scalings != (None,):
        scalings = (standardize,)
    fewer_counts = []
    if count is None and not model.chooses_genes:
        fewer_counts = [fewer for fewer in _IS_STANDARDISED if 2 * fewer <= n_genes]
    if fewer_counts and n_genes >= _FEW_GENES:
        scalings = scalings[:1]
        if n_samples > preparation.MOST_SAMPLES:  # They have no trouble with a hundred genes' weights.
            fewer_counts = [fewer for fewer in fewer_counts if fewer >= 100]
    choices = [(count or "all", scaling) for scaling in scalings]
    for fewer in fewer_counts:
        choices.append((fewer, _IS_STANDARDISED[fewer] if standardize is None else standardize))
    return [{"n_genes": kept, "standardize": scaling} for kept, scaling in choices]
