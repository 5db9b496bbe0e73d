"""What a user installs is complete. Dependencies come from this environment; only torchsvm is built."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.reference import ROOT


def run(*command, **options):
    finished = subprocess.run(command, capture_output=True, text=True, **options)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo_from_another_folder(route, tmp_path):
    source, site, pip = tmp_path / "source", tmp_path / "site", (sys.executable, "-m", "pip")
    leftovers = shutil.ignore_patterns(".git", ".venv*", ".*_cache", "__pycache__", "*.egg-info", "build", "results")
    shutil.copytree(ROOT, source, ignore=leftovers)
    if route == "wheel":
        run(*pip, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, source)
        [package] = tmp_path.glob("*.whl")
        assert package.stat().st_size < 1_500_000  # The code and the demo's data, and no stray files.
    else:
        git = ("git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org")
        for step in (["init"], ["add", "."], ["commit", "--message=test"]):
            run(*git, *step)
        package = f"git+{source.as_uri()}"
    run(*pip, "install", "--no-deps", "--no-compile", "--no-build-isolation", "--target", site, package)

    # A new copy compiles its ops afresh. One thread spares it their parallel forms, which other tests run.
    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site), "OMP_NUM_THREADS": "1"}}
    find_both = "from importlib.util import find_spec as f; print(f('torchsvm').origin, f('torchsvm_ops').origin)"
    assert run(sys.executable, "-c", find_both, **options).count(str(site)) == 2
    assert (site / "torchsvm_ops/cpu/rows.py").exists()
    assert (site / "torchsvm/datasets/CREDITS.md").exists()
    assert (site / "torchsvm_ops/cuda/rows.py").exists()
    assert (site / "torchsvm/report/page.html").exists()
    assert "Usage" in run(site / "bin/torchsvm", "--help", **options)
    if route == "wheel":  # Both routes install the same files, so once is enough.
        assert "20 of 20" in run(site / "bin/torchsvm", "demo", **options)
