"""A fitted model on another cohort, and what the commands say of a study's design."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.exceptions import NotFittedError
from typer.testing import CliRunner

import torchsvm
from bench import data
from tests.support.reference import blobs
from torchsvm import SVC, SVR, ExpressionClassifier, LogisticRegression, evaluate
from torchsvm.cli import app
from torchsvm.datasets import make_expression
from torchsvm.evaluation.confounders import confounders

VALUES, CODES = blobs(100, 12, 2, spread=1)
X = pd.DataFrame(VALUES).add_prefix("g").add_prefix("S-", axis=0)
Y = pd.Series(np.array(["Basal", "Luminal"])[CODES], X.index, name="subtype")
OLD = slice(60)
NEW = slice(60, None)


def command(line):
    return CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)


@pytest.fixture
def cohort(tmp_path, monkeypatch):
    pytest.importorskip("anndata")
    monkeypatch.chdir(tmp_path)
    X[NEW].iloc[:, ::-1].T.to_csv("new.tsv", sep="\t", index_label="gene")
    site = np.where(np.arange(40) < 2, "north", np.array(["east", "west"])[CODES[NEW]])
    labels = Y[NEW].str.lower().to_frame().assign(site=site, ward=np.arange(40) // 10)
    labels.iloc[::-1].to_csv("new.csv", index_label="sample")


def test_the_model_is_scored_as_it_is():
    model = LogisticRegression().fit(X[OLD], Y[OLD])
    weights = model.coef_.copy()
    result = evaluate(model, X[NEW], Y.sort_values(), cv="prefit", permutations=99)
    np.testing.assert_array_equal(model.coef_, weights)
    np.testing.assert_array_equal(result.predictions, model.predict(X[NEW]))
    assert result.roc_auc == pytest.approx(metrics.roc_auc_score(Y[NEW], model.decision_function(X[NEW])))
    assert result.p_value == 0.01
    assert abs(result.permutation_scores.mean() - 0.5) < 0.03
    assert result.genes.index[0] == X.columns[np.abs(weights).argmax()]


def test_a_regression_and_a_comparison():
    target = X["g0"] - X["g1"]
    models = [SVR(kernel=kernel).fit(X[OLD], target[OLD]) for kernel in ("linear", "rbf")]
    compared = evaluate(models, X[NEW], target, cv="prefit")
    assert [result.r2 for result in compared.values()] == pytest.approx([m.score(X[NEW], target[NEW]) for m in models])
    assert compared.difference("SVR 1", "SVR 2", "r2").low > 0


def test_a_cohort_may_lack_a_class_or_have_a_new_one(tmp_path):
    model = LogisticRegression().fit(X[OLD], Y[OLD])
    basal = X[NEW][Y[NEW] == "Basal"]
    alone = evaluate(model, basal, Y, cv="prefit")
    assert alone.specificity == alone.accuracy == np.mean(model.predict(basal) == "Basal")
    assert alone.sensitivity is alone.roc_auc is None
    more = evaluate(model, X[NEW], Y[NEW].mask(np.arange(40) < 5, "Her2-enriched"), cv="prefit")
    assert more.recalls["Her2-enriched"].value == 0
    assert "does not know the classes 'Her2-enriched'" in more.cautions[0]
    for result in (alone, more):
        torchsvm.write_report(result, tmp_path / "report.html")


def test_a_model_that_cannot_be_validated_is_refused():
    with pytest.raises(NotFittedError, match="takes a fitted model"):
        evaluate(SVC(), X, Y, cv="prefit")
    with pytest.raises(ValueError, match=r"They are '0', '1', and its classes are 'Basal', 'Luminal'"):
        evaluate(SVC().fit(X, Y), X, CODES, cv="prefit")
    with pytest.raises(ValueError, match="not the model's classes"):
        evaluate(SVC().fit(X, CODES), X, ["other", *CODES[1:].astype(str)], cv="prefit")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("model", [ExpressionClassifier(C=1), LogisticRegression()], ids=repr)
def test_the_command_matches_genes_and_labels_and_records_itself(cohort, model):
    torchsvm.save(model.fit(X[OLD], Y[OLD]), "my model.tsvm")
    line = "validate 'my model.tsvm' new.tsv --labels new.csv --target subtype --groups ward --report out.html --json"
    summary = json.loads(command(f"{line} --seed 7").stdout)
    is_right = model.predict(X[NEW]) == Y[NEW]
    assert summary["accuracy"] == is_right.mean()
    assert summary["by_group"]["0"] == {"samples": 10, "accuracy": is_right[:10].mean()}
    text = re.sub("<[^>]*>", "", Path("out.html").read_text(encoding="utf-8")).replace("&#39;", "'")
    assert f"torchsvm {line} --seed 7" in text
    assert all(words in text for words in ("Seed7", f"numpy {np.__version__}", "'site' nearly gives the target away"))


def test_inspect_and_evaluate_name_a_column_that_gives_the_target_away(cohort):
    study = "new.tsv --labels new.csv --target subtype"
    assert list(json.loads(command(f"inspect {study} --json").stdout)["confounders"]) == ["site"]
    assert "'site' nearly gives" in command(f"inspect {study}").stderr
    assert "'site' nearly gives" in command(f"evaluate {study} -C 1").stderr
    assert "nearly gives" not in command(f"inspect {study} --groups site").stderr


def test_columns_of_noise_and_ids_are_no_confounders():
    random = np.random.default_rng(0)
    for n in (12, 30, 200):
        columns = {levels: random.integers(levels, size=n) for levels in (1, 2, 5, n // 2, 10 * n)}
        table = pd.DataFrame(columns).assign(age=random.normal(size=n), id=np.arange(n).astype(str), empty=None)
        found = [confounders(table, random.permutation(n) % 2, has_classes=True) for _ in range(40)]
        found += [confounders(table, random.normal(size=n), has_classes=False) for _ in range(40)]
        assert sum(map(bool, found)) <= 1


def test_the_share_explained_is_that_of_an_analysis_of_variance():
    random = np.random.default_rng(0)
    batch = np.arange(60) % 4
    age = 10 * batch + random.normal(0, 5, 60)
    fitted = pd.Series(age).groupby(batch).transform("mean")
    adjusted = 1 - (1 - metrics.r2_score(age, fitted)) * 59 / 56
    table = pd.DataFrame({"batch": batch, "age": age})
    assert confounders(table, age, has_classes=False) == [("batch", pytest.approx(adjusted))]
    assert [found.column for found in confounders(table, batch > 1, has_classes=True)] == ["batch", "age"]
    assert not confounders(pd.DataFrame({"sex": np.arange(60) % 6 == 0}), np.arange(60) % 6, has_classes=True)


def test_the_bladder_studys_batches_give_its_target_away():
    labels = pd.read_csv(data.located("cohorts/bladder.csv"), index_col=0)
    assert [found.column for found in confounders(labels, labels["cancer"], has_classes=True)] == ["batch"]


def test_a_shifted_cohort_is_refused_until_it_is_adjusted(tmp_path, monkeypatch):
    pytest.importorskip("anndata")
    monkeypatch.chdir(tmp_path)
    X, y, X_new, y_new = make_expression(80, 200, 2, n_test=80)
    model = ExpressionClassifier().fit(pd.DataFrame(X).add_prefix("g"), y)
    torchsvm.save(model, "model.tsvm")
    shifted = pd.DataFrame(X_new + np.random.default_rng(0).normal(0, 2, 200)).add_prefix("g").add_prefix("s", axis=0)
    shifted.assign(label=y_new).to_csv("new.csv", index_label="patient")
    with pytest.raises(ValueError, match="--adjust"):
        command("validate model.tsvm new.csv")
    summary = json.loads(command("validate model.tsvm new.csv --adjust --json").stdout)
    assert summary["accuracy"] == model.adjusted_to(shifted).score(shifted, y_new) > 0.7
