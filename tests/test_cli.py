import json

import torch
from typer.testing import CliRunner

import torchsvm
from tests.support.reference import blobs, run_python
from torchsvm import SVC
from torchsvm.benchmark import jobs, scaling
from torchsvm.cli import app

SMALL_BENCH = ["bench", "--size", "40", "--size", "90", "--genes", "30", "--repeats", "1"]


def test_demo_runs_a_whole_study_and_keeps_its_files(tmp_path):
    printed = CliRunner().invoke(app, ["demo", "-o", str(tmp_path / "demo")], catch_exceptions=False).stdout
    assert "20 of 20" in printed
    assert "p-value                0.05" in printed
    assert {"report.html", "tumours.tsvm", "predictions.tsv"} < {path.name for path in (tmp_path / "demo").iterdir()}


def test_bench_covers_every_device_and_size(device):
    result = CliRunner().invoke(app, [*SMALL_BENCH, "--json"], catch_exceptions=False)
    report = json.loads(result.stdout)
    n_devices = 1 + torch.cuda.device_count()
    assert len({(row["job"], row["samples"], row["device"]) for row in report["results"]}) == 10 * n_devices
    assert all(row["agrees"] and row["seconds"] > 0 for row in report["results"])
    assert {row["job"] for row in report["results"] if not row["peer_seconds"]} == {"gapped k-mers"}
    assert report["machine"]["versions"]["torch"].startswith(torch.__version__.split("+")[0])
    assert ("No GPU" in result.stderr) == (n_devices == 1)


def test_bench_fails_when_an_answer_is_wrong(monkeypatch):
    monkeypatch.setattr(jobs, "rbf_kernel", lambda *_, **__: 0.0)
    monkeypatch.setattr(scaling, "JOBS", jobs.JOBS[:1])
    result = CliRunner().invoke(app, SMALL_BENCH)
    assert result.exit_code != 0
    assert "NO (" in result.stdout


def test_auto_goes_by_the_measured_crossover(pose):
    times = {100: 2.0, 200: 0.9, 400: 1.1, 800: 0.5, 1600: 0.2}
    rows = [
        scaling.Row("SVC fit", size, 100, device, 1 if device == "cpu" else seconds, 0, True, None)
        for size, seconds in times.items()
        for device in ("cpu", "cuda:0")
    ]
    assert scaling.crossovers(rows, "cuda:0") == {"SVC fit": 800}
    assert scaling.crossovers(rows[:6], "cuda:0") == {"SVC fit": None}
    assert SVC().fit(*blobs(800, 100)).device_ == "cpu"
    scaling.remember(rows, "cuda:0")
    assert [SVC().fit(*blobs(size, 100)).device_ for size in (400, 800)] == ["cpu", "cuda"]


def test_bad_input_gives_one_line_and_no_traceback():
    run = run_python("-m", "torchsvm", "demo", "--device", "cuda:99")
    assert run.returncode == 1
    assert run.stderr.splitlines()[-1].startswith("torchsvm: device='cuda:99' is not available")
    assert "Traceback" not in run.stderr


def test_importing_and_help_load_nothing_heavy():
    run = run_python("-X", "importtime", "-m", "torchsvm", "--help")
    imported = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert "demo" in run.stdout
    assert not imported & {"torch", "sklearn", "numba", "numpy"}


def test_it_tells_its_version():
    assert CliRunner().invoke(app, ["--version"]).stdout == f"torchsvm {torchsvm.__version__}\n"
