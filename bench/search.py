"""The searches' jobs and targets."""

from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import model_selection
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import Pipeline

from bench import data
from bench.job import Contender, Job
from torchsvm.datasets import TrainTest, make_expression

SVC_GRID = {"C": [0.1, 1, 10, 100, 1000]}
LOGISTIC_CS = np.logspace(-4, 4, 10)
NESTED_GRID = {"genes__k": [10, 50, 200, 1000], "svc__C": [0.01, 0.1, 1]}
PERMUTATIONS, PEERS_PERMUTATIONS = 999, 3


def svc_search(*, device: str | None = None, unit: float, grid: dict[str, Any] | None = None, cv: int = 5) -> Any:
    """Ours if there is a device. The gammas lie around `unit`."""
    grid = grid or {**SVC_GRID, "gamma": [unit / 4, unit, 4 * unit]}
    if device:
        import torchsvm

        return torchsvm.GridSearchCV(torchsvm.SVC(device=device), grid, cv=cv)
    import sklearnex.svm

    return model_selection.GridSearchCV(sklearnex.svm.SVC(cache_size=4000), grid, cv=cv)


def logistic_search(*, device: str) -> Any:
    import torchsvm

    return torchsvm.GridSearchCV(torchsvm.LogisticRegression(device=device), {"C": LOGISTIC_CS})


class Nested:
    """Five folds around a search in five, with permutations. Ours if there is a device."""

    def __init__(self, *, device: str | None = None) -> None:
        self.device = device

    def fit(self, X: NDArray, y: NDArray) -> Self:
        folds = model_selection.StratifiedKFold(5, shuffle=True, random_state=0)
        if self.device:
            import torchsvm

            model = Pipeline(
                [("genes", torchsvm.SelectGenes()), ("svc", torchsvm.SVC(kernel="linear", device=self.device))]
            )
            search = torchsvm.GridSearchCV(model, NESTED_GRID)
            self.best_score_ = torchsvm.evaluate(search, X, y, cv=folds, permutations=PERMUTATIONS).accuracy
        else:
            from sklearn.svm import SVC

            search = model_selection.GridSearchCV(
                Pipeline([("genes", SelectKBest()), ("svc", SVC(kernel="linear"))]), NESTED_GRID
            )
            test = model_selection.permutation_test_score(search, X, y, cv=folds, n_permutations=PEERS_PERMUTATIONS)
            self.best_score_ = test[0]
        return self


class PermutedStudy:
    """The default expression model in five folds, with permutations."""

    def __init__(self, *, device: str) -> None:
        self.device = device

    def fit(self, X: NDArray, y: NDArray) -> Self:
        import torchsvm

        model = torchsvm.ExpressionClassifier(device=self.device)
        self.best_score_ = torchsvm.evaluate(model, X, y, permutations=PERMUTATIONS).balanced_accuracy
        return self


def breast_her2() -> TrainTest:
    her2 = pd.read_csv(data.located("cohorts/breast-expo.csv"), index_col=0)["her2"].dropna()
    X = pd.read_table(data.located("cohorts/breast-expo.tsv.gz"), index_col=0)[her2.index].to_numpy().T
    y = her2.to_numpy(str)
    return TrainTest(X, y, X[:0], y[:0])


def best_score(model: Any, split: TrainTest) -> dict[str, float]:
    if hasattr(model, "best_score_"):
        return {"score": model.best_score_}
    return {"score": next(iter(model.scores_.values())).mean(0).max()}


def around_scale(split: TrainTest) -> dict[str, float]:
    return {"unit": 1 / (split.X.shape[1] * float(split.X.var(0).mean()))}


def logged_golub() -> TrainTest:
    golub = data.golub()
    return golub._replace(X=np.log10(golub.X.clip(100, 16000)))


def ours(name: str, device: str = "cpu", from_data: Any = None, **parameters: Any) -> Contender:
    return Contender("torchsvm", f"bench.search.{name}", {"device": device, **parameters}, from_data)


_wide = partial(make_expression, 800, 20_000, 5)
_OURS = ours("svc_search", from_data=around_scale)
_INTELEX = Contender("scikit-learn-intelex", "bench.search.svc_search", {}, around_scale, needs="sklearnex")
_PATH = Contender("LogisticRegressionCV", "sklearn.linear_model.LogisticRegressionCV", {"Cs": LOGISTIC_CS})
# Every permutation costs the peer the same, and all of them take hours.
_PIPELINE = Contender("scikit-learn", "bench.search.Nested", share_run=(1 + PEERS_PERMUTATIONS) / (1 + PERMUTATIONS))
_ON_GPU = ours("svc_search", "cuda", unit=0, grid={"C": np.logspace(-3, 3, 50), "gamma": ["auto"]}, cv=10)

JOBS = [
    Job("search/expression", _wide, _OURS, (_INTELEX,), best_score, 40),
    Job(
        "search/fashion",
        partial(data.fashion_mnist, 10_000),
        _OURS,
        (_INTELEX,),
        best_score,
        8,
        speed_up_with_avx512=20,
    ),
    Job("search/logistic", _wide, ours("logistic_search"), (_PATH,), best_score, 8),
    Job("search/permutations", logged_golub, ours("Nested"), (_PIPELINE,), best_score, 200),
    Job("search/her2", breast_her2, ours("PermutedStudy"), (), best_score, seconds=120),
    Job("gpu/search", partial(make_expression, 10_000, 1000, 2), _ON_GPU, (), best_score, seconds=4),
]
