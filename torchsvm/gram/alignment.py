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

    Centred, the weighted sum is as near as can be to the matrix of shared classes. What a kernel would score with the
    labels shuffled is taken off: any kernel's diagonal agrees with them, which would reward noise.
    """
    if len(samples) > MOST_SAMPLES:
        rows = np.sort(np.random.default_rng(0).choice(len(samples), MOST_SAMPLES, replace=False))
        samples = samples.take(rows)
        labels = labels[rows]
    n = len(samples)
    classes = np.eye(labels.max() + 1)[labels]
    classes -= classes.mean(0)
    overlaps, products, diagonals = _summaries(kernels, samples, np.c_[np.ones(n), classes], cache_size)
    if not np.isfinite(overlaps).all():
        raise ValueError("The kernels' values overflow. Scale X down, or lower gamma or degree.")
    row_sums = products[..., 0]
    totals = products[..., 0].sum(1)
    overlaps += np.outer(totals, totals) / n**2 - 2 * row_sums @ row_sums.T / n
    traces = diagonals.sum(1) - totals / n
    agreements = np.sum(products[..., 1:] * classes, (1, 2)) - traces * np.square(classes).sum() / (n - 1)

    varies = traces > 1e-10 * np.abs(diagonals).sum(1)
    variances = np.where(varies, traces / n, 1)
    weights = np.zeros(len(kernels))
    if varies.any():
        values, vectors = np.linalg.eigh((overlaps / np.outer(variances, variances))[np.ix_(varies, varies)])
        roots = np.sqrt(np.maximum(values, 1e-12 * values[-1]))
        weights[varies] = nnls(roots[:, None] * vectors.T, vectors.T @ (agreements / variances)[varies] / roots)[0]
    if not weights.any():  # No kernel does better than chance, so none is preferred.
        weights = varies + float(not varies.any())
    return weights / weights.sum(), variances


def _summaries(
    kernels: Sequence[Kernel], samples: Samples, vectors: NDArray[np.float64], cache_size: float | None
) -> tuple[NDArray[np.float64], ...]:
    """The matrices' inner products with each other, their products with the vectors, and their diagonals."""
    kernels = [kernel.centred(samples) for kernel in kernels]
    embedded = [kernel.embed(samples, torch.float64) for kernel in kernels]
    n = len(samples)
    right = torch.from_numpy(vectors).to(samples.device)
    tile_size = Budget.of(cache_size, torch.float64, samples.device, matrix_size=n * n).tile
    overlaps = right.new_zeros(len(kernels), len(kernels))
    products = right.new_zeros(len(kernels), *right.shape)
    diagonals = right.new_zeros(len(kernels), n)
    entries = max(tile_size // len(kernels), 256)
    walks = (tiles(kernel.tile, points, points, entries) for kernel, points in zip(kernels, embedded, strict=True))
    for each in zip(*walks, strict=True):
        (rows, columns, _), values = each[0], torch.stack([tile for *_, tile in each])
        overlaps.addmm_(values.flatten(1), values.flatten(1).T)
        products[:, rows] += values @ right[columns]
        on_diagonal = values.diagonal(rows.start - columns.start, 1, 2)
        diagonals[:, max(rows.start, columns.start) :][:, : on_diagonal.shape[1]] = on_diagonal
    return to_numpy(overlaps), to_numpy(products), to_numpy(diagonals)
