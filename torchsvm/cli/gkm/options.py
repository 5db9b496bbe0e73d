"""The arguments and flags that several of these commands take."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from torchsvm.cli.options import option

Positives = Annotated[Path, typer.Argument(metavar="POS.fa", help="The positive sequences, plain or gzipped.")]
Negatives = Annotated[Path, typer.Argument(metavar="NEG.fa", help="The negative sequences.")]
Sequences = Annotated[Path, typer.Argument(metavar="SEQS.fa", help="The sequences, plain or gzipped.")]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file of ours or of LS-GKM's, under any name.")]
Output = Annotated[Path, typer.Argument(metavar="OUT", help="The file to write.")]
Prefix = Annotated[
    str, typer.Argument(metavar="PREFIX", help="It writes PREFIX.model.txt, or with -x PREFIX.cvpred.txt.")
]

_TYPES = "0 gapped k-mer counts; 1 full filter; 2 truncated filter; 4 centre-weighted; 3, 5, 6 the RBF on 2, 4, 0."
KernelType = Annotated[int, option("Kernel", _TYPES, "-t", min=0, max=6)]
Length = Annotated[int, option("Kernel", "The length of a word.", "-l", min=2, max=12)]
Informative = Annotated[int, option("Kernel", "Its informative positions.", "-k")]
Mismatches = Annotated[int, option("Kernel", "The most mismatches that count.", "-d")]
Gamma = Annotated[float, option("Kernel", "The RBF types' gamma. Try -c 10 -g 2.", "-g")]


@dataclass(frozen=True)
class Comparing:
    kernel_type: KernelType = 2
    length: Length = 11
    k: Informative = 7
    d: Mismatches = 3
    gamma: Gamma = 1.0
    peak: Annotated[int, option("Kernel", "The weight at the centre, up to 255, for -t 4 and 5.", "-M")] = 50
    half_life: Annotated[float, option("Kernel", "The distance in which it halves.", "-H")] = 50.0
    one_strand: Annotated[bool, option("Kernel", "Do not match reverse complements.", "-R")] = False

    def kernel(self) -> Any:
        from torchsvm.kernels import GappedKmer

        return GappedKmer(
            l=self.length,
            k=self.k,
            d=self.d,
            kernel_type=self.kernel_type,
            gamma=self.gamma,
            M=self.peak,
            H=self.half_life,
            both_strands=not self.one_strand,
            unknown="A",
        )


@dataclass(frozen=True)
class Training:
    tol: Annotated[float, option("Training", "The stopping tolerance.", "-e")] = 1e-3
    cache: Annotated[
        float | None, option("Training", "Megabytes for kernel values. By default, half of what is free.", "-m")
    ] = None
    shrinking: Annotated[bool, option("Training", "Has no effect.", "-s")] = False
    folds: Annotated[
        int | None, option("Training", "Cross-validate in this many folds, and write no model.", "-x", min=2)
    ] = None
    fold: Annotated[int | None, option("Training", "Run only this fold, counting from 1.", "-i", min=1)] = None
    seed: Annotated[int, option("Training", "The seed of the folds.", "-r", min=0, max=2**31 - 1)] = 1
    compress: Annotated[bool, option("Training", "Write PREFIX.model.txt.gz.", "-z")] = False

    def output(self, prefix: str) -> Path:
        """The file that training writes: the held-out scores with -x, and otherwise the model."""
        if self.fold and self.fold > (self.folds or 0):
            raise ValueError(f"-i {self.fold} needs -x with at least {self.fold} folds.")
        if self.fold:
            return Path(f"{prefix}.cvpred.{self.fold}.txt")
        if self.folds:
            return Path(f"{prefix}.cvpred.txt")
        if self.compress:
            return Path(f"{prefix}.model.txt.gz")
        return Path(f"{prefix}.model.txt")
