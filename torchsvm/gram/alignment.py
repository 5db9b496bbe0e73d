"""Weights for several kernels, by how well their sum lines up with the classes (Cortes et al., 2012)."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import nnls

from torchsvm.features import Samples, to_numpy
from torchsvm.gram.budget import Budget
from torchsvm.kernels import Kernel
from torchsvm.kernels.tiles import tiles

MOST_SAMPLES = 5000


def aligned_weights(
    kernels: Sequence[Kernel], samples: Samples, labels: NDArray[np.int64], cache_size: float | None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Weights that sum to 1, for the adapted kernels once each is divided by its variance; and those variances.

    Both are (kernels,). This is centred alignment: the centred, weighted sum is as near as can be to the matrix of
    shared classes. A kernel's expected score with shuffled labels is subtracted, because any kernel's diagonal agrees
    with the classes, which would reward noise.
    """
    if len(samples) > MOST_SAMPLES:
        rows = np.sort(np.random.default_rng(0).choice(len(samples), MOST_SAMPLES, replace=False))
        samples = samples.take(rows)
        labels = labels[rows]
    n = len(samples)
    classes = np.eye(labels.max() + 1)[labels]
    classes -= classes.mean(0)
    inner_products, products, diagonals = _summaries(kernels, samples, np.c_[np.ones(n), classes], cache_size)
    if not np.isfinite(inner_products).all():
        raise ValueError("The kernels' values overflow. Scale X down, or lower gamma or degree.")

    # The matrices are never held, so their centring is applied to these summaries.
    row_sums = products[..., 0]
    totals = row_sums.sum(1)
    inner_products += np.outer(totals, totals) / n**2 - 2 * row_sums @ row_sums.T / n
    traces = diagonals.sum(1) - totals / n
    by_chance = traces * np.square(classes).sum() / (n - 1)
    alignments = np.sum(products[..., 1:] * classes, (1, 2)) - by_chance

    varies = traces > 1e-10 * np.abs(diagonals).sum(1)
    variances = np.where(varies, traces / n, 1)
    weights = np.zeros(len(kernels))
    if varies.any():
        scaled_products = inner_products / np.outer(variances, variances)
        scaled_alignments = alignments / variances
        weights[varies] = _nonnegative_minimiser(scaled_products[np.ix_(varies, varies)], scaled_alignments[varies])
    if not weights.any():  # No kernel does better than chance, so none is preferred.
        if varies.any():
            weights[varies] = 1
        else:
            weights[:] = 1
    return weights / weights.sum(), variances


def _nonnegative_minimiser(matrix: NDArray[np.float64], linear: NDArray[np.float64]) -> NDArray[np.float64]:
    """The w >= 0 that minimises w' matrix w / 2 - linear'w, by least squares on a square root of the matrix."""
    values, vectors = np.linalg.eigh(matrix)
    roots = np.sqrt(np.maximum(values, 1e-12 * values[-1]))
    solution, _ = nnls(roots[:, None] * vectors.T, vectors.T @ linear / roots)
    return solution


def _summaries(
    kernels: Sequence[Kernel], samples: Samples, vectors: NDArray[np.float64], cache_size: float | None
) -> tuple[NDArray[np.float64], ...]:
    """What alignment needs of the kernel matrices, from one pass over their tiles.

    Returns their inner products with each other (kernels, kernels), their products with the vectors
    (kernels, samples, vectors), and their diagonals (kernels, samples).
    """
    kernels = [kernel.centred(samples) for kernel in kernels]
    embedded = [kernel.embed(samples, torch.float64) for kernel in kernels]
    n = len(samples)
    right = torch.from_numpy(vectors).to(samples.device)
    tile_size = Budget.of(cache_size, torch.float64, samples.device, matrix_size=n * n).tile
    inner_products = right.new_zeros(len(kernels), len(kernels))
    products = right.new_zeros(len(kernels), *right.shape)
    diagonals = right.new_zeros(len(kernels), n)
    entries = max(tile_size // len(kernels), 256)
    walks = (tiles(kernel.tile, points, points, entries) for kernel, points in zip(kernels, embedded, strict=True))
    for same_place in zip(*walks, strict=True):
        rows, columns, _ = same_place[0]
        values = torch.stack([tile for _, _, tile in same_place])
        inner_products.addmm_(values.flatten(1), values.flatten(1).T)
        products[:, rows] += values @ right[columns]
        on_diagonal = values.diagonal(rows.start - columns.start, 1, 2)
        first = max(rows.start, columns.start)
        diagonals[:, first : first + on_diagonal.shape[1]] = on_diagonal
    return to_numpy(inner_products), to_numpy(products), to_numpy(diagonals)
