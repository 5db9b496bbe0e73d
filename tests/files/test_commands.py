import json
import re
import shutil
import subprocess
from html.parser import HTMLParser
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_svmlight_file
from sklearn.metrics.pairwise import pairwise_kernels

import torchsvm
from tests.support.reference import blobs
from tests.support.words import strings
from torchsvm.io.models.libsvm import write_svmlight
from torchsvm.kernels import GappedKmer

TRAIN = "train data.tsv --labels labels.csv -C 10 -o model.tsvm"


@pytest.fixture
def files(study):
    X, y = study
    X.T.to_csv("data.tsv", sep="\t")
    table = pd.DataFrame({"label": y, "age": (50 + X["GENE0"]).round(1), "patient": np.arange(36) // 2})
    table.iloc[::-1].to_csv("labels.csv")
    return X, y


def table_in(text):
    return pd.read_table(StringIO(text), keep_default_na=False)


def test_train_predict_and_explain(torchsvm_command, files, device):
    X, y = files
    trained = torchsvm_command(TRAIN, "--json", "--device", device)
    assert "Matched 36 of 36 samples by id" in trained.stderr
    assert json.loads(trained.stdout).items() >= {"classes": ["basal", "luminal", "normal"], "device": device}.items()

    assert torchsvm_command("predict model.tsvm data.tsv -o out.tsv").stdout == ""
    found, expected = pd.read_table("out.tsv"), torchsvm.ExpressionClassifier(C=10).fit(X, y).predict_proba(X)
    assert list(found) == ["sample", "prediction", "p(basal)", "p(luminal)", "p(normal)"]
    assert dict(zip(found["sample"], found["prediction"], strict=True)) == y.to_dict()
    np.testing.assert_allclose(found.iloc[:, 2:], expected, atol=1e-3)
    assert json.loads(torchsvm_command("predict model.tsvm data.tsv --json").stdout)[0]["unusual"] is False

    assert table_in(torchsvm_command("explain model.tsvm --top 3").stdout)["gene"].str.fullmatch(r"GENE\d").all()
    assert table_in(torchsvm_command("explain model.tsvm data.tsv --top 2").stdout).shape == (72, 4)


def test_a_table_saved_another_way_gives_the_same_predictions(torchsvm_command, files):
    X, _ = files
    torchsvm_command(TRAIN)
    text = X.iloc[:, ::-1].rename(columns=str.lower).to_csv(sep=";", decimal=",", lineterminator="\r\n\r\n")
    Path("other.csv").write_text("Second batch\r\n" + text, "utf-8-sig")
    first, second = (torchsvm_command("predict model.tsvm", name).stdout for name in ("data.tsv", "other.csv"))
    assert first == second


def test_inspect_subsets_and_untidy_labels(torchsvm_command, files):
    X, y = files
    table = pd.DataFrame({"Kind": y.where(y.index != "S-01"), "batch": [1] * 30 + [2] * 6})
    table.loc["S-02", "Kind"] = y["S-02"].upper()
    table.to_csv("labels.csv")
    pd.concat([X[:-7], X[:1].rename({"S-00": "S-29"}), X[-6:]]).to_csv("data.csv")
    found = json.loads(
        torchsvm_command("inspect data.csv --labels labels.csv --target kind --where batch=1 --json").stdout
    )
    assert (found["samples"], found["genes"], found["scale"], len(found["classes"])) == (29, 120, "log", 3)
    assert "'S-00 = S-29'" in found["warnings"][0]
    assert "Column:   batch: '1', '2'" in torchsvm_command("inspect data.csv --labels labels.csv").stdout


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.text += text


def test_users_text_stays_text_in_the_report_and_in_tables(torchsvm_command, files):
    X, y = files
    names = {"basal": "<script>alert(1)</script>", "luminal": "=1+1", "normal": r"_$\frac$"}
    X.rename(columns={"GENE0": "<b>x"}, index={"S-00": "@SUM(A1)"}).T.to_csv("data.tsv", sep="\t")
    y.map(names).rename({"S-00": "@SUM(A1)"}).to_csv("labels.csv")
    line = "evaluate data.tsv --labels labels.csv -C 10 --folds 2 --permutations 9 --report out.html -o out.tsv --json"
    summary, page = json.loads(torchsvm_command(line).stdout), Page("out.html")
    assert (summary["p_value"], summary["classes"]) == (0.1, sorted(names.values()))
    assert all(text in page.text for text in (*names.values(), "<b>x", f"{summary['accuracy']:.3f}"))
    assert not {"script", "b", "link"} & {tag for tag, _ in page.tags}
    images = [attributes for tag, attributes in page.tags if tag == "img"]
    assert [image["alt"] for image in images] == [
        "Confusion matrix",
        "ROC curves",
        "Precision and recall",
        "Calibration",
        "Search",
        "Permutations",
    ]
    assert all(image["src"].startswith("data:") for image in images)
    assert not re.search(r"(^|\t)[=@]", Path("out.tsv").read_text(), re.MULTILINE)


def test_evaluate_compares_models_in_groups_and_regresses(torchsvm_command, files):
    line = "evaluate data.tsv --labels labels.csv --folds 2 --no-standardize --report out.html"
    printed = torchsvm_command(line, "--model", "svm,logistic", "--groups", "patient", "-o", "out.tsv").stdout
    assert all(title in printed for title in ("Balanced accuracy", "Majority baseline", "Accuracy less svm's"))
    held_out = pd.read_table("out.tsv")
    assert held_out.groupby(held_out["sample"].str[2:].astype(int) // 2)["fold"].nunique().max() == 1
    assert "R²" in torchsvm_command(line, "--target", "age").stdout
    assert "Mean absolute error" in Page("out.html").text


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train data.tsv --samples columns -o m", "no labels"),
        (f"{TRAIN} --target size", "no column 'size'.*'label', 'age', 'patient'"),
        (f"{TRAIN} --where label=x", "No sample has label=x"),
        (f"{TRAIN} --where label=basal", "only one class"),
        (f"{TRAIN} --kernel cubic", "'kernel' parameter"),
        (f"{TRAIN} --model logistic --target age", "needs classes"),
        ("train data.tsv --labels labels.csv -o labels.csv", "one of the inputs"),
        ("train data.tsv --labels labels.csv -o nowhere/m", "folder does not exist"),
        ("train absent.tsv -o m", "absent.tsv cannot be read"),
        ("predict data.tsv data.tsv", "not a torchsvm model"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(line, message, torchsvm_command, files):
    with pytest.raises(ValueError, match=message):
        torchsvm_command(line)
    assert sorted(path.name for path in Path().iterdir()) == ["data.tsv", "labels.csv"]


def by_libsvm(model_file, data_file):
    """Its own program where that is installed, and always its rule."""
    header, terms = Path(model_file).read_text().split("SV\n")
    own = {key: values for key, *values in map(str.split, header.splitlines())}
    k, X = int(own["nr_class"][0]), load_svmlight_file(data_file, zero_based=False, n_features=200)[0].toarray()
    coefficients = np.array([line.split()[: k - 1] for line in terms.splitlines()], float)
    Path("support").write_text("".join(f"0 {' '.join(line.split()[k - 1 :])}\n" for line in terms.splitlines()))
    parameters = {name: float(own[name][0]) for name in ("gamma", "coef0", "degree") if name in own}
    K = pairwise_kernels(
        X, load_svmlight_file("support", zero_based=False, n_features=200)[0], own["kernel_type"][0], **parameters
    )
    if "label" in own:
        classes, votes, rho = np.repeat(range(k), np.array(own["nr_sv"], int)), np.zeros((len(X), k)), iter(own["rho"])
        for i, j in zip(*np.triu_indices(k, 1), strict=True):
            scores = K @ (coefficients[:, j - 1] * (classes == i) + coefficients[:, i] * (classes == j)) - float(
                next(rho)
            )
            votes[np.arange(len(X)), np.where(scores > 0, i, j)] += 1
        found = np.array(own["label"], int)[votes.argmax(1)]
    else:
        found = K @ coefficients[:, 0] - float(own["rho"][0])
        found = np.where(found > 0, 1, -1) if own["svm_type"] == ["one_class"] else found
    if shutil.which("svm-predict"):
        subprocess.run(["svm-predict", "-q", data_file, model_file, "theirs"], check=True)
        np.testing.assert_allclose(np.loadtxt("theirs"), found, atol=1e-9)
    return found


@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (torchsvm.SVC(), 4),
        (torchsvm.SVC(kernel="linear"), 3),
        (torchsvm.SVC(kernel="sigmoid", gamma=0.05, probability=True), 2),
        (torchsvm.NuSVC(kernel="poly", coef0=1, nu=0.2, multiclass="ovr"), 3),
        (torchsvm.KernelLogisticRegression(), 3),
        (torchsvm.LogisticRegression(), 2),
        (torchsvm.SVR(), 5),
        (torchsvm.OneClassSVM(), 2),
    ],
    ids=repr,
)
def test_libsvm_gives_our_predictions(model, n_classes):
    X, y = blobs(300, 5, n_classes)
    torchsvm.write_libsvm(model.fit(X[:100], 3 * y[:100] - 1), "model")
    write_svmlight(X[100:], y[100:], "data")
    np.testing.assert_allclose(by_libsvm("model", "data"), model.predict(X[100:]), atol=1e-8)


@pytest.mark.parametrize("options", ["--genes 30", "--kernel rbf --genes 30", "--target age --scale intensities"])
def test_libsvm_gives_an_expression_models_predictions(options, torchsvm_command, files):
    torchsvm_command(f"{TRAIN} {options}")
    labels = json.loads(torchsvm_command("export model.tsvm --format libsvm --data data.tsv -o out --json").stdout)[
        "labels"
    ]
    ours, theirs = (
        table_in(torchsvm_command("predict model.tsvm data.tsv").stdout)["prediction"],
        by_libsvm("out", "out.data"),
    )
    assert list(ours) == ([labels[str(own)] for own in theirs] if labels else pytest.approx(theirs, rel=1e-5))


def test_models_that_were_saved_from_python(torchsvm_command, files):
    X, y = files
    torchsvm.save(torchsvm.LogisticRegression().fit(X.iloc[:, 9::-1], y), "plain.tsvm")
    assert list(table_in(torchsvm_command("predict plain.tsvm data.tsv").stdout)["prediction"]) == list(y)
    assert len(table_in(torchsvm_command("explain plain.tsvm").stdout)) == 10

    dna = torchsvm.SVC(kernel=GappedKmer(6, 4, 2)).fit(strings(20), np.arange(20) % 2)
    torchsvm.save(dna, "dna.tsvm")
    torchsvm_command("export dna.tsvm --format lsgkm -o dna.txt")
    np.testing.assert_allclose(
        torchsvm.read_lsgkm("dna.txt").decision_function(strings(5)), dna.decision_function(strings(5))
    )
    with pytest.raises(ValueError, match="LIBSVM's files hold"):
        torchsvm_command("export dna.tsvm -o out")


def test_bench_takes_the_users_own_file_and_draws(study, torchsvm_command):
    study[0].join(study[1]).to_csv("data.csv")
    report = json.loads(
        torchsvm_command("bench data.csv --target kind --samples rows --repeats 1 --plot times.svg --json").stdout
    )
    assert {(row["samples"], row["genes"], row["agrees"]) for row in report["results"]} == {
        (20, 120, True),
        (36, 120, True),
    }
    assert "scikit-learn" in Path("times.svg").read_text()
