"""Fitting, predicting, saving and loading. A peer saves by pickle, its fastest way."""

import pickle
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import feature_selection, linear_model, model_selection, pipeline, preprocessing, svm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import torchsvm
from bench.interfaces import inputs
from bench.interfaces.case import OURS, Calls, Case, imported
from torchsvm.datasets import TrainTest

GRID = {"C": [0.3, 3], "gamma": [1e-4, 1e-3]}


def life_of(build: Callable[[TrainTest], Any], *, is_ours: bool, method: str = "predict") -> Calls:
    def calls(data: TrainTest) -> Iterator[tuple[str, Callable[[], Any]]]:
        model, save = build(data), torchsvm.save if is_ours else _pickle
        yield "fit", partial(model.fit, data.X, data.y)
        yield "predict", partial(getattr(model, method), data.X_test)
        with tempfile.TemporaryDirectory() as folder:
            paths = (Path(folder, str(number)) for number in count())
            yield "save", lambda: save(model, next(paths))
            yield "load", partial(torchsvm.load if is_ours else _unpickle, Path(folder, "0"))

    return calls


def _pickle(model: Any, path: Path) -> None:
    with path.open("wb") as file:
        pickle.dump(model, file, pickle.HIGHEST_PROTOCOL)


def _unpickle(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)


def by_path(path: str, **parameters: Any) -> Callable[[TrainTest], Any]:
    return lambda data: imported(path)(**parameters)


def case(name: str, ours: Any, peers: dict[str, Any], method: str = "predict", **more: Any) -> Case:
    builders = {OURS: ours, **peers}
    return Case(name, {who: life_of(own, is_ours=who == OURS, method=method) for who, own in builders.items()}, **more)


def port(name: str, module: str, *, intelex: bool = True, method: str = "predict", **parameters: Any) -> Case:
    """A class that the peers have too."""
    kind = name.split(",")[0]
    peers = {"scikit-learn": by_path(f"sklearn.{module}.{kind}", **parameters)}
    peers |= {"intelex": by_path(f"sklearnex.{module}.{kind}", **parameters)} if intelex else {}
    outpaced = "scikit-learn" if intelex and module == "svm" else None
    return case(name, by_path(f"torchsvm.{kind}", **parameters), peers, method, outpaced=outpaced)


def discriminant(data: TrainTest) -> Any:
    """On wide data its only affordable solver, which does not shrink."""
    return LinearDiscriminantAnalysis(solver="svd" if data.X.shape[1] > len(data.y) else "lsqr")


def searched(package: str) -> Callable[[TrainTest], Any]:
    searcher = torchsvm if package == "torchsvm" else model_selection
    return lambda data: searcher.GridSearchCV(imported(f"{package}.SVC")(), GRID, cv=3)


def expression_pipeline(data: TrainTest) -> Any:
    """The choices that `ExpressionClassifier` makes, in scikit-learn."""
    n, width = data.X.shape
    steps = [("select", feature_selection.SelectKBest()), ("scale", None), ("model", svm.LinearSVC())]
    grid = [
        {
            "select__k": [k],
            "scale": [preprocessing.StandardScaler(with_mean=False) if k in (500, 20, 5) else None],
            "model__C": [3 / width, 0.3 / width],
        }
        for k in ["all", *(k for k in (2000, 500, 100, 20, 5) if 2 * k <= width)]
    ]
    return model_selection.GridSearchCV(pipeline.Pipeline(steps), grid, cv=3 if n > 1000 else 5)


def evaluating(evaluate: Callable[[Any, Any], Any]) -> Calls:
    return lambda data: iter([("fit", partial(evaluate, data.X, data.y))])


def cross_validate(path: str, X: Any, y: Any) -> Any:
    return model_selection.cross_validate(imported(path)(), X, y, scoring=["accuracy", "balanced_accuracy"])


def one_in_ten_labelled(size: str) -> TrainTest:
    data = inputs.numbers(size)
    return data._replace(y=np.where(np.arange(len(data.y)) % 10, -1, data.y))


_LASSO = {"l1_ratio": 1, "C": 0.1}

CASES = [
    port("SVC", "svm"),
    port("SVC, linear", "svm", kernel="linear", C=0.01),
    port("SVC, polynomial", "svm", kernel="poly"),
    port("SVC, probabilities", "svm", method="predict_proba", probability=True),
    port("NuSVC", "svm"),
    port("SVR", "svm"),
    port("NuSVR", "svm"),
    port("OneClassSVM", "svm", intelex=False),
    port("LinearSVC", "svm", intelex=False),
    port("LogisticRegression", "linear_model"),
    case(
        "LogisticRegression, L1",
        by_path("torchsvm.LogisticRegression", **_LASSO),
        {"scikit-learn": lambda data: linear_model.LogisticRegression(solver="saga", **_LASSO)},
    ),
    case("KernelLogisticRegression", by_path("torchsvm.KernelLogisticRegression"), {}),
    case("FisherDiscriminant", by_path("torchsvm.FisherDiscriminant"), {"scikit-learn": discriminant}),
    port("KNeighborsClassifier", "neighbors"),
    port("DecisionTreeClassifier", "tree", intelex=False),
    port("RandomForestClassifier", "ensemble", n_estimators=30, n_jobs=-1),
    case("TransductiveSVC", by_path("torchsvm.TransductiveSVC"), {}, load=one_in_ten_labelled, sizes=("tiny", "wide")),
    case("MultipleKernelSVC", by_path("torchsvm.MultipleKernelSVC"), {}),
    case(
        "SelectGenes",
        by_path("torchsvm.SelectGenes", k=20),
        {"scikit-learn": by_path("sklearn.feature_selection.SelectKBest", k=20)},
        "transform",
    ),
    case("GridSearchCV", searched("torchsvm"), {"intelex": searched("sklearnex.svm")}),
    case("ExpressionClassifier", by_path("torchsvm.ExpressionClassifier"), {"scikit-learn": expression_pipeline}),
    Case(
        "evaluate",
        {
            OURS: evaluating(lambda X, y: torchsvm.evaluate(torchsvm.SVC(), X, y)),
            "intelex": evaluating(partial(cross_validate, "sklearnex.svm.SVC")),
        },
    ),
]
