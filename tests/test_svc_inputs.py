"""Every container gives the same model, and bad input says where it is bad."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.datasets import load_iris

from tests.support.reference import blobs
from torchsvm import SVC
from torchsvm.kernels import RBF, Linear

GENES = [f"gene{number}" for number in range(30)]


def counts():
    random = np.random.default_rng(0)
    y = np.arange(80) % 3
    return random.poisson(0.1 + 2 * (np.arange(30) == y[:, None])).astype(float), y


def anndata(X):
    return pytest.importorskip("anndata").AnnData(X, var=pd.DataFrame(index=GENES))


def long_indices(X):
    matrix = sparse.csr_matrix(X)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


CONTAINERS = {
    "lists": np.ndarray.tolist,
    "float32": lambda X: X.astype(np.float32),
    "uint8": lambda X: X.astype(np.uint8),
    "big-endian": lambda X: X.astype(">f8"),
    "fortran": np.asfortranarray,
    "backwards": lambda X: X[::-1].copy()[::-1],
    "read-only": read_only,
    "csr": sparse.csr_array,
    "csc of integers": lambda X: sparse.csc_matrix(X.astype(int)),
    "64-bit indices": long_indices,
    "frame": lambda X: pd.DataFrame(X, columns=GENES),
    "nullable frame": lambda X: pd.DataFrame(X, columns=GENES).astype("Int64"),
    "anndata": anndata,
    "sparse anndata view": lambda X: anndata(sparse.csr_matrix(X))[:],
    "tensor": torch.tensor,
    "tensor with grad": lambda X: torch.tensor(X, dtype=torch.float32, requires_grad=True),
    "bfloat16 tensor": lambda X: torch.tensor(X, dtype=torch.bfloat16),
    "integer tensor": lambda X: torch.tensor(X, dtype=torch.int32),
    "sparse tensor": lambda X: torch.tensor(X).to_sparse(),
}


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("kernel", ["rbf", "linear", RBF(0.1).on(slice(20)) + Linear().on([1, 25])], ids=str)
@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_every_container_gives_the_same_scores(container, kernel, device):
    X, y = counts()
    options = {"kernel": kernel, "tol": 1e-8, "decision_function_shape": "ovo"}
    scores = SVC(device=device, **options).fit(container(X), y).decision_function(container(X))
    np.testing.assert_allclose(scores, SVC(device="cpu", **options).fit(X, y).decision_function(X), atol=1e-5)


def test_sparse_and_dense_may_differ_between_fit_and_predict(device):
    X, y = counts()
    on_dense, on_sparse = (SVC(tol=1e-8, device=device).fit(data, y) for data in (X, sparse.csr_array(X)))
    np.testing.assert_allclose(
        on_dense.decision_function(sparse.csr_array(X)), on_sparse.decision_function(X), atol=1e-6
    )


def test_tensors_give_scores_on_their_own_device(device):
    X, y = (torch.tensor(array, device=device) for array in blobs(60))
    model = SVC().fit(X, y, torch.ones(60, device=device))
    assert model.device_.startswith(device)
    assert model.decision_function(X).device == X.device
    assert model.decision_function(X.cpu()).device.type == "cpu"
    assert model.score(X, y) == np.mean((model.decision_function(X) > 0).cpu().numpy() == y.cpu().numpy())


def test_the_model_does_not_change_when_its_training_data_does(device):
    X, y = blobs(60)
    Z, model = X.copy(), SVC(device=device).fit(X, y)
    np.testing.assert_array_equal(X, Z)
    X[:] = 0
    np.testing.assert_allclose(model.decision_function(Z), SVC(device=device).fit(Z, y).decision_function(Z))


@pytest.mark.parametrize("container", [CONTAINERS["frame"], anndata])
def test_genes_in_another_order_are_refused(container, device):
    X, y = counts()
    model = SVC(device=device).fit(container(X), y)
    assert list(model.feature_names_in_) == GENES
    with pytest.raises(ValueError, match="same order"):
        model.predict(pd.DataFrame(X, columns=GENES[::-1]))
    with pytest.raises(ValueError, match="same order"):
        model.predict(anndata(X)[:, ::-1])


def test_named_columns_of_a_mixed_frame(device):
    X, y = counts()
    frame = pd.DataFrame(X, columns=GENES).assign(site="lung")
    model = SVC(kernel=RBF().on(GENES[:4]), tol=1e-8, device=device).fit(frame, y)
    expected = SVC(tol=1e-8, device=device).fit(X[:, :4], y).decision_function(X[:, :4])
    np.testing.assert_allclose(model.decision_function(frame), expected, atol=1e-6)


@pytest.mark.parametrize(
    "names",
    [np.array(["z", "a", "m"]), np.array([2, 0, 1]), np.array([True, False]), pd.Categorical(["z", "a"], ["z", "a"])],
    ids=["strings", "2 0 1", "booleans", "categorical"],
)
def test_scores_follow_the_sorted_classes(names, device):
    X, y = load_iris(return_X_y=True)
    X, labels = X[y < len(names)], names[y[y < len(names)]]
    model = SVC(C=100, device=device).fit(X, pd.Series(labels))
    scores = model.decision_function(X)
    assert list(model.classes_) == sorted(names)
    np.testing.assert_array_equal(
        model.classes_[scores.argmax(1) if scores.ndim > 1 else 1 * (scores > 0)], model.predict(X)
    )
    assert model.score(X, labels) > 0.97


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, torch.tensor, CONTAINERS["frame"]])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_value_that_is_not_finite_is_located(container, value, word, device):
    X, y = counts()
    model = SVC(device=device, cache_size=0.05).fit(container(X), y)
    X[71, 7] = value
    with pytest.raises(ValueError, match=f"{word} at row 71, column 7"):
        model.predict(container(X))
    with pytest.raises(ValueError, match=f"{word} at row 71, column 7"):
        model.fit(container(X), y, np.arange(80) > 5)


@pytest.mark.parametrize(
    ("X", "y", "weights", "message"),
    [
        ([[0], [1]], ["A", "A"], None, "only one class, 'A'"),
        ([[0], [1]], ["A", "B"], [1, 0], "positive weights belong to the same class"),
        ([[0], [1]], ["A", "B"], [0, 0], "zero or negative weights"),
        ([[0], [1]], ["A", "B"], [1, np.nan], "sample_weight contains NaN"),
        ([[0], [1]], ["A", "B"], [1], r"shape \(1,\), but X has 2"),
        ([[0], [1], [2]], ["A", None, "B"], None, "missing value at row 1"),
        ([[0], [1], [2]], pd.Series(["A", "B", pd.NA], dtype="string"), None, "missing value at row 2"),
        ([[0], [1], [2]], [0, 1, np.nan], None, "missing value at row 2"),
        ([[0], [1]], [0, 1, 1], None, "X has 2, but y has 3"),
        (np.empty((0, 3)), [], None, "0 sample"),
        (torch.zeros(4), [0, 1, 0, 1], None, "must be a real matrix"),
        ([[1e200], [-1e200]], [0, 1], None, "overflow"),
    ],
)
def test_bad_training_data_is_explained(X, y, weights, message, device):
    with pytest.raises(ValueError, match=message):
        SVC(kernel="linear", device=device).fit(X, y, weights)


def test_the_wrong_number_of_columns_is_explained(device):
    with pytest.raises(ValueError, match="X has 4 features, but SVC is expecting 5"):
        SVC(device=device).fit(*blobs(20)).predict(np.zeros((2, 4)))
    with pytest.raises(ValueError, match="square matrix, not 20 x 5"):
        SVC(kernel="precomputed", device=device).fit(*blobs(20))


@pytest.mark.parametrize(("name", "message"), [("cuda:99", "not available"), ("gpu", "names no device")])
def test_an_absent_device_is_an_error(name, message):
    with pytest.raises(ValueError, match=message):
        SVC(device=name).fit(*blobs(20))


@pytest.mark.parametrize("fill_value", [0.0, 1.0, np.nan])
def test_a_sparse_data_frame_is_its_values_whatever_is_not_stored(fill_value):
    values = np.random.default_rng(0).integers(3, size=(30, 4)).astype(float)
    frame = pd.DataFrame(values).astype(pd.SparseDtype(float, fill_value))
    y = np.arange(30) % 2
    expected = SVC(tol=1e-8).fit(values, y).decision_function(values)
    np.testing.assert_allclose(SVC(tol=1e-8).fit(frame, y).decision_function(frame), expected, atol=1e-6)
