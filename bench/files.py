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

        vars(self).pop("values", None)  # The last run's result is no part of this one's peak.
        self.values = torchsvm.read(X).X if self.is_ours else pd.read_csv(X, sep="\t", index_col=0).to_numpy()
        return self


class SalmonLoop:
    """What a careful user of pandas writes: two columns of each file, joined once at the end."""

    def fit(self, X: Path, y: Any) -> Self:
        columns = [
            pd.read_csv(path, sep="\t", usecols=["Name", "NumReads"], index_col="Name")["NumReads"]
            for path in sorted(X.glob("*/quant.sf"))
        ]
        self.values = pd.concat(columns, axis=1).to_numpy()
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


def salmon_folder(n_samples: int = 500, n_transcripts: int = 200_000) -> TrainTest:
    """Five different files, and hard links to them, so that 5 GB of text take 50 MB of disk."""
    random = np.random.default_rng(0)
    study = Path(_folder().name, "salmon")
    lengths = random.integers(200, 9000, n_transcripts)
    names = [f"ENST{number:011}.{number % 9 + 1}" for number in range(n_transcripts)]
    table = pd.DataFrame({"Name": names, "Length": lengths})
    paths = [study / f"S{sample:03}" / "quant.sf" for sample in range(n_samples)]
    for sample, path in enumerate(paths):
        path.parent.mkdir(parents=True)
        if sample >= 5:
            path.hardlink_to(paths[sample % 5])
            continue
        reads = random.lognormal(2, 2.5, n_transcripts) * (random.random(n_transcripts) < 0.5)
        table["EffectiveLength"] = (lengths - random.uniform(100, 190, n_transcripts)).round(3)
        table["TPM"] = (1e6 * (reads / lengths) / (reads / lengths).sum()).round(6)
        table["NumReads"] = reads.round(3)
        table.to_csv(path, sep="\t", index=False)
    return _only(study)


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
_SALMON_LOOP = Contender("pandas", "bench.files.SalmonLoop")

JOBS = [
    Job("files/help", lambda: _only(["--help"]), _COMMAND, (), lambda *_: {}, seconds=0.3),
    Job("files/train-golub", golub_training, _COMMAND, (), peak, seconds=8),
    Job("files/read", text_matrix, _READER, (Contender("pandas", "bench.files.Reader"),), mean_value, 2),
    # The result takes 763 MB, and the libraries about 400.
    Job("files/salmon", salmon_folder, _READER, (_SALMON_LOOP,), mean_value, 2, megabytes=1500),
    Job("files/train-cells", atlas_training, _COMMAND, (), peak_and_accuracy, seconds=180, megabytes=6144),
]
