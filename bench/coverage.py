"""Simulates studies, to see how often `evaluate`'s 95% intervals hold the truth, and how often noise gets p ≤ 0.05.

The truth is the score that the model gets on new samples, on average over training sets as large as a fold's.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
import typer
from numpy.typing import NDArray
from sklearn.base import clone

from bench import data
from torchsvm import SVC, SVR, evaluate
from torchsvm.search import scores

SIZES = ((30, 5), (30, 20), (60, 10), (200, 5), (200, 20))  # Samples and folds.
LEAST_COVERAGE = 0.92
MOST_COVERAGE = 0.98
MOST_FALSE_ALARMS = 0.06
_MOST_FOLDS_COMPARED = 5
_GROUP_SIZE = 2
_N_SIGNAL_COLUMNS = 30
_N_NEW_SAMPLES = 150


class Study(NamedTuple):
    X: NDArray
    y: NDArray
    groups: NDArray | None


Source = Callable[[np.random.Generator, int, bool], tuple[NDArray, NDArray]]  # Draws so many patients' X and y.


@cache
def _tumours() -> NDArray:
    values = pd.read_table(data.located("cohorts/breast-expo.tsv.gz"), index_col=0).to_numpy().T
    return (values - values.mean(0)) / values.std(0)


def real_samples_with_random_labels(random: np.random.Generator, n: int, has_classes: bool) -> tuple[NDArray, NDArray]:
    X = random.permutation(_tumours())[:n]
    if has_classes:
        return X, random.permutation(n) % 2
    return X, random.normal(size=n)


def known_signal(random: np.random.Generator, n: int, has_classes: bool) -> tuple[NDArray, NDArray]:
    """Two Gaussians whose means are 2 apart, or a linear target of which 70% can be explained."""
    X = random.normal(size=(n, _N_SIGNAL_COLUMNS))
    direction = np.full(_N_SIGNAL_COLUMNS, _N_SIGNAL_COLUMNS**-0.5)
    if has_classes:
        y = random.permutation(n) % 2
        return X + 2 * y[:, None] * direction, y
    return X, 0.7**0.5 * X @ direction + 0.3**0.5 * random.normal(size=n)


class Scenario(NamedTuple):
    source: Source
    n_samples: int
    n_folds: int
    has_groups: bool
    has_classes: bool

    @property
    def models(self) -> dict[str, Any]:
        """The one whose scores are counted and, where the folds are few enough to afford it, one to compare it with."""
        kind = SVC if self.has_classes else SVR
        models = {"first": kind(kernel="linear", C=0.1)}
        if self.n_folds <= _MOST_FOLDS_COMPARED:
            models["second"] = kind()
        return models

    @property
    def n_patients(self) -> int:
        return self.n_samples // _GROUP_SIZE if self.has_groups else self.n_samples

    def study(self, random: np.random.Generator, n_patients: int) -> Study:
        """In a group, a patient is measured twice with some noise."""
        X, y = self.source(random, n_patients, self.has_classes)
        if not self.has_groups:
            return Study(X, y, None)
        patients = np.repeat(np.arange(len(y)), _GROUP_SIZE)
        return Study(X[patients] + 0.5 * random.normal(size=X[patients].shape), y[patients], patients)

    def truth(self, random: np.random.Generator, n_draws: int) -> dict[str, float]:
        """Each measure's true value. Here the classes are equally common, so both accuracies are the same."""
        if self.has_classes and self.source is real_samples_with_random_labels:
            return {"accuracy": 0.5, "balanced_accuracy": 0.5, "roc_auc": 0.5, "difference": 0.0}
        draws = pd.DataFrame([self._scores_on_new_samples(random) for _ in range(n_draws)])
        return draws.mean().to_dict()

    def intervals(self, random: np.random.Generator, n_studies: int) -> Iterator[dict[str, Any]]:
        for _ in range(n_studies):
            X, y, groups = self.study(random, self.n_patients)
            results = evaluate(self.models, X, y, groups=groups, cv=self.n_folds, random_state=_seed(random))
            found = results["first"].estimates
            if "second" in results:
                found["difference"] = results.difference("first", "second")
            yield found

    def coverage(self, seed: int, n_studies: int) -> dict[str, float]:
        """For each measure, the share of the studies whose interval holds the truth."""
        random = np.random.default_rng([seed, self.n_samples, self.n_folds, self.has_groups, self.has_classes])
        truth = self.truth(random, n_studies)
        hits = [
            {name: found[name].low <= value <= found[name].high for name, value in truth.items() if name in found}
            for found in self.intervals(random, n_studies)
        ]
        return pd.DataFrame(hits).mean().to_dict()

    def false_alarms(self, seed: int, n_studies: int) -> float:
        """The share of the studies that get p ≤ 0.05, from 19 permutations each."""
        random = np.random.default_rng([seed, self.n_samples, self.n_folds, self.has_groups])
        p_values = []
        for _ in range(n_studies):
            X, y, groups = self.study(random, self.n_patients)
            options: dict[str, Any] = {"cv": self.n_folds, "permutations": 19, "random_state": _seed(random)}
            p_values.append(evaluate(self.models["first"], X, y, groups=groups, **options).p_value)
        return float(np.mean(np.array(p_values) <= 0.05))

    def _scores_on_new_samples(self, random: np.random.Generator) -> dict[str, float]:
        n_trained = round(self.n_patients * (1 - 1 / min(self.n_folds, self.n_patients)))
        X, y, groups = self.study(random, n_trained + _N_NEW_SAMPLES)
        patients = np.arange(len(y)) if groups is None else groups
        is_training = np.isin(patients, self._training_patients(y, patients, n_trained))
        truth = y[~is_training]
        fitted = [clone(model).fit(X[is_training], y[is_training]) for model in self.models.values()]
        predictions = [model.predict(X[~is_training]) for model in fitted]
        if not self.has_classes:
            errors = [np.abs(predicted - truth).mean() for predicted in predictions]
            return {"r2": scores.r_squared(truth, predictions[0], variance=1), "difference": errors[0] - errors[-1]}
        ranks = fitted[0].decision_function(X[~is_training])
        accuracies = [scores.balanced_accuracy(truth, predicted) for predicted in predictions]
        return {
            "accuracy": accuracies[0],
            "balanced_accuracy": accuracies[0],
            "roc_auc": float(np.mean(ranks[truth == 1][:, None] > ranks[truth == 0])),
            "difference": accuracies[0] - accuracies[-1],
        }

    def _training_patients(self, y: NDArray, patients: NDArray, count: int) -> NDArray:
        """The first so many, taking the classes in turn."""
        if not self.has_classes:
            return np.arange(count)
        first, second = (np.unique(patients[y == label]) for label in (0, 1))
        return np.r_[first[: count // 2], second[: count - count // 2]]


def _seed(random: np.random.Generator) -> int:
    return int(random.integers(2**31))


def main(
    studies: Annotated[int, typer.Option(help="How many to simulate for each row. Half as many are permuted.")] = 400,
    seed: int = 0,
) -> None:
    """Print the share of intervals that hold the truth, and the share of null studies with p ≤ 0.05."""
    warnings.simplefilter("ignore")
    sources = {"random labels": real_samples_with_random_labels, "known signal": known_signal}
    rows = []
    for (name, source), has_groups, (n_samples, n_folds) in product(sources.items(), (False, True), SIZES):
        classification = Scenario(source, n_samples, n_folds, has_groups, has_classes=True)
        regression = classification._replace(has_classes=False).coverage(seed, studies)
        row = {"data": name, "groups": has_groups, "samples": n_samples, "folds": n_folds}
        row |= classification.coverage(seed, studies)
        row |= {"r2": regression["r2"], "difference in mae": regression.get("difference", np.nan)}
        if source is real_samples_with_random_labels:
            row["p ≤ 0.05"] = classification.false_alarms(seed, studies // 2)
        rows.append(row)
        print(row, flush=True)
    table = pd.DataFrame(rows)
    print(table.round(3).to_string(index=False, na_rep=""))
    coverages = table[["accuracy", "balanced_accuracy", "roc_auc", "r2"]].to_numpy()
    n_missed = np.sum((coverages < LEAST_COVERAGE) | (coverages > MOST_COVERAGE))
    print(f"{n_missed} of {coverages.size} coverages lie outside {LEAST_COVERAGE:.0%} to {MOST_COVERAGE:.0%}.")
    print(f"{table['p ≤ 0.05'].mean():.1%} of null studies have p ≤ 0.05. The most allowed is {MOST_FALSE_ALARMS:.0%}.")


if __name__ == "__main__":
    typer.run(main)
