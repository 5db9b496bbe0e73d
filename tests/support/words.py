"""String kernels and their explanations by brute force, straight from their definitions."""

from collections import Counter
from functools import cache
from itertools import product, takewhile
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


def reverse_complement(word):
    return word[::-1].translate(str.maketrans("ACGT", "TGCA"))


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
    """From the gapped k-mers' own incidence matrix, whose row space the filter projects on, where that is small."""
    if kernel_type in (0, 6):
        return [comb(length - m, k) for m in range(d + 1)]
    if length > 5:
        return _weights_in_closed_form(kernel_type, length, k, d)
    words = np.array(list(product(range(4), repeat=length)))
    apart = (words[:, None] != words).sum(2)
    shared = np.vectorize(comb)(length - apart, k).astype(float)
    kernel = shared @ np.linalg.pinv(shared, hermitian=True, rcond=1e-9)
    if kernel_type != 1:
        truncated = np.where(apart < apart[kernel < 1e-12].min(initial=length + 1), kernel, 0)
        kernel = truncated @ truncated
    return [kernel[0][apart[0] == m][0] for m in range(d + 1)]


def _weights_in_closed_form(kernel_type, length, k, d):
    """The filter is a sum of Krawtchouk polynomials. Its scale is left out, since the kernel is normalised."""

    def krawtchouk(j, m):
        return sum((-1) ** i * 3 ** (j - i) * comb(m, i) * comb(length - m, j - i) for i in range(j + 1))

    full = [sum(krawtchouk(j, m) for j in range(k + 1)) for m in range(length + 1)]
    if kernel_type == 1:
        return full[: d + 1]
    truncated = list(takewhile(lambda value: value > 0, full)) + [0] * length

    def convolved(m):
        """Sums over third words. One differs from both in `a` places where they agree and `b` where they do not."""
        total = 0
        for a, b in product(range(length - m + 1), range(m + 1)):
            for c in range(m - b + 1):
                n_words = comb(length - m, a) * 3**a * comb(m, b) * 2**b * comb(m - b, c)
                total += n_words * truncated[a + b + c] * truncated[a + m - c]
        return total

    return [float(convolved(m)) for m in range(d + 1)]


def weighted_words(string, kernel, *, with_other_strand=False):
    """(position, word, weight)"""
    n, found = len(string) - kernel.l + 1, []
    for i in range(n):
        word, decay = string[i : i + kernel.l], exp(-log(2) * abs(i - n // 2) / kernel.H)
        weight = min(kernel.M, floor(kernel.M * decay) + 1) if kernel.kernel_type in (4, 5) else 1
        if set(word) <= set("ACGT"):
            found.append((i, word, weight))
            if with_other_strand and kernel.both_strands:
                found.append((i, reverse_complement(word), weight))
    return found


def gapped_sum(x, z, kernel):
    weights = gapped_weights(kernel.kernel_type, kernel.l, kernel.k, kernel.d) + [0] * kernel.l
    pairs = product(weighted_words(x, kernel), weighted_words(z, kernel, with_other_strand=True))
    return sum(p * q * weights[distance(u, v)] for (_, u, p), (_, v, q) in pairs)


def gapped(X, Z, kernel):
    norms = [np.sqrt([gapped_sum(x, x, kernel) for x in side]) for side in (X, Z)]
    linear = np.array([[gapped_sum(x, z, kernel) for z in Z] for x in X]) / np.outer(*norms)
    return np.exp(kernel.gamma * (linear - 1)) if kernel.kernel_type in (3, 5, 6) else linear


def explanation(mode, kernel, support, coefficients, x):
    """(bases, 4): gkmexplain's mode 0 (importance), 1 or 2 (hypothetical), or 3 or 4 (the effects of mutations)."""
    total = np.zeros((len(x), 4))
    w = gapped_weights(kernel.kernel_type, kernel.l, kernel.k, kernel.d) + [0] * kernel.l
    most_mismatches = kernel.d + 1 if mode in (2, 4) else kernel.d
    for sequence, coefficient in zip(support, coefficients, strict=True):
        norms = np.sqrt(gapped_sum(x, x, kernel) * gapped_sum(sequence, sequence, kernel))
        factor = coefficient / norms
        if kernel.kernel_type in (3, 5, 6):
            linear = gapped_sum(x, sequence, kernel) / norms
            if linear <= 0:
                continue
            factor *= (np.exp(kernel.gamma * (linear - 1)) - np.exp(-kernel.gamma)) / linear
        pairs = product(weighted_words(x, kernel), weighted_words(sequence, kernel, with_other_strand=True))
        for (start, u, p), (_, v, q) in pairs:
            m = distance(u, v)
            if m > most_mismatches:
                continue
            for offset in range(kernel.l):
                total[start + offset] += factor * p * q * _credit(mode, w, kernel.l, m, u[offset], v[offset])
    return total


def _credit(mode, w, length, m, base, other_base):
    """What A, C, G and T get at one place of two words that differ in m, where they have `base` and `other_base`."""
    is_other = np.array(list("ACGT")) == other_base
    if mode >= 3:
        if base == other_base:
            return ~is_other * (w[m + 1] - w[m])
        return is_other * (w[m - 1] - w[m])
    if base == other_base:
        return is_other * w[m] / (length - m)
    if mode == 0:
        return 0
    return is_other * w[m - 1] / (length - m + 1)
