"""Sparse rows from an h5ad file, and the ops that prepare and sum them."""

import pickle

import h5py
import numpy as np
import pytest
import torch
from scipy import sparse

from tests.large.atlases import COUNTS, atlas, small_limits
from torchsvm import read
from torchsvm.features import to_numpy
from torchsvm.features.on_disk import DiskMatrix
from torchsvm.features.scaled import ScaledRows
from torchsvm.features.stored_rows import StoredRows
from torchsvm_ops.counts import class_sums


@pytest.fixture(autouse=True)
def limits():
    with small_limits():
        yield


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("form", ["csr", "csc"])
def test_any_rows_are_read_as_they_were_written_and_no_file_is_left(form, compression, tmp_path, monkeypatch):
    atlas(COUNTS.astype(np.int16).asformat(form)).write_h5ad(tmp_path / "X.h5ad", compression=compression)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", None)
    data = read(tmp_path / "X.h5ad", backed=True)
    random = np.random.default_rng(0)
    for rows in (random.integers(700, size=9), slice(131, 377), random.permutation(700)[:500], slice(None)):
        np.testing.assert_array_equal(data.X[rows].toarray(), COUNTS[rows].toarray())
    np.testing.assert_array_equal(data[[5, 3], [9, 2, 4]].X.toarray(), COUNTS[[5, 3]][:, [9, 2, 4]].toarray())
    assert (pickle.loads(pickle.dumps(data)).X.to_memory() != COUNTS).nnz == 0
    assert [path.name for path in tmp_path.iterdir()] == ["X.h5ad"]


def test_an_entry_that_is_stored_twice_is_the_sum_at_every_reading(tmp_path):
    atlas().write_h5ad(tmp_path / "X.h5ad")
    columns = COUNTS.indices.copy()
    columns[2] = columns[0]
    with h5py.File(tmp_path / "X.h5ad", "r+") as file:
        file["X/indices"][:] = columns
    expected = sparse.csr_array((COUNTS.data, columns, COUNTS.indptr), COUNTS.shape).toarray()
    rows = StoredRows(tmp_path / "X.h5ad", "X")
    for _ in range(2):
        assert rows[:].nnz == COUNTS.nnz - 1
        np.testing.assert_array_equal(rows[:].toarray(), expected)


@pytest.mark.parametrize("form", ["csr", "csc"])
@pytest.mark.parametrize(("array", "value"), [("indices", -1), ("indices", 700), ("indptr", 10**6)])
def test_a_damaged_matrix_is_refused(form, array, value, tmp_path):
    atlas(COUNTS.asformat(form)).write_h5ad(tmp_path / "X.h5ad")
    with h5py.File(tmp_path / "X.h5ad", "r+") as file:
        file["X"][array][100] = value
    with pytest.raises(ValueError, match=r"X\.h5ad is damaged"):
        StoredRows(tmp_path / "X.h5ad", "X")[:]


@pytest.mark.parametrize(("depth", "unit"), [(100.0, 0.0), (100.0, np.log(2)), (0.0, 0.0)])
def test_a_view_and_its_sums_match_the_formula(depth, unit, device):
    random = np.random.default_rng(0)
    values = COUNTS.copy()
    values.data *= random.choice([1, 257, 0.3], values.nnz).astype(np.float32)  # Some share a slot of the op's table.
    counts = values.toarray().astype(float)
    if unit:
        values = values.log1p() / np.float32(unit)
    rows = np.r_[random.permutation(700)[:65], -1]
    measured = np.arange(1, 240, 2)
    chosen = np.arange(0, 120, 3)
    factors = random.random(len(chosen))

    expected = np.r_[counts, np.zeros((1, 240))][rows][:, measured]
    if depth:
        expected = np.log1p(depth * expected / expected.sum(1, keepdims=True).clip(1e-9)) / (unit or 1)
    expected = expected[:, chosen] * factors
    view = ScaledRows.at_depth(DiskMatrix.of(values).select(measured), depth, unit).select(chosen).scaled(factors)
    found = view.held_on(torch.device(device))[rows[:-1]].with_zeros().placed(torch.device(device))
    np.testing.assert_allclose(to_numpy(found.to_dense()), expected, rtol=1e-5)

    labels = np.arange(66) % 4
    sums = class_sums(found.starts, found.columns, found.values, torch.from_numpy(labels).to(device), 4, len(chosen))
    np.testing.assert_allclose(to_numpy(sums), np.r_[np.eye(4)[labels].T @ expected, [(expected**2).sum(0)]], 1e-5)
