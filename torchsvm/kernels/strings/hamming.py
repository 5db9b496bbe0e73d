"""What a pair of words counts for, by the number m of letters in which they differ. Sums are in exact integers."""

from functools import cache
from itertools import takewhile
from math import comb

import numpy as np
from numpy.typing import NDArray


def krawtchouk(degree: int, at: int, length: int, n_letters: int) -> int:
    return sum(
        (-1) ** i * (n_letters - 1) ** (degree - i) * comb(at, i) * comb(length - at, degree - i)
        for i in range(degree + 1)
    )


@cache
def eigenvalues(by_mismatches: tuple[float, ...], length: int, n_letters: int) -> NDArray[np.float64]:
    """Of the matrix of all words against all words, by the number of non-zero digits in a frequency."""
    terms = list(enumerate(by_mismatches[: length + 1]))
    return np.array([sum(w * krawtchouk(m, j, length, n_letters) for m, w in terms) for j in range(length + 1)], float)


def ball(radius: int, length: int, n_letters: int) -> int:
    """The number of words that differ from a given one in at most `radius` letters."""
    return sum(comb(length, m) * (n_letters - 1) ** m for m in range(radius + 1))


@cache
def shared_neighbours(radius: int, length: int, n_letters: int) -> tuple[float, ...]:
    """The number of words that are within `radius` of both."""
    return tuple(map(float, _with_itself([1] * (radius + 1), min(2 * radius, length), length, n_letters)))


@cache
def gapped(estimate: str, length: int, informative: int, most: int) -> tuple[float, ...]:
    """The gapped k-mers that both hold ("counts"), or the "full" or "truncated" estimate of the words from those."""
    if estimate == "counts":
        return tuple(float(comb(length - m, informative)) for m in range(most + 1))
    full = [sum(krawtchouk(j, m, length, 4) for j in range(informative + 1)) for m in range(length + 1)]
    if estimate == "full":
        return tuple(value / 4**length for value in full[: most + 1])
    positive = list(takewhile(lambda value: value > 0, full))
    return tuple(value / 16**length for value in _with_itself(positive, most, length, 4))


def _with_itself(values: list[int], most: int, length: int, n_letters: int) -> list[int]:
    """The sum over all words t of values[distance(u, t)] * values[distance(t, v)], for u and v up to `most` apart.

    t leaves them in `a` of the letters where they agree. Where they differ, it has neither's in `b`, and v's in `c`.
    """
    return [
        sum(
            comb(length - m, a) * (n_letters - 1) ** a * comb(m, b) * (n_letters - 2) ** b * comb(m - b, c)
            * values[a + b + c] * values[a + m - c]
            for a in range(min(length - m + 1, len(values)))
            for b in range(m + 1)
            for c in range(m - b + 1)
            if max(a + b + c, a + m - c) < len(values)
        )
        for m in range(most + 1)
    ]  # fmt: skip
