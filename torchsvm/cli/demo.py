import io
import shlex
import sys
import tempfile
import time
from contextlib import AbstractContextManager, chdir, nullcontext, redirect_stderr
from pathlib import Path
from typing import Annotated, Any, TextIO, cast

import typer

from torchsvm.cli import options

_STEPS = {
    "First, check that the files are read as they were meant.": "inspect train.tsv --labels samples.csv",
    "Estimate the accuracy on unseen tumours. With 19 shuffles of the labels, 0.05 is the least p-value.": (
        "evaluate train.tsv --labels samples.csv --permutations 19 --report report.html --device {device}"
    ),
    "Train on all the tumours, and save the model.": (
        "train train.tsv --labels samples.csv -o tumours.tsvm --device {device}"
    ),
    "List the genes that it relies on most, and the class that each points to.": "explain tumours.tsvm --top 5",
    "Classify 20 tumours that it has never seen.": "predict tumours.tsvm new.tsv -o predictions.tsv --device {device}",
}


class _WithoutRepeats(io.TextIOBase):
    """Passes each note on once. Several commands read the same files, and would say the same of them."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.said: set[str] = set()

    def write(self, text: str) -> int:
        if not isinstance(text, str):  # That is how Click tells a stream of text from one of bytes.
            raise TypeError("Notes are text.")
        if text not in self.said:
            self.stream.write(text)
            self.stream.flush()
        if text.strip():
            self.said.add(text)
        return len(text)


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
    typer.echo("Telling four kinds of childhood tumour apart by their gene expression (Khan et al., 2001).")
    typer.echo("The first run ever also compiles the solver, which takes some seconds.", err=True)
    X, y, X_test, y_test = load_khan()
    start = time.perf_counter()
    with _working_folder(output) as folder, chdir(folder):
        _write_matrix("train", X)
        _write_matrix("new", X_test)
        labels = pd.DataFrame({"sample": _numbered("train", len(y)), "tumour": y})
        labels.to_csv("samples.csv", index=False)
        program = context.find_root().command
        with redirect_stderr(cast(TextIO, _WithoutRepeats(sys.stderr))):
            for purpose, step in _STEPS.items():
                arguments = step.format(device=device)
                typer.echo(f"\n# {purpose}")
                typer.secho(f"$ torchsvm {arguments}".removesuffix(" --device auto"), bold=True)
                program.main(shlex.split(arguments), "torchsvm", standalone_mode=False)
        table = pd.read_table("predictions.tsv")
        typer.echo(table.head(3).to_string(index=False, float_format="{:.3f}".format))
        predictions = table["prediction"]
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
