"""GenePattern's GCT, RES and CLS files, and GEO's series matrices."""

from collections import defaultdict

import pandas as pd

from torchsvm.io.expression.matrix import Matrix
from torchsvm.io.expression.tables import read_table
from torchsvm.io.files import PathName
from torchsvm.io.layout import Layout, read_lines


def read_gct(path: PathName, lines: list[bytes], decimal: str | None) -> Matrix:
    """The second line counts the rows and columns and, from version 1.3, the annotations of each."""
    sizes = []
    if len(lines) > 3:
        sizes = lines[1].replace(b",", b" ").replace(b";", b" ").split()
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


def is_res(lines: list[bytes]) -> bool:
    return len(lines) > 3 and lines[0].lower().startswith(b"description\taccession") and _is_count(lines[2].strip())


def read_res(path: PathName, lines: list[bytes], decimal: str | None) -> Matrix:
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


def read_cls(path: PathName) -> pd.DataFrame:
    """Labels in the order of the samples, which have no ids here."""
    lines = [line.decode(errors="replace").replace("#", "# ").split() for line in read_lines(path)]
    if len(lines) > 2 and [word.lower() for word in lines[0]] == ["#", "numeric"]:
        # Each numeric target takes two lines: its name, and its values.
        return pd.DataFrame({name[-1]: values for name, values in zip(lines[1::2], lines[2::2], strict=False)})

    announced = lines[0][0]
    names = []
    if len(lines) > 2 and lines[1][0] == "#":
        names = lines[1][1:]
    first_line_of_labels = 2 if names else 1
    labels = [word for line in lines[first_line_of_labels:] for word in line]
    if announced != str(len(labels)):
        raise ValueError(f"{path} announces {announced[:20]!r} samples, but holds {len(labels)} labels.")
    if names and not set(labels) <= set(names):
        # The labels are codes for the names: numbers from 0, or else anything, in order of first appearance.
        numbers = [str(number) for number in range(len(names))]
        if set(labels) <= set(numbers):
            codes = numbers
        else:
            codes = list(dict.fromkeys(labels))
        if len(codes) != len(names):
            raise ValueError(f"{path} names {len(names)} classes, but its samples have {len(codes)}.")
        labels = [names[codes.index(label)] for label in labels]
    return pd.DataFrame({"label": labels})


def read_series_matrix(path: PathName, lines: list[bytes], decimal: str | None) -> Matrix:
    """The values are a table, and the lines around it, which start with "!", describe the series and its samples."""
    table = [line for line in lines if not line.startswith((b"!", b'"!'))]
    if len(table) < 2:
        raise ValueError(
            f"{path} describes samples, but holds no values. GEO keeps RNA-seq counts in a supplementary file: "
            "download that from the series' page."
        )
    if not lines[-1].lower().lstrip(b'"').startswith(b"!series_matrix_table_end"):
        raise ValueError(f"{path} is cut short: it lacks the line !series_matrix_table_end.")
    layout = Layout.of(path, table)
    matrix = read_table(layout, (), decimal, n_leading=1)
    matrix.format = "GEO series matrix"
    matrix.samples = "columns"
    annotations = _sample_annotations(layout, lines, len(matrix.columns))
    matrix.columns = pd.DataFrame(annotations, matrix.columns.index)
    return matrix


def _sample_annotations(layout: Layout, lines: list[bytes], n_samples: int) -> dict[str, list[str]]:
    """The titles, sources and characteristics in a series matrix, each with an entry for every sample."""
    annotations: dict[str, list[str]] = defaultdict(lambda: [""] * n_samples)
    for line in lines:
        if not line.lower().lstrip(b'"').startswith(b"!sample_"):
            continue
        heading, *cells = layout.cells(line)
        field = heading[len("!sample_") :].lower()
        for sample, cell in enumerate(cells[:n_samples]):
            if field.startswith("characteristics") and cell:
                # A characteristic is `name: value`, and samples need not list them in the same order.
                name, colon, value = cell.partition(":")
                if colon:
                    annotations[name.strip()][sample] = value.strip()
                else:
                    annotations[field][sample] = cell
            elif field.startswith(("title", "source_name")):
                annotations[field][sample] = cell
    return annotations


def _is_count(word: bytes) -> bool:
    return word.isdigit() and len(word) < 16


def _check_shape(path: PathName, matrix: Matrix, announced: tuple[int, int]) -> None:
    found = matrix.values.shape
    if found != announced:
        raise ValueError(
            f"{path} announces {announced[0]:,} x {announced[1]:,} values, but holds {found[0]:,} x {found[1]:,}."
        )
