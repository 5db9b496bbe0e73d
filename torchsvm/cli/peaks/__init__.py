"""`torchsvm peaks`: from peaks and a genome to models, motifs and scored variants."""

import typer

from torchsvm.cli.peaks.score import score
from torchsvm.cli.peaks.train import train

app = typer.Typer(help="From peaks and a genome to models, motifs and scored variants.", no_args_is_help=True)
for command in (train, score):
    app.command()(command)
