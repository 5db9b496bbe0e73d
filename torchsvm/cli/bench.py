from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from torchsvm.cli import console, options
from torchsvm.cli.inputs import read_study

_DEFAULT_SIZES = [250, 500, 1000, 2000, 4000]
_PICTURES = (".png", ".svg", ".pdf")


@options.spread
def bench(
    reading: options.Reading,
    labelling: options.Labelling,
    data: Annotated[
        Path | None, typer.Argument(metavar="[DATA]", help="Your own matrix, to take subsamples of.")
    ] = None,
    sizes: Annotated[
        list[int] | None, typer.Option("--size", min=20, help="A number of samples. Repeat it for several.")
    ] = None,
    genes: Annotated[int, typer.Option(min=1, help="The number of columns, where there is no DATA.")] = 2000,
    repeats: Annotated[int, typer.Option(min=1, help="Timed runs of each job. The best counts.")] = 3,
    plot: Annotated[Path | None, typer.Option(help="A picture to write: png, svg or pdf.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Time fits and searches on the CPU, on each GPU and in scikit-learn, and check that the answers agree.

    With a GPU it finds the size from which that wins, and device="auto" goes by that from then on.

    Example: torchsvm bench counts.tsv.gz --labels samples.csv --plot times.png
    """
    from rich.console import Console

    from torchsvm.benchmark import machine, scaling
    from torchsvm.benchmark.plot import write_plot

    console.check_output(plot, data, labelling.labels)
    if plot and plot.suffix.lower() not in _PICTURES:
        raise ValueError(f"{plot} must end in one of {', '.join(_PICTURES)}.")
    if data:
        load, sizes = _own(data, reading, labelling, sizes)
    else:
        load = scaling.synthetic(genes)
        sizes = sizes or _DEFAULT_SIZES
    devices = machine.devices()
    hardware = machine.describe()
    rows = []
    console.say(["No GPU was found, so only the CPU is measured."] * (devices == ["cpu"]))
    checks = {device: machine.check_ops(device) for device in devices[1:]}
    with Console(stderr=True).status("Measuring") as status:
        for row in scaling.measure(sorted(set(sizes)), load, devices, repeats, strings=data is None):
            rows.append(row)
            status.update(f"Measured {row.job}, {row.samples:,} samples, on {row.device}")

    wins = {device: scaling.crossovers(rows, device) for device in devices[1:]}
    if as_json:
        results = [asdict(row) for row in rows]
        console.print_json({"machine": hardware, "ops": checks, "results": results, "wins_from": wins})
    else:
        _print_checks(checks)
        _print(rows, wins, hardware)
    if plot:
        write_plot(rows, plot)
    if not all(row.agrees for row in rows):
        raise ValueError("some answers differ from the reference, so their times mean nothing.")
    if wins and not data and (saved := scaling.remember(rows, devices[1])):
        console.say([f'device="auto" now goes by the SVC fits. To undo that, delete {saved}.'])


def _own(
    path: Path, reading: options.Reading, labelling: options.Labelling, sizes: list[int] | None
) -> tuple[Any, list[int]]:
    """The matrix as `train` would prepare it, and by default all of it, a half, a quarter and an eighth."""
    from torchsvm.benchmark.scaling import subsamples
    from torchsvm.expression.preparation import Preparation

    with console.collecting_warnings():
        study = read_study(path, reading, labelling)
    values = Preparation.fit(study.data, "auto", [])[1]
    n = study.data.n_obs
    if len(set(study.y)) > n // 4:
        raise ValueError(
            f"The benchmark needs classes, but {study.target!r} has {len(set(study.y)):,} values in {n:,} samples."
        )
    least = min(max(20, 4 * len(set(study.y))), n)
    return subsamples(values, study.y), [min(max(size, least), n) for size in sizes or [n // 8, n // 4, n // 2, n]]


def _print_checks(checks: dict[str, dict[str, Any]]) -> None:
    for device, check in checks.items():
        faults = {name: fault for name, fault in check["faults"].items() if fault}
        n_ops = len(check["faults"])
        typer.echo(f"{device}: {n_ops - len(faults)} of {n_ops} ops agree with their host twins.")
        for name, fault in faults.items():
            typer.echo(f"{device}: {name} {fault}, so its host twin stands in.")
        passes = " or ".join(map(str, check["tensor_core_passes"]))
        typer.echo(f"{device}: tensor cores " + (f"are used, in {passes} pass(es)." if passes else "are not used."))


def _print(rows: list[Any], wins: dict[str, dict[str, int | None]], hardware: dict[str, Any]) -> None:
    from rich.console import Console
    from rich.table import Table

    title = ", ".join([f"{hardware['cpu']} ({hardware['threads']} threads)", *hardware["gpus"]])
    table = Table(
        "job",
        "samples x genes",
        "device",
        "seconds",
        "vs CPU",
        "vs sklearn",
        "agrees",
        title=title,
        box=None,
        padding=(0, 1, 0, 0),
    )
    on_cpu = {(row.job, row.samples): row.seconds for row in rows if row.device == "cpu"}
    for row in sorted(rows, key=lambda row: row.job):
        ratios = (
            f"{other / row.seconds:.1f}x" if other else "" for other in (on_cpu[row.job, row.samples], row.peer_seconds)
        )
        verdict = f"{'yes' if row.agrees else 'NO'} ({row.difference:.0e})"
        table.add_row(row.job, f"{row.samples:,} x {row.genes:,}", row.device, f"{row.seconds:.4f}", *ratios, verdict)
    Console().print(table)
    for device, by_job in wins.items():
        for job, size in by_job.items():
            typer.echo(
                f"{job}: {device} " + (f"wins from {size:,} samples." if size else "does not win at these sizes.")
            )
