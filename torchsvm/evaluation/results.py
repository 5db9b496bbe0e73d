"""What an evaluation found."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from torchsvm.evaluation import measures
from torchsvm.evaluation.held_out import HeldOut
from torchsvm.evaluation.intervals import Estimate, Measured
from torchsvm.evaluation.measures import TITLES

_MOST_GROUPS_PRINTED = 30


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The result of `torchsvm.evaluate` for one model. Printing it gives a summary.

    Attributes
    ----------
    estimates : dict of str to (value, low, high)
        Each score that applies, with its 95% interval. Each value is also an attribute, which is None if it does not
        apply.
    accuracy, balanced_accuracy : float
        The share of right predictions, and the mean of the classes' sensitivities.
    sensitivity, specificity, ppv, npv : float
        With two classes: those of the `positive` one. The last two are the positive and negative predictive values.
    roc_auc, average_precision : float
        Of the positive class, or the mean of each class against the rest. They need a model that gives scores.
    brier_score, log_loss : float
        They need a model that gives probabilities.
    r2, rmse, mae : float
        Those of a regression.
    p_value : float or None
        The share of permutations that did as well as the true labels, in `observed_score`.
    permutation_scores : ndarray of shape (n_permutations,)
        Their balanced accuracies, or their R².
    samples : Index of shape (n_samples,)
        The samples' ids.
    classes : ndarray of shape (n_classes,) or None
        The classes, in order.
    positive : label or None
        Which of two classes is the positive one.
    predictions, table, confusion_matrix
        One prediction for each sample; every prediction that was made; and their counts.
    by_class, by_group : DataFrame or None
        Each class's scores against the rest, and each group's score.
    best_params : list of dict or None
        What a search chose in each fold.
    search : DataFrame or None
        Each candidate's inner score, averaged over the folds.
    genes : DataFrame or None
        For a model that selects or is linear: how often each gene was used, its weight, and each class's mean.
    replicates : list of list
        The ids in each set of samples that were found to be copies of each other.
    notes, cautions : list of str
        What was done unasked, and what a reader of the scores might overlook.
    settings : dict
        The model, folds and seed that gave this result.

    Examples
    --------
    >>> from torchsvm import SVC, evaluate
    >>> from torchsvm.datasets import load_khan
    >>> X, y, X_test, y_test = load_khan()
    >>> result = evaluate(SVC(kernel="linear").fit(X, y), X_test, y_test, cv="prefit")
    >>> [round(number, 2) for number in result.estimates["accuracy"]]
    [0.9, 0.7, 0.97]
    """

    held_out: HeldOut
    samples: pd.Index
    classes: NDArray | None
    positive_code: int | None = None
    group_names: pd.Index | None = None
    best_params: list[dict[str, Any]] | None = None
    genes: pd.DataFrame | None = None
    search: pd.DataFrame | None = None
    permutation_scores: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    observed_score: float = np.nan
    replicates: list[list[Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    design_faults: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)

    def __getattr__(self, name: str) -> float | None:
        if name not in TITLES:
            raise AttributeError(f"'Evaluation' object has no attribute {name!r}")
        if name in self.estimates:
            return self.estimates[name].value
        return None

    @cached_property
    def measured(self) -> dict[str, Measured]:
        """Each score, with what each prediction added to its error."""
        if self.classes is None:
            return measures.of_regression(self.held_out)
        return measures.of_classes(self.held_out, len(self.classes), self.positive_code)

    @property
    def estimates(self) -> dict[str, Estimate]:
        """Each score with its 95% interval, as (value, low, high)."""
        return {name: measured.estimate for name, measured in self.measured.items()}

    @property
    def positive(self) -> Any:
        """Which of two classes is the positive one."""
        if self.classes is None or self.positive_code is None:
            return None
        return self.classes.tolist()[self.positive_code]

    @property
    def baseline(self) -> float:
        """The accuracy of always naming the commonest class, or the RMS error of always giving the mean."""
        truth = self.held_out.truth
        if self.classes is None:
            return float(truth.std())
        return float(np.bincount(truth).max() / len(truth))

    @property
    def baseline_title(self) -> str:
        if self.classes is None:
            return "RMS error of the mean"
        return "Majority baseline"

    @property
    def design_title(self) -> str:
        """How many samples were scored, and how."""
        title = f"{len(self.samples):,} samples"
        if self.group_names is not None:
            title += f" of {len(self.group_names):,} groups"
        if self.held_out.training_share:
            return f"{title} in {self.held_out.folds.max() + 1} folds"
        return f"{title}, scored by a model that was fitted beforehand"

    @property
    def cautions(self) -> list[str]:
        """What a reader of the scores might overlook."""
        estimates = self.estimates
        found = list(self.design_faults)
        if self.classes is None:
            if not estimates["r2"].low > 0:
                found.append("R² is not clearly above 0, which always giving the mean would score.")
            return found
        if estimates["accuracy"].low <= self.baseline < 1:
            found.append("The accuracy is not clearly above that of always naming the commonest class.")
        if estimates["accuracy"].value - estimates["balanced_accuracy"].value > 0.1:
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
        rows = self.held_out.rows
        predicted = self.held_out.predicted
        n = len(self.samples)
        counts = np.bincount(rows, minlength=n)
        if self.classes is None:
            return np.bincount(rows, predicted, n) / np.where(counts > 0, counts, np.nan)
        votes = np.bincount(rows * len(self.classes) + predicted, minlength=n * len(self.classes))
        winners = self.classes[votes.reshape(n, -1).argmax(1)]
        if counts.all():
            return winners
        return np.where(counts > 0, winners, np.array(None))

    @property
    def table(self) -> pd.DataFrame:
        """Every prediction, with its sample, fold and truth, and a probability for each class if there are any."""
        held_out = self.held_out
        columns = {"sample": self.samples[held_out.rows], "fold": held_out.folds}
        if self.classes is None:
            return pd.DataFrame(columns | {"truth": held_out.truth, "prediction": held_out.predicted})
        columns |= {"truth": self.classes[held_out.truth], "prediction": self.classes[held_out.predicted]}
        if held_out.probabilities is not None:
            for name, probabilities in zip(self.classes, held_out.probabilities.T, strict=True):
                columns[f"p({name})"] = probabilities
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

    @cached_property
    def class_estimates(self) -> dict[Any, dict[str, Estimate]]:
        """Each class's sensitivity, specificity and predictive values against the rest, with their intervals."""
        if self.classes is None:
            return {}
        found = {}
        for code, label in enumerate(self.classes.tolist()):
            scores = measures.of_one_class(self.held_out, code)
            found[label] = {name: measured.estimate for name, measured in scores.items()}
        return found

    @property
    def recalls(self) -> dict[Any, Estimate]:
        """The sensitivity of each class that has samples, with its interval."""
        return {label: found["sensitivity"] for label, found in self.class_estimates.items() if "sensitivity" in found}

    @property
    def by_class(self) -> pd.DataFrame | None:
        """The values of `class_estimates`, with a row for each class."""
        if self.classes is None:
            return None
        rows = [{name: score.value for name, score in found.items()} for found in self.class_estimates.values()]
        return pd.DataFrame(rows, pd.Index(self.classes, name="class"), ["sensitivity", "specificity", "ppv", "npv"])

    @property
    def by_group(self) -> pd.DataFrame | None:
        """Each group's number of samples, and its accuracy or mean absolute error."""
        held_out = self.held_out
        if self.group_names is None:
            return None
        if self.classes is None:
            name = "mae"
            scores = np.abs(held_out.predicted - held_out.truth)
        else:
            name = "accuracy"
            scores = held_out.predicted == held_out.truth
        grouped = pd.DataFrame({"row": held_out.rows, name: scores}).groupby(held_out.groups)
        table = pd.DataFrame({"samples": grouped["row"].nunique(), name: grouped[name].mean()})
        table.index = self.group_names[table.index]
        if table.index.inferred_type.startswith("mixed"):
            return table
        return table.sort_index()

    def to_dict(self) -> dict[str, Any]:
        """The scores as plain values.

        Returns
        -------
        summary : dict
            Each score by its name, and "intervals", "p_value", "classes", "by_class", "by_group" and the like.
        """
        summary = {
            "samples": len(self.samples),
            "folds": int(self.held_out.folds.max()) + 1,
            **{name: estimate.value for name, estimate in self.estimates.items()},
            "intervals": {name: [estimate.low, estimate.high] for name, estimate in self.estimates.items()},
            "baseline": self.baseline,
            "p_value": self.p_value,
            "permutations": len(self.permutation_scores),
            "classes": None,
            "confusion_matrix": None,
            "positive": self.positive,
            "replicates": self.replicates,
        }
        if self.classes is not None:
            summary["classes"] = self.classes.tolist()
            summary["confusion_matrix"] = np.asarray(self.confusion_matrix).tolist()
        for name, table in (("by_class", self.by_class), ("by_group", self.by_group)):
            summary[name] = None if table is None else table.to_dict("index")
        return summary

    def __repr__(self) -> str:
        return "\n\n".join([self._summary(), *self.notes, *self.design_faults])

    def _summary(self) -> str:
        """The scores and tables, as text."""
        rows = {TITLES[name]: str(estimate) for name, estimate in self.estimates.items()}
        rows[self.baseline_title] = f"{self.baseline:.3f}"
        if self.p_value is not None:
            rows["p-value"] = f"{self.p_value:.3g}  ({len(self.permutation_scores):,} permutations)"
        if self.positive_code is not None:
            rows["Positive class"] = str(self.positive)
        width = max(23, 2 + max(map(len, rows)))
        lines = [f"{self.design_title}, with 95% intervals"]
        lines += [f"{title:{width}}{shown}" for title, shown in rows.items()]
        if (matrix := self.confusion_matrix) is not None:
            sensitivities = pd.Series({label: str(estimate) for label, estimate in self.recalls.items()})
            matrix.insert(len(matrix), "sensitivity", sensitivities, allow_duplicates=True)
            lines += ["", matrix.to_string(na_rep="")]
        if (groups := self.by_group) is not None:
            lines.append("")
            if len(groups) > _MOST_GROUPS_PRINTED:
                lines.append(f"The ten worst of {len(groups):,} groups:")
                groups = groups.sort_values(groups.columns[1], ascending=self.classes is not None).head(10)
            lines.append(groups.round(3).to_string())
        return "\n".join(lines)
