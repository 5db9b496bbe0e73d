from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from torchsvm.cli import console, options
from torchsvm.cli.inputs import read_study
from torchsvm.cli.reading import Labelling, Reading

_DEFAULT_SIZES = [250, 500, 1000, 2000, 4000]
_PICTURES = (".png", ".svg", ".pdf")


@options.spread
def bench(
    reading: Reading,
    labelling: Labelling,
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
        load, sizes = _subsamples_of(data, reading, labelling, sizes)
    else:
        load = scaling.synthetic(genes)
        sizes = sizes or _DEFAULT_SIZES
    devices = machine.devices()
    hardware = machine.describe()
    gpus = devices[1:]
    if not gpus:
        console.say(["No GPU was found, so only the CPU is measured."])
    checks = {gpu: machine.check_ops(gpu) for gpu in gpus}
    rows = []
    with Console(stderr=True).status("Measuring") as status:
        for row in scaling.measure(sorted(set(sizes)), load, devices, repeats, strings=data is None):
            rows.append(row)
            status.update(f"Measured {row.job}, {row.samples:,} samples, on {row.device}")

    wins = {gpu: scaling.crossovers(rows, gpu) for gpu in gpus}
    if as_json:
        results = [asdict(row) for row in rows]
        console.print_json({"machine": hardware, "ops": checks, "results": results, "wins_from": wins})
    else:
        _print_checks(checks)
        _print_times(rows, hardware)
        _print_wins(wins)
    if plot:
        write_plot(rows, plot)
    if not all(row.agrees for row in rows):
        raise ValueError("some answers differ from the reference, so their times mean nothing.")
    if gpus and not data:
        saved = scaling.remember(rows, gpus[0])
        if saved:
            console.say([f'device="auto" now goes by the SVC fits. To undo that, delete {saved}.'])


def _subsamples_of(
    path: Path, reading: Reading, labelling: Labelling, sizes: list[int] | None
) -> tuple[Any, list[int]]:
    """A function that subsamples the user's matrix, as `train` would prepare it, and the sizes to ask it for."""
    from torchsvm.benchmark.scaling import subsamples
    from torchsvm.expression.preparation import Preparation

    with console.collecting_warnings():
        study = read_study(path, reading, labelling)
    values = Preparation.fit(study.data, "auto", [])[1]
    n = study.data.n_obs
    n_classes = len(set(study.y))
    if n_classes > n // 4:
        raise ValueError(
            f"The benchmark needs classes, but {study.target!r} has {n_classes:,} values in {n:,} samples."
        )
    least = max(20, 4 * n_classes)
    wanted = sizes or [n // 8, n // 4, n // 2, n]
    return subsamples(values, study.data.obs[study.target].to_numpy()), [min(max(size, least), n) for size in wanted]


def _print_checks(checks: dict[str, dict[str, Any]]) -> None:
    for device, check in checks.items():
        faults = {name: fault for name, fault in check["faults"].items() if fault}
        n_ops = len(check["faults"])
        typer.echo(f"{device}: {n_ops - len(faults)} of {n_ops} ops agree with their host twins.")
        for name, fault in faults.items():
            typer.echo(f"{device}: {name} {fault}, so its host twin stands in.")
        passes = " or ".join(map(str, check["tensor_core_passes"]))
        if passes:
            typer.echo(f"{device}: tensor cores are used, in {passes} pass(es).")
        else:
            typer.echo(f"{device}: tensor cores are not used.")


def _print_times(rows: list[Any], hardware: dict[str, Any]) -> None:
    from rich.console import Console
    from rich.table import Table

    title = ", ".join([f"{hardware['cpu']} ({hardware['threads']} threads)", *hardware["gpus"]])
    headers = ("job", "samples x genes", "device", "seconds", "vs CPU", "vs sklearn", "agrees")
    table = Table(*headers, title=title, box=None, padding=(0, 1, 0, 0))
    on_cpu = {(row.job, row.samples): row.seconds for row in rows if row.device == "cpu"}
    for row in sorted(rows, key=lambda row: row.job):
        verdict = "yes" if row.agrees else "NO"
        table.add_row(
            row.job,
            f"{row.samples:,} x {row.genes:,}",
            row.device,
            f"{row.seconds:.4f}",
            _speed_up(row.seconds, on_cpu[row.job, row.samples]),
            _speed_up(row.seconds, row.peer_seconds),
            f"{verdict} ({row.difference:.0e})",
        )
    Console().print(table)


def _speed_up(seconds: float, baseline: float | None) -> str:
    if not baseline:
        return ""
    return f"{baseline / seconds:.1f}x"


def _print_wins(wins: dict[str, dict[str, int | None]]) -> None:
    for device, by_job in wins.items():
        for job, size in by_job.items():
            if size:
                typer.echo(f"{job}: {device} wins from {size:,} samples.")
            else:
                typer.echo(f"{job}: {device} does not win at these sizes.")
