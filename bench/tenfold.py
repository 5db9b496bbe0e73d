"""Each main job at its usual size, and at ten times that."""

from collections.abc import Callable
from functools import partial

from bench.classifiers import score
from bench.job import Contender, Job
from bench.large import gaussians, low_rank
from bench.linear import ours
from bench.strings import auc, planted
from bench.strings import ours as on_strings
from torchsvm.datasets import TrainTest, make_cells, make_expression


def expression(n_genes: int, n_samples: int) -> TrainTest:
    return make_expression(n_samples, n_genes, 5, n_test=500)


def cells(n_cells: int) -> TrainTest:
    return make_cells(n_cells, 2000, 10, n_test=2000)


def search(_: TrainTest) -> dict:
    import torchsvm

    return {"estimator": torchsvm.SVC(device="cpu"), "param_grid": {"C": [1, 10, 100]}}


_MAIN: dict[str, tuple[int, Callable[[int], TrainTest], Contender]] = {
    "svc": (3000, partial(expression, 2000), ours("SVC", C=10)),
    "search": (1000, partial(expression, 2000), Contender("torchsvm", "torchsvm.GridSearchCV", {}, search)),
    "expression": (200, partial(expression, 20_000), ours("ExpressionClassifier")),
    "linear-svc": (20_000, cells, ours("LinearSVC")),
    "logistic": (20_000, cells, ours("LogisticRegression")),
    "low-rank": (50_000, lambda n: gaussians(n, 100), low_rank(500)),
    "strings": (20_000, lambda n: planted(n, real=False)(), on_strings()),
}
JOBS = [
    Job(f"tenfold/{name}-{size}", partial(load, size), model, (), auc if name == "strings" else score)
    for name, (usual, load, model) in _MAIN.items()
    for size in (usual, 10 * usual)
]
