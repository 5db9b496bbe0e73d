"""What an evaluation found."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from torchsvm.evaluation import measures
from torchsvm.evaluation.measures import Estimate

TITLES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "roc_auc": "ROC AUC",
    "log_loss": "Log loss",
    "r2": "R²",
    "rmse": "RMS error",
    "mae": "Mean absolute error",
}
_LEAST_PROBABILITY = np.finfo(float).eps


@dataclass(frozen=True)
class HeldOut:
    """Every prediction that was made, fold after fold. Classes are counted from 0."""

    rows: NDArray[np.int64]
    folds: NDArray[np.int64]
    units: NDArray[np.int64]
    truth: NDArray
    predicted: NDArray
    scores: NDArray[np.float64] | None  # (predictions, classes)
    probabilities: NDArray[np.float64] | None


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Each of `estimates` is also an attribute, which is None if it does not apply.

    They are `accuracy`, `balanced_accuracy`, `roc_auc` and `log_loss`, or `r2`, `rmse` and `mae`.
    """

    held_out: HeldOut
    samples: pd.Index
    classes: NDArray | None
    best_params: list[dict[str, Any]] | None  # What a search chose in each fold.
    genes: pd.DataFrame | None
    search: pd.DataFrame | None  # Each candidate's inner score, averaged over the folds.
    permutation_scores: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    observed_score: float = np.nan  # What `p_value` tests: the balanced accuracy, or R².

    def __getattr__(self, name: str) -> float | None:
        if name not in TITLES:
            raise AttributeError(f"'Evaluation' object has no attribute {name!r}")
        if name in self.estimates:
            return self.estimates[name].value
        return None

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """Each score with its 95% interval, as (value, low, high)."""
        own = self.held_out
        units = self.held_out.units
        if self.classes is None:
            errors = own.predicted - own.truth
            unexplained = measures.ratio(errors**2, (own.truth - own.truth.mean()) ** 2, units)
            return {
                "r2": Estimate(1 - unexplained.value, 1 - unexplained.high, 1 - unexplained.low),
                "rmse": Estimate(*(value**0.5 for value in measures.ratio(errors**2, 1, units))),
                "mae": measures.ratio(np.abs(errors), 1, units),
            }
        found = {
            "accuracy": measures.share(own.predicted == own.truth, units),
            "balanced_accuracy": measures.averaged(list(self._recalls.values())),
        }
        if own.scores is not None and len(present := list(self._recalls)) > 1:
            sides = present[1:] if len(self.classes) == 2 else present
            areas = [measures.area_under_roc(own.truth == c, own.scores[:, c], own.folds, units) for c in sides]
            found["roc_auc"] = Estimate(*np.mean(areas, 0).tolist())
        if own.probabilities is not None:
            of_truth = own.probabilities[np.arange(len(own.truth)), own.truth]
            found["log_loss"] = measures.ratio(-np.log(np.clip(of_truth, _LEAST_PROBABILITY, 1)), 1, units)
        return found

    @property
    def baseline(self) -> float:
        """The accuracy of always naming the commonest class, or the RMS error of always giving the mean."""
        truth = self.held_out.truth
        return float(truth.std() if self.classes is None else np.bincount(truth).max() / len(truth))

    @property
    def baseline_title(self) -> str:
        if self.classes is None:
            return "RMS error of the mean"
        return "Majority baseline"

    @property
    def cautions(self) -> list[str]:
        """What a reader of the scores might overlook."""
        if self.classes is None:
            is_clear = self.estimates["r2"].low > 0
            if is_clear:
                return []
            return ["R² is not clearly above 0, which always giving the mean would score."]
        found = []
        if self.estimates["accuracy"].low <= self.baseline:
            found.append("The accuracy is not clearly above that of always naming the commonest class.")
        if self.estimates["accuracy"].value - self.estimates["balanced_accuracy"].value > 0.1:
            found.append("The small classes fare much worse than the large ones. Quote the balanced accuracy.")
        return found

    @property
    def p_value(self) -> float | None:
        """How often permuted labels did as well, in balanced accuracy or R². The true labels count as one of them."""
        if not len(self.permutation_scores):
            return None
        as_good = int(np.sum(self.permutation_scores >= self.observed_score - 1e-12))
        return (1 + as_good) / (1 + len(self.permutation_scores))

    @cached_property
    def predictions(self) -> NDArray:
        """One for each sample, in X's order: with repeats the commonest or the mean, and None or NaN if it has none."""
        own = self.held_out
        n = len(self.samples)
        counts = np.bincount(own.rows, minlength=n)
        if self.classes is None:
            return np.bincount(own.rows, own.predicted, n) / np.where(counts > 0, counts, np.nan)
        votes = np.bincount(own.rows * len(self.classes) + own.predicted, minlength=n * len(self.classes))
        winners = self.classes[votes.reshape(n, -1).argmax(1)]
        if counts.all():
            return winners
        return np.where(counts > 0, winners, np.array(None))

    @property
    def table(self) -> pd.DataFrame:
        """Every prediction, with its sample, fold and truth, and a probability for each class if there are any."""
        own = self.held_out
        truth, predicted = (
            values if self.classes is None else self.classes[values] for values in (own.truth, own.predicted)
        )
        columns = {"sample": self.samples[own.rows], "fold": own.folds, "truth": truth, "prediction": predicted}
        if own.probabilities is not None and self.classes is not None:
            columns |= {f"p({name})": values for name, values in zip(self.classes, own.probabilities.T, strict=True)}
        return pd.DataFrame(columns)

    @property
    def confusion_matrix(self) -> pd.DataFrame | None:
        """Counts of predictions, with a row for each true class."""
        if self.classes is None:
            return None
        size = len(self.classes)
        cells = self.held_out.truth * size + self.held_out.predicted
        counts = np.bincount(cells, minlength=size**2).reshape(size, size)
        return pd.DataFrame(counts, pd.Index(self.classes, name="truth"), pd.Index(self.classes, name="predicted"))

    @property
    def recalls(self) -> dict[Any, Estimate]:
        """The share of each class that was found, with its interval."""
        if self.classes is None:
            return {}
        return {self.classes.tolist()[c]: own for c, own in self._recalls.items()}

    def to_dict(self) -> dict[str, Any]:
        """The scores as plain values."""
        matrix = self.confusion_matrix
        return {
            "samples": len(self.samples),
            "folds": int(self.held_out.folds.max()) + 1,
            **{name: estimate.value for name, estimate in self.estimates.items()},
            "intervals": {name: [estimate.low, estimate.high] for name, estimate in self.estimates.items()},
            "baseline": self.baseline,
            "p_value": self.p_value,
            "permutations": len(self.permutation_scores),
            "classes": None if self.classes is None else self.classes.tolist(),
            "confusion_matrix": None if matrix is None else matrix.to_numpy().tolist(),
        }

    @cached_property
    def _recalls(self) -> dict[int, Estimate]:
        own = self.held_out
        sides = {int(label): own.truth == label for label in np.unique(own.truth)}
        return {label: measures.share(own.predicted[rows] == label, own.units[rows]) for label, rows in sides.items()}

    def __repr__(self) -> str:
        rows = {TITLES[name]: _shown(estimate) for name, estimate in self.estimates.items()}
        rows[self.baseline_title] = f"{self.baseline:.3f}"
        if self.p_value is not None:
            rows["p-value"] = f"{self.p_value:.3g}  ({len(self.permutation_scores):,} permutations)"
        lines = [f"{len(self.samples):,} samples in {self.held_out.folds.max() + 1} folds, with 95% intervals"]
        lines += [f"{title:23}{shown}" for title, shown in rows.items()]
        if (matrix := self.confusion_matrix) is not None:
            matrix.insert(len(matrix), "recall", pd.Series({c: _shown(own) for c, own in self.recalls.items()}), True)
            lines += ["", matrix.to_string(na_rep="")]
        return "\n".join(lines)


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Mapping[str, Evaluation]):
    """Each model's `Evaluation` by name, all on the same folds and permutations."""

    evaluations: dict[str, Evaluation]

    def __getitem__(self, name: str) -> Evaluation:
        return self.evaluations[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.evaluations)

    def __len__(self) -> int:
        return len(self.evaluations)

    def difference(self, first: str, second: str) -> Estimate:
        """The first's accuracy, or mean absolute error, less the second's. Pairing makes its interval narrow."""
        return measures.difference(self._losses(first) - self._losses(second), self[first].held_out.units)

    @property
    def table(self) -> pd.DataFrame:
        """A row of scores for each model."""
        rows = {
            name: {**{score: estimate.value for score, estimate in own.estimates.items()}, "p_value": own.p_value}
            for name, own in self.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index").dropna(axis=1, how="all")

    def _losses(self, name: str) -> NDArray:
        own = self[name].held_out
        if self[name].classes is None:
            return np.abs(own.predicted - own.truth)
        return (own.predicted == own.truth) * 1.0

    def __repr__(self) -> str:
        first = next(iter(self))
        table = self.table.round(3).rename(columns=TITLES)
        title = f"{'Error' if self[first].classes is None else 'Accuracy'} less {first}'s"
        table[title] = ["" if name == first else _shown(self.difference(name, first)) for name in self]
        return table.to_string(na_rep="")


def _shown(estimate: Estimate) -> str:
    return f"{estimate.value:.3f}  ({estimate.low:.3f} to {estimate.high:.3f})"
