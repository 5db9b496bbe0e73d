"""`torchsvm gkm`: LS-GKM's programs, with their arguments, flags and files."""

import typer

from torchsvm.cli.gkm.delta import delta, weights
from torchsvm.cli.gkm.explain import explain
from torchsvm.cli.gkm.matrix import matrix
from torchsvm.cli.gkm.predict import predict
from torchsvm.cli.gkm.train import train, train_svr

app = typer.Typer(
    help="Gapped k-mer SVMs on DNA, with LS-GKM's arguments and files.",
    no_args_is_help=True,
)
for command in (train, train_svr, predict, matrix, explain, weights, delta):
    app.command()(command)
