"""Thousands of small fits of a scaler, a gene selection and an `SVC`, each step as one batch of tensors."""

from collections.abc import Iterator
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
    """The steps of one candidate: an `SVC`, after at most one scaler and one selector."""

    scaler: StandardScaler | GeneScaler | None
    selector: SelectGenes | None
    scales_first: bool  # Whether genes are ranked after scaling, by a method for which that matters.
    svc: SVC

    @classmethod
    def of(cls, estimator: Any) -> Self | None:
        """The estimator's recipe, or None if it does anything that a recipe cannot express."""
        if type(estimator) is Pipeline:
            *steps, svc = [step for _, step in estimator.steps]
        else:
            steps = []
            svc = estimator
        if type(svc) is not SVC:
            return None
        steps = [_as_select_genes(step) for step in steps if step not in (None, "passthrough")]
        scalers = [step for step in steps if type(step) in (StandardScaler, GeneScaler)]
        selectors = [step for step in steps if type(step) is SelectGenes]
        if len(scalers) > 1 or len(selectors) > 1 or len(steps) > len(scalers) + len(selectors):
            return None
        try:
            for step in [*steps, svc]:
                step._validate_params()
        except ValueError:  # A search passes over such a candidate, which only the search itself can do.
            return None

        scaler = next(iter(scalers), None)
        selector = next(iter(selectors), None)
        method = None if selector is None else selector.method
        if method == "correlation" or not _is_stackable(svc):
            return None
        scales_first = method == "rfe" and steps[0] is scaler
        return cls(scaler, selector, scales_first, svc)

    @property
    def ranking(self) -> tuple:
        """All that its order of genes depends on. The F statistic is the same whatever the scale."""
        if self.selector is None:
            return ()
        return parameters(self.selector, but="k"), self.scaler_before_ranking

    @property
    def scaler_before_ranking(self) -> StandardScaler | GeneScaler | None:
        return self.scaler if self.scales_first else None

    @property
    def only_rescales_dots(self) -> bool:
        """Whether every task's kernel matrix is a multiple of the same one."""
        scales_alike = isinstance(self.scaler, GeneScaler) and not self.scaler.standardize
        return self.selector is None and scales_alike and self.svc._kernel_object().is_linear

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

    @cached_property
    def dots(self) -> Tensor:
        """(samples, samples): the dot products over all genes. A linear SVM is the same for centred ones."""
        centred = rankings.centred(self.values)[0]
        return centred.T @ centred

    def predict(self, recipes: list[Recipe], labels: NDArray[np.int64], is_training: NDArray[np.bool_]) -> NDArray:
        """(tasks, recipes, samples): the predicted classes. `labels` and `is_training` are (tasks, samples)."""
        predicted = np.empty((len(labels), len(recipes), labels.shape[1]), np.int16)
        for batch, path, scores in self._paths(recipes, labels, is_training):
            scheme = scheme_for(self.n_classes, recipes[path[0]].svc.multiclass)
            predicted[batch, path] = to_numpy(scheme.winners(scores.flatten(0, 2)).view(scores.shape[:3]))
        return predicted

    def scores(self, recipes: list[Recipe], labels: NDArray[np.int64], is_training: NDArray[np.bool_]) -> NDArray:
        """(tasks, recipes, samples, machines): the raw scores of recipes that have the same multiclass scheme."""
        n_machines = len(scheme_for(self.n_classes, recipes[0].svc.multiclass).signs)
        found = np.empty((len(labels), len(recipes), labels.shape[1], n_machines))
        for batch, path, scores in self._paths(recipes, labels, is_training):
            found[batch, path] = to_numpy(scores)
        return found

    def _paths(
        self, recipes: list[Recipe], labels: NDArray[np.int64], is_training: NDArray[np.bool_]
    ) -> Iterator[tuple[slice, list[int], Tensor]]:
        """Some tasks, some recipes and their scores, until every recipe has been fitted to every task.

        Recipes are grouped three times, so that each step runs once for all that agree in it: by their ranking, then
        by the SVC's input, and then into paths that differ only in C.
        """
        n_genes = self.values.shape[1]
        device = self.samples.device
        for same_ranking in grouped(range(len(recipes)), lambda r: recipes[r].ranking):
            group = [recipes[r] for r in same_ranking]
            most_kept = max(recipe.n_kept(n_genes) for recipe in group)
            inputs = grouped(same_ranking, lambda r: (recipes[r].n_kept(n_genes), recipes[r].scaler))
            paths_by_input = [grouped(same, lambda r: parameters(recipes[r].svc, but="C")) for same in inputs]
            for batch in spans(len(labels), self._tasks_in_a_batch(group, most_kept)):
                batch_labels = torch.from_numpy(labels[batch]).to(device)
                batch_is_training = torch.from_numpy(is_training[batch]).to(device)
                ranked = self._best_genes(group[0], most_kept, batch_labels, batch_is_training)
                for same_input, paths in zip(inputs, paths_by_input, strict=True):
                    recipe = recipes[same_input[0]]
                    scaled = None
                    if not all(recipes[r].only_rescales_dots for r in same_input):
                        scaled = scaled_by_task(ranked[:, : recipe.n_kept(n_genes)], recipe.scaler, batch_is_training)
                    for path in paths:
                        models = [recipes[r].svc for r in path]
                        matrices = self._matrices(models[0], scaled, batch_is_training)
                        yield batch, path, self._path_scores(models, matrices, batch_labels, batch_is_training)

    def _tasks_in_a_batch(self, recipes: list[Recipe], most_kept: int) -> int:
        """How many tasks to fit at once, for recipes with one ranking. A task's largest tensor decides that."""
        _, n_genes, n_samples = self.values.shape
        selector = recipes[0].selector
        if selector is None and not any(recipe.scaler for recipe in recipes):
            genes_held = 0  # All tasks share one copy of the values.
        elif selector is not None and selector.method == "rfe":
            genes_held = n_genes
        else:
            genes_held = most_kept
        n_machines = self.n_classes * (self.n_classes - 1) // 2
        entries_per_task = n_samples * max(genes_held, n_samples, 8 * n_machines * len(recipes))
        return 4 * fastest_tile(self.samples.device) // entries_per_task

    def _best_genes(self, recipe: Recipe, count: int, labels: Tensor, is_training: Tensor) -> Tensor:
        """(tasks, count, samples): the values of each task's best genes, best first. With no selector, all the
        values."""
        selector = recipe.selector
        n_genes = self.values.shape[1]
        if selector is None:
            return self.values
        if selector.method == "rfe":
            values = rankings.centred(scaled_by_task(self.values, recipe.scaler_before_ranking, is_training))
            signs = rankings.machine_signs(scheme_for(self.n_classes, "ovo"), labels, is_training)
            weights = partial(rankings.stacked_weights, values, selector.C * signs)
            best = rankings.eliminate(weights, len(labels), n_genes, selector.step, labels.device)[:, :count]
        else:
            parts = []
            for batch in spans(len(labels), fastest_tile(labels.device) // (4 * n_genes)):
                contrasts = rankings.class_contrasts(labels[batch], is_training[batch], self.n_classes)
                parts.append(rankings.best_first(self.moments.f_statistics(contrasts, is_training[batch]), count))
            best = torch.cat(parts)
        return rankings.gather_genes(self.values, best)

    def _matrices(self, svc: SVC, scaled: Tensor | None, is_training: Tensor) -> Tensor:
        """(tasks or 1, samples, samples): the kernel matrices. `scaled` is None for `Recipe.only_rescales_dots`."""
        if scaled is not None:
            return _kernel_matrices(svc._kernel_object(), scaled, is_training, self.needs_centring)
        shares = is_training / is_training.sum(1, keepdim=True).double()
        mean_squares = shares @ self.dots.diagonal()
        variances = mean_squares - ((shares @ self.dots) * shares).sum(1)
        return self.dots * torch.where(variances > 1e-12 * mean_squares, 1 / variances, 0.0)[:, None, None]

    def _path_scores(self, path: list[SVC], matrices: Tensor, labels: Tensor, is_training: Tensor) -> Tensor:
        """(tasks, models, samples, machines): the scores of models that differ only in C."""
        svc = path[0]
        n_tasks, n = labels.shape
        matrices = matrices.expand(n_tasks, n, n).contiguous()
        scheme = scheme_for(self.n_classes, svc.multiclass)
        signs = rankings.machine_signs(scheme, labels, is_training)
        class_sizes = rankings.class_contrasts(labels, is_training, self.n_classes).sum(2)
        if svc.class_weight == "balanced":
            signs = signs * balanced_weights(class_sizes).gather(1, labels)[:, None]
        coef, biases = separate(matrices, torch.cat([model.C * signs for model in path], 1), tol=svc.tol)
        scores = coef @ matrices + biases[..., None]
        scores = scores.view(n_tasks, len(path), -1, n).mT
        if scores.shape[3] > 1 and svc.multiclass == "ovr":  # A class that was not trained on cannot win.
            scores = scores.masked_fill(class_sizes[:, None, None] == 0, -torch.inf)
        return scores


def _as_select_genes(step: Any) -> Any:
    """scikit-learn's selection by F statistic as ours, which picks the same genes. Any other step as it is."""
    if type(step) is SelectKBest and step.score_func is f_classif:
        return SelectGenes(step.k, method="anova")
    return step


def _is_stackable(svc: SVC) -> bool:
    """Whether `StackedFits` gives this model's predictions."""
    try:
        kernel = svc._kernel_object()
    except ValueError:
        return False
    return (
        type(kernel) in (Linear, Polynomial, RBF, Sigmoid)  # They depend on dot products, and learn only gamma.
        and svc.class_weight in (None, "balanced")
        and svc.max_iter == -1
        and not svc.break_ties
        and not hasattr(svc, "predict_proba")
    )


def _kernel_matrices(kernel: Any, values: Tensor, is_training: Tensor, needs_centring: bool) -> Tensor:
    """(tasks or 1, samples, samples): each task's kernel matrix.

    A kernel object has one gamma, and each task may have its own. So the dot products or distances are multiplied by
    the task's gamma, and given to the kernel at gamma = 1.
    """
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
