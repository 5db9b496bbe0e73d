"""What is kept of an expression model's fitted pipelines. Linear ones are their weights, and no sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from torchsvm.estimators.genes.scaling import GeneScaler, moments
from torchsvm.estimators.genes.selection import SelectGenes
from torchsvm.expression.blending import Blend, by_class
from torchsvm.expression.cells import Narrowing
from torchsvm.expression.gene_names import LEAST_SHARED
from torchsvm.expression.matrices import as_dense
from torchsvm.expression.nodes import with_nodes
from torchsvm.expression.prepared import PreparedRows
from torchsvm.expression.tuning import ranking_method
from torchsvm.runtime import CPU, own_settings, saved_as


@saved_as("Fitted")
@dataclass(frozen=True)
class FittedPipeline:
    """It takes prepared rows. Its scores are logits (samples, classes), or a regression's one.

    A linear model has `weights` and `biases`. Any other has the fields after those.
    """

    columns: NDArray[np.int64]  # The genes in use. The other arrays are for these.
    spreads: NDArray[np.float64]
    n_genes: int
    weights: NDArray[np.float64] | None = None
    biases: NDArray[np.float64] | None = None
    scaler: GeneScaler | None = None
    machine: Any = None
    sharpness: float = 1.0  # What the machine's scores are multiplied by,
    f_statistics: NDArray[np.float64] | None = None
    offsets: NDArray[np.float64] | float = 0.0  # and what is then added.

    @classmethod
    def of(cls, pipelines: Sequence[Pipeline], blend: Blend, values: Any, target: NDArray) -> Self:
        """From the blend's members, fitted to these samples. Only linear models can be several."""
        n_genes = values.shape[1]
        spreads = np.sqrt(moments(values)[1])
        columns, scaler, model = _steps(pipelines[0], n_genes)
        if not hasattr(model, "coef_"):
            f_statistics = SelectGenes(method=ranking_method(model)).fit(values, target).scores_
            return cls(
                columns,
                spreads[columns],
                n_genes,
                scaler=scaler,
                machine=model,
                sharpness=float(blend.factors[0]),
                f_statistics=f_statistics[columns],
                offsets=blend.offsets,
            )

        members = []
        for pipeline in pipelines:
            columns, scaler, model = _steps(pipeline, n_genes)
            members.append((Narrowing(columns, scaler.factors_), model))
        return cls.of_linear(members, blend, spreads)

    @classmethod
    def of_linear(cls, members: Sequence[tuple[Narrowing, Any]], blend: Blend, spreads: NDArray[np.float64]) -> Self:
        """From the blend's members, each a fitted linear model with what it was given of the genes."""
        n_genes = len(spreads)
        weights = np.zeros((len(blend.offsets), n_genes))
        biases = blend.offsets.copy()
        is_used = np.zeros(n_genes, bool)
        for ((columns, gene_factors), model), factor in zip(members, blend.factors, strict=True):
            terms = factor * np.c_[np.atleast_2d(as_dense(model.coef_)) * gene_factors, model.intercept_]
            if is_classifier(model):
                terms = by_class(terms.T).T
            weights[:, columns] += terms[:, :-1]
            biases += terms[:, -1]
            is_used[columns] = True
        if getattr(model, "l1_ratio", 0) and weights.any():  # A lasso needs only the genes that it gave a weight.
            is_used &= weights.any(0)
        columns = np.flatnonzero(is_used)
        return cls(columns, spreads[columns], n_genes, np.ascontiguousarray(weights[:, columns]), biases)

    @property
    def is_used(self) -> NDArray[np.bool_]:
        is_used = np.zeros(self.n_genes, bool)
        is_used[self.columns] = True
        return is_used

    @property
    def all_weights(self) -> NDArray[np.float64]:
        """(outputs, all genes): a linear model's weights, with 0 for a gene that is not in use."""
        assert self.weights is not None
        if len(self.columns) == self.n_genes:
            return self.weights
        weights = np.zeros((len(self.weights), self.n_genes))
        weights[:, self.columns] = self.weights
        return weights

    def known_share(self, rows: PreparedRows) -> NDArray[np.float64]:
        """(samples,) or (1,): about how much of the scores' variance is due to genes that are not missing."""
        if not rows.is_missing.any():
            return np.ones(1)
        pulls = self.is_used.astype(float)
        if self.weights is not None:
            pulls[self.columns] = np.square(self.weights * self.spreads).sum(0)
        return rows.known_share(pulls)

    def inputs(self, rows: PreparedRows) -> Any:
        """What the weights or the machine take."""
        chosen = rows.columns(self.columns)
        if self.weights is None:
            return self._scaled(chosen)
        if not rows.is_missing.any():
            return chosen
        means = rows.means[self.columns]
        return means + (as_dense(chosen) - means) * self._stretch(rows)

    def scores(self, rows: PreparedRows, nodes: NDArray[np.int64] | None = None) -> NDArray[np.float64]:
        """`nodes` are those of all the new samples, of which `rows` are some."""
        if self.biases is not None:
            weights = self.all_weights
            scores = rows.times(weights.T)
            if rows.is_missing.any():
                average = weights @ rows.means
                scores = average + (scores - average) * self._stretch(rows)
            return scores + self.biases
        parts: Any = [rows]
        if rows.pending is not None:
            parts = rows.in_parts(len(self.columns))
        return np.concatenate([self._machine_scores(part, nodes) for part in parts])

    def contributions(self, rows: PreparedRows, outputs: NDArray[np.int64]) -> NDArray[np.float64]:
        """(samples, genes in use): the slope of each sample's own output, times its distance from the mean."""
        inputs = as_dense(self.inputs(rows))
        distances = inputs - self._scaled(rows.means[None, self.columns])
        if self.weights is not None:
            return self.weights[outputs] * distances
        with own_settings(CPU), torch.enable_grad():
            points = torch.tensor(inputs, requires_grad=True)
            scores = self.sharpness * self.machine.to_module()(points).reshape(len(inputs), -1)
            if is_classifier(self.machine) and scores.shape[1] == 1:
                scores = torch.cat([-scores, scores], 1)
            [slopes] = torch.autograd.grad(scores[np.arange(len(inputs)), outputs].sum(), points)
        return slopes.numpy() * distances

    def _stretch(self, rows: PreparedRows) -> NDArray[np.float64]:
        """Filled-in means pull a linear score towards the average sample's. So the other genes make up for them."""
        return 1 / np.maximum(self.known_share(rows), LEAST_SHARED)[:, None]

    def _scaled(self, chosen: Any) -> Any:
        if self.scaler is None:
            return chosen
        return self.scaler.transform(chosen)

    def _machine_scores(self, rows: PreparedRows, nodes: NDArray[np.int64] | None) -> NDArray[np.float64]:
        inputs = self.inputs(rows)
        if nodes is not None:
            inputs = with_nodes(inputs, nodes[rows.rows])
        scores = self.sharpness * np.c_[self.machine._scores_like(inputs)]
        if is_classifier(self.machine):
            scores = by_class(scores)
        return scores + self.offsets


def _steps(pipeline: Pipeline, n_genes: int) -> tuple[NDArray[np.int64], Any, Any]:
    """A fitted pipeline's genes, its scaler and its model."""
    selector, scaler, model = (getattr(step, "step_", step) for step in pipeline)
    if selector is None:
        return np.arange(n_genes), scaler, model
    return selector.get_support(indices=True), scaler, model
