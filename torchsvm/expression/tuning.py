"""An expression model's candidates for gene count, scaling and its main parameter, and their scores in inner folds."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import Pipeline

from torchsvm.estimators.genes.scaling import GeneScaler
from torchsvm.estimators.genes.selection import SelectGenes
from torchsvm.estimators.trees import TreeClassifier
from torchsvm.evaluation.folds import shuffled
from torchsvm.expression.models import Model
from torchsvm.expression.nodes import BesideNodes
from torchsvm.search import Trial, run, verdicts
from torchsvm.search.splits import Split

MOST_SAMPLES = 5000
GENE_COUNTS = (2000, 500, 100)
_MANY = 1000  # Samples, past which three folds tell as much as five.


@dataclass(frozen=True)
class Tuning:
    """Candidates are listed from the most preferred, which wins a tie: more genes, unscaled, and the first value."""

    model: Any
    candidates: list[dict[str, Any]]
    seed: int
    has_nodes: bool = False

    @classmethod
    def of(cls, model: Model, n_genes: int, count: Any, standardize: bool | None, seed: int, has_nodes: bool) -> Self:
        """`count` and `standardize` are tried both ways where they are None, and could matter."""
        if count is None:
            counts = ["all", *(own for own in GENE_COUNTS if 2 * own <= n_genes)]
        else:
            counts = [count]
        scalings: list = [False, True] if standardize is None else [standardize]
        if isinstance(model.estimator, TreeClassifier):  # A tree chooses its own genes, on any scale.
            counts = counts[:1]
            scalings = [None]
        grid = product(counts, scalings, model.values)
        candidates = [{"n_genes": k, "standardize": scaled, model.parameter: value} for k, scaled, value in grid]
        return cls(model.estimator, candidates, seed, has_nodes)

    def pipeline(self, candidate: dict[str, Any]) -> Pipeline:
        own = dict(candidate)
        method = "anova" if is_classifier(self.model) else "correlation"
        count = own.pop("n_genes")
        standardize = own.pop("standardize")
        first = {
            "select": None if count == "all" else SelectGenes(count, method=method, device=self.model.device),
            "scale": None if standardize is None else GeneScaler(standardize),
        }
        steps = [(name, BesideNodes(step) if step and self.has_nodes else step) for name, step in first.items()]
        return Pipeline([*steps, ("model", clone(self.model).set_params(**own))])

    def splitter(self, n_samples: int, largest_class: int) -> Any:
        kind = StratifiedKFold if is_classifier(self.model) else KFold
        return kind(max(min(3 if n_samples > _MANY else 5, largest_class), 2), shuffle=True, random_state=self.seed)

    def splits(self, y: NDArray, groups: NDArray | None) -> list[Split]:
        """Those whose training samples have two classes or values. With too few samples there are none."""
        if is_classifier(self.model):
            largest = np.bincount(y).max()
        else:
            largest = len(y)
        splitter = self.splitter(len(y), largest)
        if groups is not None:
            if (n_groups := len(np.unique(groups))) < 2:
                raise ValueError("groups must name at least two groups.")
            splitter = shuffled(min(splitter.n_splits, n_groups), True, is_classifier(self.model), self.seed)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")
            if largest > 1:
                splits = list(splitter.split(y, y, groups))
            else:
                splits = []
        return [Split(train, test) for train, test in splits if len(test) and len(np.unique(y[train])) > 1]

    def held_out(self, X: Any, y: NDArray, splits: list[Split], report: Callable[[float], None]) -> list[list[NDArray]]:
        """For each candidate and split, the test samples' scores (samples, classes), or a regression's one."""
        n_classes = int(y.max()) + 1 if is_classifier(self.model) else 0

        def judge(model: Any, inputs: list[Any]) -> NDArray:
            scores = np.c_[model._scores_like(inputs[0])]
            if not n_classes:
                return scores
            spread = np.full((len(scores), n_classes), -np.inf)
            spread[:, model.classes_] = by_class(scores)
            return spread

        trials = [
            Trial(self.pipeline(own), train, [test], y, judge) for own in self.candidates for train, test in splits
        ]
        scores = verdicts(run(trials, X, n_jobs=1, report=report))
        return [scores[first : first + len(splits)] for first in range(0, len(scores), len(splits))]


def by_class(scores: NDArray) -> NDArray:
    """Two classes have one machine, which scores for the second."""
    if scores.shape[1] == 1:
        return np.c_[-scores, scores]
    return scores
