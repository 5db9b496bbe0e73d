"""Models of many targets, and a training step through an SVM."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn import model_selection

import torchsvm
from bench.interfaces import inputs
from bench.interfaces.case import OURS, Calls, Case, imported
from bench.interfaces.estimators import case, evaluating
from torchsvm.datasets import TrainTest

_N_TARGETS = {"tiny": 3, "wide": 20, "tall": 4}
_EPISODES = {"tiny": (1, 2, 6, 8), "wide": (4, 5, 25, 16_000), "tall": (8, 10, 100, 128)}  # See `episodes`.


@cache
def responses(size: str) -> TrainTest:
    """Each target is a noisy sum of five columns."""
    data = inputs.numbers(size)
    random = np.random.default_rng(9)
    columns = random.integers(data.X.shape[1], size=(_N_TARGETS[size], 5))
    Y = data.X[:, columns].sum(2) + random.normal(size=(len(data.X), len(columns)))
    return data._replace(y=Y / Y.std(0))


def labels(size: str) -> TrainTest:
    data = responses(size)
    return data._replace(y=(data.y > 0.5).astype(int))


def wrapper(package: str, name: str, inner: str, **parameters: Any) -> Callable[[Any], Any]:
    return lambda data: imported(f"{package}.{name}")(imported(inner)(**parameters))


def wrappers(name: str, inner: str, peers: dict[str, str], load: Callable[[str], TrainTest], **parameters: Any) -> Case:
    """`peers` has the module of each one's inner estimator. They are all in scikit-learn's wrapper."""
    theirs = {who: wrapper("sklearn.multioutput", name, f"{path}.{inner}", **parameters) for who, path in peers.items()}
    ours = wrapper("torchsvm", name, f"torchsvm.{inner}", **parameters)
    outpaced = "scikit-learn" if "intelex" in peers else None
    return case(f"{name}, {inner}", ours, theirs, load=load, outpaced=outpaced)


def episodes(size: str) -> TrainTest:
    n_tasks, n_classes, n_support, width = _EPISODES[size]
    random = np.random.default_rng(9)
    y = np.tile(np.arange(3 * n_support) % n_classes, (n_tasks, 1))
    centres = random.normal(size=(n_tasks, n_classes, width))
    X = ((0.5 * centres[:, y[0]] + random.normal(size=(*y.shape, width))) / width**0.5).astype(np.float32)
    return TrainTest((X[:, :n_support], X[:, n_support:]), y, None, y[:, n_support:])


def training_step(adapter: str) -> Calls:
    def calls(data: TrainTest) -> Iterator[tuple[str, Callable[[], Any]]]:
        yield "forward and back", partial(imported(f"bench.head_adapters.{adapter}")(C=1.0).fit, data.X, data.y)

    return calls


_SVMS = {"scikit-learn": "sklearn.svm", "intelex": "sklearnex.svm"}
_OUR_REGRESSOR = wrapper("torchsvm", "MultiOutputRegressor", "torchsvm.SVR")
_THEIR_REGRESSOR = wrapper("sklearn.multioutput", "MultiOutputRegressor", "sklearnex.svm.SVR")
_GRID = {"estimator__C": [0.3, 3]}
_FEW_WAYS = ("float32", "DataFrame")

CASES = [
    wrappers("MultiOutputClassifier", "SVC", _SVMS, labels),
    wrappers("MultiOutputClassifier", "LogisticRegression", {"scikit-learn": "sklearn.linear_model"}, labels),
    wrappers("MultiOutputRegressor", "SVR", _SVMS, responses),
    wrappers("MultiOutputRegressor", "KernelRidge", {"scikit-learn": "sklearn.kernel_ridge"}, responses, kernel="rbf"),
    case(
        "GridSearchCV, many targets",
        lambda data: torchsvm.GridSearchCV(_OUR_REGRESSOR(data), _GRID, cv=3),
        {"intelex": lambda data: model_selection.GridSearchCV(_THEIR_REGRESSOR(data), _GRID, cv=3)},
        load=responses,
        ways=_FEW_WAYS,
    ),
    Case(
        "evaluate, many targets",
        {
            OURS: evaluating(lambda X, y: torchsvm.evaluate(_OUR_REGRESSOR(None), X, y)),
            "intelex": evaluating(lambda X, y: model_selection.cross_validate(_THEIR_REGRESSOR(None), X, y)),
        },
        load=responses,
        ways=_FEW_WAYS,
    ),
    Case(
        "SVMHead",
        {OURS: training_step("WithSVMHead"), "cvxpylayers": training_step("WithCvxpyLayer")},
        load=episodes,
        ways=("tasks",),
    ),
]
