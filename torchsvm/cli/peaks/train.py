from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from torchsvm.cli.console import check_output, say
from torchsvm.cli.gkm import options
from torchsvm.cli.options import Device, option, spread
from torchsvm.cli.peaks.files import GenomeFile, named

if TYPE_CHECKING:
    from torchsvm.cli.peaks.batch import Outcome

_FOLDS = "Folds of chromosomes for the AUC. By default 5, or 3 from 800 peaks on."
_JOBS = "Models to train at once. By default, one for each core if there are many files."


@dataclass(frozen=True)
class Windows:
    width: Annotated[int, option("Windows", "Bases around each summit.", "--width", min=1, max=100_000)] = 200
    exclude: Annotated[
        list[Path] | None, option("Windows", "Regions for the background to avoid. Repeatable.", metavar="BED")
    ] = None
    seed: Annotated[int, option("Windows", "The seed of the background.", min=0)] = 0


@dataclass(frozen=True)
class Model:
    length: options.Length = 10
    k: options.Informative = 6
    d: options.Mismatches = 3
    cost: Annotated[float, option("Training", "C.", "-c")] = 1.0
    device: Device = "auto"

    def estimator(self, width: int) -> Any:
        """An SVM that has been tried on two windows, so that a bad option is one error and not one for each file."""
        from sklearn.base import clone

        from torchsvm import SVC
        from torchsvm.kernels import GappedKmer

        if width < self.length:
            raise ValueError(f"--width {width} is shorter than a word, which has -l {self.length} bases.")
        estimator = SVC(kernel=GappedKmer(self.length, self.k, self.d), C=self.cost, device=self.device)
        clone(estimator).fit(["A" * self.length, "C" * self.length], [0, 1])
        return estimator


@spread
def train(
    peak_files: Annotated[list[Path], typer.Argument(metavar="PEAKS...", help="BED or narrowPeak files.")],
    genome: GenomeFile,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FOLDER", help="The folder to write to.")],
    windows: Windows,
    model: Model,
    report: Annotated[Path | None, typer.Option(metavar="HTML", help="Write a page of AUCs and logos.")] = None,
    folds: Annotated[int | None, option("Training", _FOLDS, min=2)] = None,
    jobs: Annotated[int | None, option("Training", _JOBS, "-j", "--jobs", min=1)] = None,
) -> None:
    """Train a model of each file's peaks against a matched background, and find its motifs.

    It writes NAME.tsvm for each file, summary.tsv and motifs.meme. If a file cannot be used, the others still are.

    Example: torchsvm peaks train CTCF.narrowPeak GATA1.bed --genome hg38.fa -o models --report models.html
    """
    from torchsvm.cli.peaks.batch import Batch, usual_jobs
    from torchsvm.io.genomes.genome import open_genome
    from torchsvm.io.genomes.meme import write_meme
    from torchsvm.io.output import write_table
    from torchsvm.sequences.background import excluded_regions
    from torchsvm.sequences.candidates import Candidates

    files = named(peak_files)
    estimator = model.estimator(windows.width)
    outcomes = {}
    with open_genome(genome) as opened:
        excluded = excluded_regions(windows.exclude, opened)
        output.mkdir(parents=True, exist_ok=True)
        for path in (report, output / "summary.tsv", output / "motifs.meme"):
            check_output(path, genome, *peak_files, *(windows.exclude or ()))
        batch = Batch(Candidates(opened, windows.width, windows.seed), excluded, estimator, folds, output)
        for name, outcome in batch.run(files, jobs or usual_jobs(len(files), model.device)):
            outcomes[name] = outcome
            say([*(f"Warning: {warning}" for warning in outcome.warnings), f"{name}: {outcome.headline}"])

    findings = {name: outcome.findings for name, outcome in outcomes.items() if outcome.findings}
    write_table(_summary(outcomes), output / "summary.tsv")
    write_meme({name: found.motifs for name, found in findings.items()}, output / "motifs.meme")
    if report:
        from torchsvm.report.peaks import write_peaks_report

        settings = {"Genome": genome, "Width": windows.width, "Seed": windows.seed, "Model": estimator}
        settings["Excluded"] = ", ".join(["the peaks", *map(str, windows.exclude or ())])
        problems = [text for outcome in outcomes.values() for text in (outcome.error, *outcome.warnings) if text]
        write_peaks_report(findings, report, warnings=problems, settings=settings)
    say([f"Wrote {len(findings):,} model(s), summary.tsv and motifs.meme to {output}."])
    if len(findings) < len(files):
        say([f"{len(files) - len(findings):,} file(s) gave no model. The column `error` of summary.tsv says why."])
        raise typer.Exit(1)


def _summary(outcomes: dict[str, "Outcome"]) -> Any:
    """A row for each file, whether or not it gave a model."""
    import pandas as pd

    from torchsvm.sequences.training import Figures

    rows = []
    for name, outcome in outcomes.items():
        row = {"name": name, "error": " ".join(outcome.error.split())}
        if outcome.findings:
            row |= outcome.findings.figures._asdict()
        rows.append(row)
    table = pd.DataFrame(rows, columns=["name", *Figures._fields, "error"])
    counts = [column for column in Figures._fields if column.startswith("n_")]
    return table.astype(dict.fromkeys(counts, "Int64"))
