"""Ranks genes for many tasks at once. A task is one set of labels and training samples. A higher score is better."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from torchsvm.estimators.base.multiclass import Scheme
from torchsvm.features import Features
from torchsvm.solvers import separate

SVM_TOL = 1e-6  # Which gene goes next can hang on a small difference.


class Moments:
    """A centred data matrix and its squares, from which F statistics are computed."""

    def __init__(self, features: Features) -> None:
        self.values = features.prepared(torch.float64, features.centre)
        self.squares = self.values.squared()

    def sums(self, weights: Tensor) -> Tensor:
        """Each gene's weighted sum over the samples: (..., genes), from weights (..., samples)."""
        return self.values.transposed_times(weights.flatten(0, -2).T).T.reshape(*weights.shape[:-1], -1)

    def f_statistics(self, contrasts: Tensor, is_training: Tensor) -> Tensor:
        """(tasks, genes): how much of each gene the contrasts (tasks, contrasts, samples) explain, beyond its mean.

        A task's contrasts are orthogonal, are 0 on samples that it does not train on, and span the constant.
        """
        training = is_training.double()
        norms = contrasts.square().sum(2, keepdim=True)
        n_training = training.sum(1, keepdim=True)
        n_contrasts = (norms > 0).sum(1)

        # The sums of squares of an analysis of variance, each (tasks, genes).
        total = self.squares.transposed_times(training.T).T
        of_mean = self.sums(training).square_().div_(n_training)
        explained = self.sums(contrasts * norms.clamp_min(1e-300).rsqrt()).square_().sum(1)
        return f_ratio(total, of_mean, explained, n_training, n_contrasts)


def f_ratio(total: Tensor, of_mean: Tensor, explained: Tensor, n_samples: Tensor, n_contrasts: Tensor) -> Tensor:
    """F, from each gene's sum of squares, and the parts of it that its mean and all the contrasts explain.

    The result takes the place of `explained`.
    """
    residual = (total - explained).clamp_min_(0)
    is_constant = total - of_mean <= 1e-12 * total
    ratio = explained.sub_(of_mean).clamp_min_(0).div_(residual)
    ratio.mul_((n_samples - n_contrasts) / (n_contrasts - 1))  # The degrees of freedom.
    return ratio.nan_to_num_(0.0, math.inf).masked_fill_(is_constant, 0)


def class_contrasts(labels: Tensor, is_training: Tensor, n_classes: int) -> Tensor:
    """(tasks, classes, samples): 1 for a class's training samples, and otherwise 0. The inputs are (tasks, samples)."""
    classes = torch.arange(n_classes, device=labels.device)[:, None]
    return ((labels[:, None] == classes) & is_training[:, None]).double()


def machine_signs(scheme: Scheme, labels: Tensor, is_training: Tensor) -> Tensor:
    """(tasks, machines, samples): +1 or -1 for each sample that a machine trains on, and 0 for the rest."""
    class_signs = torch.from_numpy(scheme.signs).to(labels.device)  # (machines, classes)
    return class_signs[:, labels].transpose(0, 1) * is_training[:, None]


def eliminate(
    squared_weights: Callable[[Tensor], Tensor], n_tasks: int, n_genes: int, step: float, device: torch.device
) -> Tensor:
    """(tasks, genes): the genes from best to worst, by recursive elimination of those with the smallest weights.

    `squared_weights` fits a model to some genes (tasks, genes left), and gives each one's squared weight. `step` is how
    many go in a round, or what share of those left. The first k are what an elimination that stopped at k would keep.
    """
    order = torch.arange(n_genes, device=device).repeat(n_tasks, 1)
    while n_genes > 1:
        remaining = order[:, :n_genes]
        by_weight = squared_weights(remaining).argsort(dim=1, descending=True, stable=True)
        order[:, :n_genes] = remaining.gather(1, by_weight)
        if step >= 1:
            n_genes -= int(step)
        else:
            n_genes -= max(int(step * n_genes), 1)
    return order


def stacked_weights(values: Tensor, bounds: Tensor, genes: Tensor) -> Tensor:
    """(tasks, genes chosen): the squared weights of linear SVMs on `genes`, summed over each task's machines.

    `values` (tasks or 1, genes, samples) are centred. `bounds` (tasks, machines, samples) is C times a sample's sign,
    and 0 where it takes no part.
    """
    chosen = gather_genes(values, genes)
    coef, _ = separate(chosen.mT @ chosen, bounds, tol=SVM_TOL)
    return (chosen @ coef.mT).square_().sum(2)


def gather_genes(values: Tensor, genes: Tensor) -> Tensor:
    """(tasks, genes chosen, samples), from (tasks or 1, genes, samples)."""
    task_offsets = torch.arange(len(values), device=genes.device)[:, None] * values.shape[1]
    return values.flatten(0, 1).index_select(0, (genes + task_offsets).flatten()).view(*genes.shape, -1)


def best_first(scores: Tensor, count: int) -> Tensor:
    """(rows, count): the columns of each row's highest scores, best first. Scores are float64 and not negative.

    A column's number replaces the last bits of its score. So ties, and scores that differ only by rounding, go to
    the later column as in scikit-learn, and there are only values to sort, which NumPy does five times faster.
    """
    column_bits = (1 << scores.shape[1].bit_length()) - 1
    keys = (scores.abs().view(torch.int64) & ~column_bits) | torch.arange(scores.shape[1], device=scores.device)
    if not keys.is_cpu:
        return keys.topk(count).values & column_bits
    keys.numpy().partition(-count)
    return torch.from_numpy(np.sort(keys.numpy()[:, -count:])).flip(1) & column_bits


def centred(values: Tensor) -> Tensor:
    """(..., samples) less its mean, which changes no SVM's weights and keeps large values from blurring small ones."""
    return values - values.mean(-1, keepdim=True)
