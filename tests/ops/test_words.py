import numpy as np
import pytest
import torch

from tests.ops.test_rows import DTYPES, guarded
from torchsvm_ops import cpu, portable


def text(lengths, length, n_letters, seed):
    random = np.random.default_rng(seed)
    letters = np.minimum(random.geometric(0.75, sum(lengths)) - 1, n_letters - 1)  # Skewed, so that words match.
    weights = np.concatenate([random.integers(0, 256, n) * (np.arange(n) <= n - length) for n in lengths])
    return letters.astype("u1" if n_letters <= 256 else "i4"), weights.astype("u1"), np.r_[0, np.cumsum(lengths)]


def brute_force(left, right, length, by_mismatches):
    def windows(letters, weights, starts):
        places = np.flatnonzero(weights)
        owners = np.searchsorted(starts, places, side="right") - 1
        return letters[places[:, None] + np.arange(length)], np.eye(len(starts) - 1)[owners] * weights[places, None]

    (u, p), (v, q) = windows(*left), windows(*right)
    return p.T @ np.r_[by_mismatches, np.zeros(length)][(u[:, None] != v).sum(2)] @ q


@pytest.mark.parametrize(("length", "most", "n_letters"), [(1, 0, 2), (11, 3, 4), (5, 5, 20), (30, 12, 4), (2, 1, 300)])
def test_matches_are_weighed_as_the_formula_says(twin, length, most, n_letters):
    left, right = text([70 + length, 0, 33], length, n_letters, 0), text([3, 66 + length, 40], length, n_letters, 1)
    weights = np.random.default_rng(0).normal(size=most + 1)
    arguments = [torch.from_numpy(array).to(twin.device) for array in (weights, *left, *right)]
    expected = brute_force(left, right, length, weights)
    for wanted in (expected, np.diag(expected)):
        out, edges_are_intact = guarded(np.ones(wanted.shape), twin.device)
        twin.ops.match_words(out, length, n_letters, *arguments)
        np.testing.assert_allclose(out.cpu(), 1 + wanted, rtol=1e-10)
        assert edges_are_intact()


def test_a_word_that_straddles_two_blocks_counts_once():
    left, right = text([25, 30], 6, 4, 0), text([16380, 9, 17000], 6, 4, 1)
    out, weights = torch.zeros(2, 3, dtype=torch.float64), np.array([5.0, 3, 2, 1])
    cpu.match_words(out, 6, 4, *map(torch.from_numpy, (weights, *left, *right)))
    np.testing.assert_array_equal(out, brute_force(left, right, 6, weights))


@pytest.mark.parametrize("dtype", DTYPES)
def test_adding_and_looking_up_are_products_with_the_counts(twin, dtype):
    random = np.random.default_rng(0)
    _, weights, starts = text([1030, 0, 257, 5], 1, 4, 0)
    codes, values = random.integers(37, size=len(weights), dtype=np.int32), np.array([0.5, 2, -3, 0])
    counts = np.zeros((4, 37))
    np.add.at(counts, (np.repeat(np.arange(4), np.diff(starts)), codes), weights)
    words = [torch.from_numpy(array).to(twin.device) for array in (starts, codes, weights)]
    (table, table_is_intact), (out, out_is_intact) = (
        guarded(array, twin.device) for array in (np.ones(37, dtype), np.ones(4))
    )
    twin.ops.add_words(table, *words, torch.from_numpy(values).to(twin.device))
    twin.ops.sum_words(out, *words, table)
    np.testing.assert_allclose(table.cpu(), 1 + values @ counts)
    np.testing.assert_allclose(out.cpu(), counts @ (1 + values @ counts), rtol=1e-6)
    assert table_is_intact()
    assert out_is_intact()


@pytest.mark.parametrize("digits", [5, 8, 9, 10])  # One row, one block, and one and two digits across blocks.
def test_the_fast_transform_is_the_matrix_product(digits):
    tables = torch.from_numpy(np.random.default_rng(0).integers(-9, 9, (3, 4**digits)).astype(float))
    fast, plain = tables.clone(), tables.clone()
    cpu.walsh_hadamard(fast)
    portable.transform_words(plain, 4)
    assert torch.equal(fast, plain)
    cpu.walsh_hadamard(fast)
    assert torch.equal(fast, tables * 4**digits)


@pytest.mark.parametrize(("n_planes", "side"), [(1, 1), (2, 16), (1, 64), (2, 1024)])
def test_both_ways_of_mixing_the_strands_agree(n_planes, side):
    random = np.random.default_rng(0)
    planes, *factors = map(
        torch.from_numpy,
        (random.normal(size=(2, n_planes, side, side)), random.integers(3, size=side), *random.random((2, 3, side))),
    )
    expected = planes.clone()
    cpu.mix_strands(planes, *factors)
    portable.mix_strands(expected, *factors)
    torch.testing.assert_close(planes, expected)


@pytest.mark.parametrize(("n_letters", "length", "size"), [(4, 5, 60_001), (3, 1, 9), (4, 5, 3)])
def test_both_ways_of_adding_votes_agree(n_letters, length, size):
    random = np.random.default_rng(0)
    table, codes = random.normal(size=(50, length, n_letters)).astype("f4"), random.integers(50, size=size, dtype="i4")
    arguments = [torch.from_numpy(array) for array in (table, codes, text([size], length, 4, 0)[1])]
    fast, plain = torch.ones(2, size, n_letters)
    cpu.add_votes(fast, *arguments)
    portable.add_votes(plain, *arguments)
    torch.testing.assert_close(fast, plain, rtol=1e-5, atol=1e-3)
