import pytest
from typer.testing import CliRunner

from torchsvm.cli import app


@pytest.fixture
def gkm(tmp_path, monkeypatch):
    """Runs `torchsvm gkm ...` in an empty folder, and returns what it said on standard error."""
    pytest.importorskip("Bio")
    pytest.importorskip("xopen")
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        result = CliRunner().invoke(app, ["gkm", *map(str, arguments)], catch_exceptions=False)
        assert (result.exit_code, result.stdout) == (0, ""), result.stderr
        return result.stderr

    return run
