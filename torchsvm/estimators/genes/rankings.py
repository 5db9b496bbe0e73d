"""Ranks genes for many sets of labels and training samples at once. Higher is better."""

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
    """What F statistics need of a data matrix."""

    def __init__(self, features: Features) -> None:
        self.values = features.prepared(torch.float64, features.centre)
        self.squares = self.values.squared()

    def sums(self, weights: Tensor) -> Tensor:
        """(..., genes), from weights (..., samples)."""
        return self.values.transposed_times(weights.flatten(0, -2).T).T.reshape(*weights.shape[:-1], -1)

    def f_statistics(self, contrasts: Tensor, is_training: Tensor) -> Tensor:
        """(tasks, genes): how much of each gene the contrasts (tasks, contrasts, samples) explain, beyond its mean.

        A task's contrasts are orthogonal, are 0 on samples that it does not train on, and span the constant.
        """
        training = is_training.double()
        norms = contrasts.square().sum(2, keepdim=True)
        size = training.sum(1, keepdim=True)
        n_contrasts = (norms > 0).sum(1)
        squares = self.squares.transposed_times(training.T).T
        of_mean = self.sums(training).square_().div_(size)
        explained = self.sums(contrasts * norms.clamp_min(1e-300).rsqrt()).square_().sum(1)
        left = (squares - explained).clamp_min_(0)
        is_constant = squares - of_mean <= 1e-12 * squares
        ratio = explained.sub_(of_mean).clamp_min_(0).div_(left).mul_((size - n_contrasts) / (n_contrasts - 1))
        return ratio.nan_to_num_(0.0, math.inf).masked_fill_(is_constant, 0)


def class_contrasts(labels: Tensor, is_training: Tensor, n_classes: int) -> Tensor:
    classes = torch.arange(n_classes, device=labels.device)[:, None]
    return ((labels[:, None] == classes) & is_training[:, None]).double()


def machine_signs(scheme: Scheme, labels: Tensor, is_training: Tensor) -> Tensor:
    """(tasks, machines, samples): +1 or -1 for each sample that a machine trains on, and 0 for the rest."""
    return torch.from_numpy(scheme.signs).to(labels.device)[:, labels].transpose(0, 1) * is_training[:, None]


def eliminate(
    squared_weights: Callable[[Tensor], Tensor], n_tasks: int, n_genes: int, step: float, device: torch.device
) -> Tensor:
    """(tasks, genes): the genes from best to worst, by dropping the lightest again and again.

    `squared_weights` fits to some genes (tasks, genes left). `step` is how many go, or what share of those left. The
    first k are what an elimination that stopped at k would keep.
    """
    order = torch.arange(n_genes, device=device).repeat(n_tasks, 1)
    while n_genes > 1:
        left = order[:, :n_genes]
        order[:, :n_genes] = left.gather(1, squared_weights(left).argsort(dim=1, descending=True, stable=True))
        n_genes -= max(int(step if step >= 1 else step * n_genes), 1)
    return order


def stacked_weights(values: Tensor, bounds: Tensor, genes: Tensor) -> Tensor:
    """`squared_weights` of linear SVMs on centred `values` (tasks or 1, genes, samples). See `separate` for bounds."""
    chosen = gather_genes(values, genes)
    coef, _ = separate(chosen.mT @ chosen, bounds, tol=SVM_TOL)
    return (chosen @ coef.mT).square_().sum(2)


def gather_genes(values: Tensor, genes: Tensor) -> Tensor:
    """(tasks, genes chosen, samples), from (tasks or 1, genes, samples)."""
    firsts = torch.arange(len(values), device=genes.device)[:, None] * values.shape[1]
    return values.flatten(0, 1).index_select(0, (genes + firsts).flatten()).view(*genes.shape, -1)


def best_first(scores: Tensor, count: int) -> Tensor:
    """The columns of each row's highest scores, which are float64 and not negative.

    A column's number replaces the last bits of its score. So ties, and scores that differ only by rounding, go to
    the later column as in scikit-learn, and there are only values to sort, which NumPy does five times faster.
    """
    spare = (1 << scores.shape[1].bit_length()) - 1
    keys = (scores.abs().view(torch.int64) & ~spare) | torch.arange(scores.shape[1], device=scores.device)
    if not keys.is_cpu:
        return keys.topk(count).values & spare
    keys.numpy().partition(-count)
    return torch.from_numpy(np.sort(keys.numpy()[:, -count:])).flip(1) & spare


def centred(values: Tensor) -> Tensor:
    """(..., samples) less its mean, which changes no SVM's weights and keeps large values from blurring small ones."""
    return values - values.mean(-1, keepdim=True)
