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
from torchsvm.datasets import make_cells, make_sequences

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMAND = re.compile(r"^torchsvm (.*)", re.MULTILINE)
EXAMPLES = {
    f"{page.name}-{number}": code
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
}


@pytest.mark.parametrize("code", EXAMPLES.values(), ids=EXAMPLES)
def test_the_example_runs_and_prints(code, capsys):
    exec(code, {"__name__": __name__})
    assert capsys.readouterr().out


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
@pytest.mark.parametrize(
    "page", [page for page in PAGES if COMMAND.search(page.read_text())], ids=lambda page: page.name
)
def test_the_commands_run(page, users_files):
    for line in COMMAND.findall(page.read_text()):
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
