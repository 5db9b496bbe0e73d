"""From peaks and a made-up genome to backgrounds, models and scored variants.

A program is timed from its start to its end, imports and all. Genomes are indexed beforehand.
"""

import gzip
import os
import re
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from bench.job import Contender, Job
from torchsvm.datasets import TrainTest

OURS = "torchsvm"
PEER = "gkmsvm-lite"
_N_CHROMOSOMES = 20
_LINE = 50  # Bases.
_STRETCH = 1000  # Bases that share a GC content, and are masked or not.
_BACKGROUND_SCRIPT = """
import torchsvm
background = torchsvm.matched_background(torchsvm.read_peaks("peaks0.bed", "genome.fa"), "genome.fa")
with open("out.fa", "w") as file:
    file.writelines(f">{chrom}:{start}-{end}\\n{bases}\\n" for chrom, start, end, bases in background.to_numpy())
"""
NEGATIVES = "negatives -i peaks0.bed -o out.fa --method gc-matched --genome genome.fa --length 200 --seed 0"
SCORE_VARIANTS = "score-variants -m model.txt -i variants.vcf.gz --genome genome.fa -o out.tsv --device cpu"
SCORE = "peaks score variants.vcf.gz models --genome genome.fa -o out.tsv"


class Program:
    """X is the folder to run it in. `arguments` follow `python`, and "PEAKS" stands for all the files of peaks."""

    def __init__(self, arguments: list[str], device: str = "cpu") -> None:
        self.arguments = arguments
        self.peak_mb = 0

    def fit(self, X: Path, y: Any) -> Self:
        arguments = [argument for argument in self.arguments if argument != "PEAKS"]
        if "PEAKS" in self.arguments:
            arguments += sorted(path.name for path in X.glob("*.bed"))
        # The working folder changes, so the packages are found by where this process has them.
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(str(Path(path).resolve()) for path in sys.path)}
        with tempfile.TemporaryFile() as said:
            process = subprocess.Popen([sys.executable, *arguments], cwd=X, env=environment, stdout=said, stderr=said)
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                said.seek(0)
                raise RuntimeError(said.read()[-2000:].decode(errors="replace"))
        self.peak_mb = max(self.peak_mb, usage.ru_maxrss // 1024)  # Of its largest process.
        return self


def write_study(folder: Path, n_bases: int, n_files: int, n_peaks: int, n_variants: int) -> None:
    """genome.fa, peaks0.bed and so on, and variants.vcf.gz. Each file's peaks lie at the copies of one short word."""
    from pyfaidx import Faidx

    random = np.random.default_rng(0)
    length = n_bases // _N_CHROMOSOMES // _STRETCH * _STRETCH
    # Each word is about twice as common as its peaks need, and so is no certain sign of one.
    word_length = max(int(np.log(length * _N_CHROMOSOMES / n_peaks / 2) / np.log(4)), 1)
    words = [b"".join(random.choice([b"A", b"C", b"G", b"T"], min(word_length, 8))) for _ in range(n_files)]
    summits: list[list[str]] = [[] for _ in words]
    with (folder / "genome.fa").open("wb") as fasta, gzip.open(folder / "variants.vcf.gz", "wt", 1) as vcf:
        vcf.write("##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n")
        for name in (f"chr{number + 1}" for number in range(_N_CHROMOSOMES)):
            letters = _chromosome(random, length)
            lines = np.pad(letters.reshape(-1, _LINE), ((0, 0), (0, 1)), constant_values=ord("\n"))
            fasta.write(f">{name}\n".encode() + lines.tobytes())
            bases = letters.tobytes().upper()
            for word, found in zip(words, summits, strict=True):
                places = [match.start() for match in re.compile(word).finditer(bases, _STRETCH, length - _STRETCH)]
                chosen = random.permutation(places)[: n_peaks // _N_CHROMOSOMES].tolist()
                found += [f"{name}\t{place - 100}\t{place + 100}\n" for place in chosen]
            for place in np.sort(random.integers(_STRETCH, length - _STRETCH, n_variants // _N_CHROMOSOMES)).tolist():
                ref = chr(bases[place])
                vcf.write(f"{name}\t{place + 1}\t.\t{ref}\t{'CGTA'['ACGT'.index(ref)]}\t.\tPASS\t.\n")
    for number, found in enumerate(summits):
        (folder / f"peaks{number}.bed").write_text("".join(found))
    Faidx(folder / "genome.fa").close()


def _chromosome(random: np.random.Generator, length: int) -> Any:
    """The letters' bytes. GC content varies about as a mammal's does, and two fifths are masked."""
    n_stretches = length // _STRETCH
    gc = random.beta(17, 23, (n_stretches, 1)).astype(np.float32)
    is_gc = random.random((n_stretches, _STRETCH), np.float32) < gc
    letters = np.frombuffer(b"ATCG", np.uint8)[is_gc * np.uint8(2) + random.integers(2, size=is_gc.shape, dtype="u1")]
    letters[random.random(n_stretches) < 0.4] += ord("a") - ord("A")
    return letters.ravel()


@cache
def _folder() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory()


def study(n_bases: int, n_files: int = 1, n_peaks: int = 1000, n_variants: int = 0) -> TrainTest:
    """With variants it also has models, the first of them as model.txt too."""
    import torchsvm

    folder = Path(_folder().name)
    write_study(folder, n_bases, n_files, n_peaks, n_variants)
    if n_variants:
        Program(_TRAIN.parameters["arguments"]).fit(folder, None)
        torchsvm.write_lsgkm(torchsvm.load(folder / "models" / "peaks0.tsvm"), folder / "model.txt")
    return TrainTest(folder, np.zeros(0), None, np.zeros(0))


def mean_gc(program: Program, split: TrainTest) -> dict[str, float]:
    bases = "".join(line for line in (split.X / "out.fa").read_text().upper().splitlines() if line[0] != ">")
    return {"peak_mb": program.peak_mb, "score": (bases.count("G") + bases.count("C")) / len(bases)}


def n_rows(program: Program, split: TrainTest) -> dict[str, float]:
    with (split.X / "out.tsv").open() as file:
        return {"peak_mb": program.peak_mb, "score": sum(1 for _ in file) - 1}


def mean_auc(program: Program, split: TrainTest) -> dict[str, float]:
    return {"peak_mb": program.peak_mb, "score": pd.read_table(split.X / "models" / "summary.tsv")["roc_auc"].mean()}


def _ours(*arguments: str) -> Contender:
    return Contender(OURS, "bench.peaks.Program", {"arguments": list(arguments), "device": "cpu"})


def _peer(line: str) -> tuple[Contender]:
    arguments = ["-c", "import sys, gkmsvm.cli; sys.exit(gkmsvm.cli.main())", *line.split()]
    return (Contender(PEER, "bench.peaks.Program", {"arguments": arguments}, needs="gkmsvm"),)


_TRAIN = _ours("-m", "torchsvm", *"peaks train --genome genome.fa -o models --device cpu PEAKS".split())  # noqa: SIM905
_SCORE = _ours("-m", "torchsvm", *SCORE.split())
_MB = 10**6

JOBS = [
    Job(
        "peaks/background",
        partial(study, 1000 * _MB, n_peaks=200_000),
        _ours("-c", _BACKGROUND_SCRIPT),
        _peer(NEGATIVES),
        mean_gc,
        3,
    ),
    Job("peaks/variants", partial(study, 300 * _MB, n_variants=500_000), _SCORE, _peer(SCORE_VARIANTS), n_rows, 3),
    Job("peaks/300-models", partial(study, 40 * _MB, 300), _TRAIN, (), mean_auc, seconds=120),
    Job("peaks/million", partial(study, 300 * _MB, 20, 1000, 10**6), _SCORE, (), n_rows, seconds=60, megabytes=2048),
    # The two should take about the same memory.
    Job("peaks/genome-30mb", partial(study, 30 * _MB), _TRAIN, (), mean_auc, megabytes=1024),
    Job("peaks/genome-3gb", partial(study, 3000 * _MB), _TRAIN, (), mean_auc, megabytes=1024),
]
