"""`make gpu-check`: the tests that take a device, then the GPU benchmarks, into one results file."""

import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import typer

from bench import suite
from torchsvm.benchmark import machine, scaling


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


def main(output: Path = Path("results/gpu-check.json")) -> None:
    devices = machine.devices()
    results: dict[str, Any] = {"tests": run_tests(), "jobs": [], "scaling": []}
    skipped = [f"{count} test(s): {reason}" for reason, count in results["tests"]["skipped"].items()]
    try:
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
    if results["tests"]["exit_code"] or not all(row["agrees"] for row in results["scaling"]):
        raise typer.Exit(1)


if __name__ == "__main__":
    typer.run(main)
