import pandas as pd
import pytest
from typer.testing import CliRunner

from torchsvm.cli import app
from torchsvm.datasets import make_expression


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    for package in ("anndata", "bs4", "xopen"):
        pytest.importorskip(package)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def study():
    """Logged expression (samples, genes) in three clear classes, and their labels."""
    X, y, *_ = make_expression(36, 120, 3)
    X[:, :9] += 4 * (y[:, None] == [0, 1, 2] * 3)
    table = pd.DataFrame(X.astype(float).round(3), [f"S-{i:02}" for i in range(36)], [f"GENE{g}" for g in range(120)])
    return table, pd.Series(y, table.index, name="kind").map({0: "basal", 1: "luminal", 2: "normal"})


@pytest.fixture
def torchsvm_command():
    def run(line, *more):
        result = CliRunner().invoke(app, [*line.split(), *map(str, more)], catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
        return result

    return run
