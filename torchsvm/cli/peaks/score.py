from pathlib import Path
from typing import Annotated

import typer

from torchsvm.cli.console import check_output, collecting_warnings, say
from torchsvm.cli.gkm.models import read_model
from torchsvm.cli.options import Output
from torchsvm.cli.peaks.files import GenomeFile, named

_MODELS = "Model files of ours or of LS-GKM's, or the folder that `peaks train` wrote."


def score(
    vcf: Annotated[Path, typer.Argument(metavar="VCF", help="The variants, plain or gzipped.")],
    model_files: Annotated[list[Path], typer.Argument(metavar="MODEL...", help=_MODELS)],
    genome: GenomeFile,
    output: Output = None,
) -> None:
    """Write a row for each alternative allele, with its deltaSVM score under each model.

    Example: torchsvm peaks score variants.vcf.gz models --genome hg38.fa -o scores.tsv
    """
    from torchsvm.features.names import listed
    from torchsvm.io.genomes.genome import open_genome
    from torchsvm.io.genomes.vcf import write_scores
    from torchsvm.sequences.scoring import VariantScorer

    files = named([file for path in model_files for file in _models_at(path)])
    check_output(output, vcf, genome, *files.values())
    with collecting_warnings(), open_genome(genome) as opened:
        scorer = VariantScorer({name: read_model(path) for name, path in files.items()})
        n_rows = write_scores(scorer.batches(vcf, opened), output)
    say([f"Wrote {n_rows:,} rows for {len(files):,} model(s)."])
    for favoured in dict.fromkeys(scorer.positive_classes.values()):
        names = listed(name for name, positive in scorer.positive_classes.items() if positive == favoured)
        if favoured is None:
            say([f"For {names}, a positive score means that the alternative allele raises the prediction."])
        else:
            say([f"For {names}, a positive score means that the alternative allele favours the class {favoured!r}."])


def _models_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(file for file in path.glob("*.tsvm") if not file.name.startswith("."))
    if not files:
        raise ValueError(f"The folder {path} holds no .tsvm files. Name the models one by one.")
    return files
