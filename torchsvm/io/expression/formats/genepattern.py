"""GenePattern's GCT and RES files."""

import re

from torchsvm.io.expression.matrix import Matrix
from torchsvm.io.expression.source import Source
from torchsvm.io.expression.tables import read_table
from torchsvm.io.layout import Layout
from torchsvm.io.packing import File

_GCT_VERSION = re.compile(rb'"?#1[.,][23]')


def recognises(source: Source) -> bool:
    return _is_gct(source.lines) or _is_res(source.lines)


def read(source: Source) -> Matrix:
    reader = _read_gct if _is_gct(source.lines) else _read_res
    return reader(source.file, source.lines, source.options.decimal)


def _is_gct(lines: list[bytes]) -> bool:
    return _GCT_VERSION.match(lines[0]) is not None


def _read_gct(path: File, lines: list[bytes], decimal: str | None) -> Matrix:
    """The second line counts the rows and columns and, from version 1.3, the annotations of each."""
    sizes = []
    if len(lines) > 3:
        sizes = re.sub(rb'[,;"]', b" ", lines[1]).split()
    if len(sizes) not in (2, 4) or not all(map(_is_count, sizes)):
        raise ValueError(
            f"{path} starts as a GCT file, but its second line does not give the numbers of rows and columns."
        )
    if len(sizes) == 2:  # Version 1.2 has a description of each gene, and nothing on the samples.
        sizes += [b"1", b"0"]
    n_rows, n_columns, n_row_annotations, n_column_annotations = map(int, sizes)
    n_leading = 1 + n_row_annotations
    layout = Layout.of(path, lines[2:])
    annotation_lines = layout.body[:n_column_annotations]
    layout.body = layout.body[n_column_annotations:]
    matrix = read_table(layout, (), decimal, n_leading=n_leading)
    _check_shape(path, matrix, (n_rows, n_columns))
    matrix.format = "GCT file"
    matrix.samples = "columns"
    for cells in map(layout.row, annotation_lines):
        matrix.columns[cells[0]] = cells[n_leading : n_leading + n_columns]
    return matrix


def _is_res(lines: list[bytes]) -> bool:
    return len(lines) > 3 and lines[0].lower().startswith(b"description\taccession") and _is_count(lines[2].strip())


def _read_res(path: File, lines: list[bytes], decimal: str | None) -> Matrix:
    """Each sample has a value and a call. The second line describes the samples, and the third counts the rows."""
    layout = Layout(path, "\t", [], lines[3:])
    layout.header = layout.cells(lines[0].rstrip())
    if len(layout.header) % 2:  # The last sample's calls have an empty header, which was stripped.
        layout.header.append("")
    n_samples = len(layout.header) // 2 - 1
    matrix = read_table(layout, (), decimal, n_leading=2)
    _check_shape(path, matrix, (int(lines[2]), n_samples))
    matrix.format = "RES file"
    matrix.samples = "columns"
    return matrix


def _is_count(word: bytes) -> bool:
    return word.isdigit() and len(word) < 16


def _check_shape(path: File, matrix: Matrix, announced: tuple[int, int]) -> None:
    found = matrix.values.shape
    if found != announced:
        raise ValueError(
            f"{path} announces {announced[0]:,} x {announced[1]:,} values, but holds {found[0]:,} x {found[1]:,}."
        )
