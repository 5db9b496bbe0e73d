"""The jobs that start from a file. A command is timed from its start to its end, imports and all."""

import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from bench import data
from bench.job import Contender, Job
from torchsvm.datasets import TrainTest, make_cells, make_expression


class Command:
    """X is its arguments."""

    def __init__(self, device: str) -> None:
        self.peak_mb = 0

    def fit(self, X: list[Any], y: Any) -> Self:
        process = subprocess.Popen([sys.executable, "-m", "torchsvm", *map(str, X)], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"torchsvm {X[0]} failed")
        self.peak_mb = max(self.peak_mb, usage.ru_maxrss // 1024)
        return self


class Reader:
    """Ours if there is a device."""

    def __init__(self, device: str | None = None) -> None:
        self.is_ours = device is not None

    def fit(self, X: Path, y: Any) -> Self:
        import torchsvm

        self.values = torchsvm.read(X).X if self.is_ours else pd.read_csv(X, sep="\t", index_col=0).to_numpy()
        return self


@cache
def _folder() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory()


def _only(X: Any) -> TrainTest:
    return TrainTest(X, np.zeros(0), None, np.zeros(0))


def text_matrix() -> TrainTest:
    path, values = Path(_folder().name, "matrix.tsv"), make_expression(2000, 20_000, 2).X.T
    with path.open("w") as file:
        file.write("gene" + "".join(f"\tS{i}" for i in range(2000)) + "\n")
        file.writelines(f"G{g}" + "\t%.4f" * 2000 % tuple(row.tolist()) + "\n" for g, row in enumerate(values))
    return _only(path)


def golub_training() -> TrainTest:
    matrix, labels = (data.located(f"golub/{name}") for name in ("data_set_ALL_AML_train.txt.gz", "samples.tsv"))
    return _only(["train", matrix, "--labels", labels, "-o", Path(_folder().name, "model.tsvm")])


def atlas_training() -> TrainTest:
    import anndata

    X, y, X_test, y_test = make_cells(50_000, 20_000, 10, n_test=2000)
    counts, test = (sparse.csr_matrix(part.expm1().rint(), dtype=np.float32) for part in (X, X_test))
    anndata.AnnData(counts, pd.DataFrame({"label": y}, map(str, range(len(y))))).write_h5ad(
        path := Path(_folder().name, "cells.h5ad")
    )
    return TrainTest(["train", path, "-o", path.with_suffix(".tsvm")], y, anndata.AnnData(test), y_test)


def peak(command: Command, split: TrainTest) -> dict[str, float]:
    return {"peak_mb": command.peak_mb}


def peak_and_accuracy(command: Command, split: TrainTest) -> dict[str, float]:
    import torchsvm

    return peak(command, split) | {"score": torchsvm.load(split.X[-1]).score(split.X_test, split.y_test)}


def mean_value(reader: Reader, split: TrainTest) -> dict[str, float]:
    return {"score": float(reader.values.mean())}


_COMMAND = Contender("torchsvm", "bench.files.Command", {"device": "cpu"})
_READER = Contender("torchsvm", "bench.files.Reader", {"device": "cpu"})

JOBS = [
    Job("files/help", lambda: _only(["--help"]), _COMMAND, (), lambda *_: {}, seconds=0.3),
    Job("files/train-golub", golub_training, _COMMAND, (), peak, seconds=8),
    Job("files/read", text_matrix, _READER, (Contender("pandas", "bench.files.Reader"),), mean_value, 2),
    Job("files/train-cells", atlas_training, _COMMAND, (), peak_and_accuracy, seconds=180, megabytes=6144),
]
