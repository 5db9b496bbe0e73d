"""From kernel values to the scores of many machines, and from those of class pairs to the classes' totals."""

import numpy as np
from numba import prange
from numpy.typing import NDArray
from torch import Tensor

from torchsvm_ops.cpu.lanes import compiled, launch, threaded


def add_terms(
    out: Tensor, starts: Tensor, rows: Tensor, weights: Tensor, tile: Tensor, first_row: int, first_column: int
) -> None:
    work = len(weights) * tile.shape[1]
    launch(_terms_lane, _terms_all_lanes, work, out, starts, rows, weights, tile, first_row, first_column)


def tally_pairs(scores: Tensor, n_classes: int) -> tuple[Tensor, Tensor]:
    votes = scores.new_empty(n_classes, scores.shape[1])
    sums = scores.new_empty(n_classes, scores.shape[1])
    _tally(votes.numpy(), sums.numpy(), scores.detach().numpy())
    return votes, sums


@threaded
def _terms_all_lanes(n_lanes: int, arguments: tuple) -> None:
    for lane in prange(n_lanes):
        _terms_lane(np.int64(lane), n_lanes, *arguments)


@compiled
def _terms_lane(
    lane: int,
    n_lanes: int,
    out: NDArray,
    starts: NDArray,
    rows: NDArray,
    weights: NDArray,
    tile: NDArray,
    first_row: int,
    first_column: int,
) -> None:
    """Indices are unsigned, so that Numba leaves out the wrap-around check and the loops vectorise."""
    width = np.uint64(tile.shape[1])
    offset = np.uint64(first_column)
    for output in range(np.uint64(len(out) * lane // n_lanes), np.uint64(len(out) * (lane + 1) // n_lanes)):
        for term in range(starts[output], starts[output + np.uint64(1)]):
            row = np.uint64(rows[term] - first_row)
            if row < np.uint64(len(tile)):
                weight = weights[term]
                for j in range(width):
                    out[output, offset + j] += weight * tile[row, j]


@compiled
def _tally(votes: NDArray, sums: NDArray, scores: NDArray) -> None:
    n_classes, n_samples = votes.shape
    for label in range(n_classes):
        for j in range(n_samples):
            votes[label, j] = label  # It starts with the votes of the pairs in which it is second.
            sums[label, j] = 0
    pair = 0
    for first in range(n_classes):
        for second in range(first + 1, n_classes):
            for j in range(n_samples):
                first_wins = scores[pair, j] > 0
                votes[first, j] += first_wins
                votes[second, j] -= first_wins
                sums[first, j] += scores[pair, j]
                sums[second, j] -= scores[pair, j]
            pair += 1
