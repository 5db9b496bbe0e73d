import multiprocessing
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Annotated

import typer

from bench import suite
from bench.interfaces.table import CASES, as_markdown, as_page, compared, measure, over_the_limit
from torchsvm.benchmark import machine

_PAGE = Path(__file__).parents[1] / "results/interfaces.md"


def main(
    patterns: Annotated[list[str] | None, typer.Argument(help="Run only the cases whose names hold one.")] = None,
    output: Path = Path("results/interfaces.json"),
) -> None:
    """Time each call beside its peers', list those over 1.1 times the fastest plus 10 ms, and print a table.

    A run of all the cases also writes that table to bench/results/interfaces.md.
    """
    pools = defaultdict(lambda: ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))  # type: ignore[var-annotated]
    records = []
    for name in (name for name in CASES if any(pattern in name for pattern in patterns or [""])):
        own = compared(name, {who: pools[who].submit(measure, name, who).result() for who in CASES[name].contenders})
        typer.echo(f"{name}: {len(own)} calls, {sum(record['seconds'] for record in own):.1f} s", err=True)
        for record in filter(over_the_limit, own):
            typer.echo(
                "  {size}, {way}, {action}: {seconds:.4f} s; {peer} {peer_seconds:.4f} s".format(**record), err=True
            )
        records += own
        suite.save(output, calls=records)
    typer.echo(as_markdown(records))
    if not patterns:
        processor = "{cpu}, with {threads} threads".format(**machine.describe())
        _PAGE.write_text(as_page(records, processor), encoding="utf-8")


if __name__ == "__main__":
    typer.run(main)
