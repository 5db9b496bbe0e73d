"""Runs jobs, and judges them against their targets."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from bench import (
    atlas,
    classifiers,
    cpu_limit,
    files,
    large,
    linear,
    peaks,
    research,
    search,
    shapes,
    strings,
    svc,
    svm_family,
    tenfold,
)
from bench.data import Unavailable
from bench.job import Job, measure
from torchsvm.benchmark import machine

JOBS = [
    *svc.JOBS,
    *svm_family.JOBS,
    *linear.JOBS,
    *strings.JOBS,
    *peaks.JOBS,
    *search.JOBS,
    *files.JOBS,
    *classifiers.JOBS,
    *cpu_limit.JOBS,
    *shapes.JOBS,
    *large.JOBS,
    *atlas.JOBS,
    *tenfold.JOBS,
    *research.JOBS,
]
PEER_PACKAGES = ("scikit-learn-intelex", "skglm", "gkmsvm-lite", "cvxpylayers")
_EQUAL_OBJECTIVES = 1e-5  # Two solvers that stop at the same tolerance differ by about this share.


def run(jobs: Iterable[Job], turns: int) -> Iterator[dict[str, Any]]:
    """A record for each job, which is also printed as it arrives."""
    for job in jobs:
        try:
            if job.device != "cpu" and machine.devices() == ["cpu"]:
                raise Unavailable("there is no GPU")
            record = _judged(job, measure(job, turns))
        except Unavailable as reason:
            record = {"job": job.name, "skipped": str(reason)}
        print(_described(record), flush=True)
        yield record


def save(path: Path, **sections: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"machine": machine.describe(*PEER_PACKAGES), **sections}, indent=2) + "\n")


def _judged(job: Job, results: list[dict[str, Any]]) -> dict[str, Any]:
    ours, *peers = results
    record: dict[str, Any] = {"job": job.name, "results": results}
    if peers:
        fastest = min(peers, key=lambda peer: peer["seconds"])
        record["speed_up"] = fastest["seconds"] / ours["seconds"]
        if "objective" in ours:
            excess = ours["objective"] - fastest["objective"]
            record["is_as_good"] = bool(excess <= _EQUAL_OBJECTIVES * abs(fastest["objective"]))
    if job.target_speed_up:
        record |= {"target": f"{job.target_speed_up:g}x", "is_met": record["speed_up"] >= job.target_speed_up}
    if job.seconds:
        record |= {"target": f"{job.seconds:g} s", "is_met": ours["seconds"] < job.seconds}
    if job.megabytes:
        record["target"] = f"{record.get('target', '')} and {job.megabytes:g} MB".removeprefix(" and ")
        record["is_met"] = record.get("is_met", True) and ours["peak_mb"] < job.megabytes
    return record


def _described(record: dict[str, Any]) -> str:
    if "skipped" in record:
        return f"{record['job']}: skipped, as {record['skipped']}"
    verdicts = [f"{record['speed_up']:.2f}x"] if "speed_up" in record else []
    if "target" in record:
        verdicts.append(f"target {record['target']} {'met' if record['is_met'] else 'MISSED'}")
    if not record.get("is_as_good", True):
        verdicts.append("WORSE OBJECTIVE")
    lines = [f"{record['job']}: {', '.join(verdicts)}"]
    for result in record["results"]:
        figures = "  ".join(f"{name} {result[name]:.7g}" for name in ("objective", "score") if name in result)
        lines.append(f"  {result['contender']:22}{result['seconds']:9.4f} s {result['peak_mb']:6} MB  {figures}")
    return "\n".join(lines)
