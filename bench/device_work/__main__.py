from pathlib import Path
from typing import Annotated, Any

import typer

from bench import suite
from bench.device_work.jobs import JOBS


def main(
    patterns: Annotated[list[str] | None, typer.Argument(help="Run only the jobs whose names hold one.")] = None,
    output: Path = Path("results/device-work.json"),
) -> None:
    """Count what each GPU job asks of the device, on CPU tensors that pose as CUDA ones."""
    jobs = [job for job in JOBS if any(pattern in job.name for pattern in patterns or [""])]
    if not jobs:
        raise typer.BadParameter(f"no job matches. They are: {', '.join(job.name for job in JOBS)}")
    records: list[dict[str, Any]] = []
    for job in jobs:
        counts = job.counts()
        records.append({"job": job.name, **counts, "limits": job.limits, "missed": job.misses(counts)})
        print(job.name)
        for name, count in counts.items():
            verdict = "MISSED" if name in job.misses(counts) else "met"
            target = f"  under {job.limits[name]:,g}: {verdict}" if name in job.limits else ""
            if count:
                print(f"  {name.replace('_', ' '):24}{round(count, 2):>18,}{target}", flush=True)
    suite.save(output, jobs=records)
    if any(record["missed"] for record in records):
        raise typer.Exit(1)


if __name__ == "__main__":
    typer.run(main)
