"""Read counts with one sample a file, as HTSeq and STAR write them."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from torchsvm.io.expression.matrix import Matrix, named
from torchsvm.io.expression.tables import is_about_genes, read_table
from torchsvm.io.files import PathName
from torchsvm.io.layout import Layout, read_lines

STRANDS = ("unstranded", "forward", "reverse")
_SUMMARY = re.compile(
    r"__\w+|N_(unmapped|multimapping|noFeature|ambiguous)|no_feature|ambiguous|too_low_aQual|not_aligned"
    r"|alignment_not_unique",
    re.IGNORECASE,
)
_ENDINGS = re.compile(r"([._-]?(ReadsPerGene\.out|htseq|counts?|txt|tsv|tab|csv|gz))+$", re.IGNORECASE)
_STRANDED = 0.8  # The share of the stranded reads that lie on one strand.


def drop_summaries(matrix: Matrix) -> None:
    is_gene = np.array([not _SUMMARY.fullmatch(name) for name in matrix.rows.index])
    matrix.keep_rows(is_gene, "they count reads that belong to no gene")


def is_one_sample(layout: Layout) -> bool:
    """HTSeq's two columns or STAR's four, with or without a header."""
    if len(layout.header) == 4:
        return layout.header[0].lower() == "n_unmapped"
    has_summary = any(_SUMMARY.fullmatch(layout.cells(line)[0]) for line in layout.body[-6:])
    return len(layout.header) == 2 and (has_summary or _lacks_header(layout))


def read_counts(paths: Sequence[PathName], strand: str | None) -> Matrix:
    """Each file is a sample, named after it."""
    if strand not in (None, *STRANDS):
        raise ValueError(f"strand={strand!r} must be one of {', '.join(STRANDS)}.")
    parts = [_one_file(path) for path in paths]
    genes = parts[0].rows.index
    for path, part in zip(paths, parts, strict=True):
        if not part.rows.index.equals(genes) or part.values.shape != parts[0].values.shape:
            raise ValueError(f"{path} and {paths[0]} do not list the same genes. Count both against one annotation.")
    stems = [_ENDINGS.sub("", Path(path).name) or Path(path).stem for path in paths]
    if len(set(stems)) == len(stems):
        names = stems
    else:
        names = [Path(path).parent.name for path in paths]
    values = np.stack([part.values for part in parts], 2)
    matrix = parts[0]
    matrix.format = "HTSeq counts"
    column = 0
    if values.shape[1] == len(STRANDS):
        totals = values.sum((0, 2))
        if totals[1:].max() > _STRANDED * totals[1:].sum():
            found = 1 + int(totals[1:].argmax())
        else:
            found = 0
        matrix.format = "STAR counts"
        column = STRANDS.index(strand) if strand else found
        matrix.notes.append(
            f"Took the {STRANDS[column]} counts" + ("." if strand else ", which fit the reads (--strand).")
        )
    matrix.values = values[:, column]
    matrix.samples = "columns"
    matrix.columns = named(names, file=[str(path) for path in paths])
    return matrix


def _one_file(path: PathName) -> Matrix:
    lines = read_lines(path)
    layout = Layout.of(path, lines)
    if len(layout.header) != 2 and not is_one_sample(layout):
        raise ValueError(f"Several files are read as one sample each, but {path} is neither HTSeq's counts nor STAR's.")
    if _lacks_header(layout):
        layout.body.insert(0, layout.separator.join(layout.header).encode())
    layout.header = ["gene", *STRANDS][: len(layout.header)]
    matrix = read_table(layout, (), ".", n_leading=1)
    drop_summaries(matrix)
    return matrix


def _lacks_header(layout: Layout) -> bool:
    name, count, *_ = layout.header
    return count.isdigit() and name.lower() not in ("", "id") and not is_about_genes(name)
