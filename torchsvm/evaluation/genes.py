"""Which genes the folds' models chose, and what they made of them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, is_classifier
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from torchsvm.estimators.base.multiclass import OneVsOne


class GeneUse(NamedTuple):
    """The columns that reach a model's last step, and each one's pull (classes or 1, columns) if that is linear."""

    columns: NDArray[np.int64]
    pulls: NDArray[np.float64] | None
    classes: NDArray | None


def gene_use(model: Any, n_genes: int) -> GeneUse | None:
    """None if a step mixes the columns, or if the model neither selects nor is linear."""
    *steps, last = _steps(model)
    if hasattr(last, "_gene_use"):
        return None if steps else last._gene_use()
    columns = np.arange(n_genes)
    for step in steps:
        if isinstance(step, SelectorMixin) and len(step.get_support()) == len(columns):
            columns = columns[step.get_support()]
        elif not (isinstance(step, OneToOneFeatureMixin | FunctionTransformer) or _keeps_all(step, len(columns))):
            return None
    weights = getattr(last, "coef_", None)
    if weights is None:
        if any(isinstance(step, SelectorMixin) for step in steps):
            return GeneUse(columns, None, None)
        return None
    pulls = np.atleast_2d(weights.toarray() if sparse.issparse(weights) else weights)
    if pulls.shape[1] != len(columns):
        return None
    if not is_classifier(last):
        return GeneUse(columns, pulls, None)
    if len(last.classes_) == 2:
        pulls = np.concatenate([-pulls, pulls])
    elif hasattr(last, "support_") and getattr(last, "multiclass", "ovo") == "ovo":
        pulls = OneVsOne(len(last.classes_)).signs.T @ pulls / (len(last.classes_) - 1)
    return GeneUse(columns, pulls, last.classes_)


def gene_table(
    uses: list[GeneUse], names: Any, classes: NDArray | None, by_data: Callable[[], NDArray]
) -> pd.DataFrame:
    """The genes that any fold chose, the most often chosen and the heaviest first.

    `by_data` gives the directions where there are no weights to.
    """
    chosen = np.zeros(len(names))
    pulls = np.zeros((1 if classes is None else len(classes), len(names)))
    for use in uses:
        chosen[use.columns] += 1 if use.pulls is None else use.pulls.any(0)
        if use.pulls is not None:
            if classes is None:
                rows = np.zeros(1, int)
            else:
                rows = np.flatnonzero(np.isin(classes, np.asarray(use.classes)))
            pulls[rows[:, None], use.columns] += use.pulls
    pulls /= len(uses)
    weights = np.abs(pulls[0]) if classes is None else pulls.max(0)
    if pulls.any():
        if classes is None:
            directions = np.sign(pulls[0]).astype(int)
        else:
            directions = classes[pulls.argmax(0)]
    else:
        directions = by_data()
    columns = {"frequency": chosen / len(uses), "weight": weights if pulls.any() else np.nan, "direction": directions}
    table = pd.DataFrame(columns, pd.Index(names, name="gene"))[chosen > 0]
    return table.sort_values(["frequency", "weight"], ascending=False, kind="stable")


def genes_of(model: Any) -> pd.DataFrame:
    """The same table for one linear model, or a pipeline that ends in one."""
    names = getattr(model, "feature_names_in_", np.arange(getattr(model, "n_features_in_", 0)))
    if (use := gene_use(model, len(names))) is None or use.pulls is None:
        raise ValueError("This model has no weight for each gene: it is not linear in them.")
    return gene_table([use], names, use.classes, lambda: np.full(len(names), None)).drop(columns="frequency")


def _steps(model: Any) -> list[Any]:
    if hasattr(model, "best_estimator_"):
        return _steps(model.best_estimator_)
    if isinstance(model, Pipeline):
        return [inner for _, step in model.steps if step not in (None, "passthrough") for inner in _steps(step)]
    return [model]


def _keeps_all(step: Any, n_columns: int) -> bool:
    """As an imputer does, unless it drops an empty column."""
    return len(getattr(step, "statistics_", ())) == n_columns and not step.add_indicator
