"""The `torchsvm` command. Each subcommand imports what it needs when it runs, so that `--help` is instant."""

import sys
import warnings

import typer

from torchsvm.cli import gkm
from torchsvm.cli.bench import bench
from torchsvm.cli.demo import demo

app = typer.Typer(
    help="Kernel methods on CPU and CUDA.", no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)
app.command()(demo)
app.command()(bench)
app.add_typer(gkm.app, name="gkm")


def main() -> None:
    warnings.formatwarning = lambda message, *_, **__: f"torchsvm: warning: {message}\n"
    try:
        app(prog_name="torchsvm")
    except (ValueError, MemoryError, OSError) as error:
        sys.exit(f"torchsvm: {error}")
