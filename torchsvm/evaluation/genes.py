"""Which genes the folds' models chose, and what they made of them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, is_classifier
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from torchsvm.estimators.base.multiclass import OneVsOne
from torchsvm.estimators.genes.selection import SelectGenes
from torchsvm.evaluation.cohort import Cohort
from torchsvm.features import Samples, to_numpy
from torchsvm.runtime import own_settings


class GeneUse(NamedTuple):
    """The columns that reach a model's last step, and each one's pull (classes or 1, columns) if that is linear."""

    columns: NDArray[np.int64]
    pulls: NDArray[np.float64] | None
    classes: NDArray | None
    means: NDArray[np.float64] | None = None  # (classes, columns), if the model transforms the values itself.


def gene_use(model: Any, n_genes: int) -> GeneUse | None:
    """None if a step mixes the columns, or if the model neither selects nor is linear."""
    *steps, last = _steps(model)
    if hasattr(last, "_gene_use"):
        if steps:
            return None
        return last._gene_use()
    columns = np.arange(n_genes)
    for step in steps:
        if isinstance(step, SelectorMixin) and len(step.get_support()) == len(columns):
            columns = columns[step.get_support()]
        elif not _keeps_each_column(step, len(columns)):
            return None
    weights = getattr(last, "coef_", None)
    if weights is None:
        if any(isinstance(step, SelectorMixin) for step in steps):
            return GeneUse(columns, None, None)
        return None
    if sparse.issparse(weights):
        weights = weights.toarray()
    pulls = np.atleast_2d(weights)
    if pulls.shape[1] != len(columns):
        return None
    if not is_classifier(last):
        return GeneUse(columns, pulls, None)
    if len(last.classes_) == 2:
        pulls = np.concatenate([-pulls, pulls])
    elif hasattr(last, "support_") and getattr(last, "multiclass", "ovo") == "ovo":
        pulls = OneVsOne(len(last.classes_)).signs.T @ pulls / (len(last.classes_) - 1)
    return GeneUse(columns, pulls, last.classes_)


def gene_table(uses: list[GeneUse], names: Any, classes: NDArray | None, means: NDArray | None = None) -> pd.DataFrame:
    """The genes that any fold chose, the most often chosen and the heaviest first.

    A gene's direction is the class in which its mean is highest or, where the means are not known, the class that its
    weight favours. In a regression it is its weight's sign. `means` (classes, genes) stand in for the models' own.
    """
    n_uses = np.zeros(len(names))
    n_outputs = 1 if classes is None else len(classes)
    pulls = np.zeros((n_outputs, len(names)))
    for use in uses:
        if use.pulls is None:
            n_uses[use.columns] += 1
        else:
            n_uses[use.columns] += use.pulls.any(0)
            for row, pull in zip(_rows_of_classes(use, classes), use.pulls, strict=True):
                pulls[row][use.columns] += pull / len(uses)
    if means is None and classes is not None:
        means = _models_means(uses, classes, len(names))

    columns: dict[str, Any] = {"frequency": n_uses / len(uses), "weight": np.nan, "direction": None}
    if pulls.any() and classes is None:
        columns |= {"weight": np.abs(pulls[0]), "direction": np.sign(pulls[0]).astype(int)}
    elif pulls.any() and classes is not None:
        columns |= {"weight": pulls.max(0), "direction": classes[pulls.argmax(0)]}
    if means is not None and classes is not None:
        highest = np.nan_to_num(means, nan=-np.inf).argmax(0)
        favours_unknown = pulls.any(0) & np.isnan(means[pulls.argmax(0), np.arange(len(names))])
        columns["direction"] = classes[np.where(favours_unknown, pulls.argmax(0), highest)]
        columns |= {f"mean({name})": row for name, row in zip(classes, means, strict=True)}
    table = pd.DataFrame(columns, pd.Index(names, name="gene"))[n_uses > 0]
    return table.sort_values(["frequency", "weight"], ascending=False, kind="stable")


def gene_table_of_cohort(uses: list[GeneUse], cohort: Cohort) -> pd.DataFrame:
    """The same, with the cohort's own class means where the models have none."""
    means = None
    if cohort.classes is not None and any(use.means is None for use in uses):
        means = _class_means(cohort, len(cohort.classes))
    table = gene_table(uses, pd.RangeIndex(len(cohort.genes)), cohort.classes, means)
    if cohort.classes is None and table["weight"].isna().all():
        table["direction"] = _correlation_signs(cohort)[table.index]
    return table.set_axis(pd.Index(cohort.genes[table.index], name="gene"))


def genes_of(model: Any) -> pd.DataFrame:
    """The same table for one linear model, or a pipeline that ends in one."""
    names = input_names(model)
    use = gene_use(model, len(names))
    if use is None or use.pulls is None:
        raise ValueError("This model has no weight for each gene: it is not linear in them.")
    return gene_table([use], names, use.classes).drop(columns="frequency")


def input_names(model: Any) -> NDArray:
    """The names of a fitted model's columns, or else their numbers."""
    return getattr(model, "feature_names_in_", np.arange(getattr(model, "n_features_in_", 0)))


def _rows_of_classes(use: GeneUse, classes: NDArray | None) -> NDArray[np.int64]:
    """Where a fold's classes lie among all of them."""
    if classes is None:
        return np.zeros(1, np.int64)
    if use.classes is None:
        return np.arange(len(classes))
    return np.searchsorted(classes, use.classes)


def _models_means(uses: list[GeneUse], classes: NDArray, n_genes: int) -> NDArray[np.float64] | None:
    """(classes, genes): the class means of the folds that used each gene, averaged. None if no model has any."""
    sums = np.zeros((len(classes), n_genes))
    counts = np.zeros_like(sums)
    for use in uses:
        if use.means is not None:
            cells = np.ix_(_rows_of_classes(use, classes), use.columns)
            sums[cells] += np.nan_to_num(use.means)
            counts[cells] += ~np.isnan(use.means)
    if not counts.any():
        return None
    return sums / np.where(counts > 0, counts, np.nan)


def _class_means(cohort: Cohort, n_classes: int) -> NDArray[np.float64]:
    """(classes, genes), leaving out missing values."""
    samples = Samples.of(cohort.X, numeric=True)
    shares = np.eye(n_classes)[cohort.codes] / np.bincount(cohort.codes)
    with own_settings(samples.device):
        means = to_numpy(samples.placed().transposed_times(torch.from_numpy(shares).to(samples.device))).T
    incomplete = np.flatnonzero(np.isnan(means).any(0))
    if len(incomplete):
        values = samples.select(incomplete).on_host().data
        if sparse.issparse(values):
            values = values.toarray()
        means[:, incomplete] = pd.DataFrame(values).groupby(cohort.codes).mean()
    return means


def _correlation_signs(cohort: Cohort) -> NDArray:
    try:
        return SelectGenes(method="correlation").fit(cohort.X, cohort.y).direction_
    except ValueError:  # Missing values, which only the pipeline knows how to fill.
        return np.full(len(cohort.genes), None)


def _steps(model: Any) -> list[Any]:
    if hasattr(model, "best_estimator_"):
        return _steps(model.best_estimator_)
    if isinstance(model, Pipeline):
        return [inner for _, step in model.steps if step not in (None, "passthrough") for inner in _steps(step)]
    return [model]


def _keeps_each_column(step: Any, n_columns: int) -> bool:
    """Whether each column that comes out of a step stands for the one that went in at the same place."""
    if isinstance(step, FunctionTransformer):
        return _treats_columns_alike(step, n_columns)
    is_imputer = len(getattr(step, "statistics_", ())) == n_columns and not getattr(step, "add_indicator", True)
    if is_imputer:
        return not np.isnan(np.asarray(step.statistics_, float)).any()  # It drops a column that was empty.
    return isinstance(step, OneToOneFeatureMixin)


def _treats_columns_alike(step: FunctionTransformer, n_columns: int) -> bool:
    """Whether shuffling a function's input shuffles its output in the same way, as for a logarithm or a depth."""
    random = np.random.default_rng(0)
    values = 1 + random.random((3, n_columns))
    order = random.permutation(n_columns)
    cycle = np.roll(order, 1)[np.argsort(order)]  # It moves every column, so no other order of them passes.
    swap = np.r_[np.arange(n_columns)[1::-1], np.arange(2, n_columns)]

    def transformed(inputs: NDArray) -> NDArray:
        if hasattr(step, "feature_names_in_"):
            return np.asarray(step.transform(pd.DataFrame(inputs, columns=step.feature_names_in_)), float)
        return np.asarray(step.transform(inputs), float)

    try:
        outputs = transformed(values)
        is_alike = [np.allclose(transformed(values[:, moved]), outputs[:, moved]) for moved in (cycle, swap)]
    except Exception:  # It is the user's function, and may take only the real samples.
        return False
    return outputs.shape == values.shape and all(is_alike)
