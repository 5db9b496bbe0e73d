"""`make gpu-check`: the tests that take a device, the demo and the GPU benchmarks, into one results file."""

import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import typer

from bench import suite
from bench.posing import posing_as_cuda
from torchsvm.benchmark import machine, scaling
from torchsvm.cli import app


def run_tests() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "tests.xml"
        command = [sys.executable, "-m", "pytest", "-q", "-m", "gpu_check", f"--junitxml={report}"]
        exit_code = subprocess.run(command, check=False).returncode
        cases = list(ElementTree.parse(report).iter("testcase"))
    failed = [case.get("name") for case in cases if case.findall("failure") or case.findall("error")]
    skipped = Counter(skip.get("message") for case in cases for skip in case.findall("skipped"))
    passed = len(cases) - len(failed) - skipped.total()
    return {"exit_code": exit_code, "passed": passed, "failed": failed, "skipped": dict(skipped)}


def run_demo(*, has_gpu: bool) -> None:
    """The whole study of `make demo`, with every step on the GPU or on its stand-in."""
    with nullcontext() if has_gpu else posing_as_cuda():
        app(["demo", "--device", "cuda"], prog_name="torchsvm", standalone_mode=False)


def main(output: Path = Path("results/gpu-check.json")) -> None:
    devices = machine.devices()
    results: dict[str, Any] = {"tests": run_tests(), "jobs": [], "scaling": []}
    skipped = [f"{count} test(s): {reason}" for reason, count in results["tests"]["skipped"].items()]
    try:
        results["ops"] = {device: machine.check_ops(device) for device in devices[1:]}
        run_demo(has_gpu=devices != ["cpu"])
        for record in suite.run([job for job in suite.JOBS if job.device != "cpu"], turns=2):
            results["jobs"].append(record)
            if "skipped" in record:
                skipped.append(f"{record['job']}: {record['skipped']}")
        if devices == ["cpu"]:
            skipped.append(
                "everything on real CUDA: there is no GPU, so the tests ran on CPU tensors that pose as CUDA"
            )
        else:
            results["scaling"] = [
                asdict(row) for row in scaling.measure([250, 1000, 4000, 16000], scaling.synthetic(2000), devices, 2)
            ]
    finally:  # A benchmark that crashes must not take the tests' results with it.
        suite.save(output, **results, skipped=skipped)
    print("Skipped:", *skipped or ["nothing"], sep="\n  ")
    print(f"Results are in {output}")
    has_faulty_op = any(any(check["faults"].values()) for check in results["ops"].values())
    if results["tests"]["exit_code"] or has_faulty_op or not all(row["agrees"] for row in results["scaling"]):
        raise typer.Exit(1)


if __name__ == "__main__":
    typer.run(main)
