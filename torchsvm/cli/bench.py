import json
from dataclasses import asdict
from typing import Annotated

import typer

_DEFAULT_SIZES = [500, 1000, 2000, 4000, 8000]


def bench(
    sizes: Annotated[
        list[int], typer.Option("--size", min=20, help="A number of samples. Repeat it for several.")
    ] = _DEFAULT_SIZES,
    genes: Annotated[int, typer.Option(min=1, help="The number of columns.")] = 2000,
    repeats: Annotated[int, typer.Option(min=1, help="Timed runs of each job. The best counts.")] = 3,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of a table.")] = False,
) -> None:
    """Time kernel matrices and SVC fits on the CPU and on each GPU, and check that the answers agree."""
    from rich.console import Console
    from rich.table import Table

    from torchsvm.benchmark import machine, scaling

    devices, hardware = machine.devices(), machine.describe()
    if devices == ["cpu"]:
        typer.echo("No GPU was found, so only the CPU is measured.", err=True)
    rows = []
    with Console(stderr=True).status("Measuring") as status:
        for row in scaling.measure(sizes, genes, devices, repeats):
            rows.append(row)
            status.update(f"Measured {row.job}, {row.samples:,} samples, on {row.device}")

    if as_json:
        typer.echo(json.dumps({"machine": hardware, "results": [asdict(row) for row in rows]}, indent=2))
    else:
        title = ", ".join([f"{hardware['cpu']} ({hardware['threads']} threads)", *hardware["gpus"]])
        table = Table("job", "samples x genes", "device", "seconds", "vs CPU", "agrees", title=title, box=None)
        on_cpu = {(row.job, row.samples): row.seconds for row in rows if row.device == "cpu"}
        for row in sorted(rows, key=lambda row: row.job):
            speed_up = on_cpu[row.job, row.samples] / row.seconds
            verdict = f"{'yes' if row.agrees else 'NO'} ({row.difference:.0e})"
            shape = f"{row.samples:,} x {row.genes:,}"
            table.add_row(row.job, shape, row.device, f"{row.seconds:.4f}", f"{speed_up:.1f}x", verdict)
        Console().print(table)
    if not all(row.agrees for row in rows):
        raise ValueError("some answers differ from the reference, so their times mean nothing.")
