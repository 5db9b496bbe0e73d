"""Which genes an expression model relies on, and which decided each sample."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from torchsvm.evaluation.genes import GeneUse, gene_table
from torchsvm.expression.fitted import FittedPipeline
from torchsvm.expression.prepared import NewSamples


def gene_use(
    fitted: FittedPipeline, classes: NDArray | None, unit: float, class_means: NDArray, overall_means: NDArray
) -> GeneUse:
    """`unit` turns a regression's scores into its target's units."""
    use = GeneUse(fitted.columns, None, classes)
    if fitted.weights is not None:
        use = use._replace(pulls=unit * fitted.weights * fitted.spreads)
    if classes is None:
        return use
    # For a class of one or two samples a model keeps the overall means, since its own would give the samples away.
    is_withheld = np.isclose(class_means, overall_means, atol=1e-5).all(1, keepdims=True)
    return use._replace(means=np.where(is_withheld, np.nan, class_means[:, fitted.columns]))


def in_other_columns(use: GeneUse, columns: NDArray[np.int64]) -> GeneUse:
    """The same for a matrix that has each gene in this column. A gene that it lacks, at -1, is left out."""
    moved = columns[use.columns]
    is_there = moved >= 0
    if use.pulls is not None:
        use = use._replace(pulls=use.pulls[:, is_there])
    if use.means is not None:
        use = use._replace(means=use.means[:, is_there])
    return use._replace(columns=moved[is_there])


def genes_in_use(fitted: FittedPipeline, use: GeneUse, names: NDArray) -> pd.DataFrame:
    table = gene_table([use], names, use.classes)
    if use.pulls is None:
        if hasattr(fitted.machine, "feature_importances_"):
            measure = {"importance": fitted.machine.feature_importances_}
        else:
            measure = {"F": fitted.f_statistics}
        table = table.assign(**measure).sort_values(list(measure), ascending=False, kind="stable")
    return table.drop(columns="frequency").dropna(axis=1, how="all")


def top_contributions(
    fitted: FittedPipeline, samples: NewSamples, winners: NDArray[np.int64], top: int
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """(samples, top), twice: the genes that moved the score of each sample's winning class most, and by how much."""
    genes = []
    amounts = []
    for run in samples.runs():
        for rows in run.in_parts(len(fitted.columns)):
            contributions = fitted.contributions(rows, winners[rows.rows])
            largest = np.argsort(-np.abs(contributions), kind="stable")[:, :top]
            genes.append(fitted.columns[largest])
            amounts.append(np.take_along_axis(contributions, largest, 1))
    return np.concatenate(genes), np.concatenate(amounts)
