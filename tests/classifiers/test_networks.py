import numpy as np
import pandas as pd
import pytest
from scipy import linalg, sparse
from scipy.optimize import nnls
from scipy.sparse import csgraph
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold

from bench import data
from tests.support.reference import blobs
from torchsvm import SVC, GridSearchCV, KernelLogisticRegression, MultipleKernelSVC
from torchsvm.kernels import RBF, Diffusion, Linear, RegularizedLaplacian, Spectrum
from torchsvm.kernels.graphs import spectral
from torchsvm.runtime import thresholds

UPPER = np.triu(sparse.random(70, 70, 0.08, random_state=0).toarray() * 3, 1)
UPPER[:, 69] = 0  # A node with no edge.
A, NODES = sparse.csr_array(UPPER + UPPER.T), np.arange(70)
EDGES = pd.DataFrame({"a": ["p", "q", "q", "r"], "b": ["q", "p", "r", "r"], "strength": [1, 2, 0.5, 9]})


@pytest.fixture(params=["dense", "matrix-free"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(thresholds, "MOST_DENSE_NODES", 1000 * (request.param == "dense"))


def reference(kind, beta, normalize):
    L = csgraph.laplacian(A.toarray(), normed=normalize)
    return linalg.expm(-beta * L) if kind is Diffusion else linalg.inv(np.eye(70) + beta * L)


@pytest.mark.parametrize("kind", [Diffusion, RegularizedLaplacian])
@pytest.mark.parametrize(("beta", "normalize"), [(0, False), (0.4, False), (30, False), (3, True)])
def test_the_matrix_is_the_formulas(kind, beta, normalize, either_way, device):
    kernel, K = kind(A, beta, normalize), reference(kind, beta, normalize)
    np.testing.assert_allclose(kernel(NODES, device=device), K, atol=1e-11)
    unit = K / np.sqrt(np.outer(np.diag(K), np.diag(K)))
    np.testing.assert_allclose(kernel.normalized()([3, 3, 69], NODES, device=device), unit[[3, 3, 69]], atol=1e-9)


@pytest.mark.parametrize(
    "model", [SVC(solver="smo"), SVC(solver="projected_gradient"), KernelLogisticRegression()], ids=repr
)
def test_a_fit_is_that_on_the_matrix(model, either_way, device):
    K, y, model = reference(Diffusion, 0.5, False), NODES[:50] % 3, clone(model).set_params(tol=1e-8, device=device)
    expected = model.set_params(kernel="precomputed").fit(K[:50, :50], y).decision_function(K[:, :50])
    found = model.set_params(kernel=Diffusion(A, 0.5)).fit(NODES[:50], y).decision_function(NODES)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_large_network_is_never_made_dense(monkeypatch):
    graph, (X, y, X_test, y_test) = data.communities(20_000, 1_000_000, 5000)
    monkeypatch.setattr(spectral.GraphKernel, "_columns", None)
    table = pd.DataFrame({"protein": np.r_[X, X_test]})
    model = SVC(kernel=2 * Diffusion(graph, 3, normalize=True).on("protein")).fit(table[:5000], y)
    assert model.score(table[5000:], y_test) > 0.8


def test_edges_by_name():
    expected = linalg.expm(-csgraph.laplacian(np.array([[0, 2, 0], [2, 0, 0.5], [0, 0.5, 0]])))
    for graph in (EDGES, EDGES.to_numpy().tolist()):
        np.testing.assert_allclose(Diffusion(graph)(["p", "Q", "r"]), expected)
    np.testing.assert_allclose(Diffusion([(7157, "1")])(["7157", 1.0]), linalg.expm([[-1, 1], [1, -1]]))


def test_faults_are_named():
    with pytest.raises(ValueError, match=r"lacks 1 node.*'TP53'"):
        SVC(kernel=Diffusion(EDGES)).fit(["p", "r"], [0, 1]).predict(["q", "TP53"])
    with pytest.raises(ValueError, match=r"'-1', '70'.*0 to 69"):
        Diffusion(A)([-1, 70])
    with pytest.raises(ValueError, match=r"Edge 2.*weight -1"):
        Diffusion(EDGES.assign(strength=[1, 1, -1, 1]))
    with pytest.raises(ValueError, match="read_network"):
        Diffusion("edges.tsv")


def test_the_weights_minimise_the_distance_to_the_classes(device):
    X, y = blobs(70, 6, 3, spread=2)
    kernels = [Linear().on([0, 1]), 50 * RBF().on([2, 3, 4]), RBF(9.0).on(5)]
    centring, classes = np.eye(70) - 1 / 70, (y[:, None] == y) * 1.0
    matrices = [centring @ kernel(X) @ centring for kernel in kernels]
    matrices, target = [70 * K / np.trace(K) for K in matrices], centring @ classes @ centring
    expected = nnls(np.stack([K.ravel() for K in matrices], 1), (target - centring * np.trace(target) / 69).ravel())[0]
    model = MultipleKernelSVC(kernels, cache_size=0.05, device=device).fit(X, y)
    np.testing.assert_allclose(model.weights_, expected / expected.sum(), atol=1e-8)
    np.testing.assert_allclose(
        centring @ model.kernel_(X) @ centring, np.tensordot(model.weights_, matrices, 1), atol=1e-9
    )


def test_three_kinds_of_data_in_one_table():
    random, y = np.random.default_rng(0), NODES % 2
    bases = ["".join(random.choice(list("ACGT"), 30)) + "GATTACA" * label for label in y]
    table = pd.DataFrame({"level": random.normal(size=70), "bases": bases, "node": NODES})
    parts = {"level": RBF().on("level"), "bases": Spectrum(4).normalized().on("bases"), "node": Diffusion(A).on("node")}
    model = MultipleKernelSVC(parts, probability=True).fit(table[:50], y[:50])
    assert model.weights_.idxmax() == "bases"
    assert model.score(table[50:], y[50:]) > 0.9
    summed = MultipleKernelSVC(parts["level"] + parts["bases"] + parts["node"]).fit(table[:50], y[:50])
    np.testing.assert_allclose(summed.weights_, model.weights_)


def test_yeast_function():
    expression, y, edges = data.yeast()
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(len(y), 50)), y.index).add_prefix("noise")
    X = pd.concat([expression, noise], axis=1).assign(protein=y.index)
    network, genes = Diffusion(edges, 3, normalize=True).normalized().on("protein"), RBF().on(list(expression))

    def tuned(model):
        return GridSearchCV(model, {"C": [1, 3]}, cv=StratifiedKFold(5, shuffle=True, random_state=0)).fit(X, y)

    scores = [tuned(SVC(kernel=kernel)).best_score_ for kernel in (network, genes, network + genes)]
    assert scores == pytest.approx([0.565, 0.449, 0.627], abs=0.015)
    fused = tuned(MultipleKernelSVC([network, genes, RBF().on(list(noise))]))
    assert fused.best_score_ > scores[2] - 0.02
    assert fused.best_estimator_.weights_[2] < 0.02
