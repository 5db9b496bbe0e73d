"""The arguments and options that say how to read samples and their labels."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from torchsvm.cli.options import option

_DATA = (
    "An expression matrix: a table, GCT, a file of GEO's, h5ad, loom, 10x or svmlight; or a folder with the output of "
    "salmon, kallisto, RSEM, STAR or the like for each sample. It may be compressed."
)
_NETWORK = "Edges between the samples, such as proteins: a list, STRING or BioGRID. DATA may then hold only labels."
Data = Annotated[Path, typer.Argument(metavar="DATA", help=_DATA)]


@dataclass(frozen=True)
class Reading:
    samples: Annotated[str | None, option("Reading", "rows or columns, where a table could be either way round.")] = (
        None
    )
    decimal: Annotated[str | None, option("Reading", "The decimal mark, where 1,234 could be either.")] = None
    sheet: Annotated[str | None, option("Reading", "Which sheet of a spreadsheet.")] = None
    layer: Annotated[str | None, option("Reading", "Which layer of an h5ad or loom file, or raw.")] = None
    strand: Annotated[str | None, option("Reading", "Which of STAR's counts: unstranded, forward or reverse.")] = None
    quantity: Annotated[str | None, option("Reading", "Which of a quantifier's columns: counts or tpm.")] = None
    transcripts: Annotated[Path | None, option("Reading", "A table of transcripts and genes, to sum by.")] = None
    cls: Annotated[str | None, option("Reading", "Whose reading of a CLS file: genepattern or gsea.")] = None
    ignore: Annotated[
        list[str] | None, option("Reading", "A row or column of numbers that is no gene. Repeatable.")
    ] = None


@dataclass(frozen=True)
class Labelling:
    labels: Annotated[Path | None, option("Labels", "A table of the samples, joined by id, or a CLS file.")] = None
    target: Annotated[str | None, option("Labels", "The column to predict, there or in DATA.")] = None
    groups: Annotated[str | None, option("Labels", "A column, such as the patient, that folds must not split.")] = None
    where: Annotated[list[str] | None, option("Labels", "COLUMN=VALUE: use only these samples. Repeatable.")] = None
    network: Annotated[Path | None, option("Labels", _NETWORK)] = None
