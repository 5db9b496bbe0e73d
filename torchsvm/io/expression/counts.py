"""Read counts with one sample a file, as HTSeq and STAR write them."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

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
_STRANDED = 0.8  # A library is stranded if over this share of the reads lie on one strand.


def drop_summaries(matrix: Matrix) -> None:
    """Drop the rows in which HTSeq and STAR count the reads that they could not assign."""
    is_gene = np.array([not _SUMMARY.fullmatch(name) for name in matrix.rows.index])
    matrix.keep_rows(is_gene, "they count reads that belong to no gene")


def is_one_sample(layout: Layout) -> bool:
    """Whether the table is HTSeq's two columns or STAR's four, with or without a header."""
    if len(layout.header) == 4:
        return layout.header[0].lower() == "n_unmapped"
    has_summary = any(_SUMMARY.fullmatch(layout.cells(line)[0]) for line in layout.body[-6:])
    return len(layout.header) == 2 and (has_summary or _lacks_header(layout))


def read_counts(paths: Sequence[PathName], strand: str | None) -> Matrix:
    """Read each file as a sample, named after the file or, if those names repeat, after its folder."""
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
    values = np.stack([part.values for part in parts], 2)  # (genes, columns of a file, samples)
    matrix = parts[0]
    if values.shape[1] == len(STRANDS):
        if strand is None:
            strand = _likely_strand(values)
            matrix.notes.append(f"Took the {strand} counts, which fit the reads (--strand).")
        else:
            matrix.notes.append(f"Took the {strand} counts.")
        matrix.format = "STAR counts"
        matrix.values = values[:, STRANDS.index(strand)]
    else:
        matrix.format = "HTSeq counts"
        matrix.values = values[:, 0]
    matrix.samples = "columns"
    matrix.columns = named(names, file=[str(path) for path in paths])
    return matrix


def _likely_strand(values: NDArray[np.float64]) -> str:
    """The library's strandedness, from STAR's counts (genes, 3, samples)."""
    _, forward, reverse = values.sum((0, 2))
    if max(forward, reverse) > _STRANDED * (forward + reverse):
        return "forward" if forward >= reverse else "reverse"
    return "unstranded"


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
    """Whether what was read as the header is the first gene and its count."""
    name, count, *_ = layout.header
    return count.isdigit() and name.lower() not in ("", "id") and not is_about_genes(name)
