"""Several models' evaluations on the same samples."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from torchsvm.evaluation.intervals import Estimate
from torchsvm.evaluation.measures import TITLES
from torchsvm.evaluation.results import Evaluation

_PRINTED = ("accuracy", "balanced_accuracy", "roc_auc", "log_loss", "r2", "rmse", "mae", "p_value")


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Mapping[str, Evaluation]):
    """The result of `torchsvm.evaluate` for several models: each one's `Evaluation` by name, all on the same folds.

    Attributes
    ----------
    table : DataFrame
        A row of scores for each model.
    measures : list of str
        The scores that every model has.
    notes, cautions : list of str
        Those of all the models, once each.

    Examples
    --------
    >>> from torchsvm import SVC, evaluate
    >>> from torchsvm.datasets import load_khan
    >>> X, y, X_test, y_test = load_khan()
    >>> compared = evaluate({"linear": SVC(kernel="linear"), "weak": SVC(C=0.1)}, X, y)
    >>> compared.difference("linear", "weak", "balanced_accuracy").low > 0
    True
    """

    evaluations: dict[str, Evaluation]

    def __getitem__(self, name: str) -> Evaluation:
        return self.evaluations[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.evaluations)

    def __len__(self) -> int:
        return len(self.evaluations)

    def difference(self, first: str, second: str, measure: str | None = None) -> Estimate:
        """One model's score less another's. Both scored the same samples, which makes the interval narrow.

        Parameters
        ----------
        first, second : str
            The models' names.
        measure : str, default=None
            Any key of their `estimates`, such as "roc_auc". None is the accuracy, or the mean absolute error.

        Returns
        -------
        difference : (value, low, high)
            With its 95% interval.
        """
        one = self[first]
        other = self[second]
        measure = measure or self._usual_measure
        shared = [name for name in one.measured if name in other.measured]
        if measure not in shared:
            raise ValueError(f"measure={measure!r} is not among the scores that both models have: {shared}.")
        is_same_model = np.array_equal(one.held_out.predicted, other.held_out.predicted) and np.array_equal(
            np.asarray(one.held_out.scores), np.asarray(other.held_out.scores)
        )
        if is_same_model:
            return Estimate(0.0, 0.0, 0.0)
        return one.held_out.design.difference(one.measured[measure], other.measured[measure])

    @property
    def measures(self) -> list[str]:
        """The scores that every model has."""
        return [name for name in TITLES if all(name in result.measured for result in self.values())]

    @property
    def notes(self) -> list[str]:
        """What was done unasked, which is the same for every model."""
        return next(iter(self.values())).notes

    @property
    def cautions(self) -> list[str]:
        """Every model's cautions. One that does not hold for all starts with its model's name."""
        by_model = {name: result.cautions for name, result in self.items()}
        found = []
        for name, cautions in by_model.items():
            for caution in cautions:
                if all(caution in others for others in by_model.values()):
                    found.append(caution)
                else:
                    found.append(f"{name}: {caution}")
        return list(dict.fromkeys(found))

    @property
    def table(self) -> pd.DataFrame:
        """A row of scores for each model."""
        rows = {}
        for name, result in self.items():
            scores = {measure: estimate.value for measure, estimate in result.estimates.items()}
            rows[name] = scores | {"p_value": result.p_value}
        return pd.DataFrame.from_dict(rows, orient="index").dropna(axis=1, how="all")

    def _summary(self, measure: str | None = None) -> str:
        """The main scores, and each model's difference from the first in one of them, as text."""
        measure = measure or self._usual_measure
        first, *others = self
        table = self.table.filter([*dict.fromkeys([*_PRINTED, measure])]).round(3).rename(columns=TITLES)
        differences = [str(self.difference(name, first, measure)) for name in others]
        table[f"{TITLES.get(measure)} less {first}'s"] = ["", *differences]
        return table.to_string(na_rep="")

    @property
    def _usual_measure(self) -> str:
        is_regression = next(iter(self.values())).classes is None
        return "mae" if is_regression else "accuracy"

    def __repr__(self) -> str:
        return "\n\n".join([self._summary(), *self.notes, *next(iter(self.values())).design_faults])
