import numpy as np
import pytest
import torch
from scipy import sparse

import torchsvm_ops
from torchsvm_ops import cpu, portable, workers
from torchsvm_ops.cpu import lanes

DTYPES = [np.float32, np.float64]


def guarded(array, device):
    """The array as a tensor inside a larger one, whose edges show a store out of bounds."""
    whole = torch.full((array.size + 512,), 7.0, dtype=torch.from_numpy(array).dtype, device=device)
    inner = whole[256:-256].view(array.shape)
    inner.copy_(torch.from_numpy(array))
    return inner, lambda: bool((whole[:256] == 7).all() and (whole[-256:] == 7).all())


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("n_slots", "n_columns", "adjacent"), [(1, 1, True), (17, 129, False), (38, 127, True)])
def test_add_rows_matches_the_formula(twin, dtype, n_slots, n_columns, adjacent):
    random = np.random.default_rng(0)
    rows, targets = random.normal(size=(20, 140)).astype(dtype), np.array([3, 0, 2])
    slots, weights = random.integers(-2, 23, (3, n_slots)), random.normal(size=(3, n_slots))
    columns = (
        np.arange(n_columns) + np.array([[0], [-5], [30]]) if adjacent else random.integers(-9, 150, (3, n_columns))
    )
    expected = random.normal(size=(4, n_columns))
    out, edges_are_intact = guarded(expected, twin.device)
    padded = np.pad(rows.astype(float), 40)
    for p, target in enumerate(targets):
        expected[target] += weights[p] @ padded[np.ix_(slots[p] + 40, columns[p] + 40)]

    twin.ops.add_rows(out, *(torch.tensor(a, device=twin.device) for a in (targets, rows, slots, weights, columns)))
    np.testing.assert_allclose(out.cpu(), expected, atol=1e-13)
    assert edges_are_intact()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("size", [1, 15, 129])
def test_gather_blocks_copies_what_is_named_and_leaves_the_rest(twin, dtype, size):
    random = np.random.default_rng(1)
    rows, targets = random.normal(size=(20, 30)).astype(dtype), np.array([2, 0])
    slots, columns = random.integers(-1, 20, (2, size)), random.integers(-1, 30, (2, size))
    expected = random.normal(size=(3, size, size)).astype(dtype)
    out, edges_are_intact = guarded(expected, twin.device)
    for p, target in enumerate(targets):
        named = np.outer(slots[p] >= 0, columns[p] >= 0)
        expected[target][named] = rows[np.ix_(slots[p], columns[p])][named]

    twin.ops.gather_blocks(out, *(torch.tensor(a, device=twin.device) for a in (targets, rows, slots, columns)))
    np.testing.assert_array_equal(out.cpu(), expected)
    assert edges_are_intact()


@pytest.mark.parametrize(("height", "n_slots"), [(1, 1), (65, 7), (3000, 30)])
def test_store_rows_transposes_into_the_slots(device, height, n_slots):
    random = np.random.default_rng(2)
    tile, slots = random.normal(size=(height, 32)), random.permutation(40)[:n_slots]
    expected = np.zeros((40, height + 9))
    rows = torch.tensor(expected, device=device)
    expected[slots, 4 : 4 + height] = tile[:, :n_slots].T
    torchsvm_ops.store_rows(rows, torch.tensor(slots, device=device), 4, torch.tensor(tile, device=device))
    np.testing.assert_array_equal(rows.cpu(), expected)


@pytest.mark.gpu_check
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs 9 GB on a GPU")
def test_offsets_reach_past_two_billion_entries():
    rows = torch.empty(47_000, 47_000, device="cuda")
    rows[-1] = torch.arange(47_000, device="cuda")
    last, first = torch.tensor([[46_999]], device="cuda"), torch.tensor([0], device="cuda")
    out, block = torch.zeros(1, 1, dtype=torch.float64, device="cuda"), torch.zeros(1, 1, 1, device="cuda")
    torchsvm_ops.add_rows(out, first, rows, last, torch.ones_like(out), last)
    torchsvm_ops.gather_blocks(block, first, rows, last, last)
    assert out.item() == block.item() == 46_999


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("width", [1, 9, 400])
def test_sparse_product_matches_scipy(device, dtype, width):
    matrix = sparse.csr_array(np.tril(np.random.default_rng(3).normal(size=(50, 40)), -1).astype(dtype))
    dense = np.random.default_rng(4).normal(size=(40, width)).astype(dtype)
    arrays = (matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data, dense)
    product = torchsvm_ops.sparse_product(*(torch.tensor(array, device=device) for array in arrays))
    np.testing.assert_allclose(product.cpu(), matrix @ dense, atol=200 * np.finfo(dtype).eps)


@pytest.mark.parametrize("n_problems", [1, 30])
def test_add_rows_on_runs_of_columns_in_any_order(n_problems, monkeypatch):
    monkeypatch.setattr(lanes, "_LEAST_WORK_FOR_THREADS", 1)
    monkeypatch.setattr(lanes, "most_lanes", lambda: 3)
    random = np.random.default_rng(5)
    rows = random.normal(size=(9, 9001))
    columns = random.choice(np.r_[5:4500, 8000:9001], (n_problems, 3000))
    slots = random.integers(9, size=(n_problems, 6))
    weights = random.normal(size=slots.shape)
    out = torch.zeros(columns.shape, dtype=torch.float64)
    with workers.sharing():
        torchsvm_ops.add_rows(out, *map(torch.tensor, (np.arange(n_problems), rows, slots, weights, columns)))
    np.testing.assert_allclose(
        out, np.einsum("pk,pkj->pj", weights, rows[slots[..., None], columns[:, None]]), atol=1e-12
    )


@pytest.mark.parametrize("twins", [cpu, portable])
@pytest.mark.parametrize("counts", [(0, 1, 5), (3, 40, 0), (70, 70, 70)])
def test_largest_of_kinds_with_ties(twins, counts):
    random = np.random.default_rng(6)
    values = random.choice([-np.inf, *range(9)], (20, 67))
    kinds = random.integers(3, size=values.shape, dtype=np.uint8)
    found = twins.largest_of_kinds(torch.tensor(values), torch.tensor(kinds), counts).numpy()
    for row, row_kinds, positions in zip(values, kinds, found, strict=True):
        taken = positions[positions < 67]
        assert (np.diff(positions[: len(taken)]) > 0).all()
        for kind, count in enumerate(counts):
            expected = sorted(row[(row_kinds == kind) & (row > -np.inf)], reverse=True)[:count]
            assert sorted(row[taken[row_kinds[taken] == kind]], reverse=True) == expected
