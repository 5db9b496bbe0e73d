"""Which genes an expression model relies on, and which decided each sample."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from torchsvm.evaluation.genes import GeneUse, gene_table
from torchsvm.expression.fitted import FittedPipeline
from torchsvm.expression.prepared import NewSamples


def gene_use(fitted: FittedPipeline, classes: NDArray | None, unit: float) -> GeneUse:
    """`unit` turns a regression's scores into its target's units."""
    if fitted.weights is None:
        return GeneUse(fitted.columns, None, classes)
    return GeneUse(fitted.columns, unit * fitted.weights * fitted.spreads, classes)


def in_other_columns(use: GeneUse, columns: NDArray[np.int64]) -> GeneUse:
    """The same for a matrix that has each gene in this column. A gene that it lacks, at -1, is left out."""
    moved = columns[use.columns]
    if use.pulls is None:
        return GeneUse(moved[moved >= 0], None, use.classes)
    return GeneUse(moved[moved >= 0], use.pulls[:, moved >= 0], use.classes)


def genes_in_use(fitted: FittedPipeline, use: GeneUse, names: NDArray, class_means: NDArray) -> pd.DataFrame:
    def directions() -> NDArray:
        if use.classes is None:
            return np.full(len(names), None)
        return use.classes[class_means.argmax(0)]

    table = gene_table([use], names, use.classes, directions)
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
