"""What every one of these commands does: set the threads, read sequences, and say what happened."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from torchsvm.cli.console import say
from torchsvm.cli.gkm.models import read_model
from torchsvm.cli.options import Device

if TYPE_CHECKING:
    from torchsvm.io.genomes.fasta import Records

SKIPPED = "The words that hold one count for nothing."
_AS_A = "As in LS-GKM, they count as A."


@dataclass(frozen=True)
class Settings:
    verbosity: Annotated[int, typer.Option("-v", min=0, max=4, help="0 says nothing, and 1 only warns.")] = 2
    threads: Annotated[int | None, typer.Option("-T", min=1, help="Threads. By default, all.")] = None
    device: Device = "auto"

    def __post_init__(self) -> None:
        import torch

        from torchsvm.runtime import choose_device

        choose_device(self.device, work=0)  # Refuses one that is absent.
        if self.threads:
            torch.set_num_threads(min(self.threads, os.cpu_count() or self.threads))

    def say(self, message: str, *, level: int = 2) -> None:
        if self.verbosity >= level:
            say([message])

    def model(self, path: Path) -> Any:
        model = read_model(path).set_params(device=self.device)
        self.say(f"Read a model of {len(model._expansion.support):,} support vectors from {path}.")
        # LS-GKM's files do not name their classes.
        if hasattr(model, "classes_") and model.classes_.tolist() != [-1, 1]:
            self.say(f"A positive score favours {model.classes_.tolist()[1]!r}.", level=1)
        return model

    def fasta_for(self, model: Any, path: Path) -> "Records":
        """The sequences that this model is to score."""
        from torchsvm.io.genomes.fasta import read_fasta
        from torchsvm.kernels import GappedKmer

        kernel = model.kernel_
        if not isinstance(kernel, GappedKmer):
            return read_fasta(path)
        unknown = _AS_A if kernel.unknown == "A" else SKIPPED
        return self.checked(kernel.l, [(path, read_fasta(path))], unknown=unknown)[0]

    def fasta(self, length: int, *paths: Path) -> list["Records"]:
        from torchsvm.io.genomes.fasta import read_fasta

        return self.checked(length, [(path, read_fasta(path)) for path in paths])

    def checked(self, length: int, files: list[tuple[Path, "Records"]], *, unknown: str = _AS_A) -> list["Records"]:
        """Refuse a record that is shorter than a word, and say once how many letters are unknown.

        `unknown` is the sentence that says what becomes of those letters.
        """
        from torchsvm.features import Samples
        from torchsvm.kernels.strings.alphabet import DNA, Alphabet

        n_unknown = 0
        for path, (ids, sequences) in files:
            short = [i for i, bases in enumerate(sequences) if len(bases) < length]
            if short:
                first = short[0]
                raise ValueError(
                    f"{len(short):,} record(s) of {path} are shorter than l={length}, such as {ids[first]!r}, with "
                    f"{len(sequences[first])} bases. Leave them out."
                )
            text = Samples.of(sequences, numeric=False).text
            n_unknown += Alphabet(DNA, "first").strangers(text).total()
            self.say(f"Read {len(ids):,} sequences from {path}.")
        if n_unknown:
            self.say(f"{n_unknown:,} letters are not A, C, G or T. {unknown}", level=1)
        return [records for _, records in files]
