"""The columns that each quantifier writes for one sample."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from torchsvm.io.expression.headings import is_descriptive, plain
from torchsvm.io.expression.matrix import Matrix
from torchsvm.io.layout import Layout
from torchsvm.io.numbers import holds_numbers, is_missing, is_number

STRANDS = ("unstranded", "forward", "reverse")
_SUMMARY = re.compile(
    r"__\w+|N_(unmapped|multimapping|noFeature|ambiguous)|no_feature|ambiguous|too_low_aQual|not_aligned"
    r"|alignment_not_unique",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Tool:
    """Headings are as `plain` leaves them."""

    name: str
    ids: str
    values: dict[str, str]  # The heading for each choice of `quantity` or `strand`.
    others: tuple[str, ...] = ()  # More headings that tell it from any other table.
    annotations: tuple[str, ...] = ()  # The headings of what goes to `.var`.

    def wrote(self, header: Sequence[str]) -> bool:
        return {self.ids, *self.values.values(), *self.others} <= set(map(plain, header[:_MOST_HEADINGS]))


_MOST_HEADINGS = 20
_RSEM_VALUES = {"counts": "expectedcount", "tpm": "tpm"}
_GDC_VALUES = {"counts": "unstranded", "forward": "strandedfirst", "reverse": "strandedsecond"}

SALMON = Tool("salmon output", "name", {"counts": "numreads", "tpm": "tpm"})
KALLISTO = Tool("kallisto output", "targetid", {"counts": "estcounts", "tpm": "tpm"})
RSEM_TRANSCRIPTS = Tool("RSEM output", "transcriptid", _RSEM_VALUES, annotations=("geneid",))
RSEM_GENES = Tool("RSEM output", "geneid", _RSEM_VALUES)
GDC = Tool("GDC counts", "geneid", _GDC_VALUES | {"tpm": "tpmunstranded"}, annotations=("genename", "genetype"))
OLD_GDC = Tool("GDC counts", "gene", _GDC_VALUES)
GDC_MIRNA = Tool("GDC miRNA counts", "mirnaid", {"counts": "readcount"})
STRINGTIE = Tool("StringTie output", "geneid", {"tpm": "tpm"}, ("coverage", "fpkm"), annotations=("genename",))
FEATURE_COUNTS = Tool("featureCounts table", "geneid", {}, ("chr", "start", "end", "strand", "length"))
# These two write no header, and `identify` gives them one.
STAR = Tool("STAR counts", "gene", {"counts": "unstranded", "forward": "forward", "reverse": "reverse"})
TWO_COLUMNS = Tool("genes and values", "gene", {"counts": "value", "tpm": "value"})
_WITH_HEADERS = (SALMON, KALLISTO, RSEM_TRANSCRIPTS, RSEM_GENES, GDC, OLD_GDC, GDC_MIRNA, STRINGTIE, FEATURE_COUNTS)


def identify(layout: Layout) -> tuple[Tool, Layout] | None:
    """The tool that wrote a table, and the table with that tool's headings. None if it is no quantifier's."""
    header = layout.header
    for tool in _WITH_HEADERS:
        if tool.wrote(header):
            return tool, layout
    while len(header) > 2 and not header[-1]:  # Spreadsheets pad lines.
        header = header[:-1]
    if len(header) == 4 and header[0].lower() == "n_unmapped":
        tool = STAR
    elif len(header) == 2 and holds_numbers([cell for line in layout.some_lines() for cell in layout.cells(line)[1:2]]):
        tool = TWO_COLUMNS
    else:
        return None
    body = layout.body
    if lacks_header(layout):
        body = [layout.separator.join(f'"{cell}"' for cell in layout.header).encode(), *body]
    headings = ["gene", *dict.fromkeys(tool.values.values()), *layout.header[len(header) :]]
    return tool, Layout(layout.path, layout.separator, headings, body)


def lacks_header(layout: Layout) -> bool:
    """Whether what was read as the header is the first gene and its value."""
    name, value, *_ = layout.header
    is_value = is_number(value) or (value != "" and is_missing(value))
    return is_value and name != "" and not is_descriptive(name)


def is_summary(name: str) -> bool:
    return _SUMMARY.fullmatch(name) is not None


def drop_summaries(matrix: Matrix) -> None:
    """Drop the rows in which HTSeq and STAR count the reads that they could not assign."""
    is_gene = np.array([not is_summary(name) for name in matrix.rows.index], bool)
    matrix.keep_rows(is_gene, "they count reads that belong to no gene")
