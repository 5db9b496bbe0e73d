"""The jobs and targets of research code: many targets at once, and gradients through a fit."""

from functools import partial
from typing import Any

import numpy as np

from bench import quality
from bench.interfaces.case import imported
from bench.job import Contender, Job
from bench.svc import CACHE_MB
from torchsvm.datasets import TrainTest, make_expression

_N_LABELS = 100
_FEW_SHOT_C = 0.1


def many_labels() -> TrainTest:
    """5,000 samples of 2,000 genes. A label is a noisy sum of 50 genes, which 5% to 50% of the samples exceed."""
    X, _, X_test, _ = make_expression(5000, 2000, 10, n_test=1000, seed=22)
    everyone = np.concatenate([X, X_test])
    everyone = (everyone - X.mean(0)) / X.std(0)
    random = np.random.default_rng(22)
    labels = []
    for share in np.linspace(0.05, 0.5, _N_LABELS):
        signal = everyone[:, random.choice(2000, 50, replace=False)] @ random.normal(size=50)
        signal += 0.3 * signal.std() * random.normal(size=len(signal))
        labels.append(signal > np.quantile(signal, 1 - share))
    Y = np.column_stack(labels).astype(int)
    return TrainTest(everyone[:5000], Y[:5000], everyone[5000:], Y[5000:])


def label_quality(model: Any, data: TrainTest) -> dict[str, float]:
    """The share of the test labels that are right, and the dual objective of every tenth label, summed."""
    objective = 0.0
    for label in range(0, _N_LABELS, 10):
        one_label = data._replace(y=data.y[:, label], y_test=data.y_test[:, label])
        objective += quality.svc(model.estimators_[label], one_label)["objective"]
    return {"objective": objective, "score": float(np.mean(model.predict(data.X_test) == data.y_test))}


def _inner(path: str, parameters: dict[str, Any], data: TrainTest) -> dict[str, Any]:
    return {"estimator": imported(path)(cache_size=CACHE_MB, **parameters)}


def episodes() -> TrainTest:
    """64 tasks of five classes, with 25 support samples and 75 queries in 64 features."""
    random = np.random.default_rng(22)
    labels = np.tile(np.arange(100) % 5, (64, 1))
    centres = random.normal(size=(64, 5, 64))
    samples = (0.5 * centres[:, labels[0]] + random.normal(size=(64, 100, 64))).astype(np.float32, order="C")
    return TrainTest((samples[:, :25], samples[:, 25:]), labels, None, labels[:, 25:])


def episode_quality(model: Any, data: TrainTest) -> dict[str, float]:
    """The queries' loss, and the length of its gradient. Both contenders should give the same."""
    return {"score": model.loss_, "gradient_norm": model.gradient_norm_}


_OUR_WRAPPER = Contender(
    "torchsvm", "torchsvm.MultiOutputClassifier", from_data=partial(_inner, "torchsvm.SVC", {"device": "cpu"})
)
_THEIR_WRAPPER = Contender(
    "scikit-learn-intelex",
    "sklearn.multioutput.MultiOutputClassifier",
    from_data=partial(_inner, "sklearnex.svm.SVC", {}),
    needs="sklearnex",
)

JOBS = [
    Job("research/many-labels", many_labels, _OUR_WRAPPER, (_THEIR_WRAPPER,), label_quality, 25),
    Job(
        "research/svm-head",
        episodes,
        Contender("torchsvm", "bench.head_adapters.WithSVMHead", {"C": _FEW_SHOT_C}),
        (Contender("cvxpylayers", "bench.head_adapters.WithCvxpyLayer", {"C": _FEW_SHOT_C}, needs="cvxpylayers"),),
        episode_quality,
        10,
    ),
]
