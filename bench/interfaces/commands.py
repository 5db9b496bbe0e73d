"""The commands, in a process that has started already, beside the scripts that users would write in their place."""

import io
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from functools import cache, partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
import typer
from sklearn.model_selection import cross_val_predict

from bench.interfaces import inputs
from bench.interfaces.case import OURS, Case
from bench.interfaces.estimators import expression_pipeline
from torchsvm.datasets import TrainTest

Actions = Iterator[tuple[str, Callable[[], Any]]]
_ON_TABLES = {
    "inspect": "train.tsv --labels labels.csv",
    "train": "train.tsv --labels labels.csv -o model",
    "predict": "model test.tsv -o out.tsv",
    "explain": "model",
    "evaluate": "train.tsv --labels labels.csv --folds 3",
    "export": "model -o out.txt",
}
_ON_DNA = {
    "gkm train": "pos.fa neg.fa out",
    "gkm predict": "test.fa out.model.txt out.txt",
    "gkm explain": "test.fa out.model.txt out.txt",
    "gkm delta": "test.fa other.fa out.model.txt out.txt",
}


@cache
def parser() -> Any:
    """Building it is part of starting up."""
    from torchsvm.cli import app

    return typer.main.get_command(app)


def run(line: str) -> None:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        parser().main(line.split(), standalone_mode=False)


def write_tables(data: TrainTest) -> None:
    for name, X in (("train", data.X), ("test", data.X_test)):
        table = pd.DataFrame(X.T).add_prefix(name).add_prefix("g", axis=0).rename_axis("gene")
        table.to_csv(f"{name}.tsv", sep="\t", float_format="%.3f")
    pd.Series(data.y, name="label").add_prefix("train").rename_axis("sample").to_csv("labels.csv")


def write_sequences(data: TrainTest) -> None:
    files = {name: [data.X[i] for i in np.flatnonzero(data.y == label)] for name, label in (("pos", 1), ("neg", -1))}
    alleles = [bases[:20] + "T" + bases[21:] for bases in data.X_test]
    for name, own in (files | {"test": data.X_test, "other": alleles}).items():
        Path(f"{name}.fa").write_text("".join(f">s{i}\n{each}\n" for i, each in enumerate(own)))


def ours(write: Callable[[TrainTest], None], commands: dict[str, str], data: TrainTest) -> Actions:
    write(data)
    return ((name, partial(run, f"{name} {arguments}")) for name, arguments in commands.items())


def table_scripts(data: TrainTest) -> Actions:
    def study() -> tuple[pd.DataFrame, pd.Series]:
        X = pd.read_table("train.tsv", index_col=0).T
        return X, pd.read_csv("labels.csv", index_col=0)["label"][X.index]

    def inspect() -> Any:
        X, y = study()
        return X.min(axis=None), X.max(axis=None), X.isna().sum().sum(), X.duplicated().sum(), y.value_counts()

    def predict() -> None:
        X = pd.read_table("test.tsv", index_col=0).T
        pd.DataFrame(joblib.load("model").decision_function(X), X.index).to_csv("out.tsv", sep="\t")

    write_tables(data)
    yield "inspect", inspect
    yield "train", lambda: joblib.dump(expression_pipeline(data).fit(*study()), "model")
    yield "predict", predict
    yield "evaluate", lambda: cross_val_predict(expression_pipeline(data), *study(), cv=3)


def dna_scripts(data: TrainTest) -> Actions:
    """Explanations are not written, which flatters the peer."""
    import gkmsvm

    def bases(name: str) -> list[str]:
        return [sequence for _, sequence in gkmsvm.read_fasta(f"{name}.fa")]

    def train() -> None:
        gkmsvm.save_lsgkm(gkmsvm.train_gkmsvm(bases("pos"), bases("neg"), device="cpu"), "model.txt")

    write_sequences(data)
    yield "gkm train", train
    yield "gkm predict", lambda: np.savetxt("out.txt", gkmsvm.load_lsgkm_model("model.txt")(bases("test")))
    yield "gkm explain", lambda: gkmsvm.gkmexplain(gkmsvm.load_lsgkm_model("model.txt"), bases("test"))


CASES = [
    Case(
        "Commands on tables",
        {OURS: partial(ours, write_tables, _ON_TABLES), "scikit-learn": table_scripts},
        ways=("command line",),
    ),
    Case(
        "Commands on DNA",
        {OURS: partial(ours, write_sequences, _ON_DNA), "gkmsvm-lite": dna_scripts},
        inputs.sequences,
        ("tiny", "tall"),
        ("command line",),
    ),
]
