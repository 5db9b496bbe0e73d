from pathlib import Path
from typing import Annotated

import typer

from bench import suite


def main(
    patterns: Annotated[list[str] | None, typer.Argument(help="Run only the jobs whose names hold one.")] = None,
    turns: Annotated[int, typer.Option(min=1, help="Turns of two runs for each contender. The best run counts.")] = 3,
    output: Path = Path("results/bench.json"),
) -> None:
    """Time torchsvm beside its peers, each in a process of its own on the same cores."""
    jobs = [job for job in suite.JOBS if any(pattern in job.name for pattern in patterns or [""])]
    if not jobs:
        raise typer.BadParameter(f"no job matches. They are: {', '.join(job.name for job in suite.JOBS)}")
    suite.save(output, jobs=list(suite.run(jobs, turns)))


if __name__ == "__main__":
    typer.run(main)
