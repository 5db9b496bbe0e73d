"""What a pair of words counts for, by the number m of letters in which they differ. Sums are in exact integers."""

from functools import cache
from itertools import takewhile
from math import comb

import numpy as np
from numpy.typing import NDArray


def krawtchouk(degree: int, at: int, length: int, n_letters: int) -> int:
    """The Krawtchouk polynomial of this degree. Its values are the eigenvalues of "differs in `degree` letters"."""
    return sum(
        (-1) ** i * (n_letters - 1) ** (degree - i) * comb(at, i) * comb(length - at, degree - i)
        for i in range(degree + 1)
    )


@cache
def eigenvalues(by_mismatches: tuple[float, ...], length: int, n_letters: int) -> NDArray[np.float64]:
    """(length + 1,): the eigenvalues of the matrix of weights of all words against all words.

    Entry j belongs to the transform's basis vectors whose index has j non-zero digits.
    """
    weights = by_mismatches[: length + 1]
    values = []
    for j in range(length + 1):
        values.append(sum(weight * krawtchouk(m, j, length, n_letters) for m, weight in enumerate(weights)))
    return np.array(values, float)


def ball(radius: int, length: int, n_letters: int) -> int:
    """The number of words that differ from a given one in at most `radius` letters."""
    return sum(comb(length, m) * (n_letters - 1) ** m for m in range(radius + 1))


@cache
def shared_neighbours(radius: int, length: int, n_letters: int) -> tuple[float, ...]:
    """For two words that differ in m = 0, 1, ... letters, the number of words that are within `radius` of both."""
    is_within = [1] * (radius + 1)
    counts = _convolved_with_itself(is_within, min(2 * radius, length), length, n_letters)
    return tuple(map(float, counts))


@cache
def gapped(estimate: str, length: int, informative: int, most: int) -> tuple[float, ...]:
    """The weight of two DNA words that differ in m = 0 to `most` letters.

    With "counts" it is the number of gapped k-mers that both hold. With "full" it is the filter that estimates the
    counts of whole words from those. "truncated" cuts that filter off where it stops being positive, and applies it to
    both words.
    """
    if estimate == "counts":
        return tuple(float(comb(length - m, informative)) for m in range(most + 1))
    full = [sum(krawtchouk(j, m, length, 4) for j in range(informative + 1)) for m in range(length + 1)]
    if estimate == "full":
        return tuple(value / 4**length for value in full[: most + 1])
    positive = list(takewhile(lambda value: value > 0, full))
    return tuple(value / 16**length for value in _convolved_with_itself(positive, most, length, 4))


def _convolved_with_itself(values: list[int], most: int, length: int, n_letters: int) -> list[int]:
    """The sum over all words t of values[distance(u, t)] * values[distance(t, v)], for u and v up to `most` apart.

    A distance past the end of `values` counts for nothing.
    """
    sums = []
    for m in range(most + 1):
        total = 0
        # Where u and v agree, t differs from both in `a` letters. Where they differ, t has neither's letter in `b`,
        # v's in `c`, and u's in the rest.
        for a in range(min(length - m + 1, len(values))):
            for b in range(m + 1):
                for c in range(m - b + 1):
                    from_u = a + b + c
                    from_v = a + m - c
                    if max(from_u, from_v) < len(values):
                        ways_for_a = comb(length - m, a) * (n_letters - 1) ** a
                        ways_for_b = comb(m, b) * (n_letters - 2) ** b
                        total += ways_for_a * ways_for_b * comb(m - b, c) * values[from_u] * values[from_v]
        sums.append(total)
    return sums
