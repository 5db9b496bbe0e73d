"""What is kept of an expression model's fitted pipeline. A linear one is its weights, and no sample."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from torchsvm.estimators.genes.scaling import GeneScaler, moments
from torchsvm.estimators.genes.selection import SelectGenes
from torchsvm.expression.nodes import with_nodes
from torchsvm.expression.tuning import by_class
from torchsvm.runtime import CPU, own_settings, saved_as


@saved_as("Fitted")
@dataclass(frozen=True)
class FittedPipeline:
    """It takes prepared values of all genes. Its scores are logits (samples, classes), or a regression's one."""

    columns: NDArray[np.int64]  # The genes in use. The other arrays are for these.
    spreads: NDArray[np.float64]
    n_genes: int
    weights: NDArray[np.float64] | None = None
    biases: NDArray[np.float64] | None = None
    scaler: GeneScaler | None = None
    machine: Any = None
    sharpness: float = 1.0
    f_statistics: NDArray[np.float64] | None = None

    @classmethod
    def of(cls, pipeline: Pipeline, values: Any, target: NDArray, sharpness: float) -> Self:
        (select, scaler, model) = (getattr(step, "step_", step) for step in pipeline)
        n_genes = values.shape[1]
        if select is None:
            columns = np.arange(n_genes)
        else:
            columns = select.get_support(indices=True)
        spreads = np.sqrt(moments(values)[1][columns])
        if not hasattr(model, "coef_"):
            ranked = SelectGenes(method="anova" if is_classifier(model) else "correlation").fit(values, target)
            return cls(columns, spreads, n_genes, None, None, scaler, model, sharpness, ranked.scores_[columns])
        if sparse.issparse(model.coef_):
            weights = model.coef_.toarray()
        else:
            weights = model.coef_
        terms = sharpness * np.c_[weights * scaler.factors_, model.intercept_].astype(float)
        terms = by_class(terms.T).T if is_classifier(model) else terms
        return cls(columns, spreads, n_genes, terms[:, :-1].copy(), terms[:, -1].copy())

    @property
    def emphasis(self) -> NDArray[np.float64]:
        """For every gene, what a squared difference in it counts for."""
        emphasis = np.zeros(self.n_genes)
        if self.weights is not None:
            emphasis[self.columns] = np.square(self.weights).sum(0)
        elif self.scaler:
            emphasis[self.columns] = self.scaler.factors_**2
        else:
            emphasis[self.columns] = (
                self.machine.feature_importances_ / np.where(self.spreads > 0, self.spreads, 1) ** 2
            )
        return emphasis

    @property
    def pulls(self) -> NDArray[np.float64] | None:
        """For every gene, about how much of a linear model's scores' variance is due to it."""
        if self.weights is None:
            return None
        pulls = self.emphasis
        pulls[self.columns] *= self.spreads**2
        return pulls

    def inputs(self, values: Any) -> Any:
        """What the weights or the machine take."""
        if len(self.columns) == self.n_genes:
            chosen = values
        else:
            chosen = values[:, self.columns]
        if self.scaler:
            return self.scaler.transform(chosen)
        return chosen

    def scores(self, values: Any, nodes: NDArray[np.int64] | None = None) -> NDArray[np.float64]:
        if self.weights is not None:
            return self.inputs(values) @ self.weights.T + self.biases
        scores = self.sharpness * np.c_[self.machine._scores_like(with_nodes(self.inputs(values), nodes))]
        if is_classifier(self.machine):
            return by_class(scores)
        return scores

    def contributions(self, values: Any, outputs: NDArray[np.int64], means: NDArray[np.float64]) -> NDArray[np.float64]:
        """(samples, genes in use): the slope of each sample's own output, times its distance from the mean."""
        own, average = (
            self.inputs(part) for part in (values.toarray() if sparse.issparse(values) else values, means[None])
        )
        if self.weights is not None:
            return self.weights[outputs] * (own - average)
        with own_settings(CPU), torch.enable_grad():
            points = torch.tensor(own, requires_grad=True)
            scores = self.sharpness * self.machine.to_module()(points).reshape(len(own), -1)
            if is_classifier(self.machine) and scores.shape[1] == 1:
                scores = torch.cat([-scores, scores], 1)
            [slopes] = torch.autograd.grad(scores[np.arange(len(own)), outputs].sum(), points)
        return slopes.numpy() * (own - average)
