"""The commands' options for other cohorts."""

import importlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.expression.simulated import FIXED, arrays, on_another_platform
from tests.files.test_commands import by_libsvm, table_in
from torchsvm import ExpressionClassifier, load, save

X, Y = arrays(60, seed=0, effect=0.4)
NEW, NEW_Y = arrays(40, seed=1, share=0.75, effect=0.4)
SHIFTED = on_another_platform(NEW)
TRAIN = "train data.tsv --labels labels.csv -C 3 -o trained.tsvm"


@pytest.fixture
def model():
    for name, table in {"data": X, "new": NEW, "shifted": SHIFTED}.items():
        table.T.to_csv(f"{name}.tsv", sep="\t", index_label="gene")
    pd.Series(Y, X.index, name="label").to_csv("labels.csv")
    model = ExpressionClassifier(**FIXED).fit(X, Y)
    save(model, "model.tsvm")
    return model


def test_adjust_and_priors_are_adjusted_to(torchsvm_command, model):
    for command in ("predict model.tsvm shifted.tsv", "explain model.tsvm shifted.tsv"):
        with pytest.raises(ValueError, match="--adjust"):
            torchsvm_command(command)
    adjusted = model.adjusted_to(SHIFTED, {"sick": 0.75, "well": 0.25})
    options = "model.tsvm shifted.tsv --adjust --priors well=0.25,sick=.75"
    found = table_in(torchsvm_command(f"predict {options} --flag-unusual").stdout)
    assert list(found)[-2:] == ["novelty", "unusual"]
    np.testing.assert_allclose(found[["p(sick)", "p(well)"]], adjusted.predict_proba(SHIFTED), atol=1e-5)
    explained = table_in(torchsvm_command(f"explain {options} --top 1").stdout)
    assert list(explained["prediction"]) == list(found["prediction"])


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_libsvm_gives_an_adjusted_models_predictions(kernel, torchsvm_command, model):
    torchsvm_command(f"{TRAIN} --kernel {kernel} --genes 10")
    options = "--adjust --priors sick=0.05,well=0.95"
    torchsvm_command(f"export trained.tsvm --data shifted.tsv -o out {options}")
    ours = table_in(torchsvm_command(f"predict trained.tsvm shifted.tsv {options}").stdout)["prediction"]
    assert list(ours) == list(model.classes_[by_libsvm("out", "out.data")])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict model.tsvm new.tsv --priors sick=1", "Add that too"),
        ("predict model.tsvm new.tsv --adjust --priors sick", "A=0.3,B=0.7"),
        ("predict model.tsvm new.tsv --adjust --priors sick=0.5,sick=0.5", "once"),
        ("predict model.tsvm new.tsv -o calls.h5ad.gz", "End its name"),
        ("explain model.tsvm --adjust", "needs the cohort"),
        (f"{TRAIN} --genes absent.txt", "no file absent.txt"),
        (f"{TRAIN} --genes 0", "'n_genes' parameter"),
    ],
)
def test_bad_options_are_named(line, message, torchsvm_command, model):
    with pytest.raises(ValueError, match=message):
        torchsvm_command(line)


@pytest.mark.parametrize(
    "text",
    [
        "GENE3\nGENE1\n\nGENE20\n",
        "# A signature\ngene,weight\nGENE3,0.5\nGENE1,2\nGENE20,1\n",
        "GENE3, GENE1, GENE20",
        X[["GENE3", "GENE1", "GENE20"]].T.to_csv(sep="\t", index_label="gene"),
        X[["GENE3", "GENE1", "GENE20"]].to_csv(),
    ],
    ids=["list", "with weights", "one line", "data set", "data set with samples in rows"],
)
def test_genes_takes_a_file(text, torchsvm_command, model):
    Path("genes.txt").write_text(text)
    assert json.loads(torchsvm_command(f"{TRAIN} --genes genes.txt --balanced --json").stdout)["genes"] == 3
    trained = load("trained.tsvm")
    assert (set(trained.genes_.index), trained.class_weight) == ({"GENE1", "GENE3", "GENE20"}, "balanced")
    assert b"S59" not in Path("trained.tsvm").read_bytes()


def test_unsure_calls_are_unassigned_in_a_copy_of_the_data(torchsvm_command, model):
    import anndata

    probabilities = model.predict_proba(NEW)
    least = np.median(probabilities.max(1))
    torchsvm_command(f"predict model.tsvm new.tsv --min-probability {least} -o calls.h5ad")
    calls = anndata.read_h5ad("calls.h5ad")
    assert list(calls.obs["prediction"]) == list(
        np.where(probabilities.max(1) < least, "Unassigned", model.predict(NEW))
    )
    np.testing.assert_allclose(calls.obs[["p(sick)", "p(well)"]], probabilities)
    np.testing.assert_allclose(calls.to_df(), NEW)


def test_a_class_with_a_slash_in_its_name_is_written_to_h5ad(torchsvm_command, model):
    import anndata

    save(ExpressionClassifier(**FIXED).fit(X, np.where(Y == "sick", "T/NK", "B")), "model.tsvm")
    torchsvm_command("predict model.tsvm new.tsv -o calls.h5ad")
    calls = anndata.read_h5ad("calls.h5ad").obs
    assert list(calls) == ["prediction", "p(B)", "p(T_NK)"]
    assert set(calls["prediction"]) == {"B", "T/NK"}


def test_the_demo_says_nothing_twice(torchsvm_command, monkeypatch):
    demo = importlib.import_module("torchsvm.cli.demo")
    monkeypatch.setattr(demo, "_STEPS", {purpose: step.replace("19", "0") for purpose, step in demo._STEPS.items()})
    notes = torchsvm_command("demo").stderr.splitlines()
    assert len(notes) == len(set(notes)) > 3
    assert not any("unlike any" in note for note in notes)


def test_a_failed_write_leaves_the_old_h5ad(torchsvm_command, model, monkeypatch):
    def write_half(self, path):
        Path(path).write_text("half")
        raise OSError("No space left on device")

    Path("calls.h5ad").write_text("old")
    monkeypatch.setattr("anndata.AnnData.write_h5ad", write_half)
    with pytest.raises(OSError, match="No space"):
        torchsvm_command("predict model.tsvm new.tsv -o calls.h5ad")
    assert Path("calls.h5ad").read_text() == "old"
    assert not list(Path().glob(".partial*"))
