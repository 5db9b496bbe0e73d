import doctest
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse
from typer.testing import CliRunner

from tests.peaks.study import write_study
from tests.support.reference import ROOT
from torchsvm.cli import app
from torchsvm.cli.demo import _numbered, _write_matrix
from torchsvm.datasets import load_khan, make_cells, make_sequences

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMAND = re.compile(r"^torchsvm (.*)", re.MULTILINE)
CODE_AND_OUTPUT = re.compile(r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)
COMMAND_AND_OUTPUT = re.compile(r"^\$ torchsvm (.*)\n((?:[^$`\n].*\n|\n)*)", re.MULTILINE)
EXAMPLES = {
    f"{page.name}-{number}": example
    for page in PAGES
    for number, example in enumerate(CODE_AND_OUTPUT.findall(page.read_text()))
}


def commands_in(page):
    return COMMAND.findall("".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)))


def assert_prints(shown, printed):
    """Spacing is ignored, "..." stands for any text, and digits past the third decimal place are not compared."""
    shown, printed = (re.sub(r"(\.\d{3})\d+", r"\1", text) for text in (shown, printed))
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.OutputChecker().check_output(shown, printed, flags), f"Shown:\n{shown}\nPrinted:\n{printed}"


@pytest.mark.parametrize(("code", "shown"), EXAMPLES.values(), ids=EXAMPLES)
def test_the_example_prints_what_the_page_shows(code, shown, capsys):
    exec(code, {"__name__": __name__})
    printed = capsys.readouterr().out
    assert printed
    assert_prints(shown or "...", printed)


def test_the_study_of_the_demos_files_prints_what_the_page_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, X_test, _ = load_khan()
    _write_matrix("train", X)
    _write_matrix("new", X_test)
    pd.DataFrame({"sample": _numbered("train", len(y)), "tumour": y}).to_csv("samples.csv", index=False)
    steps = COMMAND_AND_OUTPUT.findall((ROOT / "docs/expression.md").read_text())
    assert steps
    for line, shown in steps:
        outcome = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
        assert outcome.exit_code == 0, (line, outcome.stderr)
        assert_prints(shown, outcome.stdout)


@pytest.fixture
def users_files(tmp_path, monkeypatch):
    anndata = pytest.importorskip("anndata")
    monkeypatch.chdir(tmp_path)
    X, y, *_ = make_cells(48, 150, 2)
    counts = pd.DataFrame(X.expm1().rint().toarray()).add_prefix("G").add_prefix("S", axis=0)
    about = pd.DataFrame({"subtype": y, "cell_type": y, "patient": np.arange(48) // 2, "donor": np.arange(48) % 6})
    counts.T.to_csv("counts.tsv.gz", sep="\t", index_label="gene")
    about.set_index(counts.index).to_csv("samples.csv", index_label="sample")
    table = counts.T.assign(Description="")[["Description", *counts.index]].to_csv(sep="\t", index_label="Name")
    Path("new.gct").write_text(f"#1.2\n150\t48\n{table}")
    anndata.AnnData(counts, about.set_index(counts.index)).write_h5ad("atlas.h5ad")
    (folder := Path("filtered_feature_bc_matrix")).mkdir()
    io.mmwrite(folder / "matrix.mtx", sparse.coo_array(counts.T))
    for name, ids in (("features", counts.columns), ("barcodes", counts.index)):
        (folder / f"{name}.tsv").write_text("\n".join(ids))
    dna = make_sequences(20, 21).X
    alleles = [bases[:10] + "T" + bases[11:] for bases in dna[:2]]
    for name, own in {"peaks": dna[1::2], "background": dna[::2], "ref": dna[:2], "alt": alleles}.items():
        Path(f"{name}.fa").write_text("".join(f">{i}\n{bases}\n" for i, bases in enumerate(own)))
    write_study(n_peaks=12, names=["Reb1", "Cbf1"])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("page", list(filter(commands_in, PAGES)), ids=lambda page: page.name)
def test_the_commands_run(page, users_files):
    for line in commands_in(page):
        arguments = shlex.split(line.replace("--permutations 999", "--permutations 1"), comments=True)
        outcome = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert outcome.exit_code == 0, (line, outcome.stderr)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", own.lower()).replace(" ", "-") for own in headings]
