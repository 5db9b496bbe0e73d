import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone

from torchsvm.features import Samples
from torchsvm.kernels import RBF, Exponential, Function, Linear, Polynomial, Sigmoid
from torchsvm.kernels.vectors import DistanceKernel


def rbf(X, Z, gamma=0.1):
    return np.exp(-gamma * cdist(X, Z, "sqeuclidean"))


def cosine(X, Z):
    lengths = np.outer(np.linalg.norm(X, axis=1), np.linalg.norm(Z, axis=1))
    return X @ Z.T / np.where(lengths > 0, lengths, 1)


class Cauchy(DistanceKernel):
    width: float = 1.0

    def profile(self, squared_distance):
        return 1 / (1 + squared_distance / self.width**2)


FORMULAS = {
    "a user's own": (Cauchy(width=2), lambda X, Z: 1 / (1 + cdist(X, Z) ** 2 / 4)),
    "linear": (Linear(), lambda X, Z: X @ Z.T),
    "polynomial": (Polynomial(3, 0.2, 1.0), lambda X, Z: (0.2 * X @ Z.T + 1) ** 3),
    "sigmoid": (Sigmoid(0.1, -0.5), lambda X, Z: np.tanh(0.1 * X @ Z.T - 0.5)),
    "rbf": (RBF(0.1), rbf),
    "rbf by sigma": (RBF(sigma=2), lambda X, Z: rbf(X, Z, 1 / 8)),
    "rbf scale": (RBF(), lambda X, Z: rbf(X, Z, 1 / (Z.shape[1] * Z.var()))),
    "rbf auto": (RBF("auto"), lambda X, Z: rbf(X, Z, 1 / Z.shape[1])),
    "exponential": (Exponential(0.3), lambda X, Z: np.exp(-0.3 * cdist(X, Z))),
    "sum": (RBF(0.1) + Linear(), lambda X, Z: rbf(X, Z) + X @ Z.T),
    "product": (RBF(0.1) * Linear(), lambda X, Z: rbf(X, Z) * (X @ Z.T)),
    "scaled": (np.float64(2) * RBF(0.1) * 1.5, lambda X, Z: 3 * rbf(X, Z)),
    "power": ((1 + Linear()) ** 2, lambda X, Z: (1 + X @ Z.T) ** 2),
    "normalized": (Linear().normalized(), cosine),
    "columns": (
        RBF(0.1).on([4, 0]) + Linear().on(slice(1, 3)),
        lambda X, Z: rbf(X[:, [4, 0]], Z[:, [4, 0]]) + X[:, 1:3] @ Z[:, 1:3].T,
    ),
    "function": (2 * Function(lambda A, B: A @ B.T), lambda X, Z: 2 * X @ Z.T),
}
every_kernel = pytest.mark.parametrize(("kernel", "formula"), FORMULAS.values(), ids=FORMULAS)


def matrix(n, columns=12, density=1.0, seed=0):
    random = np.random.default_rng(seed)
    return random.normal(size=(n, columns)) * (random.random((n, columns)) < density)


@every_kernel
@pytest.mark.parametrize(("n", "m"), [(1, 2), (65, 17), (30, 515)])  # Past a tile's width.
def test_matrix_matches_the_formula(kernel, formula, n, m, device):
    X, Z = matrix(n), matrix(m, seed=1)
    np.testing.assert_allclose(kernel(X, Z, device=device), formula(X, Z), atol=1e-11)
    np.testing.assert_allclose(kernel(Z, device=device), formula(Z, Z), atol=1e-11)


@every_kernel
@pytest.mark.parametrize("density", [0.1, 0.6])
def test_sparse_and_dense_mix_freely(kernel, formula, density, device):
    X, Z = matrix(33, density=density), matrix(150, density=density, seed=1)
    for left, right in [
        (sparse.csr_array(X), sparse.coo_matrix(Z)),
        (X, sparse.csc_array(Z)),
        (sparse.csr_array(X), Z),
    ]:
        np.testing.assert_allclose(kernel(left, right, device=device), formula(X, Z), atol=1e-11)


@every_kernel
def test_diagonal_and_rounding_describe_the_tiles(kernel, formula):
    X = matrix(300).astype(np.float32)
    samples = Samples.of(X, numeric=True)
    kernel = kernel.adapted(samples)
    points, exact = kernel.embed(samples, torch.float32), formula(X.astype(float), X.astype(float))
    np.testing.assert_allclose(kernel.diagonal(points), exact.diagonal(), rtol=1e-5, atol=1e-6)
    assert np.sqrt(np.mean((kernel.tile(points, points).numpy() - exact) ** 2)) < kernel.rounding(points)


def test_very_wide_sparse_data_is_never_made_dense(device):
    narrow = sparse.csr_array(matrix(200, density=0.2))
    columns = np.sort(np.random.default_rng(0).choice(2**40, 12))
    wide = sparse.csr_array((narrow.data, columns[narrow.indices], narrow.indptr), shape=(200, 2**40))
    expected = rbf(narrow.toarray(), narrow[:3].toarray())
    np.testing.assert_allclose(RBF(0.1)(wide, wide[:3], device=device), expected, atol=1e-12)


def test_repeated_sparse_entries_add_up_and_the_input_is_left_alone():
    X = sparse.csr_array(([1.0, 2.0, 4.0], [7, 7, 1], [0, 2, 3]), shape=(2, 30))
    np.testing.assert_array_equal(Linear()(X), [[9, 0], [0, 16]])
    assert X.nnz == 3


@pytest.mark.parametrize(("shape", "offset"), [((200, 10), 1000), ((600, 8000), 1000), ((600, 8000), 5)])
def test_an_offset_costs_float32_nothing(shape, offset, device):
    X, gamma = (matrix(*shape) + offset).astype(np.float32), 0.5 / shape[1]
    values = RBF(gamma)(X, device=device)
    assert values.dtype == np.float32
    np.testing.assert_allclose(values[:20], rbf(X[:20], X, gamma), atol=2e-6)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_scale_survives_the_ends_of_float32(scale):
    X = (matrix(20) * scale).astype(np.float32)
    assert RBF().adapted(Samples.of(X, numeric=True)).gamma == pytest.approx(1 / (12 * X.astype(float).var()))


def test_exponential_resolves_close_points_in_float32():
    X = (np.repeat(matrix(10), 3, axis=0) + 1e-4 * matrix(30, seed=1)).astype(np.float32)
    np.testing.assert_allclose(Exponential(1)(X), np.exp(-cdist(X, X)), atol=3e-7)


def test_a_tensor_gives_a_tensor_on_its_device(device):
    X = matrix(9)
    values = RBF(0.1)(torch.tensor(X, device=device))
    assert values.device.type == device
    np.testing.assert_allclose(values.cpu(), rbf(X, X))


def test_columns_go_by_name_and_the_others_may_hold_anything():
    X = matrix(8, 3)
    frame = pd.DataFrame(X, columns=["TP53", "MYC", "EGFR"]).assign(site="lung", age=np.nan)
    kernel = RBF(0.1).on(["EGFR", "TP53"]) * Linear().on("MYC")
    np.testing.assert_allclose(kernel(frame), rbf(X[:, [2, 0]], X[:, [2, 0]]) * np.outer(X[:, 1], X[:, 1]))
    np.testing.assert_allclose(Linear().on([True, False, True])(X), X[:, ::2] @ X[:, ::2].T)


def test_parameters_are_reachable_and_survive_copies():
    kernel = clone(RBF(1.0) + 2 * Polynomial()).set_params(k1__gamma=0.1, k2__scale=0.0)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(kernel))(matrix(5)), rbf(matrix(5), matrix(5)))
    assert repr(RBF(sigma=2)) == "RBF(sigma=2)"


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (RBF(-1), "gamma=-1 .* at least 0"),
        (RBF("wide"), "'scale', 'auto' or a number"),
        (RBF(1, sigma=1), "gamma or sigma, not both"),
        (RBF(sigma=0), "sigma=0"),
        (Polynomial(2.5), "degree=2.5 .* whole number"),
        (-1 * Linear(), "scale=-1"),
        (Linear() ** 0.5, "exponent=0.5"),
        (Linear().on([99]), "does not fit the 12 columns"),
        (Linear().on([]), "selects no column"),
        (Linear().on("TP53"), "no column names"),
        (Sigmoid(0.1, -9).normalized(), "negative"),
        (Function(lambda A, B: np.ones(3)), r"returned shape \(3,\)"),
        (Function(lambda A, B: np.full((len(A), len(B)), np.nan)), "returned NaN"),
    ],
)
def test_a_bad_kernel_says_what_is_wrong(kernel, message):
    with pytest.raises(ValueError, match=message):
        kernel(matrix(5))


def test_mismatched_columns_are_refused():
    with pytest.raises(ValueError, match="X has 12 columns, but Z has 3"):
        Linear()(matrix(5), matrix(5, 3))
    frame = pd.DataFrame(matrix(5, 3), columns=["a", "b", "c"])
    with pytest.raises(ValueError, match="different names, or in another order"):
        Linear()(frame, frame[["c", "b", "a"]])
    with pytest.raises(ValueError, match=r"lacks, such as \['d'\]"):
        Linear().on(["a", "d"])(frame)
