import numpy as np
import pytest
import torch

from torchsvm_ops import cpu, portable


def systems(n, width, seed=0):
    random = np.random.default_rng(seed)
    samples = random.normal(size=(3, n, width))
    is_free = random.random((3, 4, n)) < 0.6
    is_free[0, 0] = False
    is_free[0, 1] = np.arange(n) == 0
    return samples @ samples.mT, is_free, random.normal(size=(3, 4, n)), random.normal(size=(3, 4))


def solved(twins, *arrays):
    ridges = torch.full((3,), 1e-8, dtype=torch.float64)
    return [result.numpy() for result in twins.solve_bordered(*map(torch.from_numpy, arrays), ridges)]


@pytest.mark.parametrize("twins", [cpu, portable], ids=["cpu", "portable"])
@pytest.mark.parametrize("n", [1, 7, 70])  # The largest is shared between threads.
@pytest.mark.parametrize("shift", [0, 90], ids=["definite", "indefinite"])
def test_it_matches_a_solve_of_the_whole_bordered_matrix(twins, n, shift):
    matrices, is_free, right, totals = systems(n, 100)
    matrices -= shift * np.eye(n)
    solution, levels = solved(twins, matrices, is_free, right, totals)
    assert not solution[~is_free].any()
    assert levels[0, 0] == 0
    for g, s in zip(*is_free.any(2).nonzero(), strict=True):
        free = is_free[g, s]
        bordered = np.pad(matrices[g][np.ix_(free, free)], (0, 1), constant_values=1)
        bordered[-1, -1] = 0
        expected = np.linalg.solve(bordered, np.r_[right[g, s, free], totals[g, s]])
        np.testing.assert_allclose(np.r_[solution[g, s, free], levels[g, s]], expected, atol=1e-9)


@pytest.mark.parametrize("twins", [cpu, portable], ids=["cpu", "portable"])
def test_a_singular_system_that_has_solutions_is_solved(twins):
    matrices, is_free, planted, _ = systems(20, 3)
    planted *= is_free
    right = planted @ matrices + 2
    solution, levels = solved(twins, matrices, is_free, right, planted.sum(2))
    np.testing.assert_allclose((solution @ matrices + levels[..., None])[is_free], right[is_free], atol=1e-9)
    np.testing.assert_allclose(solution.sum(2), planted.sum(2), atol=1e-9)
    assert np.abs(solution).max() < 10
