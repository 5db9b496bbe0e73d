"""String kernels and their explanations by brute force, straight from their definitions."""

from collections import Counter
from functools import cache
from itertools import product
from math import comb, exp, floor, log

import numpy as np


def strings(n, letters="ACGT", shortest=12, longest=40, seed=0):
    """Of mixed length, and with pieces in common, so that even long words match."""
    random = np.random.default_rng(seed)
    source = np.random.default_rng(99).choice(list(letters), 2 * longest)
    made = []
    for size in random.integers(shortest, longest + 1, n):
        piece = source[(start := random.integers(longest)) : start + size]
        made.append("".join(np.where(random.random(size) < 0.12, random.choice(list(letters), size), piece)))
    return made


def words_of(string, k, letters=None):
    found = (string[i : i + k] for i in range(len(string) - k + 1))
    return [word for word in found if letters is None or set(word) <= set(letters)]


def distance(u, v):
    return sum(a != b for a, b in zip(u, v, strict=True))


def matrix_of(features, X, Z):
    left, right = ([features(string) for string in side] for side in (X, Z))
    return np.array([[sum(count * z[word] for word, count in x.items()) for z in right] for x in left], float)


def spectrum(X, Z, k, letters=None):
    return matrix_of(lambda string: Counter(words_of(string, k, letters)), X, Z)


def mismatch(X, Z, k, m, letters):
    @cache
    def near(word, m):
        changed = (word[:i] + letter + word[i + 1 :] for i in range(k) for letter in letters)
        return {word}.union(*(near(other, m - 1) for other in changed)) if m else {word}

    return matrix_of(lambda string: Counter(u for word in words_of(string, k, letters) for u in near(word, m)), X, Z)


@cache
def gapped_weights(kernel_type, length, k, d):
    """From the gapped k-mers' own incidence matrix, whose row space the filter projects on. For short words only."""
    if kernel_type in (0, 6):
        return [comb(length - m, k) for m in range(d + 1)]
    words = np.array(list(product(range(4), repeat=length)))
    apart = (words[:, None] != words).sum(2)
    shared = np.vectorize(comb)(length - apart, k).astype(float)
    kernel = shared @ np.linalg.pinv(shared, hermitian=True, rcond=1e-9)
    if kernel_type != 1:
        truncated = np.where(apart < apart[kernel < 1e-12].min(initial=length + 1), kernel, 0)
        kernel = truncated @ truncated
    return [kernel[0][apart[0] == m][0] for m in range(d + 1)]


def weighted_words(string, kernel, *, with_other_strand=False):
    """(position, word, weight)"""
    n, found = len(string) - kernel.l + 1, []
    for i in range(n):
        word, decay = string[i : i + kernel.l], exp(-log(2) * abs(i - n // 2) / kernel.H)
        weight = min(kernel.M, floor(kernel.M * decay) + 1) if kernel.kernel_type in (4, 5) else 1
        if set(word) <= set("ACGT"):
            found.append((i, word, weight))
            if with_other_strand and kernel.both_strands:
                found.append((i, word[::-1].translate(str.maketrans("ACGT", "TGCA")), weight))
    return found


def gapped_sum(x, z, kernel):
    weights = gapped_weights(kernel.kernel_type, kernel.l, kernel.k, kernel.d) + [0] * kernel.l
    pairs = product(weighted_words(x, kernel), weighted_words(z, kernel, with_other_strand=True))
    return sum(p * q * weights[distance(u, v)] for (_, u, p), (_, v, q) in pairs)


def gapped(X, Z, kernel):
    norms = [np.sqrt([gapped_sum(x, x, kernel) for x in side]) for side in (X, Z)]
    linear = np.array([[gapped_sum(x, z, kernel) for z in Z] for x in X]) / np.outer(*norms)
    return np.exp(kernel.gamma * (linear - 1)) if kernel.kernel_type in (3, 5, 6) else linear
