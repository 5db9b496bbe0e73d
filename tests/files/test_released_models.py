"""Every model file that was ever released keeps opening, whole."""

import hashlib
import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from scipy import sparse
from sklearn.base import clone
from typer.testing import CliRunner

from tests.files.released import ANSWERS, FOLDER, answers, cases, described
from torchsvm import SVC, load, save
from torchsvm.cli import app
from torchsvm.persist import classes, file
from torchsvm.runtime import registry

pytestmark = pytest.mark.filterwarnings("ignore::torchsvm.estimators.base.warnings.UnusualSampleWarning")
RELEASED = json.loads(ANSWERS.read_text())
MODELS = [(version, name) for version, release in RELEASED.items() for name in release["models"]]
CASES = cases()
# What version 1 stored, and the constructors now work out.
DERIVED = {
    *("_n_features_out", "_default_test_size", "size", "is_exact_match", "half", "n_planes", "n_letters"),
    *("by_mismatches", "kernel", "device", "is_mostly_zeros", "labels", "team"),
}


@cache
def stored(version):
    return load(FOLDER / f"version-{version}.tsvm")


def holds(found, recorded):
    """Whether it has all that was recorded. Parameters may have been added since."""
    if isinstance(recorded, dict):
        return all(key in found and holds(found[key], value) for key, value in recorded.items())
    if isinstance(recorded, list):
        return len(found) == len(recorded) and all(map(holds, found, recorded))
    return found == recorded


@pytest.mark.parametrize("version", RELEASED)
def test_no_released_file_is_ever_written_again(version):
    assert hashlib.sha256((FOLDER / f"version-{version}.tsvm").read_bytes()).hexdigest() == RELEASED[version]["sha256"]
    assert list(stored(version)) == list(RELEASED[version]["models"])


@pytest.mark.parametrize(("version", "name"), MODELS)
def test_a_released_model_answers_describes_itself_refits_and_saves(version, name):
    (model, X), recorded = stored(version)[name], RELEASED[version]["models"][name]
    unfitted, training, y = CASES[name]
    np.testing.assert_allclose(answers(model, X), recorded["scores"], atol=1e-8)
    assert np.ravel(model.predict(X)).tolist() == pytest.approx(np.ravel(recorded["predictions"]).tolist(), abs=1e-8)
    assert holds(described(model), recorded["parameters"])
    assert model.get_params().keys() == unfitted.get_params().keys()
    # scikit-learn 1.10 changed this default of a Pipeline, and a file keeps the value that it was saved with.
    inputs = {name: value for name, value in model.get_params().items() if name.endswith("transform_input")}
    assert repr(model) == repr(clone(unfitted).set_params(**inputs))

    save(model, "again.tsvm")
    np.testing.assert_array_equal(answers(load("again.tsvm"), X), answers(model, X))
    expected = answers(clone(unfitted).fit(training, y), X)
    np.testing.assert_allclose(answers(load("again.tsvm").fit(training, y), X), expected, atol=1e-9)
    if name.startswith("expression") and version.partition(".")[0] == "1":  # It was tuned by accuracy.
        chosen = clone(unfitted).set_params(standardize=model.best_params_["standardize"])
        expected = answers(chosen.fit(training, y), X)
    np.testing.assert_allclose(expected, recorded["scores"], atol=2e-3)


def test_an_expression_model_of_format_1_can_be_adjusted_and_tells_novelty():
    model, X = stored("1")["expression"]
    shifted = X * [1, 9, 0.2, 30]
    with pytest.raises(ValueError, match="shifted cohort"):
        model.predict(shifted)
    np.testing.assert_array_equal(model.adjusted_to(shifted).predict(shifted), model.predict(X))
    assert model.novelty(shifted).max() < model.novelty(X).min()


def alone_in_its_format(version, name):
    """A file of just this model, in the format that it was released in."""
    path = FOLDER / f"version-{version}.tsvm"
    arrays = load_file(path)
    tree = dict(json.loads(arrays["tree"].tobytes())["dict"])[name]["tuple"][0]
    arrays["tree"] = np.frombuffer(json.dumps(tree).encode(), np.uint8)
    with safe_open(path, "numpy") as opened:
        save_file(arrays, "old.tsvm", opened.metadata() | {"crc32": file._checksum(arrays)})


def is_table_of_numbers(X):
    return np.ndim(X) == 2 and (not isinstance(X, pd.DataFrame) or set(X) == {"g0", "g1", "g2", "g3"})


@pytest.mark.parametrize(("version", "name"), [pair for pair in MODELS if is_table_of_numbers(CASES[pair[1]][1])])
def test_the_commands_take_a_released_model(version, name):
    pytest.importorskip("anndata")
    X = stored(version)[name][1]
    alone_in_its_format(version, name)
    table = pd.DataFrame(X.toarray() if sparse.issparse(X) else X)
    table.set_axis([f"g{j}" for j in range(table.shape[1])], axis=1).to_csv("new.tsv", sep="\t", index_label="sample")

    def run(line):
        return CliRunner().invoke(app, line.split(), catch_exceptions=False).stdout

    rows = json.loads(run("predict old.tsvm new.tsv --samples rows --json"))
    found = [value for row in rows for column, value in row.items() if column.startswith("prediction")]
    assert found == pytest.approx(np.ravel(RELEASED[version]["models"][name]["predictions"]).tolist(), abs=1e-5)
    if name.startswith("expression") or name in ("logistic", "linear svc"):
        assert json.loads(run("explain old.tsvm --json"))[0]["gene"] in (0, 1, 2, 3, "g0", "g1", "g2", "g3")
    if name in ("expression", "linear", "logistic", "kernel logistic"):
        run("export old.tsvm -o model.libsvm")
        assert pd.read_table("model.libsvm", nrows=0).columns[0] == "svm_type c_svc"


@pytest.mark.parametrize("version", [version for version in RELEASED if version.partition(".")[0] == "1"])
def test_the_migration_drops_only_what_is_worked_out_again(version):
    def objects(node):
        if isinstance(node, dict) and "object" in node:
            yield node["object"]
        for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
            yield from objects(child)

    for name, attributes in objects(json.loads(load_file(FOLDER / f"version-{version}.tsvm")["tree"].tobytes())):
        kind = classes.class_named(name)
        assert attributes.keys() - {*classes.parameter_names(kind), *classes.state_names(kind)} <= DERIVED


def test_a_parameter_that_was_added_since_gets_its_default(monkeypatch):
    class LaterSVC(SVC):
        def __init__(self, *, added=7, **parameters):
            super().__init__(**parameters)
            self.added = added

    names = classes.parameter_names
    monkeypatch.setitem(registry._CLASSES, "svc", LaterSVC)
    monkeypatch.setattr(
        classes, "parameter_names", lambda kind: (*names(SVC), "added") if kind is LaterSVC else names(kind)
    )
    for version in ("1", "2"):
        model, X = load(FOLDER / f"version-{version}.tsvm")["svc"]
        assert model.added == 7
        np.testing.assert_allclose(answers(model, X), RELEASED[version]["models"]["svc"]["scores"], atol=1e-8)


def test_every_case_has_a_file_of_the_current_version():
    assert {name for version, name in MODELS if version.partition(".")[0] == str(file.VERSION)} == set(CASES)
