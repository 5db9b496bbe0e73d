"""The usual small study, fitted to thousands of labellings at once.

That is an `SVC`, searched or not, with or without a scaler and gene selection.
It gives the predictions that fitting them one by one would, with no object for any single fit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, ParameterGrid, check_cv

from torchsvm.features import Samples
from torchsvm.runtime import choose_device, own_settings, thresholds
from torchsvm.search import scores
from torchsvm.search.splits import QuickSplitter, Split
from torchsvm.search.stacked_fits import Recipe, StackedFits

_SCORES = {None: scores.accuracy, "accuracy": scores.accuracy, "balanced_accuracy": scores.balanced_accuracy}


class Task(NamedTuple):
    """One fit: classes counted from 0 for all the samples, and which of those it trains on and predicts."""

    labels: NDArray[np.int64]
    train: NDArray[np.int64]
    test: NDArray[np.int64]


def _no_splits(labels: NDArray[np.int64], groups: NDArray | None) -> list[Split]:
    return []


@dataclass(frozen=True)
class Study:
    """Each fit takes the recipe with the best mean score in its inner splits, and the first of equals."""

    recipes: list[Recipe]
    inner_splits: Callable[[NDArray[np.int64], NDArray | None], list[Split]] = _no_splits
    score: Callable[[NDArray, NDArray], NDArray] = scores.accuracy

    @classmethod
    def of(cls, estimator: Any, n_samples: int) -> Self | None:
        """None if the estimator is not of this kind, or there are too many samples."""
        if not isinstance(estimator, GridSearchCV):
            return cls.among([estimator], n_samples)
        splitter = QuickSplitter(check_cv(estimator.cv, np.arange(2), classifier=True))
        has_known_score = isinstance(estimator.scoring, str | None) and estimator.scoring in _SCORES
        if not has_known_score or estimator.refit is not True or splitter.may_read_samples:
            return None
        grid = ParameterGrid(estimator.param_grid)
        candidates = [clone(estimator.estimator).set_params(**clone(candidate, safe=False)) for candidate in grid]
        return cls.among(
            candidates,
            n_samples,
            inner_splits=lambda labels, groups: splitter.split(None, labels, groups),
            score=_SCORES[estimator.scoring],
        )

    @classmethod
    def among(cls, candidates: list[Any], n_samples: int, **choosing: Any) -> Self | None:
        """The study that chooses among some estimators, or None. `choosing` may set `inner_splits` and `score`."""
        recipes = [recipe for recipe in map(Recipe.of, candidates) if recipe is not None]
        if len(recipes) < len(candidates) or n_samples > thresholds.MOST_SAMPLES_TO_STACK:
            return None
        return cls(recipes, **choosing)

    def predict(self, X: Any, tasks: Sequence[Task], groups: NDArray | None) -> list[NDArray] | None:
        """Each task's predictions. None if a fit trains on some sample twice, which a mask cannot express."""
        nested = [self.with_inner_fits(task, groups) for task in tasks]
        by_task = self.fit_all(X, nested, StackedFits.predict)
        if by_task is None:
            return None
        answers = []
        for (task, *inner_fits), predicted in zip(nested, by_task, strict=True):
            best = self._best_recipe(inner_fits, predicted[1:])
            answers.append(predicted[0, best, task.test])
        return answers

    def with_inner_fits(self, task: Task, groups: NDArray | None) -> list[Task]:
        """The task, followed by a fit for each of its inner splits."""
        labels, train, _ = task
        training_groups = None if groups is None else groups[train]
        inner_splits = self.inner_splits(labels[train], training_groups)
        return [task, *(Task(labels, train[split.train], train[split.test]) for split in inner_splits)]

    def fit_all(self, X: Any, nested: list[list[Task]], answer: Callable[..., NDArray]) -> list[NDArray] | None:
        """For each list of fits, what `answer` gives: `StackedFits.predict` or `StackedFits.scores`.

        None if a fit trains on some sample twice.
        """
        fits = [fit for some_fits in nested for fit in some_fits]
        samples = Samples.of(X, numeric=True)
        is_training = np.zeros((len(fits), len(samples)), bool)
        for mask, fit in zip(is_training, fits, strict=True):
            mask[fit.train] = True
        if is_training.sum() < sum(len(fit.train) for fit in fits):
            return None
        work = samples.cost_against(len(samples) * len(fits))
        samples = samples.to(choose_device(self.recipes[0].svc.device, work=work, data_device=samples.device))
        all_labels = np.array([fit.labels for fit in fits])
        with own_settings(samples.device):
            answers = answer(StackedFits(samples, int(all_labels.max()) + 1), self.recipes, all_labels, is_training)
        return np.split(answers, np.cumsum([len(some_fits) for some_fits in nested[:-1]], dtype=int))

    def _best_recipe(self, fits: list[Task], predicted: NDArray) -> int:
        """The position of the recipe with the highest mean score, from predictions (fits, recipes, samples)."""
        if not fits:
            return 0
        fit_scores = [
            self.score(fit.labels[fit.test], by_recipe[:, fit.test])
            for fit, by_recipe in zip(fits, predicted, strict=True)
        ]
        return int(np.stack(fit_scores, 1).mean(1).argmax())
