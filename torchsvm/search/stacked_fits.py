"""Thousands of small fits of a scaler, a gene selection and an `SVC`, each step as one batch of tensors."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor

from torchsvm.estimators.base.inputs import balanced_weights
from torchsvm.estimators.base.multiclass import scheme_for
from torchsvm.estimators.genes import rankings
from torchsvm.estimators.genes.scaling import GeneScaler, scaled_by_task, training_variance
from torchsvm.estimators.genes.selection import SelectGenes, by_gene
from torchsvm.estimators.svm.svc import SVC
from torchsvm.features import Samples, to_numpy
from torchsvm.kernels import RBF, Linear, Polynomial, Sigmoid
from torchsvm.kernels.tiles import fastest_tile
from torchsvm.kernels.vectors import DistanceKernel, gamma_for
from torchsvm.runtime import spans
from torchsvm.search.trial import grouped, parameters
from torchsvm.solvers import separate

_MILD_OFFSET = 100  # In standard deviations. Up to it, float64 products of uncentred values lose nothing that matters.


@dataclass(frozen=True)
class Recipe:
    scaler: StandardScaler | GeneScaler | None
    selector: SelectGenes | None
    scales_first: bool
    svc: SVC

    @classmethod
    def of(cls, estimator: Any) -> Self | None:
        """None if it does anything else."""
        if type(estimator) is Pipeline:
            *steps, svc = [step for _, step in estimator.steps]
        else:
            *steps, svc = [estimator]
        steps = [
            SelectGenes(step.k) if type(step) is SelectKBest and step.score_func is f_classif else step
            for step in steps
            if step not in (None, "passthrough")
        ]
        scalers, selectors = (
            [step for step in steps if type(step) in kinds] for kinds in ((StandardScaler, GeneScaler), (SelectGenes,))
        )
        try:
            for step in [*scalers, *selectors, *[svc] * (type(svc) is SVC)]:
                step._validate_params()
        except ValueError:  # A search passes over such a candidate, which only the search itself can do.
            return None
        is_plain = (
            len(steps) == len(scalers[:1] + selectors[:1])
            and all(selector.method != "correlation" for selector in selectors)
            and type(svc) is SVC
            and _is_stackable(svc)
            and svc.class_weight in (None, "balanced")
            and (svc.max_iter, svc.break_ties, hasattr(svc, "predict_proba")) == (-1, False, False)
        )
        if not is_plain:
            return None
        scales_first = bool(scalers and selectors and steps[0] is scalers[0] and selectors[0].method == "rfe")
        return cls(next(iter(scalers), None), next(iter(selectors), None), scales_first, svc)

    @property
    def ranking(self) -> tuple:
        """What its order of genes depends on. F is the same whatever the scale."""
        return self.selector and parameters(self.selector, but="k"), self.scales_first and self.scaler

    def n_kept(self, n_genes: int) -> int:
        if self.selector is None or self.selector.k == "all":
            return n_genes
        return min(self.selector.k, n_genes)


class StackedFits:
    """Values are (tasks or 1, genes, samples): every task sees all the samples, and trains on some."""

    def __init__(self, samples: Samples, n_classes: int) -> None:
        self.samples = samples
        self.n_classes = n_classes
        self.values = by_gene(samples)
        self.needs_centring = bool(self.values.mean(2).abs().max() > _MILD_OFFSET * self.values.std(2).mean())

    @cached_property
    def moments(self) -> rankings.Moments:
        return rankings.Moments(self.samples.features)

    def predict(self, recipes: list[Recipe], labels: NDArray[np.int64], is_training: NDArray[np.bool_]) -> NDArray:
        """(tasks, recipes, samples)"""
        (_, n_genes, n) = self.values.shape
        device = self.samples.device
        predicted = np.empty((len(labels), len(recipes), n), np.int16)
        n_machines = self.n_classes * (self.n_classes - 1) // 2
        for ranked_alike in grouped(range(len(recipes)), lambda r: recipes[r].ranking):
            first = recipes[ranked_alike[0]]
            most = max(recipes[r].n_kept(n_genes) for r in ranked_alike)
            is_one_for_all = first.selector is None and not any(recipes[r].scaler for r in ranked_alike)
            if is_one_for_all:
                held = 0
            else:
                if first.selector and first.selector.method == "rfe":
                    held = n_genes
                else:
                    held = most
            a_task = n * max(held, n, 8 * n_machines * len(ranked_alike))
            inputs = grouped(ranked_alike, lambda r: (recipes[r].n_kept(n_genes), recipes[r].scaler))
            paths = [grouped(same, lambda r: parameters(recipes[r].svc, but="C")) for same in inputs]
            for some in spans(len(labels), 4 * fastest_tile(device) // a_task):
                tasks = [torch.from_numpy(array[some]).to(device) for array in (labels, is_training)]
                values = self._best_genes(first, most, *tasks)
                for same, own_paths in zip(inputs, paths, strict=True):
                    own = scaled_by_task(
                        values[:, : recipes[same[0]].n_kept(n_genes)], recipes[same[0]].scaler, tasks[1]
                    )
                    for path in own_paths:
                        predicted[some, path] = to_numpy(self._winners([recipes[r].svc for r in path], own, *tasks))
        return predicted

    def _best_genes(self, recipe: Recipe, count: int, labels: Tensor, is_training: Tensor) -> Tensor:
        selector = recipe.selector
        n_genes = self.values.shape[1]
        if selector is None:
            return self.values
        if selector.method == "rfe":
            values = rankings.centred(
                scaled_by_task(self.values, recipe.scaler if recipe.scales_first else None, is_training)
            )
            signs = rankings.machine_signs(scheme_for(self.n_classes, "ovo"), labels, is_training)
            weights = partial(rankings.stacked_weights, values, selector.C * signs)
            best = rankings.eliminate(weights, len(labels), n_genes, selector.step, labels.device)[:, :count]
        else:
            parts = []
            for some in spans(len(labels), fastest_tile(labels.device) // (4 * n_genes)):
                contrasts = rankings.class_contrasts(labels[some], is_training[some], self.n_classes)
                parts.append(rankings.best_first(self.moments.f_statistics(contrasts, is_training[some]), count))
            best = torch.cat(parts)
        return rankings.gather_genes(self.values, best)

    def _winners(self, path: list[SVC], values: Tensor, labels: Tensor, is_training: Tensor) -> Tensor:
        """(tasks, models, samples), for models that differ only in C."""
        svc = path[0]
        (n_tasks, n) = labels.shape
        matrices = (
            _kernel_matrices(svc._kernel_object(), values, is_training, self.needs_centring)
            .expand(n_tasks, n, n)
            .contiguous()
        )
        scheme = scheme_for(self.n_classes, svc.multiclass)
        signs = rankings.machine_signs(scheme, labels, is_training)
        sizes = rankings.class_contrasts(labels, is_training, self.n_classes).sum(2)
        if svc.class_weight == "balanced":
            signs = signs * balanced_weights(sizes).gather(1, labels)[:, None]
        coef, biases = separate(matrices, torch.cat([model.C * signs for model in path], 1), tol=svc.tol)
        scores = (coef @ matrices + biases[..., None]).view(n_tasks, len(path), -1, n).mT
        if scores.shape[3] > 1 and svc.multiclass == "ovr":  # A class that was not trained on cannot win.
            scores = scores.masked_fill(sizes[:, None, None] == 0, -torch.inf)
        return scheme.winners(scores.flatten(0, 2)).view(n_tasks, len(path), n)


def _is_stackable(svc: SVC) -> bool:
    """Whether its kernel is a profile of dot products times gamma, and learns no more than that."""
    try:
        return type(svc._kernel_object()) in (Linear, Polynomial, RBF, Sigmoid)
    except ValueError:
        return False


def _kernel_matrices(kernel: Any, values: Tensor, is_training: Tensor, needs_centring: bool) -> Tensor:
    """The kernel at gamma = 1 is given statistics that have been multiplied by each task's own gamma."""
    is_unmoved_by_centring = kernel.is_linear or isinstance(kernel, DistanceKernel)
    if needs_centring and is_unmoved_by_centring:
        centred = rankings.centred(values)
    else:
        centred = values
    dots = centred.mT @ centred
    if kernel.is_linear:
        return dots
    if kernel.learns_from_samples:
        gamma = gamma_for(kernel.gamma, values.shape[1], training_variance(values, is_training))[:, None, None]
    else:
        gamma = kernel.resolved(Samples.of(values[0].T, numeric=True)).gamma
    norms = dots.diagonal(dim1=1, dim2=2)
    statistics = kernel.statistic_of_dots(dots, norms[:, :, None], norms[:, None])
    return replace(kernel, gamma=1.0).profile(statistics * gamma)
