import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from bench.data import located
from torchsvm import ExpressionClassifier, read_network

CLEAN = [["007", "NA", 0.5], ["NA", "MYC", 2], ["MYC", "TP53", 1]]
BODY = "007\tNA\t0.5\nNA\tMYC\t2\nMYC\tTP53\t1\n"
SAVED = {
    "no header": BODY,
    "a header": "Source\tTarget\tWeight\n" + BODY,
    "any header": "bait\tprey\tstrength\n" + BODY,
    "a comment for a header": "# Made on Monday\n#node1\tnode2\tscore\n" + BODY,
    "a title and blank rows": "My network\n\nfrom\tto\tweight\n\t\t\n" + BODY.replace("\n", "\r\n"),
    "decimal commas": "\ufeffsource;target;weight\n" + BODY.replace("\t", ";").replace(".", ","),
    "spaces": BODY.replace("\t", "  "),
    "numbered rows": pd.DataFrame(CLEAN, columns=["a", "b", "w"]).to_csv(),
    "other columns": pd.DataFrame(CLEAN, columns=["source", "target", "weight"])
    .assign(year=1999)
    .iloc[:, ::-1]
    .to_csv(),
    "STRING's bulk file": "protein1 protein2 combined_score\n007 NA 500\nNA MYC 2000\nMYC TP53 1000\n",
}


def written(text, name="edges.txt"):
    Path(name).write_text(text, "utf-8", newline="")
    return name


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_edges_saved_another_way(text):
    assert read_network(written(text)).to_numpy().tolist() == CLEAN


def test_edges_with_no_weights():
    for name, text in {"a.csv": "1,2\n2,3\n", "b.csv": "a,b\n1,2\n2,3\n", "c.sif": "1 pp 2\n2 pd 3\n"}.items():
        assert read_network(written(text, name)).to_numpy().tolist() == [["1", "2", 1], ["2", "3", 1]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.sif", "A pp B C\nB pd D\nE\n"),
        ("a.txt", "A pp B C\nB pd D\n"),
        ("a.txt", "A\tinteracts-with\tB\nA\tcontrols-expression-of\tC\nB\tinteracts-with\tD\n"),
        ("a.txt", "A\t1\tB\nA\t-1\tC\nB\t1\tD\n"),
        ("a.sif", "PARTICIPANT_A\tINTERACTION_TYPE\tPARTICIPANT_B\nA\tx\tB\tC\nB\ty\tD\n"),
        ("a.sif", "source\tinteraction\ttarget\nA\tx\tB\nA\tx\tC\nB\ty\tD\n"),
        ("a.txt", "A\tB\tactivation\nA\tC\tactivation\nB\tD\tinhibition\n"),
        ("a.txt", "TF\tTarget\nA\tB\nA\tC\nB\tD\n"),
        ("a.csv", "Regulator,Target gene,Mode\nA,B,+\nA,C,-\nB,D,+\n"),
        ("a.csv", "V1,V2\nA,B\nA,C\nB,D\n"),
    ],
)
def test_every_edge_is_read_and_no_word_passes_for_a_node(name, text):
    assert read_network(written(text, name)).to_numpy().tolist() == [["A", "B", 1], ["A", "C", 1], ["B", "D", 1]]


@pytest.mark.parametrize("text", ["TF\tTFRC\nA\tB\n", "v1\tv2\nv2\tv3\n"], ids=["transferrin", "numbered nodes"])
def test_nodes_may_be_named_as_headings_are(text):
    assert read_network(written(text))["source"].tolist() == text.split()[::2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BODY + "A\tB\t-3\n", "from 'A' to 'B' has the weight '-3'"),
        (BODY + "A\tB\n", "from 'A' to 'B' has no weight"),
        ("source\ttarget\n", "no edge"),
        ("a\tb\t1\t2\nb\tc\t3\t4\n", "Name the columns"),
    ],
)
def test_faults_are_located(text, message):
    with pytest.raises(ValueError, match=message):
        read_network(written(text))


def test_string_and_biogrid():
    assert read_network(located("formats/string_interactions.tsv")).iloc[0].tolist() == ["ANKRD26", "SMC4", 0.899]
    assert read_network(located("formats/string_interactions_old.tsv")).iloc[0].tolist() == ["CCNB2", "CDK2", 0.999]
    biogrid = located("formats/biogrid_tab3.txt")
    assert read_network(biogrid).iloc[0].tolist() == ["YRO2", "ERG7", 1]
    assert read_network(biogrid, nodes=["YHR072W"]).iloc[0].tolist() == ["YBR054W", "YHR072W", 1]


@pytest.fixture
def files(study):
    """The study's expression, and noise in its place. The network joins samples of one class."""
    table, labels = study
    table.to_csv("data.csv"), labels.to_csv("labels.csv")
    (table * 0 + np.random.default_rng(0).normal(size=table.shape)).to_csv("noise.csv")
    pairs = [(a, b) for a in labels.index for b in labels.index if a < b and labels[a] == labels[b]]
    pd.DataFrame(pairs, columns=["source", "target"]).to_csv("edges.csv", index=False)
    return table, labels


def predictions(result):
    return pd.read_table(io.StringIO(result.stdout), index_col=0)["prediction"]


@pytest.mark.parametrize("model", ["fisher", "tree", "forest", "knn", "fisher --kernel rbf", "logistic --kernel rbf"])
def test_every_model_from_the_command_line(model, files, torchsvm_command):
    torchsvm_command(f"train data.csv --labels labels.csv --model {model} -o model.tsvm")
    assert (predictions(torchsvm_command("predict model.tsvm data.csv")) == files[1]).all()
    best = pd.read_table(io.StringIO(torchsvm_command("explain model.tsvm --top 2").stdout))["gene"]
    assert set(best) <= {f"GENE{g}" for g in range(9)}


@pytest.mark.parametrize("data", ["noise.csv --labels labels.csv", "labels.csv"])
def test_the_commands_take_a_network(data, files, torchsvm_command):
    report = torchsvm_command(f"evaluate {data} --network edges.csv --model svm,fisher --folds 2 --json")
    assert [own["accuracy"] for own in json.loads(report.stdout)["models"].values()] == [1, 1]
    assert "for the network" in torchsvm_command(f"train {data} --network edges.csv -o model.tsvm").stderr
    assert (
        predictions(torchsvm_command(f"predict model.tsvm {data.split()[0]} --network edges.csv")) == files[1]
    ).all()
    written("source,target\nS-00,S-01\n", "other.csv")
    with pytest.raises(ValueError, match=r"lacks 34 node.*S-02"):
        torchsvm_command(f"inspect {data} --network other.csv")


def test_sparse_counts_with_a_network_and_a_numeric_target(files):
    import anndata

    table, labels = files
    counts = anndata.AnnData(sparse.csr_matrix(table.abs().round().to_numpy() * (table > 9)), table[[]])
    target = labels.map({"basal": 0.5, "luminal": 2.5, "normal": 7.5})
    model = ExpressionClassifier(network=read_network("edges.csv"), n_genes=20).fit(counts[:27], target[:27])
    assert model.score(counts[27:], target[27:]) > 0.9
