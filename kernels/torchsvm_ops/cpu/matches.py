"""Weighs the near matches among the words of sequences.

A block of one side's text is one-hot encoded as bits, with position `bit * depth + t` in word t. Each pair of windows
has a binary counter of its mismatches, whose digits lie in separate planes, so that one instruction counts for
hundreds of pairs. Moving both windows back by one gains a letter and loses one. Only the few near pairs are visited.
"""

import numpy as np
from numba import prange
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray
from torch import Tensor

from torchsvm_ops.cpu.lanes import compiled, launch, threaded

_DEEPEST = 256  # The planes of a block stay in the first-level cache.
_FUSED_PLANES = 4
_ONE = np.uint64(1)
_BITS = np.uint64(64)
_ALL = ~np.uint64(0)


def match_words(out: Tensor, length: int, n_letters: int, by_mismatches: Tensor, *sides: Tensor) -> None:
    n_pairs = len(sides[0]) * len(sides[3])  # Of positions in the two sides' letters.
    if out.ndim == 1:  # A sequence meets only its own partner.
        n_pairs //= len(out)
    work = n_pairs // 16
    launch(_lane, _all_lanes, work, out.view(len(out), -1), out.ndim, length, n_letters, by_mismatches.double(), *sides)


@threaded
def _all_lanes(n_lanes: int, arguments: tuple) -> None:
    for lane in prange(n_lanes):
        _lane(np.int64(lane), n_lanes, *arguments)


@compiled
def _lane(
    lane: int,
    n_lanes: int,
    out: NDArray,
    n_axes: int,
    length: int,
    n_letters: int,
    by_mismatches: NDArray,
    letters: NDArray,
    weights: NDArray,
    starts: NDArray,
    other_letters: NDArray,
    other_weights: NDArray,
    other_starts: NDArray,
) -> None:
    """Cut the other side's text into blocks, and sweep this lane's sequences over each.

    `owners` gives each position of a block its sequence, which is its column of `out`.
    """
    most_mismatches = len(by_mismatches) - 1
    n_planes = _FUSED_PLANES  # Counters are offset so that the top digit is 0 for near pairs only.
    while 1 << (n_planes - 1) <= max(most_mismatches, length - most_mismatches - 1):
        n_planes += 1
    deepest = _DEEPEST + length // 16
    differs = np.empty((n_letters + 1, deepest + length), np.uint64)
    counters = np.empty((n_planes + 1, deepest + 8), np.uint64)  # The last row holds the carries.
    owners = np.zeros(64 * deepest, np.uint32)
    block_weights = np.empty(64 * deepest, np.uint8)

    for first in range(lane, len(out) if n_axes == 1 else min(n_lanes, len(out)), n_lanes):
        if n_axes == 1:
            start = other_starts[first]
            stop = other_starts[first + 1]
        else:
            start = 0
            stop = len(other_letters)
        owner = 0
        for at in range(start, stop - length + 1, 64 * deepest - length + 1):
            block = other_letters[at : min(at + 64 * deepest, stop)]
            depth = _encode(block, length, differs)
            n_whole = len(block) - length + 1
            block_weights[n_whole : 64 * depth] = 0
            for j in range(n_whole):
                block_weights[j] = other_weights[np.uint64(at + j)]
            for j in range(n_whole if n_axes == 2 else 0):
                while other_starts[owner + 1] <= at + j:
                    owner += 1
                owners[j] = owner
            for row in range(first, first + 1 if n_axes == 1 else len(out), n_lanes):
                sequence = slice(starts[row], starts[row + 1])
                arrays = (letters[sequence], weights[sequence], block_weights, owners, by_mismatches)
                _sweep(out[row], length, depth, differs, counters, *arrays)


@compiled
def _encode(block: NDArray, length: int, differs: NDArray) -> int:
    """Set the bits of `differs[letter]` wherever the block has not that letter, and return the depth."""
    depth = (len(block) + 63) // 64
    differs[:, :depth] = _ALL
    for bit in range((len(block) + depth - 1) // depth):
        for t in range(min(depth, len(block) - bit * depth)):
            differs[block[np.uint64(bit * depth + t)], np.uint64(t)] ^= _ONE << np.uint64(bit)
    for letter in range(len(differs)):
        for t in range(length):
            differs[letter, depth + t] = ~(~differs[letter, t] >> _ONE)
    return depth


@compiled
def _sweep(
    totals: NDArray,
    length: int,
    depth: int,
    differs: NDArray,
    counters: NDArray,
    letters: NDArray,
    weights: NDArray,
    block_weights: NDArray,
    owners: NDArray,
    by_mismatches: NDArray,
) -> None:
    """Add one sequence's near matches with a block to `totals`. Whatever lies past the end of either is a mismatch.

    `counters[plane, t]` holds one binary digit of the counters of 64 pairs.
    """
    carries = len(counters) - 1
    top = len(counters) - 2
    size = np.uint64(depth)
    offset = (1 << top) - len(by_mismatches)
    for plane in range(carries):
        counters[plane, :depth] = _ALL * np.uint64((offset + length) >> plane & 1)
    for i in range(len(letters) - 1, -1, -1):
        gained = np.uint64(letters[i])
        lost = np.uint64(letters[i + length] if i + length < len(letters) else len(differs) - 1)
        # Move both windows back by one: shift the counters, add the new mismatch, and subtract the one that left.
        for plane in range(carries):
            entering = np.uint64((offset + length) >> plane & 1) << np.uint64(63)
            counters[plane, size] = counters[plane, 0] >> _ONE | entering
        for t in range(size):
            falls = differs[lost, t + np.uint64(length)]
            carry = differs[gained, t] ^ falls
            for plane in range(_FUSED_PLANES):
                digit = counters[plane, t + _ONE]
                counters[plane, t] = digit ^ carry
                carry &= digit ^ falls
            counters[carries, t] = carry
        for plane in range(_FUSED_PLANES, carries):
            for t in range(size):
                digit = counters[plane, t + _ONE]
                carry = counters[carries, t]
                counters[plane, t] = digit ^ carry
                counters[carries, t] = carry & (digit ^ differs[lost, t + np.uint64(length)])
        if weights[i] == 0:
            continue

        # Visit each pair whose top digit is 0, and read its number of mismatches from the other planes.
        for first in range(np.uint64(0), size, _BITS):
            words = np.uint64(0)  # Those that hold a near pair.
            for k in range(min(_BITS, size - first)):
                words |= np.uint64(counters[top, first + k] != _ALL) << k
            while words:
                word = first + np.uint64(trailing_zeros(words))
                words &= words - _ONE
                bits = ~counters[top, word]
                while bits:
                    bit = np.uint64(trailing_zeros(bits))
                    bits &= bits - _ONE
                    counter = np.uint64(0)
                    j = bit * size + word
                    for plane in range(top):
                        counter |= (counters[plane, word] >> bit & _ONE) << np.uint64(plane)
                    weight = by_mismatches[counter - np.uint64(offset)]
                    totals[owners[j]] += weight * (np.int64(weights[i]) * block_weights[j])
