import numpy as np
import pytest
import torch
from sklearn.metrics.pairwise import rbf_kernel

from tests.support.reference import blobs
from torchsvm import SVC
from torchsvm.features import Samples
from torchsvm.gram import base
from torchsvm.gram.budget import Budget
from torchsvm.gram.cached import CachedGram
from torchsvm.gram.stored import StoredGram
from torchsvm.kernels import RBF

N = 91


@pytest.mark.parametrize("rows", [None, N, 20, 1], ids=["stored", "all rows", "some rows", "one row"])
def test_products_and_blocks_match_the_matrix(rows, device):
    X, y = blobs(N, classes=3)
    K, random = rbf_kernel(X, gamma=0.2), np.random.default_rng(0)
    samples = Samples.of(X, numeric=True).to(torch.device(device))
    arguments = (RBF(0.2).adapted(samples), samples, Budget(300, 10_000, (rows or N) * N, torch.float64))
    gram = CachedGram(*arguments, torch.tensor(y, device=device)) if rows else StoredGram(*arguments)
    index = np.full((3, 70), -1)
    for p, members in enumerate([np.flatnonzero(y != 0), np.flatnonzero(y == 1), np.tile(np.arange(35), 2)]):
        index[p, : len(members)] = members
    sizes = (index >= 0).sum(1)
    matrices = gram.submatrices(torch.tensor(index, device=device))

    vectors = random.normal(size=(N, 2))
    np.testing.assert_allclose(gram.times(torch.tensor(vectors, device=device)).cpu(), K @ vectors, atol=1e-12)
    for _ in range(12):
        variables = np.stack([np.r_[random.permutation(size)[: 9 + p], [-1] * (3 - p)] for p, size in enumerate(sizes)])
        weights = random.normal(size=variables.shape) * (variables >= 0)
        out = torch.zeros(index.shape, dtype=torch.float64, device=device)
        matrices.add_product(out, torch.tensor(variables, device=device), torch.tensor(weights, device=device))
        for p, size in enumerate(sizes):
            expected = K[np.ix_(index[p, :size], index[p, variables[p]])] @ weights[p]
            np.testing.assert_allclose(out[p].cpu(), np.r_[expected, np.zeros(70 - size)], atol=1e-12)

        asked = np.stack([np.r_[random.permutation(70)[:25]], np.r_[random.permutation(sizes[0])[:20], [-1] * 5]])
        order, blocks = matrices.blocks(torch.tensor([2, 0], device=device), torch.tensor(asked, device=device))
        for p, wanted, given, block in zip([2, 0], asked, order.cpu().numpy(), blocks.cpu().numpy(), strict=True):
            size = (wanted >= 0).sum()
            assert sorted(given[:size]) == sorted(wanted[:size])
            chosen = index[p, given[:size]]
            np.testing.assert_allclose(block[:size, :size], K[np.ix_(chosen, chosen)], atol=1e-12)


class WatchedRBF(RBF):
    def tile(self, left, right):
        TILES.append(len(left) * len(right))
        return super().tile(left, right)


TILES = []


@pytest.mark.parametrize("classes", [2, 4])
def test_fit_and_predict_stay_within_the_cache(classes, device, monkeypatch):
    X, y = blobs(1500, classes=classes)
    held, allocate = [], base.empty
    monkeypatch.setattr(base, "empty", lambda *shape, **kw: held.append(shape) or allocate(*shape, **kw))
    TILES.clear()
    model = SVC(kernel=WatchedRBF(), cache_size=2, device=device).fit(X, y)
    predictions = model.predict(np.tile(X, (4, 1)))

    *_, blocks, rows = sorted(np.prod(shape) for shape in held)
    assert 8 * (rows + blocks + 8 * max(TILES)) <= 2 * 2**20
    assert np.mean(predictions == np.tile(SVC(device=device).fit(X, y).predict(X), 4)) > 0.998


def test_few_support_vectors_cost_few_rows():
    X, y = blobs(8000, 20, classes=3, spread=3)
    TILES.clear()
    SVC(kernel=WatchedRBF(), device="cpu").fit(X, y)
    assert sum(TILES) < 0.15 * 8000**2
