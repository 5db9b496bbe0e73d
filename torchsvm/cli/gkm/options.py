"""The arguments and flags that several of these commands take."""

from pathlib import Path
from typing import Annotated, Any

import typer

from torchsvm.cli.options import Device as Device


def _kernel(flag: str, text: str, **limits: Any) -> Any:
    return typer.Option(flag, help=text, rich_help_panel="Kernel", **limits)


def solver_option(flag: str, text: str, **limits: Any) -> Any:
    return typer.Option(flag, help=text, rich_help_panel="Training", **limits)


Positives = Annotated[Path, typer.Argument(metavar="POS.fa", help="The positive sequences, plain or gzipped.")]
Negatives = Annotated[Path, typer.Argument(metavar="NEG.fa", help="The negative sequences.")]
Sequences = Annotated[Path, typer.Argument(metavar="SEQS.fa", help="The sequences, plain or gzipped.")]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file of LS-GKM's or of ours, plain or gzipped.")]
Output = Annotated[Path, typer.Argument(metavar="OUT", help="The file to write.")]
Prefix = Annotated[
    str, typer.Argument(metavar="PREFIX", help="It writes PREFIX.model.txt, or with -x PREFIX.cvpred.txt.")
]

_TYPES = "0 gapped k-mer counts; 1 full filter; 2 truncated filter; 4 centre-weighted; 3, 5, 6 the RBF on 2, 4, 0."
KernelType = Annotated[int, _kernel("-t", _TYPES, min=0, max=6)]
Length = Annotated[int, _kernel("-l", "The length of a word.", min=2, max=12)]
Informative = Annotated[int, _kernel("-k", "Its informative positions.")]
Mismatches = Annotated[int, _kernel("-d", "The most mismatches that count.")]
Gamma = Annotated[float, _kernel("-g", "The RBF types' gamma. Try -c 10 -g 2.")]
Peak = Annotated[int, _kernel("-M", "The weight at the centre, up to 255, for -t 4 and 5.")]
HalfLife = Annotated[float, _kernel("-H", "The distance in which it halves.")]
OneStrand = Annotated[bool, _kernel("-R", "Do not match reverse complements.")]

Cost = Annotated[float, solver_option("-c", "C.")]
Tolerance = Annotated[float, solver_option("-e", "The stopping tolerance.")]
Cache = Annotated[float | None, solver_option("-m", "Megabytes for kernel values. By default, half of what is free.")]
Shrinking = Annotated[bool, solver_option("-s", "Has no effect.")]
Folds = Annotated[int | None, solver_option("-x", "Cross-validate in this many folds, and write no model.", min=2)]
OneFold = Annotated[int | None, solver_option("-i", "Run only this fold, counting from 1.", min=1)]
Seed = Annotated[int, solver_option("-r", "The seed of the folds.", min=0, max=2**31 - 1)]
Compress = Annotated[bool, solver_option("-z", "Write PREFIX.model.txt.gz.")]

Verbosity = Annotated[int, typer.Option("-v", min=0, max=4, help="0 says nothing, and 1 only warns.")]
Threads = Annotated[int | None, typer.Option("-T", min=1, help="Threads. By default, all.")]
