"""The jobs and targets of Fisher's discriminant, the nearest neighbours and the network kernels."""

from functools import cache, partial
from typing import Any

import torchsvm
from bench import data
from bench.job import Contender, Job
from bench.linear import ours
from torchsvm.datasets import TrainTest, make_expression

LDA = "sklearn.discriminant_analysis.LinearDiscriminantAnalysis"
BRUTE_FORCE = Contender("scikit-learn", "sklearn.neighbors.KNeighborsClassifier", {"algorithm": "brute"})


@cache
def large_network() -> tuple[Any, TrainTest]:
    return data.communities(20_000, 1_000_000, 5000)


def score(model: Any, split: TrainTest) -> dict[str, float]:
    return {"score": model.score(split.X_test, split.y_test)}


def on_network(name: str, kind: str, **parameters: Any) -> Job:
    def kernel(_: TrainTest) -> dict[str, Any]:
        return {"kernel": getattr(torchsvm.kernels, kind)(large_network()[0], **parameters)}

    svc = Contender("torchsvm", "torchsvm.SVC", {"device": "cpu"}, kernel)
    return Job(f"classifiers/{name}", lambda: large_network()[1], svc, (), score)


JOBS = [
    Job(
        "classifiers/fisher",
        partial(make_expression, 500, 5000, 3, n_test=500),
        ours("FisherDiscriminant", shrinkage="auto"),
        (Contender("scikit-learn", LDA, {"solver": "lsqr", "shrinkage": "auto"}),),
        score,
        200,
    ),
    *(
        Job(
            f"classifiers/neighbours-{name}",
            load,
            ours("KNeighborsClassifier"),
            (BRUTE_FORCE,),
            score,
            1,
            action="predict",
        )
        for name, load in {
            "fashion": partial(data.fashion_mnist, 20_000),
            "wide": partial(make_expression, 2000, 20_000, 5, n_test=500),
            "narrow": partial(make_expression, 50_000, 10, 5, n_test=5000),
        }.items()
    ),
    on_network("diffusion", "Diffusion", beta=3, normalize=True),
    on_network("regularized-laplacian", "RegularizedLaplacian"),
]
