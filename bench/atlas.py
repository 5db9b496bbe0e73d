"""Whole cell atlases. The million cells take 8 GB in `results/atlas`, and the copy that `predict` writes as much again.

CellTypist runs in an environment of its own, whose interpreter CELLTYPIST_PYTHON names. Its version 1.7.1 needs
scikit-learn below 1.8.
"""

import os
import subprocess
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

import torchsvm
from bench import atlas_cells, quality
from bench.classifiers import score
from bench.data import Unavailable
from bench.files import Command, peak, peak_and_accuracy
from bench.job import Contender, Job
from bench.linear import LOGISTIC, ours
from torchsvm.datasets import TrainTest

MILLION = 1_000_000
_N_TEST = 5000
_DEPTH = 2000
_MOST_FOR_CELLTYPIST = 50_000  # It makes the cells dense, and 100,000 take more than 21 GB.


class CellTypist:
    """It has read and normalised the cells before it is timed."""

    def __init__(self, n_cells: int) -> None:
        if "CELLTYPIST_PYTHON" not in os.environ:
            raise Unavailable("CELLTYPIST_PYTHON names no interpreter that has celltypist")
        files = (atlas_cells.in_file(n_cells), atlas_cells.in_file(_N_TEST, held_out=True))
        command = [os.environ["CELLTYPIST_PYTHON"], "-I", Path(__file__).with_name("celltypist_peer.py"), *files]
        process: Any = subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._process = process
        process.stdout.readline()

    def fit(self, X: Any, y: Any) -> Self:
        self.peak_mb = int(self._ask("train"))
        return self

    def score(self, X: Any, y: Any) -> float:
        return float(self._ask("score"))

    def _ask(self, line: str) -> bytes:
        self._process.stdin.write(f"{line}\n".encode())
        self._process.stdin.flush()
        return self._process.stdout.readline()


def logged(n_cells: int, n_subtypes: int = 1) -> TrainTest:
    data = atlas_cells.in_memory(n_cells, n_subtypes)
    for X in (data.X, data.X_test):
        X.data *= np.repeat(_DEPTH / np.ravel(X.sum(1)), np.diff(X.indptr))
        np.log1p(X.data, out=X.data)
    return data


def counts(n_cells: int) -> TrainTest:
    """Read from their file, so that making them leaves nothing behind in the process that is measured."""
    parts = []
    for path in (atlas_cells.in_file(n_cells), atlas_cells.in_file(_N_TEST, held_out=True)):
        cells = torchsvm.read(path, backed=True).copy()  # anndata would widen the indices to those of the pointers.
        parts += [cells.X, cells.obs["cell_type"].to_numpy(str)]
    return TrainTest(*parts)


def simulated_million() -> TrainTest:
    return atlas_cells.in_memory(MILLION, 10, atlas_cells.Parents.simulated())


def training(n_cells: int) -> TrainTest:
    cells = atlas_cells.in_file(n_cells, 10)
    held_out = torchsvm.read(atlas_cells.in_file(_N_TEST, 10, held_out=True))
    arguments = ["train", cells, "--device", "cpu", "-o", cells.with_suffix(".tsvm")]
    return TrainTest(arguments, np.zeros(0), held_out, held_out.obs["cell_type"])


def predicting(n_cells: int) -> TrainTest:
    """With the model that the job before it left, or else one that is trained now."""
    split = training(n_cells)
    _, cells, *_, model = split.X
    if not model.exists():
        Command("cpu").fit(split.X, None)
    return split._replace(X=["predict", model, cells, "--flag-unusual", "-o", cells.with_name("calls.h5ad")])


def logistic(model: Any, data: TrainTest) -> dict[str, float]:
    """`quality.logistic` is at C=1, so the penalty that it has counted is weighed anew."""
    figures = quality.logistic(model, data)
    figures["objective"] += (1 / model.C - 1) * np.square(model.coef_, dtype=float).sum() / 2
    return figures


def score_and_peak(model: Any, data: TrainTest) -> dict[str, float]:
    if isinstance(model, CellTypist):
        return score(model, data) | {"peak_mb": model.peak_mb}
    return score(model, data)


def beside(name: str, load: Any, estimator: str, peer: Contender, judge: Any, speed_up: float) -> Job:
    return Job(f"atlas/{name}", load, ours(estimator, C=peer.parameters["C"]), (peer,), judge, speed_up)


_LIBLINEAR = Contender("LIBLINEAR", "sklearn.svm.LinearSVC", {"C": 0.001})
_LBFGS = Contender("scikit-learn", LOGISTIC, {"C": 0.01, "max_iter": 1000})
_CELLTYPIST = Contender("CellTypist", "bench.atlas.CellTypist", {"n_cells": _MOST_FOR_CELLTYPIST})
_COMMAND = Contender("torchsvm", "bench.files.Command", {"device": "cpu"})
_EXPRESSION = ours("ExpressionClassifier")

JOBS = [
    beside("svc", partial(logged, 100_000), "LinearSVC", _LIBLINEAR, quality.linear_svc, 12),
    beside("logistic", partial(logged, 100_000), "LogisticRegression", _LBFGS, logistic, 6),
    Job(
        "atlas/90-types",
        partial(logged, 30_000, 10),
        ours("LinearSVC", C=0.001),
        (_LIBLINEAR,),
        quality.linear_svc,
        seconds=28 / 3,
    ),
    Job("atlas/expression", partial(counts, 100_000), _EXPRESSION, (), score, seconds=15, megabytes=2048),
    Job("atlas/celltypist", partial(counts, _MOST_FOR_CELLTYPIST), _EXPRESSION, (_CELLTYPIST,), score_and_peak, 10),
    Job("atlas/million-train", partial(training, MILLION), _COMMAND, (), peak_and_accuracy, None, 600, megabytes=4096),
    Job("atlas/million-predict", partial(predicting, MILLION), _COMMAND, (), peak, seconds=60, megabytes=2048),
    Job("gpu/atlas", simulated_million, ours("ExpressionClassifier", device="cuda"), (), score, seconds=30),
]
