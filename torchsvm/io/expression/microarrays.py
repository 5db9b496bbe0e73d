"""GenePattern's GCT, RES and CLS files, and GEO's series matrices."""

from collections import defaultdict

import pandas as pd

from torchsvm.io.expression.matrix import Matrix
from torchsvm.io.expression.tables import read_table
from torchsvm.io.files import PathName
from torchsvm.io.layout import Layout, read_lines


def read_gct(path: PathName, lines: list[bytes], decimal: str | None) -> Matrix:
    if len(lines) > 3:
        sizes = lines[1].replace(b",", b" ").replace(b";", b" ").split()
    else:
        sizes = []
    if len(sizes) not in (2, 4) or not all(map(_is_count, sizes)):
        raise ValueError(
            f"{path} starts as a GCT file, but its second line does not give the numbers of rows and columns."
        )
    n_rows, n_columns, about_rows, about_columns = [*map(int, sizes), 1, 0][:4]
    layout = Layout.of(path, lines[2:])
    annotations = layout.body[:about_columns]
    layout.body = layout.body[about_columns:]
    matrix = _checked(path, read_table(layout, (), decimal, n_leading=1 + about_rows), "GCT file", n_rows, n_columns)
    for cells in map(layout.row, annotations):
        matrix.columns[cells[0]] = cells[1 + about_rows :][:n_columns]
    return matrix


def is_res(lines: list[bytes]) -> bool:
    return len(lines) > 3 and lines[0].lower().startswith(b"description\taccession") and _is_count(lines[2].strip())


def read_res(path: PathName, lines: list[bytes], decimal: str | None) -> Matrix:
    """Each sample has a value and a call. The second line describes the samples, and the third counts the rows."""
    layout = Layout(path, "\t", [], lines[3:])
    header = layout.cells(lines[0].rstrip())
    layout.header = header + [""] * (len(header) % 2)
    return _checked(
        path, read_table(layout, (), decimal, n_leading=2), "RES file", int(lines[2]), len(layout.header) // 2 - 1
    )


def read_cls(path: PathName) -> pd.DataFrame:
    """Labels in the order of the samples, which have no ids here."""
    lines = [line.decode(errors="replace").replace("#", "# ").split() for line in read_lines(path)]
    if len(lines) > 2 and [word.lower() for word in lines[0]] == ["#", "numeric"]:
        return pd.DataFrame({name[-1]: values for name, values in zip(lines[1::2], lines[2::2], strict=False)})
    names = lines[1][1:] if len(lines) > 2 and lines[1][0] == "#" else []
    labels = [word for line in lines[1 + bool(names) :] for word in line]
    if lines[0][0] != str(len(labels)):
        raise ValueError(f"{path} announces {lines[0][0][:20]!r} samples, but holds {len(labels)} labels.")
    if names and not set(labels) <= set(names):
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
    n = len(matrix.columns)
    about: dict[str, list[str]] = defaultdict(lambda: [""] * n)
    for line in (line for line in lines if line.lower().lstrip(b'"').startswith(b"!sample_")):
        field, *cells = layout.cells(line)
        field = field[len("!sample_") :].lower()
        for sample, cell in enumerate(cells[:n]):
            # A characteristic is `name: value`, and samples need not list them in the same order.
            name, colon, value = cell.partition(":")
            if field.startswith("characteristics") and cell:
                about[name.strip() if colon else field][sample] = value.strip() if colon else cell
            elif field.startswith(("title", "source_name")):
                about[field][sample] = cell
    matrix.columns = pd.DataFrame(about, matrix.columns.index)
    return matrix


def _is_count(word: bytes) -> bool:
    return word.isdigit() and len(word) < 16


def _checked(path: PathName, matrix: Matrix, format: str, *announced: int) -> Matrix:
    if matrix.values.shape != announced:
        sizes = (" x ".join(map("{:,}".format, shape)) for shape in (announced, matrix.values.shape))
        raise ValueError("{} announces {} values, but holds {}.".format(path, *sizes))
    matrix.format = format
    matrix.samples = "columns"
    return matrix
