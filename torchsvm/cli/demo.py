import shlex
import tempfile
import time
from contextlib import AbstractContextManager, chdir, nullcontext
from pathlib import Path
from typing import Annotated, Any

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
    X, y, X_test, y_test = load_khan()
    start = time.perf_counter()
    with _working_folder(output) as folder, chdir(folder):
        _write_matrix("train", X)
        _write_matrix("new", X_test)
        labels = pd.DataFrame({"sample": _numbered("train", len(y)), "tumour": y})
        labels.to_csv("samples.csv", index=False)
        program = context.find_root().command
        for step in _STEPS:
            arguments = step.format(device=device)
            typer.secho(f"\n$ torchsvm {arguments}".removesuffix(" --device auto"), bold=True)
            program.main(shlex.split(arguments), "torchsvm", standalone_mode=False)
        predictions = pd.read_table("predictions.tsv")["prediction"]
        n_right = int((predictions == y_test).sum())
        device_used = load("tumours.tsvm").device_
    typer.echo(f"\nAccuracy: {n_right / len(y_test):.2f} ({n_right} of {len(y_test)} held-out samples)")
    typer.echo(f"Time:     {time.perf_counter() - start:.1f} s for all of it")
    typer.echo(f"Device:   {device_used}")
    if output:
        typer.echo(f"Files:    {output}, with report.html")
    else:
        typer.echo("Files:    not kept. -o FOLDER keeps them, and the report")


def _working_folder(output: Path | None) -> AbstractContextManager[Any]:
    if output:
        return nullcontext(output)
    return tempfile.TemporaryDirectory()


def _write_matrix(name: str, X: Any) -> None:
    """Write X (samples, genes) to NAME.tsv with its genes in rows, as such files usually have them."""
    import pandas as pd

    n_samples, n_genes = X.shape
    table = pd.DataFrame(X.T, index=_numbered("gene", n_genes), columns=_numbered(name, n_samples))
    table.to_csv(f"{name}.tsv", sep="\t", index_label="gene")


def _numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{number}" for number in range(1, count + 1)]
