"""Explains an RBF on DNA words, by visiting only the support's words that are near a sequence's.

A word's code has two bits a base, so XOR with a mask changes some bases. Each window tries every mask against a bitmap
of the words that the support has. That is thousands of steps, where comparing it with every word takes millions.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import prange, types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic
from numpy.typing import NDArray
from torch import Tensor

from torchsvm_ops.cpu.lanes import compiled, launch, threaded
from torchsvm_ops.cpu.simd import prefetch

_LOW_BITS = 0x5555555555555555  # Of each base.


class WordIndex(NamedTuple):
    """Where the support's words occur. Bit c of `present` says whether the word with the code c does.

    The r-th word that is present has the occurrences `firsts[r]:firsts[r + 1]`.
    """

    present: Tensor  # int64.
    ranks: Tensor  # int32: the number of bits set before each entry of `present`.
    firsts: Tensor  # int64.
    occurrences: Tensor  # int32: the support sequence's number times 256, plus the word's weight there.
    scales: Tensor  # (support,): what normalises each support sequence.
    coefficients: Tensor  # (support,)


class Neighbourhood(NamedTuple):
    """The masks that lead to the words to visit, and the kernel exp(gamma * (s - 1)) of a normalised sum s."""

    masks: Tensor  # int64, by the number of bases that they change.
    n_counted: int  # How many of the first lead to words that count in the kernel itself.
    by_mismatches: Tensor  # (length + 2,), filled up with 0.
    gamma: float


def rbf_votes(
    out: Tensor, words: tuple[Tensor, ...], scales: Tensor, strengths: Tensor, near: Neighbourhood, index: WordIndex
) -> None:
    """Add to `out` (letters, 4) the votes of the support's words, each times the RBF's slope at its sequence.

    `words` is `starts, codes, weights`, and `scales` (sequences,) normalise them. A word that differs from the window
    in m other bases votes for its own base, by `strengths[0, m]` if the window has that too, else `strengths[1, m]`.
    """
    arguments: tuple = (out, *words, scales, strengths, *near, *index)
    launch(_vote_lane, _vote_all_lanes, len(out) * len(near.masks), *arguments)


def rbf_mutants(out: Tensor, words: tuple[Tensor, ...], scales: Tensor, near: Neighbourhood, index: WordIndex) -> None:
    """out[i, c] = the score, without the bias, of the sequence whose letter i is XORed with c.

    `words` is `starts, codes, weights`, and `scales` (letters, 4) normalise those mutants.
    """
    arguments: tuple = (out, *words, scales, *near, *index)
    launch(_mutant_lane, _mutant_all_lanes, len(out) * len(near.masks), *arguments)


@threaded
def _vote_all_lanes(n_lanes: int, arguments: tuple) -> None:
    for lane in prange(n_lanes):
        _vote_lane(np.int64(lane), n_lanes, *arguments)


@threaded
def _mutant_all_lanes(n_lanes: int, arguments: tuple) -> None:
    for lane in prange(n_lanes):
        _mutant_lane(np.int64(lane), n_lanes, *arguments)


@intrinsic
def _count_ones(context: Any, value: Any) -> Any:
    """The processor's own instruction, for which Numba has no name."""
    return types.int64(types.int64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@compiled
def changed_bases(mask: int) -> int:
    """The low bit of each base that the mask changes."""
    return (mask | mask >> 1) & _LOW_BITS


@compiled
def mismatches(mask: int) -> int:
    return _count_ones(changed_bases(mask))


@compiled
def _find(found: NDArray, code: int, masks: NDArray, index: tuple) -> np.int64:
    """Fill rows of `found` with a mask that leads to a word of the support, and the span of its occurrences.

    No loop branches, so the processor waits for many loads at once. Returns the number of rows.
    """
    present, ranks, firsts, occurrences = index[:4]
    count = np.uint64(0)
    for mask in masks:
        word = code ^ mask
        found[count, 0] = mask
        count += np.uint64(present[np.uint64(word >> 6)] >> (word & 63) & 1)
    for row in range(count):
        word = code ^ found[row, 0]
        earlier = present[np.uint64(word >> 6)] & ((1 << (word & 63)) - 1)
        rank = ranks[np.uint64(word >> 6)] + _count_ones(earlier)
        found[row, 1] = rank
        prefetch(firsts, rank)
    for row in range(count):
        rank = found[row, 1]
        found[row, 1] = firsts[np.uint64(rank)]
        found[row, 2] = firsts[np.uint64(rank + 1)]
        prefetch(occurrences, found[row, 1])
    return np.int64(count)


@compiled
def _sums_with_support(
    sums: NDArray,
    found: NDArray,
    codes: NDArray,
    weights: NDArray,
    masks: NDArray,
    by_mismatches: NDArray,
    index: tuple,
) -> None:
    """One sequence's kernel values with the support, before normalising."""
    occurrences = index[3]
    sums[:] = 0.0
    for i in range(len(codes)):
        if weights[i] == 0:
            continue
        for row in range(_find(found, codes[i], masks, index)):
            weight = by_mismatches[np.uint64(mismatches(found[row, 0]))] * weights[i]
            for place in range(np.uint64(found[row, 1]), np.uint64(found[row, 2])):
                sums[np.uint64(occurrences[place] >> 8)] += weight * (occurrences[place] & 255)


@compiled
def _vote_lane(
    lane: int,
    n_lanes: int,
    out: NDArray,
    starts: NDArray,
    codes: NDArray,
    weights: NDArray,
    scales: NDArray,
    strengths: NDArray,
    masks: NDArray,
    n_counted: int,
    by_mismatches: NDArray,
    gamma: float,
    *index: NDArray,
) -> None:
    """A sequence takes two passes: one for its similarities with the support, and one for the votes."""
    occurrences, support_scales, coefficients = index[3:]
    same = strengths[0]
    other = strengths[1]
    length = len(by_mismatches) - 2
    found = np.empty((len(masks) + 1, 3), np.int64)
    slopes = np.empty(len(coefficients))
    votes = np.empty((length, 4))  # A window's, by the base's place in the code and its XOR with the window's own.
    for x in range(lane, len(scales), n_lanes):
        span = slice(starts[x], starts[x + 1])
        _sums_with_support(slopes, found, codes[span], weights[span], masks[:n_counted], by_mismatches, index)
        for z in range(len(slopes)):
            similarity = slopes[z] * support_scales[z] * scales[x]
            slopes[z] = 0.0
            if similarity > 0:  # The slope of the chord of exp(gamma * (s - 1)), from 0 to the similarity.
                chord = np.expm1(gamma * similarity) / similarity * np.exp(-gamma)
                slopes[z] = chord * coefficients[z] * support_scales[z]
        for i in range(starts[x], starts[x + 1]):
            if weights[i] == 0:
                continue
            votes[:] = 0.0
            for_every_base = 0.0  # As if all matched. Where one does not, it is taken back.
            for row in range(_find(found, codes[i], masks, index)):
                value = 0.0
                for place in range(np.uint64(found[row, 1]), np.uint64(found[row, 2])):
                    value += slopes[np.uint64(occurrences[place] >> 8)] * (occurrences[place] & 255)
                mask = found[row, 0]
                m = mismatches(mask)
                for_every_base += value * same[m]
                changed = changed_bases(mask)
                for _ in range(m):
                    bit = trailing_zeros(changed)
                    changed &= changed - 1
                    votes[np.uint64(bit >> 1), 0] -= value * same[m]
                    votes[np.uint64(bit >> 1), np.uint64(mask >> bit & 3)] += value * other[m - 1]
            for base in range(length):
                votes[base, 0] += for_every_base
                letter = codes[i] >> 2 * base & 3
                for change in range(4):
                    out[i + length - 1 - base, letter ^ change] += weights[i] * votes[base, change]


@compiled
def _mutant_lane(
    lane: int,
    n_lanes: int,
    out: NDArray,
    starts: NDArray,
    codes: NDArray,
    weights: NDArray,
    scales: NDArray,
    masks: NDArray,
    n_counted: int,
    by_mismatches: NDArray,
    gamma: float,
    *index: NDArray,
) -> None:
    """A position is scored as soon as its last window has been, so `changes` holds only one word's positions."""
    occurrences, support_scales, coefficients = index[3:]
    length = len(by_mismatches) - 2
    found = np.empty((len(masks) + 1, 3), np.int64)
    sums = np.empty(len(coefficients))
    # What a substitution adds to `sums`, by position and XOR. Row 0 of a position is for all three substitutions.
    changes = np.zeros((length, 4, len(coefficients)))
    slots = np.empty(length, np.uint64)  # Each base's position in `changes`, by its place in the window's code.
    for x in range(lane, len(starts) - 1, n_lanes):
        span = slice(starts[x], starts[x + 1])
        _sums_with_support(sums, found, codes[span], weights[span], masks[:n_counted], by_mismatches, index)
        for i in range(starts[x], starts[x + 1]):
            for base in range(length):
                slots[base] = (i + length - 1 - base) % length
            n_found = np.int64(0)
            if weights[i] > 0:
                n_found = _find(found, codes[i], masks, index)
            for row in range(n_found):
                mask = found[row, 0]
                m = mismatches(mask)
                affected = changed_bases(mask)
                if by_mismatches[m + 1] != by_mismatches[m]:  # Then breaking a match matters too.
                    affected = _LOW_BITS >> (64 - 2 * length)
                while affected:
                    bit = trailing_zeros(affected)
                    affected &= affected - 1
                    slot = slots[np.uint64(bit >> 1)]
                    change = mask >> bit & 3
                    after = m - 1 if change else m + 1  # The substitution mends a mismatch, or breaks a match.
                    gain = (by_mismatches[after] - by_mismatches[m]) * weights[i]
                    for place in range(np.uint64(found[row, 1]), np.uint64(found[row, 2])):
                        owner = np.uint64(occurrences[place] >> 8)
                        changes[slot, np.uint64(change), owner] += gain * (occurrences[place] & 255)
            here = changes[i % length]
            for change in range(int(i > starts[x]), 4):  # The sequence itself is scored once.
                total = 0.0
                for z in range(len(sums)):
                    mutated = sums[z] + (change > 0) * (here[0, z] + here[change, z])
                    total += coefficients[z] * np.exp(gamma * (mutated * support_scales[z] * scales[i, change] - 1))
                out[i, change] = total
            out[i, 0] = out[starts[x], 0]
            here[:] = 0.0
