"""GEO's series matrices: a table of values, between lines that start with "!" and describe the samples."""

from torchsvm.io.expression.geo import describe_samples, without_values
from torchsvm.io.expression.matrix import Matrix
from torchsvm.io.expression.source import Source
from torchsvm.io.expression.tables import read_table
from torchsvm.io.layout import Layout

_LINES_OF_A_TITLE = 5


def recognises(source: Source) -> bool:
    return any(_starts(line, b"!series_") or _starts(line, b"!sample_") for line in source.lines[:_LINES_OF_A_TITLE])


def read(source: Source) -> Matrix:
    lines = source.lines
    first = next(number for number, line in enumerate(lines) if _starts(line, b"!"))
    table = [line for line in lines[first:] if not _starts(line, b"!")]
    if len(table) < 2:
        raise without_values(source.file)
    if not any(_starts(line, b"!series_matrix_table_end") for line in lines[-_LINES_OF_A_TITLE:]):
        raise ValueError(f"{source.file} is cut short: it lacks the line !series_matrix_table_end.")
    layout = Layout.of(source.file, table)
    matrix = read_table(layout, (), source.options.decimal, n_leading=1)
    matrix.format = "GEO series matrix"
    matrix.samples = "columns"

    fields: list[list[tuple[str, str]]] = [[] for _ in matrix.columns.index]
    for line in lines:
        if _starts(line, b"!sample_"):
            heading, *cells = layout.cells(line)
            for fields_of_sample, cell in zip(fields, cells, strict=False):
                fields_of_sample.append((heading, cell))
    matrix.columns = describe_samples(matrix.columns.index, fields)
    return matrix


def _starts(line: bytes, start: bytes) -> bool:
    return line[:40].lower().lstrip(b'" ').startswith(start)
