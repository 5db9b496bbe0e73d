"""Peaks and variants, in a process that has started already, beside gkmsvm-lite's commands in one."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

from bench import peaks
from bench.interfaces.case import OURS, Case
from bench.interfaces.commands import Actions, run
from torchsvm.datasets import TrainTest

# The genome's bases, the files of peaks, the peaks in each, and the variants.
_STUDIES = {"tiny": (400_000, 1, 40, 20), "tall": (30_000_000, 1, 1500, 20_000)}
_TRAIN = "peaks train peaks0.bed --genome genome.fa -o models"


def sizes(size: str) -> TrainTest:
    return TrainTest(_STUDIES[size], np.zeros(0), None, np.zeros(0))


def write_files(data: TrainTest) -> None:
    """Both sides score variants with the same model."""
    import torchsvm

    peaks.write_study(Path(), *data.X)
    run(_TRAIN)
    torchsvm.write_lsgkm(torchsvm.load("models/peaks0.tsvm"), "model.txt")


def ours(data: TrainTest) -> Actions:
    import torchsvm

    write_files(data)
    model = torchsvm.load("models/peaks0.tsvm")
    read_peaks = partial(torchsvm.read_peaks, "peaks0.bed", "genome.fa")
    yield "read_peaks", read_peaks
    yield "background", lambda: torchsvm.matched_background(read_peaks(), "genome.fa")
    yield "motifs", partial(torchsvm.motifs, model, read_peaks())
    yield "score_variants", partial(torchsvm.score_variants, model, "variants.vcf.gz", "genome.fa")
    yield "peaks train", partial(run, _TRAIN)
    yield "peaks score", partial(run, peaks.SCORE)


def theirs(data: TrainTest) -> Actions:
    from gkmsvm.cli import main

    def run_theirs(line: str) -> None:
        said = io.StringIO()
        with patch.object(sys, "argv", ["gkmsvm", *line.split()]), redirect_stdout(said), redirect_stderr(said):
            main()

    write_files(data)
    yield "background", partial(run_theirs, peaks.NEGATIVES)
    yield "peaks score", partial(run_theirs, peaks.SCORE_VARIANTS)


CASES = [Case("Peaks", {OURS: ours, peaks.PEER: theirs}, sizes, tuple(_STUDIES), ("files",))]
