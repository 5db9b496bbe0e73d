"""Jobs whose kernel matrix does not fit."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import torchsvm
from bench import data
from bench.classifiers import score
from bench.job import Contender, Job
from bench.linear import ours
from torchsvm.datasets import TrainTest

RANK = 2000


def gaussians(n_samples: int, n_columns: int, n_test: int = 20_000) -> TrainTest:
    """Two unit Gaussians whose means are 0.3 apart in each coordinate."""
    random, y = np.random.default_rng(0), np.arange(n_samples + n_test) % 2
    X = random.standard_normal((len(y), n_columns), np.float32)
    X += np.float32(0.3) * y[:, None].astype(np.float32)
    return TrainTest(X[:n_samples], y[:n_samples], X[n_samples:], y[n_samples:])


def nystroem_pipeline() -> Any:
    return make_pipeline(Nystroem(n_components=RANK, random_state=0), LinearSVC())


def low_rank(rank: int = RANK, **parameters: Any) -> Contender:
    def kernel(_: TrainTest) -> dict[str, Any]:
        return {"kernel": torchsvm.kernels.RBF().nystroem(rank)}

    return Contender("torchsvm", "torchsvm.SVC", {"device": "cpu", **parameters}, kernel)


def with_intelex(name: str, load: Any, targets: dict[str, Any], **parameters: Any) -> Job:
    peer = Contender("scikit-learn-intelex", "sklearnex.svm.SVC", parameters)
    return Job(f"large/{name}", load, ours("SVC", **parameters), (peer,), score, **targets)


FASHION = partial(data.fashion_mnist, 60_000, 10_000)
NYSTROEM = Contender("scikit-learn", "bench.large.nystroem_pipeline")
JOBS = [
    with_intelex("fashion", FASHION, {"speed_up": 3, "megabytes": 1680}, C=10, cache_size=500),
    Job("large/fashion-unbounded", FASHION, ours("SVC", C=10), (), score),
    with_intelex("gaussians", partial(gaussians, 200_000, 50), {"speed_up": 2, "megabytes": 4096}, cache_size=2000),
    Job("large/nystroem-200k", partial(gaussians, 200_000, 100), low_rank(), (NYSTROEM,), score, 3),
    Job("large/nystroem-million", partial(gaussians, 1_000_000, 100), low_rank(), (), score, megabytes=12_288),
    *(Job(f"large/rank-{rank}-fashion", FASHION, low_rank(rank, C=10), (), score) for rank in (500, RANK)),
    Job(f"large/rank-{RANK}-gaussians", partial(gaussians, 200_000, 50), low_rank(), (), score),
    Job("gpu/gaussians", partial(gaussians, 500_000, 50), ours("SVC", device="cuda"), (), score, seconds=30),
]
