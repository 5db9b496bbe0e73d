"""The other kernel SVMs' jobs and targets, at default parameters."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from bench import data, quality
from bench.job import Contender, Job
from bench.svc import CACHE_MB, expression, fashion
from torchsvm.datasets import TrainTest

PEERS = {"scikit-learn-intelex": "sklearnex.svm", "scikit-learn": "sklearn.svm"}


def beside(
    peer: str,
    name: str,
    estimator: str,
    load: Callable[[], TrainTest],
    judge: Callable,
    speed_up: float,
    **parameters: Any,
) -> Job:
    parameters["cache_size"] = CACHE_MB
    ours = Contender("torchsvm", f"torchsvm.{estimator}", {**parameters, "device": "cpu"})
    return Job(name, load, ours, (Contender(peer, f"{PEERS[peer]}.{estimator}", parameters),), judge, speed_up)


def with_probabilities(probability: bool) -> Contender:
    parameters = {"C": 10, "probability": probability, "cache_size": CACHE_MB, "device": "cpu"}
    return Contender("torchsvm" if probability else "torchsvm, without", "torchsvm.SVC", parameters)


_halves = partial(fashion, lambda y: y // 5)
_class_as_number = partial(fashion, lambda y: (y - 4.5) / 3)
_SVR = beside("scikit-learn-intelex", "family/svr", "SVR", _class_as_number, quality.svr, 2)

JOBS = [
    replace(_SVR, speed_up_with_avx512=3),
    beside("scikit-learn-intelex", "family/nu-svc", "NuSVC", _halves, quality.nu_form, 2),
    beside("scikit-learn-intelex", "family/nu-svr", "NuSVR", _class_as_number, quality.svr, 2),
    beside("scikit-learn", "family/one-class", "OneClassSVM", _halves, quality.nu_form, 10),
    beside("scikit-learn", "family/linear-pbmc3k", "SVC", data.pbmc3k, quality.svc, 20, kernel="linear"),
    # At most twice the time of the same fit without.
    Job(
        "family/probabilities",
        partial(expression, 20),
        with_probabilities(True),
        (with_probabilities(False),),
        quality.probabilities,
        0.5,
    ),
]
