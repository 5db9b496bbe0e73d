"""Kernel matrices, and SVMs on strings."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg
from scipy.sparse import csgraph, csr_array
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import pairwise
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC

import torchsvm
from bench.gkm_adapters import Lite
from bench.interfaces import inputs
from bench.interfaces.case import OURS, Calls, Case, imported
from bench.interfaces.estimators import case, life_of
from torchsvm.datasets import TrainTest

_GAMMA, _K = 1e-4, 6
_ON_TEXT: dict[str, Any] = {"load": inputs.sequences, "sizes": ("tiny", "tall"), "ways": tuple(inputs.TEXT_WAYS)}


def matrix(compute: Callable[[TrainTest], Any]) -> Calls:
    return lambda data: iter([("matrix", partial(compute, data))])


def kernel(name: str, **parameters: Any) -> Any:
    return imported(f"torchsvm.kernels.{name}")(**parameters)


def on_vectors(name: str, peer: Callable[..., Any], **parameters: Any) -> Case:
    ours = matrix(lambda data: kernel(name, **parameters)(data.X))
    return Case(name, {OURS: ours, "scikit-learn": matrix(lambda data: peer(data.X, **parameters))})


def on_nodes(name: str, function: Callable[[Any], Any]) -> Case:
    ours = matrix(lambda data: kernel(name, graph=data.X)(data.y))
    peer = matrix(lambda data: function(csgraph.laplacian(data.X).toarray())[np.ix_(data.y, data.y)])
    return Case(name, {OURS: ours, "SciPy": peer}, inputs.nodes, ("tiny", "tall"), ("network",))


def on_leaves(compute: Callable[[Any, Any], Any]) -> Calls:
    def calls(data: TrainTest) -> Iterator[tuple[str, Callable[[], Any]]]:
        plain = inputs.numbers(next(size for size in inputs.SIZES if len(inputs.numbers(size).y) == len(data.y)))
        forest = RandomForestClassifier(30, random_state=0).fit(plain.X[:500], plain.y[:500])
        yield "matrix", partial(compute, forest, data.X)

    return calls


def shared_leaves(forest: Any, X: Any) -> Any:
    leaves = csr_array(OneHotEncoder().fit_transform(forest.apply(X)))
    return (leaves @ leaves.T).toarray() / len(forest)


def words() -> Any:
    return CountVectorizer(analyzer="char", ngram_range=(_K, _K), dtype=float)


def on_strings(name: str, **parameters: Any) -> Callable[[TrainTest], Any]:
    return lambda data: torchsvm.SVC(kernel=kernel(name, **parameters))


def lite(data: TrainTest) -> Iterator[tuple[str, Callable[[], Any]]]:
    model = Lite()
    yield "fit", partial(model.fit, list(data.X), data.y)
    yield "predict", partial(model.score, list(data.X_test))


CASES = [
    on_vectors("Linear", pairwise.linear_kernel),
    on_vectors("Polynomial", pairwise.polynomial_kernel, gamma=_GAMMA, coef0=1),
    on_vectors("RBF", pairwise.rbf_kernel, gamma=_GAMMA),
    on_vectors("Sigmoid", pairwise.sigmoid_kernel, gamma=_GAMMA, coef0=1),
    on_vectors("Exponential", lambda X, gamma: np.exp(-gamma * pairwise.euclidean_distances(X)), gamma=_GAMMA),
    Case(
        "Forest",
        {
            OURS: on_leaves(lambda forest, X: kernel("Forest", forest=forest)(X)),
            "scikit-learn": on_leaves(shared_leaves),
        },
    ),
    on_nodes("Diffusion", lambda laplacian: linalg.expm(-laplacian)),
    on_nodes("RegularizedLaplacian", lambda laplacian: linalg.inv(np.eye(len(laplacian)) + laplacian)),
    Case(
        "Spectrum",
        {
            OURS: matrix(lambda data: kernel("Spectrum", k=_K)(data.X)),
            "scikit-learn": matrix(lambda data: pairwise.linear_kernel(words().fit_transform(data.X))),
        },
        **_ON_TEXT,
    ),
    Case("Mismatch", {OURS: matrix(lambda data: kernel("Mismatch")(data.X))}, **_ON_TEXT),
    Case("GappedKmer", {OURS: matrix(lambda data: kernel("GappedKmer")(data.X))}, **_ON_TEXT),
    case(
        "SVC, Spectrum",
        on_strings("Spectrum", k=_K),
        {"scikit-learn": lambda data: make_pipeline(words(), SVC(kernel="linear"))},
        **_ON_TEXT,
    ),
    Case("SVC, GappedKmer", {OURS: life_of(on_strings("GappedKmer"), is_ours=True), "gkmsvm-lite": lite}, **_ON_TEXT),
]
