import runpy
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.contour import ContourSet
from sklearn.naive_bayes import GaussianNB

from tests.support.reference import ROOT, blobs
from torchsvm import SVC, plot_decision_regions


@pytest.fixture(autouse=True)
def off_screen():
    matplotlib.use("Agg")
    yield
    pyplot.close("all")


def test_the_margins_and_support_vectors_are_the_models():
    X, y = blobs(50, 4, spread=2)
    frame = pd.DataFrame(X, columns=["a", "$\\oops$", "c", "d"])
    ax = plot_decision_regions(SVC(kernel="linear"), frame, y, genes=["d", "$\\oops$"])
    model = SVC(kernel="linear").fit(X[:, [3, 1]], y)
    [lines] = [own for own in ax.collections if isinstance(own, ContourSet)]
    for level, path in zip([-1, 0, 1], lines.get_paths(), strict=True):
        np.testing.assert_allclose(model.decision_function(path.vertices), level, atol=1e-6)
    [rings] = [own for own in ax.collections if own.get_label() == "support"]
    np.testing.assert_allclose(rings.get_offsets(), model.support_vectors_)
    ax.figure.canvas.draw()
    assert ax.get_xlabel() == "d"


def test_any_classifiers_side_by_side_on_the_leading_components():
    axes = plot_decision_regions({"ours": SVC(), "theirs": GaussianNB()}, *blobs(60, 30, 3))
    assert [(ax.get_title(), ax.get_ylabel()[:11]) for ax in axes] == [
        ("ours", "Component 2"),
        ("theirs", "Component 2"),
    ]
    with pytest.raises(ValueError, match="two genes, not 3"):
        plot_decision_regions(SVC(), *blobs(9), genes=[0, 1, 2])


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda script: script.stem)
def test_the_example_draws_the_picture_that_the_manual_shows(script, tmp_path, monkeypatch):
    pytest.importorskip("anndata")
    monkeypatch.chdir(tmp_path)
    X, y = blobs(38, 50, spread=6)  # In place of the published files.
    pd.DataFrame(1000 * 2**X.T).add_prefix("s").rename(index="g{}".format).rename_axis("gene").to_csv("matrix.csv")
    pd.DataFrame({"label": y, "class": y}).rename(index="s{}".format).to_csv("labels.csv")
    pd.DataFrame([(f"s{i}", f"s{i // 2}") for i in range(38)], columns=["from", "to"]).to_csv("edges.csv")
    monkeypatch.setattr(sys, "argv", [script.name, "matrix.csv", "labels.csv", "edges.csv"])
    runpy.run_path(str(script))
    assert (
        pyplot.imread(f"{script.stem}.png").shape[:2]
        == pyplot.imread(ROOT / f"docs/images/{script.stem}.png").shape[:2]
    )
    assert f"images/{script.stem}.png" in "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
