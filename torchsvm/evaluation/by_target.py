"""The evaluations of a model's many targets."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from scipy.stats import false_discovery_control

from torchsvm.evaluation.comparison import Comparison
from torchsvm.evaluation.measures import TITLES
from torchsvm.evaluation.results import Evaluation
from torchsvm.features.names import listed

_MAIN_MEASURES = ("balanced_accuracy", "roc_auc", "average_precision", "r2", "rmse")
_MOST_ROWS_PRINTED = 40


@dataclass(frozen=True, repr=False, eq=False)
class ByTarget(Mapping[Any, Any]):
    """The result of `torchsvm.evaluate` for a table of targets: each one's `Evaluation`, by its column's name.

    If several models were given, each target has their `Comparison` instead. Printing it gives a row for each target.

    Attributes
    ----------
    table : DataFrame
        A row for each target, or for each target and model: its number of samples, and its scores. With permutations it
        also has `p_value`, and `q_value`, which is that adjusted for the number of targets by Benjamini and Hochberg.
    intervals : DataFrame
        The same rows, with each score's `value`, and the `low` and `high` ends of its 95% interval.
    n_samples : int
        The number of rows of X.
    notes, cautions : list of str
        What was done unasked, and what a reader of the scores might overlook, with the targets that it holds for.

    Examples
    --------
    >>> import pandas as pd
    >>> from torchsvm import SVC, MultiOutputClassifier, evaluate
    >>> from torchsvm.datasets import load_khan
    >>> X, y, X_test, y_test = load_khan()
    >>> result = evaluate(MultiOutputClassifier(SVC(kernel="linear")), X, pd.get_dummies(y))
    >>> len(result.table), bool(result.table["roc_auc"].min() > 0.95)
    (4, True)
    """

    results: dict[Any, Evaluation | Comparison]
    n_samples: int

    def __getitem__(self, target: Any) -> Any:
        return self.results[target]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    @property
    def rows(self) -> list[tuple[Any, str, Evaluation]]:
        """Each row of `table`: its target, its model's name, which is empty if there is only one, and its result."""
        rows = []
        for target, result in self.items():
            if isinstance(result, Comparison):
                rows += [(target, name, evaluation) for name, evaluation in result.items()]
            else:
                rows.append((target, "", result))
        return rows

    @property
    def table(self) -> pd.DataFrame:
        """A row of scores for each target."""
        records = []
        for _, _, result in self.rows:
            scores = {measure: estimate.value for measure, estimate in result.estimates.items()}
            records.append({"samples": len(result.samples), **scores, "p_value": result.p_value})
        table = pd.DataFrame(records, self._index, ["samples", *TITLES, "p_value"]).dropna(axis=1, how="all")
        if "p_value" in table:
            models = [model for _, model, _ in self.rows]
            table["q_value"] = table["p_value"].groupby(pd.Series(models).to_numpy()).transform(false_discovery_control)
        return table

    @property
    def intervals(self) -> pd.DataFrame:
        """Each score with its 95% interval, under columns such as ("roc_auc", "low")."""
        parts = {}
        for measure in self.measures:
            estimates = [result.estimates.get(measure) for _, _, result in self.rows]
            parts[measure] = pd.DataFrame([found._asdict() if found else {} for found in estimates], self._index)
        return pd.concat(parts, axis=1)

    @property
    def measures(self) -> list[str]:
        """The scores that any target has."""
        found = {measure for _, _, result in self.rows for measure in result.measured}
        return [measure for measure in TITLES if measure in found]

    @property
    def main_measures(self) -> list[str]:
        """Those of the scores that a summary shows."""
        return [measure for measure in self.measures if measure in _MAIN_MEASURES]

    @property
    def design_title(self) -> str:
        """How many samples and targets were scored, and how."""
        results = [result for _, _, result in self.rows]
        noun = "target" if len(self) == 1 else "targets"
        title = f"{len(self):,} {noun} of {self.n_samples:,} samples"
        if results[0].held_out.training_share:
            return f"{title} in {max(result.held_out.folds.max() for result in results) + 1} folds"
        return f"{title}, scored by a model that was fitted beforehand"

    @property
    def notes(self) -> list[str]:
        """What was done unasked, which is the same for every target."""
        return next(iter(self.values())).notes

    @property
    def cautions(self) -> list[str]:
        """Each caution once. One that does not hold for all the targets names those that it holds for."""
        return self._with_targets({target: result.cautions for target, result in self.items()})

    def _with_targets(self, remarks: dict[Any, list[str]]) -> list[str]:
        targets_of: dict[str, list[Any]] = {}
        for target, texts in remarks.items():
            for text in texts:
                targets_of.setdefault(text, []).append(target)
        return [
            text if len(targets) == len(self) else f"For {listed(targets)}: {text}"
            for text, targets in targets_of.items()
        ]

    @property
    def _index(self) -> pd.Index:
        if isinstance(next(iter(self.values())), Comparison):
            return pd.MultiIndex.from_tuples([row[:2] for row in self.rows], names=["target", "model"])
        return pd.Index(list(self), name="target", tupleize_cols=False)

    def __repr__(self) -> str:
        table = self.table
        shown = table[["samples"]].rename(columns=str.title)
        for measure in self.main_measures:
            shown[TITLES[measure]] = [str(result.estimates.get(measure, "")) for _, _, result in self.rows]
        if "p_value" in table:
            shown["p-value"] = table["p_value"].round(4)
            shown["q-value"] = table["q_value"].round(4)
        summary = f"{self.design_title}, with 95% intervals\n{shown.to_string(max_rows=_MOST_ROWS_PRINTED)}"
        faults = self._with_targets({target: result.design_faults for target, _, result in self.rows})
        return "\n\n".join([summary, *self.notes, *faults])
