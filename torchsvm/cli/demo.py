import shlex
import tempfile
import time
from contextlib import chdir, nullcontext
from pathlib import Path
from typing import Annotated

import typer

from torchsvm.cli import options

_STEPS = (
    "inspect train.tsv --labels samples.csv",
    "evaluate train.tsv --labels samples.csv --permutations 19 --report report.html --device {device}",
    "train train.tsv --labels samples.csv -o tumours.tsvm --device {device}",
    "explain tumours.tsvm --top 5",
    "predict tumours.tsvm new.tsv -o predictions.tsv --device {device}",
)


def demo(
    context: typer.Context,
    output: Annotated[Path | None, typer.Option("-o", "--output", help="A new folder to keep the files in.")] = None,
    device: options.Device = "auto",
) -> None:
    """Run a whole study on the childhood tumours that ship with torchsvm (Khan et al., 2001).

    Example: torchsvm demo -o demo
    """
    import pandas as pd

    from torchsvm import load
    from torchsvm.datasets import load_khan
    from torchsvm.runtime import choose_device

    choose_device(device, work=0)
    if output:
        output.mkdir(parents=True, exist_ok=True)
        if any(output.iterdir()):
            raise ValueError(f"{output} is not empty. Name a new folder.")
    typer.echo("The first run ever also compiles the solver, which takes some seconds.", err=True)
    (X, y, X_test, y_test) = load_khan()
    start = time.perf_counter()
    with nullcontext(output) if output else tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, values in (("train", X), ("new", X_test)):
            table = pd.DataFrame(values.T, range(1, X.shape[1] + 1), range(1, len(values) + 1))
            table.add_prefix(name).add_prefix("gene", axis=0).rename_axis("gene").to_csv(f"{name}.tsv", sep="\t")
        pd.DataFrame({"sample": [f"train{i + 1}" for i in range(len(y))], "tumour": y}).to_csv(
            "samples.csv", index=False
        )
        for step in _STEPS:
            typer.secho(f"\n$ torchsvm {step.format(device=device)}".removesuffix(" --device auto"), bold=True)
            context.find_root().command.main(shlex.split(step.format(device=device)), "torchsvm", standalone_mode=False)
        n_right = int((pd.read_table("predictions.tsv")["prediction"] == y_test).sum())
        where = load("tumours.tsvm").device_
    typer.echo(f"\nAccuracy: {n_right / len(y_test):.2f} ({n_right} of {len(y_test)} held-out samples)")
    typer.echo(f"Time:     {time.perf_counter() - start:.1f} s for all of it")
    typer.echo(f"Device:   {where}")
    typer.echo(
        f"Files:    {output}, with report.html"
        if output
        else "Files:    not kept. -o FOLDER keeps them, and the report"
    )
