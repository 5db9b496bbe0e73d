"""The gapped k-mer jobs and their targets, at LS-GKM's defaults."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from bench import data
from bench.job import Contender, Job
from torchsvm.datasets import TrainTest

nanog = partial(data.sequences, "nanog")


def part_of_nanog(n_samples: int) -> TrainTest:
    whole = nanog()
    rows = np.r_[: n_samples // 2, -n_samples // 2 : 0]
    return whole._replace(X=[whole.X[row] for row in rows], y=whole.y[rows])


def with_many_to_score(n_test: int) -> TrainTest:
    many = data.planted(0, 200, n_test)
    return part_of_nanog(4000)._replace(X_test=many.X_test, y_test=many.y_test)


def auc(model: Any, split: TrainTest) -> dict[str, float]:
    return {"score": roc_auc_score(split.y_test, model.score(split.X_test))}


def held_out_auc(model: Any, split: TrainTest) -> dict[str, float]:
    return {"score": roc_auc_score(split.y, model.held_out)}


def mean_size(model: Any, split: TrainTest) -> dict[str, float]:
    return {"score": float(np.abs(model.explain(split.X_test[:1000])).mean())}


def mean_effect(model: Any, split: TrainTest) -> dict[str, float]:
    return {"score": float(np.abs(model.mutate(split.X_test[:20])).mean())}


def ours(kind: str = "Ours", device: str = "cpu", **parameters: Any) -> Contender:
    return Contender("torchsvm", f"bench.gkm_adapters.{kind}", {**parameters, "device": device})


def lite(kind: str = "Lite", **parameters: Any) -> tuple[Contender]:
    return (Contender("gkmsvm-lite", f"bench.gkm_adapters.{kind}", parameters, needs="gkmsvm"),)


def planted(n_samples: int, *, real: bool = True) -> Callable[[], TrainTest]:
    return partial(data.planted, n_samples, 300, real=real)


_RBF: dict[str, Any] = {"kernel_type": 3, "C": 10, "gamma": 2}
_MANY = partial(with_many_to_score, 100_000)
_SOME = partial(with_many_to_score, 300)
_FEW = partial(with_many_to_score, 20)

JOBS = [
    Job("strings/nanog", nanog, ours(), lite(), auc, 100),
    Job("strings/folds", nanog, ours("OurFolds"), lite("LiteFolds"), held_out_auc, 100),
    Job("strings/score", _MANY, ours(), lite(), auc, 2, action="score"),
    Job("strings/explain", _MANY, ours(), lite(), mean_size, 2, action="explain"),
    Job("strings/rbf", partial(part_of_nanog, 4000), ours(**_RBF), lite(**_RBF), auc, 2),
    Job("strings/mutagenesis", partial(with_many_to_score, 2000), ours(), lite(), mean_effect, 2, action="mutate"),
    Job("strings/rbf-explain", _SOME, ours(**_RBF), lite(**_RBF), mean_size, 2, action="explain"),
    Job("strings/rbf-mutagenesis", _FEW, ours(**_RBF), lite(**_RBF), mean_effect, 2, action="mutate"),
    Job("strings/planted-200k", planted(200_000), ours(), (), auc, seconds=180, megabytes=4096),
    Job("gpu/strings-20k", planted(20_000, real=False), ours(device="cuda"), (), auc, seconds=0.5),
    Job("gpu/strings-million", planted(1_000_000, real=False), ours(device="cuda"), (), auc, seconds=30),
]
