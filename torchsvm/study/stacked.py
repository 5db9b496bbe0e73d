"""The usual small study, fitted to thousands of labellings at once.

That is an `SVC`, searched or not, with or without a scaler and gene selection.
It gives the predictions that fitting them one by one would, with no object for any single fit.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.model_selection import GridSearchCV, ParameterGrid, check_cv
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor

from torchsvm.estimators.multiclass import scheme_for
from torchsvm.estimators.svc import SVC
from torchsvm.features import Samples, to_numpy
from torchsvm.kernels import RBF, Linear, Polynomial, Sigmoid
from torchsvm.kernels.tiles import fastest_tile
from torchsvm.runtime import choose_device, own_settings, spans
from torchsvm.search.trial import grouped, n_rows, parameters
from torchsvm.solvers import separate
from torchsvm.study import rankings
from torchsvm.study.folds import QuickSplitter, Split
from torchsvm.study.scaling import GeneScaler, gene_factors
from torchsvm.study.selection import MOST_STACKED, SelectGenes, by_gene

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
        *steps, svc = [step for _, step in estimator.steps] if type(estimator) is Pipeline else [estimator]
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
            and type(svc._kernel_object()) in (Linear, Polynomial, RBF, Sigmoid)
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
        return n_genes if self.selector is None or self.selector.k == "all" else min(self.selector.k, n_genes)


@dataclass(frozen=True)
class Study:
    recipes: list[Recipe]
    search: GridSearchCV | None

    @classmethod
    def of(cls, estimator: Any, X: Any) -> Self | None:
        """None if the estimator is not of this kind, or there are too many samples."""
        search = estimator if isinstance(estimator, GridSearchCV) else None
        candidates = [estimator]
        if search:
            if search.scoring not in (None, "accuracy", "balanced_accuracy") or search.refit is not True:
                return None
            grid = ParameterGrid(search.param_grid)
            candidates = [clone(search.estimator).set_params(**clone(candidate, safe=False)) for candidate in grid]
        recipes = [recipe for candidate in candidates if (recipe := Recipe.of(candidate))]
        return cls(recipes, search) if len(recipes) == len(candidates) and n_rows(X) <= MOST_STACKED else None

    def predict(
        self, X: Any, labellings: Sequence[NDArray], splits: Sequence[list[Split]], groups: Any
    ) -> list[NDArray]:
        """For each labelling, in classes counted from 0, and each of its splits, the test samples' predictions."""
        tasks, n_inner = [], []
        splitter = self.search and QuickSplitter(check_cv(self.search.cv, labellings[0], classifier=True))
        for y, own in zip(labellings, splits, strict=True):
            for train, test in own:
                inner = splitter.split(y[train], None if groups is None else groups[train]) if splitter else []
                tasks += [(y, train, test), *((y, train[fitted], train[scored]) for fitted, scored in inner)]
                n_inner.append(len(inner))

        samples = Samples.of(X, numeric=True)
        work = samples.cost_against(len(samples) * len(tasks))
        samples = samples.to(choose_device(self.recipes[0].svc.device, work=work, data_device=samples.device))
        labels, is_training = np.array([y for y, *_ in tasks]), np.zeros((len(tasks), len(samples)), bool)
        for row, (_, train, _) in zip(is_training, tasks, strict=True):
            row[train] = True
        with own_settings(samples.device):
            predicted = _Fits(samples, int(labels.max()) + 1).predict(self.recipes, labels, is_training)

        answers, first = [], 0
        for count in n_inner:
            inner_tasks = range(first + 1, first + 1 + count)
            scores = [self._scores(predicted[t][:, tasks[t][2]], labels[t, tasks[t][2]]) for t in inner_tasks]
            best = np.stack(scores, 1).mean(1).argmax() if scores else 0
            answers.append(predicted[first, best, tasks[first][2]])
            first += 1 + count
        return answers

    def _scores(self, predicted: NDArray, truth: NDArray) -> NDArray[np.float64]:
        """(candidates,)"""
        if self.search and self.search.scoring == "balanced_accuracy":
            return np.mean([np.mean(predicted[:, truth == label] == label, 1) for label in np.unique(truth)], 0)
        return (predicted == truth).sum(1) / len(truth)


class _Fits:
    """Values are (tasks or 1, genes, samples): every task sees all the samples, and trains on some."""

    def __init__(self, samples: Samples, n_classes: int) -> None:
        self.samples, self.n_classes, self.values = samples, n_classes, by_gene(samples)
        self.needs_centring = bool(self.values.mean(2).abs().max() > _MILD_OFFSET * self.values.std(2).mean())

    @cached_property
    def moments(self) -> rankings.Moments:
        return rankings.Moments(self.samples.features)

    def predict(self, recipes: list[Recipe], labels: NDArray[np.int64], is_training: NDArray[np.bool_]) -> NDArray:
        """(tasks, recipes, samples)"""
        (_, n_genes, n), device = self.values.shape, self.samples.device
        predicted = np.empty((len(labels), len(recipes), n), np.int16)
        n_machines = self.n_classes * (self.n_classes - 1) // 2
        for ranked_alike in grouped(range(len(recipes)), lambda r: recipes[r].ranking):
            first = recipes[ranked_alike[0]]
            most = max(recipes[r].n_kept(n_genes) for r in ranked_alike)
            is_one_for_all = first.selector is None and not any(recipes[r].scaler for r in ranked_alike)
            held = 0 if is_one_for_all else n_genes if first.selector and first.selector.method == "rfe" else most
            a_task = n * max(held, n, 8 * n_machines * len(ranked_alike))
            inputs = grouped(ranked_alike, lambda r: (recipes[r].n_kept(n_genes), recipes[r].scaler))
            paths = [grouped(same, lambda r: parameters(recipes[r].svc, but="C")) for same in inputs]
            for some in spans(len(labels), 4 * fastest_tile(device) // a_task):
                tasks = [torch.from_numpy(array[some]).to(device) for array in (labels, is_training)]
                values = self._best_genes(first, most, *tasks)
                for same, own_paths in zip(inputs, paths, strict=True):
                    own = _scaled(values[:, : recipes[same[0]].n_kept(n_genes)], recipes[same[0]].scaler, tasks[1])
                    for path in own_paths:
                        predicted[some, path] = to_numpy(self._winners([recipes[r].svc for r in path], own, *tasks))
        return predicted

    def _best_genes(self, recipe: Recipe, count: int, labels: Tensor, is_training: Tensor) -> Tensor:
        selector, n_genes = recipe.selector, self.values.shape[1]
        if selector is None:
            return self.values
        if selector.method == "rfe":
            values = rankings.centred(_scaled(self.values, recipe.scaler if recipe.scales_first else None, is_training))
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
        svc, (n_tasks, n) = path[0], labels.shape
        matrices = (
            _kernel_matrices(svc._kernel_object(), values, is_training, self.needs_centring)
            .expand(n_tasks, n, n)
            .contiguous()
        )
        scheme = scheme_for(self.n_classes, svc.multiclass)
        signs = rankings.machine_signs(scheme, labels, is_training)
        sizes = rankings.class_contrasts(labels, is_training, self.n_classes).sum(2)
        if svc.class_weight == "balanced":
            weights = sizes.sum(1, keepdim=True) / ((sizes > 0).sum(1, keepdim=True) * sizes.clamp_min(1))
            signs = signs * weights.gather(1, labels)[:, None]
        coef, biases = separate(matrices, torch.cat([model.C * signs for model in path], 1), tol=svc.tol)
        scores = (coef @ matrices + biases[..., None]).view(n_tasks, len(path), -1, n).mT
        if scores.shape[3] > 1 and svc.multiclass == "ovr":  # A class that was not trained on cannot win.
            scores = scores.masked_fill(sizes[:, None, None] == 0, -torch.inf)
        return scheme.winners(scores.flatten(0, 2)).view(n_tasks, len(path), n)


def _scaled(values: Tensor, scaler: StandardScaler | GeneScaler | None, is_training: Tensor) -> Tensor:
    if scaler is None:
        return values
    shares, origins = (is_training / is_training.sum(1, keepdim=True).double())[:, None], values[..., :1]
    near = values - origins  # A first sample is near enough to the mean for the squares to keep their digits.
    means = _averages(near, shares)
    means, variances = means + origins[..., 0], _averages(near.square_(), shares) - means.square()
    if isinstance(scaler, GeneScaler):
        return values * gene_factors(means, variances, standardize=scaler.standardize)[..., None]
    varies = variances > 1e-14 * (means - origins[..., 0]).square()
    factors = torch.where(varies & scaler.with_std, variances.rsqrt(), 1.0)[..., None]
    return (values - means[..., None]).mul_(factors) if scaler.with_mean else values * factors


def _averages(values: Tensor, shares: Tensor) -> Tensor:
    """(tasks, genes). Values that all tasks share take one product."""
    return shares[:, 0] @ values[0].T if len(values) == 1 else (shares @ values.mT)[:, 0]


def _kernel_matrices(kernel: Any, values: Tensor, is_training: Tensor, needs_centring: bool) -> Tensor:
    """The kernel at gamma = 1 is given statistics that have been multiplied by each task's own gamma."""
    gamma: Any = 0.5 / kernel.sigma**2 if getattr(kernel, "sigma", None) else getattr(kernel, "gamma", 1.0)
    if gamma == "auto":
        gamma = 1 / values.shape[1]
    elif gamma == "scale":
        shares, shifted = is_training / is_training.sum(1, keepdim=True).double(), values - values.mean()
        variances = (shifted.square().mean(1) * shares).sum(1) - (shifted.mean(1) * shares).sum(1).square()
        gamma = 1 / torch.where(variances > 0, values.shape[1] * variances, 1.0)[:, None, None]
    if needs_centring and isinstance(kernel, Linear | RBF):
        values = rankings.centred(values)
    dots = values.mT @ values
    if isinstance(kernel, Linear):
        return dots
    norms = dots.diagonal(dim1=1, dim2=2)
    return replace(kernel, gamma=1.0).profile(kernel.statistic_of_dots(dots, norms[:, :, None], norms[:, None]) * gamma)
