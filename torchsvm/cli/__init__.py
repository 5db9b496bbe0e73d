"""The `torchsvm` command. Each subcommand imports what it needs when it runs, so that `--help` is instant."""

import sys
import warnings
from typing import Annotated

import typer

import torchsvm
from torchsvm.cli import gkm, peaks
from torchsvm.cli.bench import bench
from torchsvm.cli.console import printable, use_utf8
from torchsvm.cli.demo import demo
from torchsvm.cli.evaluate import evaluate
from torchsvm.cli.explain import explain
from torchsvm.cli.export import export
from torchsvm.cli.inspect import inspect
from torchsvm.cli.predict import predict
from torchsvm.cli.train import train
from torchsvm.cli.validate import validate

app = typer.Typer(
    help="Kernel methods on CPU and CUDA. Start with: torchsvm demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo, inspect, train, predict, evaluate, validate, explain, export, bench):
    app.command()(command)
app.add_typer(gkm.app, name="gkm")
app.add_typer(peaks.app, name="peaks")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"torchsvm {torchsvm.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None: ...


def main() -> None:
    use_utf8()
    warnings.formatwarning = lambda message, *_, **__: printable(f"Warning: {message}\n")
    try:
        app(prog_name="torchsvm")
    except (ValueError, MemoryError, OSError) as error:
        sys.exit(printable(f"torchsvm: {error}"))
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        sys.exit(printable(f"torchsvm: this input led to {error!r:.300}. PYTHONDEVMODE=1 shows where."))
