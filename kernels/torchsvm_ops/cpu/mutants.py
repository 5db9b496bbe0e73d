"""k(x, x) for every single substitution of DNA sequences, from the few pairs of windows that one can bring near."""

import numpy as np
from numba import prange
from numpy.typing import NDArray
from torch import Tensor

from torchsvm_ops.cpu.lanes import compiled, launch, threaded
from torchsvm_ops.cpu.near_words import mismatches


def mutant_diagonals(out: Tensor, starts: Tensor, strands: Tensor, weights: Tensor, by_mismatches: Tensor) -> None:
    """Add to out[i, c] the k(x, x) of the sequence whose letter i is XORed with c.

    `strands` has a row of the words' codes and, if the kernel reads both, one of their reverse complements'.
    `by_mismatches` (length + 2,) is filled up with 0.
    """
    n_pairs = len(out) ** 2 // max(len(starts) - 1, 1)
    launch(_lane, _all_lanes, n_pairs, out, starts, strands, weights, by_mismatches)


@threaded
def _all_lanes(n_lanes: int, arguments: tuple) -> None:
    for lane in prange(n_lanes):
        _lane(np.int64(lane), n_lanes, *arguments)


@compiled
def _lane(
    lane: int, n_lanes: int, out: NDArray, starts: NDArray, strands: NDArray, weights: NDArray, by_mismatches: NDArray
) -> None:
    length = len(by_mismatches) - 2
    furthest = length  # The most mismatches that count.
    while furthest > 0 and by_mismatches[furthest] == 0:
        furthest -= 1
    for x in range(lane, len(starts) - 1, n_lanes):
        stop = starts[x + 1] - length + 1
        total = 0.0
        for strand in range(len(strands)):
            others = strands[strand]
            for i in range(starts[x], stop):
                code = strands[0, i]
                for j in range(i, stop):
                    mask = code ^ others[np.uint64(j)]
                    m = mismatches(mask)
                    if m > furthest + 1 + (j < i + length):  # Windows that overlap can both be changed.
                        continue
                    weight = (1.0 + (j > i)) * weights[i] * weights[j]  # Each pair stands for its mirror image too.
                    total += weight * by_mismatches[m]
                    if strand > 0 or j > i:
                        _add_changes(out, by_mismatches, weight, mask, i, j, strand)
        for position in range(starts[x], starts[x + 1]):
            for change in range(4):
                out[position, change] += total


@compiled
def _add_changes(out: NDArray, by_mismatches: NDArray, weight: float, mask: int, i: int, j: int, strand: int) -> None:
    """What each substitution does to the pair of windows i and j, whose codes differ by `mask`."""
    length = len(by_mismatches) - 2
    before = by_mismatches[mismatches(mask)]
    gap = max(j - i - length, 0)
    for step in range(j + length - i - gap):  # Over the positions in either window.
        position = i + step + gap * (step >= length)
        bits = 0  # The low bit of that base in each code. Complementing a base does not alter what XOR does to it.
        if position < i + length:
            bits = 1 << 2 * (i + length - 1 - position)
        if position >= j and strand == 0:
            bits ^= 1 << 2 * (j + length - 1 - position)
        elif position >= j:
            bits ^= 1 << 2 * (position - j)
        for change in range(1, 4):
            out[position, change] += weight * (by_mismatches[mismatches(mask ^ bits * change)] - before)
